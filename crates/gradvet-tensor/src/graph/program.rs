//! What a graph holds, and the removal of what its outputs do not need.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use crate::dispatch::{Arg, Operator};
use crate::primitive::borrowed;
use crate::symbolic::sizes::Sizes;
use crate::symbolic::{Guard, Symbol};
use crate::{Dim, Op, Result, Tensor};

/// The position of a value in [`Program::values`].
pub(super) type ValueId = usize;

/// A graph between flat lists of tensors.
#[derive(Clone, Default)]
pub(super) struct Program {
    pub(super) values: Vec<Value>,
    /// The number of inputs, which are the first values.
    pub(super) inputs: usize,
    pub(super) nodes: Vec<Node>,
    pub(super) outputs: Vec<ValueId>,
    pub(super) sizes: Sizes,
}

/// An input, a constant, or a result of a node.
#[derive(Clone)]
pub(super) struct Value {
    /// The constant, or else a tensor with the value's shape, dtype and device.
    pub(super) tensor: Tensor,
    pub(super) is_constant: bool,
}

/// What a node calls.
#[derive(Clone)]
pub(super) enum Target {
    Operator(&'static Operator),
    Primitive(Op),
}

/// One call in a [`Graph`](super::Graph).
#[derive(Clone)]
pub struct Node {
    pub(super) target: Target,
    /// The arguments, with a placeholder for each tensor.
    pub(super) args: Vec<Arg>,
    /// The values of those tensors, in order.
    pub(super) inputs: Vec<ValueId>,
    pub(super) outputs: Vec<ValueId>,
    /// False under `no_grad`.
    pub(super) is_tracked: bool,
    /// Whether the shapes of the results could not be told without running the call.
    pub(super) needs_data: bool,
    /// The values that no later node uses.
    pub(super) releases: Vec<ValueId>,
}

impl Target {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Operator(operator) => operator.name(),
            Self::Primitive(op) => op.name().to_owned(),
        }
    }

    pub(super) fn call(&self, args: &[Arg]) -> Result<Vec<Tensor>> {
        match self {
            Self::Operator(operator) => operator.call(args),
            Self::Primitive(op) => Ok(op.bind_multi(&borrowed(&Arg::tensors(args)))?.into()),
        }
    }

    pub(super) fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Self {
        match self {
            Self::Primitive(op) => op
                .map_sizes(replace)
                .map_or_else(|| self.clone(), Self::Primitive),
            Self::Operator(_) => self.clone(),
        }
    }
}

impl Node {
    /// The canonical name of the operator, or the name of the primitive.
    pub fn name(&self) -> String {
        self.target.name()
    }

    /// The public operator that it calls. `None` is a primitive that was bound directly, as a
    /// custom operator is, and as the forward pass is under a transform inside the trace.
    pub fn operator(&self) -> Option<&'static Operator> {
        match self.target {
            Target::Operator(operator) => Some(operator),
            Target::Primitive(_) => None,
        }
    }

    /// Whether the shapes of its results were learnt by running it on the example.
    pub fn needs_data(&self) -> bool {
        self.needs_data
    }

    /// What a plain replay does with a node.
    pub(super) fn apply(&self, target: &Target, args: &[Arg]) -> Result<Vec<Tensor>> {
        target.call(args)
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

impl Program {
    pub(super) fn push_value(&mut self, tensor: Tensor, is_constant: bool) -> ValueId {
        self.values.push(Value {
            tensor,
            is_constant,
        });
        self.values.len() - 1
    }

    /// The symbols in the shapes of a node's results.
    fn symbols_of_results(&self, node: &Node) -> Vec<Symbol> {
        let sizes = node
            .outputs
            .iter()
            .flat_map(|&id| self.values[id].tensor.shape());
        sizes
            .filter_map(|&size| self.sizes.own(size))
            .flat_map(|size| size.symbols())
            .collect()
    }

    /// The symbols that replaying a node needs.
    fn symbols_of(&self, node: &Node) -> Vec<Symbol> {
        let symbols = RefCell::new(self.symbols_of_results(node));
        let note = |size: Dim| {
            symbols.borrow_mut().extend(
                self.sizes
                    .own(size)
                    .into_iter()
                    .flat_map(|size| size.symbols()),
            );
            size
        };
        node.target.map_sizes(&note);
        for arg in &node.args {
            arg.map_sizes(&note);
        }
        symbols.into_inner()
    }

    /// Drops the nodes and constants that no output needs, and notes each value's last use. A node
    /// is also needed if it gives a needed symbol its value.
    pub(super) fn prune(&mut self) {
        let mut used = vec![false; self.values.len()];
        self.outputs.iter().for_each(|&id| used[id] = true);
        let mut symbols: BTreeSet<Symbol> =
            self.sizes.guards.iter().flat_map(Guard::symbols).collect();
        let mut kept = Vec::new();
        for mut node in std::mem::take(&mut self.nodes).into_iter().rev() {
            let defines = node.needs_data
                && self
                    .symbols_of_results(&node)
                    .iter()
                    .any(|symbol| symbols.contains(symbol));
            if defines || node.outputs.iter().any(|&id| used[id]) {
                symbols.extend(self.symbols_of(&node));
                let touched = node.inputs.iter().chain(&node.outputs).copied();
                node.releases = touched
                    .filter(|&id| !std::mem::replace(&mut used[id], true))
                    .collect();
                kept.push(node);
            }
        }
        kept.reverse();
        self.nodes = kept;
        used[..self.inputs].fill(true);
        self.retain_values(&used);
    }

    fn retain_values(&mut self, used: &[bool]) {
        let mut renumbered = vec![0; used.len()];
        for (id, value) in std::mem::take(&mut self.values)
            .into_iter()
            .enumerate()
            .filter(|&(id, _)| used[id])
        {
            renumbered[id] = self.push_value(value.tensor, value.is_constant);
        }
        let in_nodes = self
            .nodes
            .iter_mut()
            .flat_map(|node| [&mut node.inputs, &mut node.outputs, &mut node.releases]);
        in_nodes
            .chain([&mut self.outputs])
            .flatten()
            .for_each(|id| *id = renumbered[*id]);
    }
}
