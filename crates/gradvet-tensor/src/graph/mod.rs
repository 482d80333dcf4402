//! Tracing: a function becomes a graph that can be printed, replayed and lowered.

mod lower;
mod print;
mod program;
mod record;
mod replay;
pub(crate) mod shapes;

use std::fmt;
use std::marker::PhantomData;

pub use program::Node;
use program::Program;
use record::{Recorder, Symbolic};

use crate::error::ensure;
use crate::{Decompositions, Guard, Result, Spec, Tensor, Tree};

/// The operators that a function from `A` to `B` called, in order. Make one with [`trace`],
/// [`trace_symbolic`] or [`trace_dims`]. `Display` prints it.
pub struct Graph<A, B> {
    program: Program,
    /// The number of tensors in each part of the argument.
    parts: Vec<usize>,
    /// The structure of the result. Its tensors hold no data.
    output: B,
    input: PhantomData<fn(&A)>,
}

/// Traces `function` for inputs with the shapes, dtypes and devices of `example`.
///
/// The function gets tensors with no values, so a branch on data is an
/// [`ErrorKind::TracedData`](crate::ErrorKind::TracedData). What it captures becomes a constant.
///
/// ```
/// use gradvet_tensor::{Tensor, trace};
///
/// let graph = trace(|x: &Tensor| x.absolute()?.mul(2), &Tensor::new([1.0, -2.0])?)?;
/// assert_eq!(graph.nodes()[0].name(), "abs");
/// assert_eq!(graph.call(&Tensor::new([-3.0, 4.0])?)?.to_vec::<f64>()?, [6.0, 8.0]);
/// # Ok::<(), gradvet_tensor::Error>(())
/// ```
pub fn trace<A: Tree, B: Tree>(
    function: impl FnOnce(&A) -> Result<B>,
    example: &A,
) -> Result<Graph<A, B>> {
    Graph::new(function, example, Symbolic::Only(&[]))
}

/// [`trace`] with a symbol for every size of every input. The graph takes other sizes, unless one
/// of its [guards](Graph::guards) refuses them.
pub fn trace_symbolic<A: Tree, B: Tree>(
    function: impl FnOnce(&A) -> Result<B>,
    example: &A,
) -> Result<Graph<A, B>> {
    Graph::new(function, example, Symbolic::All)
}

/// [`trace`] with a symbol for each of `dims`, given as the position of a tensor in the argument
/// and a dimension of it. The other sizes are fixed.
pub fn trace_dims<A: Tree, B: Tree>(
    function: impl FnOnce(&A) -> Result<B>,
    example: &A,
    dims: &[(usize, i64)],
) -> Result<Graph<A, B>> {
    Graph::new(function, example, Symbolic::Only(dims))
}

impl<A: Tree, B: Tree> Graph<A, B> {
    fn new(
        function: impl FnOnce(&A) -> Result<B>,
        example: &A,
        symbolic: Symbolic<'_>,
    ) -> Result<Self> {
        let blame = |error: crate::Error| error.within("trace");
        let (recorder, inputs) =
            Recorder::of_example(example.to_leaves(), symbolic).map_err(blame)?;
        let output = recorder.watching(|| function(&example.with_leaves(inputs)))?;
        let program = recorder.finish(&output.to_leaves()).map_err(blame)?;
        let output = output.map(&mut Tensor::placeholder);
        Ok(Self {
            program,
            parts: example.parts(),
            output,
            input: PhantomData,
        })
    }

    /// Runs the graph on `input`. It composes with [`grad`](crate::grad), [`vmap`](crate::vmap) and
    /// the other transforms as the function does.
    ///
    /// An input that the graph was not traced for is an [`ErrorKind::Guard`](crate::ErrorKind::Guard).
    pub fn call(&self, input: &A) -> Result<B> {
        let (given, traced) = (input.parts(), &self.parts);
        ensure!(
            given == *traced,
            Guard,
            "the graph takes an argument whose parts hold {traced:?} tensors, got {given:?}"
        );
        Ok(self
            .output
            .with_leaves(self.program.run(&input.to_leaves(), &Node::apply)?))
    }

    /// The same function in the [core set](crate::decompose::core_set): each operator is replaced by
    /// its decomposition in `table`, or if it has none and is outside the core, by what it is made
    /// of, until none is left. A user's primitive with no decomposition stays, and so does a node
    /// whose size depends on data.
    ///
    /// Decompositions that lead back to themselves are an [`ErrorKind::Cycle`](crate::ErrorKind::Cycle),
    /// and one that reads a symbolic size is an [`ErrorKind::ConcreteSize`](crate::ErrorKind::ConcreteSize).
    pub fn lower(&self, table: &Decompositions) -> Result<Self> {
        let program = lower::lower(&self.program, table).map_err(|error| error.within("lower"))?;
        Ok(Self {
            program,
            parts: self.parts.clone(),
            output: self.output.map(&mut Tensor::clone),
            input: PhantomData,
        })
    }
}

impl<A, B> Graph<A, B> {
    /// The calls, in order. None is unused, and none repeats another.
    pub fn nodes(&self) -> &[Node] {
        &self.program.nodes
    }

    /// The conditions that the graph puts on its symbolic sizes.
    pub fn guards(&self) -> &[Guard] {
        &self.program.sizes.guards
    }

    /// The shape and dtype of each input. A symbolic size among them can only be printed or compared.
    pub fn inputs(&self) -> Vec<Spec> {
        self.program.values[..self.program.inputs]
            .iter()
            .map(|value| value.tensor.spec())
            .collect()
    }

    /// The shape and dtype of each output, as [`inputs`](Self::inputs) gives them.
    pub fn outputs(&self) -> Vec<Spec> {
        self.program
            .outputs
            .iter()
            .map(|&id| self.program.values[id].tensor.spec())
            .collect()
    }

    /// The graph in Graphviz's DOT language.
    pub fn to_dot(&self) -> String {
        print::Dot(&self.program).to_string()
    }
}

impl<A, B> fmt::Display for Graph<A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.program.fmt(f)
    }
}

impl<A, B> fmt::Debug for Graph<A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
