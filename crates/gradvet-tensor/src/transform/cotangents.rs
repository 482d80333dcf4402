//! The cotangents that wait at the nodes of a graph during a backward pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::tape::{Edge, Node};
use crate::{Derivatives, Result, Tensor};

/// A node, with a cotangent for each of its outputs.
type Waiting = (Arc<Node>, Derivatives);

/// The cotangents of nodes' outputs, by the order of the node.
#[derive(Default)]
pub(crate) struct Cotangents {
    /// If it is there, it is newer than all the others. Along a chain, it is the only one to change.
    newest: Option<Waiting>,
    older: BTreeMap<u64, Waiting>,
}

impl Cotangents {
    /// Marks the node of `edge` as reached, if only by a zero.
    #[inline]
    pub(super) fn reach(&mut self, edge: &Edge) -> &mut Option<Tensor> {
        let Edge { node, output } = edge;
        let empty = || (node.clone(), (0..node.outputs).map(|_| None).collect());
        let is_newest = match &self.newest {
            Some((newest, _)) => node.order >= newest.order,
            None => self
                .older
                .last_key_value()
                .is_none_or(|(&last, _)| node.order > last),
        };
        if !is_newest {
            return &mut self.older.entry(node.order).or_insert_with(empty).1[*output];
        }
        if let Some(waiting) = self
            .newest
            .take_if(|(newest, _)| newest.order != node.order)
        {
            self.older.insert(waiting.0.order, waiting);
        }
        &mut self.newest.get_or_insert_with(empty).1[*output]
    }

    #[inline]
    pub(crate) fn add(&mut self, edge: &Edge, cotangent: Tensor) -> Result<()> {
        let slot = self.reach(edge);
        *slot = Some(match slot.take() {
            Some(total) => crate::add(total, cotangent)?,
            None => cotangent,
        });
        Ok(())
    }

    #[inline]
    pub(super) fn pop_newest(&mut self) -> Option<Waiting> {
        self.newest
            .take()
            .or_else(|| Some(self.older.pop_last()?.1))
    }

    /// Adds a node that is older than all that are here.
    pub(super) fn push_oldest(&mut self, node: Arc<Node>, cotangents: Derivatives) {
        self.older.insert(node.order, (node, cotangents));
    }

    fn find(&self, edge: &Edge) -> Option<&Waiting> {
        let newest = self
            .newest
            .as_ref()
            .filter(|(node, _)| node.order == edge.node.order);
        newest.or_else(|| self.older.get(&edge.node.order))
    }

    pub(crate) fn reached(&self, edge: &Edge) -> bool {
        self.find(edge).is_some()
    }

    pub(crate) fn get(&self, edge: &Edge) -> Option<Tensor> {
        self.find(edge)?.1[edge.output].clone()
    }

    /// Each node, oldest first, with the cotangent of its first output.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Node, Option<&Tensor>)> {
        let all = self.older.values().chain(&self.newest);
        all.map(|(node, cotangents)| (&**node, cotangents[0].as_ref()))
    }

    /// The sorted orders `targets`, and those of the nodes between these nodes and the targets.
    /// `None` if that is every node that can be reached.
    pub(super) fn leading_to(&self, targets: &[u64]) -> Option<FxHashSet<u64>> {
        let oldest = targets.first().copied().unwrap_or(u64::MAX);
        let mut pending: Vec<&Node> = self.iter().map(|(node, _)| node).collect();
        let mut seen: FxHashSet<u64> = pending.iter().map(|node| node.order).collect();
        let (mut inner, mut dead_end) = (Vec::new(), false);
        while let Some(node) = pending.pop() {
            if node.order <= oldest || node.op.is_none() {
                dead_end |= node.op.is_some() || targets.binary_search(&node.order).is_err();
            } else {
                pending.extend(
                    node.parent_nodes()
                        .filter(|parent| seen.insert(parent.order)),
                );
                inner.push(node);
            }
        }
        if !dead_end {
            return None;
        }
        inner.sort_unstable_by_key(|node| node.order);
        let mut useful: FxHashSet<u64> = targets.iter().copied().collect();
        for node in inner {
            if node
                .parent_nodes()
                .any(|parent| useful.contains(&parent.order))
            {
                useful.insert(node.order);
            }
        }
        Some(useful)
    }
}
