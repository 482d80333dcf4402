//! Reverse mode, first half: recording the graph.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use smallvec::SmallVec;

use super::level::Level;
use crate::autograd::mode;
use crate::tensor::Repr;
use crate::tensor::storage::Storage;
use crate::{List, Op, Outputs, Result, Saves, Tensor};

/// Where a leaf accumulates its gradient.
pub(crate) struct Slot {
    pub(crate) gradient: Mutex<Option<Tensor>>,
    /// The shape, dtype and device of the leaf.
    pub(crate) like: Tensor,
}

/// The inputs of a node, then its outputs.
pub(crate) type Saved = SmallVec<[Tensor; 3]>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value and its place in the graph.
#[derive(Clone)]
pub(crate) struct Tracked {
    pub(crate) primal: Tensor,
    pub(crate) edge: Edge,
    /// A leaf owns its slot. The graph refers to it weakly, since a gradient may hold the graph.
    pub(crate) slot: Option<Arc<Slot>>,
}

/// One output of a node.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) node: Arc<Node>,
    pub(crate) output: usize,
}

pub(crate) struct Node {
    /// Above the order of every node that this one depends on.
    pub(crate) order: u64,
    /// `None` for a leaf.
    pub(crate) op: Option<Op>,
    pub(crate) parents: List<Option<Edge>>,
    pub(crate) outputs: usize,
    /// Without this level's wrappers, so that a node never holds itself. `None` once freed.
    pub(crate) saved: Mutex<Option<Saved>>,
    pub(crate) slot: Weak<Slot>,
}

fn next_order() -> u64 {
    static ORDER: AtomicU64 = AtomicU64::new(0);
    ORDER.fetch_add(1, Relaxed)
}

impl Node {
    pub(crate) fn parent_nodes(&self) -> impl Iterator<Item = &Self> {
        self.parents.iter().flatten().map(|edge| &*edge.node)
    }
}

/// Drops ancestors in a loop: recursion would overflow the stack on a long chain. Saved tensors
/// belong to lower levels, so they recurse only once for each level.
impl Drop for Node {
    fn drop(&mut self) {
        if self.parents.iter().all(Option::is_none) {
            return;
        }
        let mut orphans = SmallVec::<[Arc<Node>; 8]>::new();
        let adopt = |node: &mut Node, orphans: &mut SmallVec<_>| {
            for edge in node.parents.iter_mut().filter_map(Option::take) {
                orphans.push(edge.node);
            }
        };
        adopt(self, &mut orphans);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(orphan) {
                adopt(&mut node, &mut orphans);
            }
        }
    }
}

impl Edge {
    /// The edge of a new leaf.
    pub(crate) fn leaf(slot: Weak<Slot>) -> Self {
        let node = Node {
            order: next_order(),
            op: None,
            parents: List::default(),
            outputs: 1,
            saved: None.into(),
            slot,
        };
        Self {
            node: Arc::new(node),
            output: 0,
        }
    }

    /// `primal`, as the value on this edge.
    #[inline]
    pub(crate) fn carrying(self, level: &Level, primal: Tensor) -> Tensor {
        Tracked {
            primal,
            edge: self,
            slot: None,
        }
        .into_tensor(level)
    }
}

impl Tracked {
    #[inline]
    pub(crate) fn into_tensor(self, level: &Level) -> Tensor {
        let (shape, dtype, device) = (
            self.primal.to_shape(),
            self.primal.dtype(),
            self.primal.device(),
        );
        Tensor::from_parts(shape, dtype, device, Repr::Reverse(level.clone(), self))
    }
}

impl Tensor {
    /// This tensor's place in the graph of `level`, if it has one.
    #[inline]
    pub(crate) fn tracked(&self, level: &Level) -> Option<&Tracked> {
        match self.repr() {
            Repr::Reverse(own, tracked) if own.id() == level.id() => Some(tracked),
            _ => None,
        }
    }

    /// This tensor, or if its value is not needed, one that keeps no large buffer alive.
    #[inline]
    fn kept(&self, needed: bool) -> Self {
        match self.repr() {
            Repr::Dense(Storage::Inline(_), _) => self.clone(),
            _ if needed => self.clone(),
            _ => self.with_repr(Repr::Abstract),
        }
    }
}

/// Applies `op` below `level`, and adds a node for it to the graph.
pub(crate) fn record(level: &Level, op: &Op, inputs: &[&Tensor]) -> Result<Outputs> {
    let primals: List<&Tensor> = inputs
        .iter()
        .map(|&input| input.tracked(level).map_or(input, |t| &t.primal))
        .collect();
    let mut outputs = op.bind_multi(&primals)?;
    if !mode::records(level)
        || !outputs
            .iter()
            .any(|output| output.dtype().is_differentiable())
    {
        return Ok(outputs);
    }
    let saves = op.saves();
    let mut saved = Saved::new();
    for primal in primals.iter() {
        saved.push(primal.kept(matches!(saves, Saves::Inputs | Saves::All)));
    }
    for output in outputs.iter() {
        saved.push(output.kept(matches!(saves, Saves::Outputs | Saves::All)));
    }
    let node = Arc::new(Node {
        order: next_order(),
        op: Some(op.clone()),
        parents: inputs
            .iter()
            .map(|input| input.tracked(level).map(|t| t.edge.clone()))
            .collect(),
        outputs: outputs.len(),
        saved: Some(saved).into(),
        slot: Weak::new(),
    });
    if outputs.len() == 1 {
        return Ok(Edge { node, output: 0 }
            .carrying(level, outputs.single()?)
            .into());
    }
    for (index, output) in outputs.iter_mut().enumerate() {
        if output.dtype().is_differentiable() {
            *output = Edge {
                node: node.clone(),
                output: index,
            }
            .carrying(level, output.clone());
        }
    }
    Ok(outputs)
}
