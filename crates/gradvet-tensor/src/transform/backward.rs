//! Reverse mode, second half: walking the graph from the newest node to the oldest.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::level::Level;
use super::tape::{Edge, Node, Saved, lock};
use crate::{Derivatives, ErrorKind, List, Op, Result, Saves, Tensor, Vjp};

/// How to walk a graph.
#[derive(Default)]
pub(crate) struct Pass<'a> {
    /// Keep the saved tensors for another pass.
    pub(crate) retain: bool,
    /// Record the pass itself at this level.
    pub(crate) record: Option<&'a Level>,
    /// Visit only what leads to these edges. Without them, everything leads to a leaf.
    pub(crate) targets: Option<&'a [Edge]>,
}

/// The cotangents of nodes' outputs, by the order of the node.
#[derive(Default)]
pub(crate) struct Cotangents(BTreeMap<u64, (Arc<Node>, Derivatives)>);

impl Cotangents {
    /// Marks the node of `edge` as reached, if only by a zero.
    fn reach(&mut self, edge: &Edge) -> &mut Option<Tensor> {
        let empty = || {
            (
                edge.node.clone(),
                (0..edge.node.outputs).map(|_| None).collect(),
            )
        };
        &mut self.0.entry(edge.node.order).or_insert_with(empty).1[edge.output]
    }

    pub(crate) fn reached(&self, edge: &Edge) -> bool {
        self.0.contains_key(&edge.node.order)
    }

    pub(crate) fn add(&mut self, edge: &Edge, cotangent: Tensor) -> Result<()> {
        let slot = self.reach(edge);
        *slot = Some(match slot.take() {
            Some(total) => total.add(cotangent)?,
            None => cotangent,
        });
        Ok(())
    }

    pub(crate) fn get(&self, edge: &Edge) -> Option<Tensor> {
        self.0.get(&edge.node.order)?.1[edge.output].clone()
    }

    /// Each node, with the cotangent of its first output.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Node, Option<&Tensor>)> {
        self.0
            .values()
            .map(|(node, cotangents)| (&**node, cotangents[0].as_ref()))
    }

    /// The orders of the targets, and of the nodes between these nodes and the targets.
    fn leading_to(&self, targets: &[Edge]) -> HashSet<u64> {
        let mut useful: HashSet<u64> = targets.iter().map(|edge| edge.node.order).collect();
        let oldest = useful.iter().copied().min().unwrap_or(u64::MAX);
        let mut pending: BTreeMap<u64, &Node> = self
            .0
            .iter()
            .map(|(&order, (node, _))| (order, &**node))
            .collect();
        let mut reached = Vec::new();
        while let Some((_, node)) = pending.pop_last().filter(|&(order, _)| order > oldest) {
            pending.extend(
                node.parents
                    .iter()
                    .flatten()
                    .map(|edge| (edge.node.order, &*edge.node)),
            );
            reached.push(node);
        }
        for node in reached.into_iter().rev() {
            if node
                .parents
                .iter()
                .flatten()
                .any(|edge| useful.contains(&edge.node.order))
            {
                useful.insert(node.order);
            }
        }
        useful
    }
}

impl Pass<'_> {
    /// Propagates `pending` through the graph, and returns what reaches the leaves and the targets.
    pub(crate) fn run(&self, mut pending: Cotangents) -> Result<Cotangents> {
        let useful = self.targets.map(|targets| pending.leading_to(targets));
        let wants = |edge: &Edge| {
            useful
                .as_ref()
                .is_none_or(|useful| useful.contains(&edge.node.order))
        };
        let targets: HashSet<u64> = self
            .targets
            .unwrap_or_default()
            .iter()
            .map(|edge| edge.node.order)
            .collect();
        let mut arrived = Cotangents::default();
        while let Some((order, (node, cotangents))) = pending.0.pop_last() {
            let wanted: List<bool> = node
                .parents
                .iter()
                .map(|edge| edge.as_ref().is_some_and(wants))
                .collect();
            if let Some(op) = node.op.as_ref().filter(|_| wanted.contains(&true)) {
                let mut gradients = self.gradients(&node, op, &cotangents, &wanted)?;
                for (index, edge) in node.parents.iter().enumerate() {
                    match (edge, gradients[index].take()) {
                        (Some(edge), Some(gradient)) => pending.add(edge, gradient)?,
                        (Some(edge), None) if wanted[index] => _ = pending.reach(edge),
                        _ => {}
                    }
                }
            }
            if node.op.is_none() || targets.contains(&order) {
                arrived.0.insert(order, (node, cotangents));
            }
        }
        Ok(arrived)
    }

    fn gradients(
        &self,
        node: &Arc<Node>,
        op: &Op,
        cotangents: &[Option<Tensor>],
        wanted: &[bool],
    ) -> Result<Derivatives> {
        if cotangents.iter().all(Option::is_none) {
            return Ok(wanted.iter().map(|_| None).collect());
        }
        let saved = self.saved(node, op)?;
        let (inputs, outputs) = saved.split_at(node.parents.len());
        let inputs: List<&Tensor> = inputs.iter().collect();
        Vjp {
            op,
            inputs: &inputs,
            outputs,
            cotangents,
            wanted,
        }
        .run()
    }

    /// The inputs and outputs of `node`, wrapped again if this pass is recorded.
    fn saved(&self, node: &Arc<Node>, op: &Op) -> Result<Saved> {
        let keep = self.retain || op.saves() == Saves::Nothing;
        let saved = if keep {
            lock(&node.saved).clone()
        } else {
            lock(&node.saved).take()
        };
        let mut saved = saved.ok_or_else(|| ErrorKind::FreedGraph {
            primitive: op.name().to_owned(),
        })?;
        if let Some(level) = self.record {
            let own = (0..node.outputs).map(|output| {
                Some(Edge {
                    node: node.clone(),
                    output,
                })
            });
            for (tensor, edge) in saved
                .iter_mut()
                .zip(node.parents.iter().cloned().chain(own))
            {
                if let Some(edge) = edge.filter(|_| tensor.dtype().is_differentiable()) {
                    *tensor = edge.carrying(level, tensor.clone());
                }
            }
        }
        Ok(saved)
    }
}
