//! Reverse mode, second half: walking the graph from the newest node to the oldest.

use std::sync::Arc;

use super::cotangents::Cotangents;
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

impl Pass<'_> {
    /// Propagates `pending` through the graph, and returns what reaches the leaves and the targets.
    pub(crate) fn run(&self, mut pending: Cotangents) -> Result<Cotangents> {
        let mut targets: Vec<u64> = self
            .targets
            .unwrap_or_default()
            .iter()
            .map(|edge| edge.node.order)
            .collect();
        targets.sort_unstable();
        let useful = self.targets.and_then(|_| pending.leading_to(&targets));
        let wants = |edge: &Edge| {
            useful
                .as_ref()
                .is_none_or(|useful| useful.contains(&edge.node.order))
        };
        let mut arrived = Cotangents::default();
        while let Some((node, cotangents)) = pending.pop_newest() {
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
            if node.op.is_none() || targets.binary_search(&node.order).is_ok() {
                arrived.push_oldest(node, cotangents);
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
