//! A function of the toy library as a [`Function`]: every transform, in any nesting.

use super::tape::{self, Graph, Tensor, in_mode};
use gradvet_check::{Array, Backward, CallError, DType, Function, Outputs, Transform};
use std::cell::Cell;

#[derive(Clone, Copy)]
pub enum Body {
    Unary(fn(Tensor) -> Tensor),
    Binary(fn(Tensor, Tensor) -> Tensor),
    General(fn(&[Tensor]) -> Vec<Tensor>),
}

/// Gets the arguments and the axis that holds the batch in each. The result has the batch first.
type VmapRule = fn(&[Tensor], &[Option<usize>]) -> Tensor;

/// Gets the one input, and a stack of cotangents or tangents.
type StackRule = fn(Tensor, Tensor) -> Tensor;

/// A function, with what its author tells the library about it. Where no batching rule is given,
/// the library batches it rightly.
#[derive(Clone)]
pub struct Subject {
    body: Body,
    calls: Cell<u64>,
    /// The only floating dtype that it takes.
    pub only: Option<DType>,
    /// The dtype to which it casts f64 inputs, and from which it casts its results back.
    pub inside: Option<DType>,
    /// Whether it has these transforms.
    pub supports: fn(&[Transform]) -> bool,
    pub constant_output: Option<usize>,
    pub vmap_rule: Option<VmapRule>,
    pub stacked_vjp: Option<StackRule>,
    pub stacked_jvp: Option<StackRule>,
    /// Whether `vmap` reports that it fell back to a loop.
    pub falls_back: bool,
}

impl Function for Subject {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let mut dtypes = inputs
            .iter()
            .map(Array::dtype)
            .filter(|d| d.is_differentiable());
        if let Some(dtype) = dtypes.find(|&dtype| self.only.is_some_and(|only| only != dtype)) {
            return Err(CallError::Unsupported(format!("no kernel for {dtype}")));
        }
        if !(self.supports)(transforms) {
            return Err(CallError::Unsupported("no rule for this mode".into()));
        }
        tape::restart(self.calls.replace(self.calls.get() + 1));
        let inputs: Vec<Tensor> = inputs.iter().map(Tensor::from_array).collect();
        let results = self.evaluate(transforms, &inputs);
        let mut outputs = Outputs::from(
            results
                .into_iter()
                .map(Tensor::to_array)
                .collect::<Vec<_>>(),
        );
        if self.falls_back
            && transforms
                .iter()
                .any(|t| matches!(t, Transform::Vmap { .. }))
        {
            outputs.fallback_loops.push("custom_kernel".into());
        }
        Ok(outputs)
    }

    fn is_constant_output(&self, index: usize) -> bool {
        self.constant_output == Some(index)
    }
}

fn recast(tensors: &[Tensor], from: DType, to: DType) -> Vec<Tensor> {
    let cast = |&x: &Tensor| if x.dtype() == from { x.cast(to) } else { x };
    tensors.iter().map(cast).collect()
}

impl Subject {
    pub fn new(body: Body) -> Self {
        Self {
            body,
            calls: Cell::new(0),
            only: None,
            inside: None,
            supports: |_| true,
            constant_output: None,
            vmap_rule: None,
            stacked_vjp: None,
            stacked_jvp: None,
            falls_back: false,
        }
    }

    fn plain(&self, inputs: &[Tensor]) -> Vec<Tensor> {
        match (self.body, inputs) {
            (Body::Unary(f), &[x]) => vec![f(x)],
            (Body::Binary(f), &[a, b]) => vec![f(a, b)],
            (Body::General(f), _) => f(inputs),
            _ => panic!("cannot take {} inputs", inputs.len()),
        }
    }

    fn evaluate(&self, transforms: &[Transform], inputs: &[Tensor]) -> Vec<Tensor> {
        let Some((last, inner)) = transforms.split_last() else {
            return match self.inside {
                Some(narrow) => {
                    let results = self.plain(&recast(inputs, DType::F64, narrow));
                    recast(&results, narrow, DType::F64)
                }
                None => self.plain(inputs),
            };
        };
        match last {
            Transform::Reverse {
                wrt,
                outputs,
                backward,
            } => {
                let (inputs, cotangents) = inputs.split_at(inputs.len() - outputs.len());
                if let (Backward::Stacked, [], Some(rule)) = (backward, inner, self.stacked_vjp) {
                    return vec![rule(inputs[0], cotangents[0])];
                }
                let (graph, results) = self.tracked(inner, inputs, wrt);
                let floats = results.iter().filter(|y| y.dtype().is_differentiable());
                let absent = inner.is_empty() && outputs.len() < floats.count();
                in_mode(
                    |mode| mode.absent_cotangent = absent,
                    || run_backward(&graph, &pick(&results, outputs), cotangents, *backward),
                )
            }
            Transform::Forward { wrt, outputs } => {
                let (inputs, tangents) = inputs.split_at(inputs.len() - wrt.len());
                let (graph, results) = self.record(inner, inputs, wrt);
                graph.forward(&pick(&results, outputs), tangents)
            }
            Transform::Vmap { axes } => self.vmap(inner, inputs, axes),
            Transform::Tracked { wrt } => self.tracked(inner, inputs, wrt).1,
            Transform::Shared { from, to } => {
                let mut inputs = inputs.to_vec();
                inputs[*to] = inputs[*from];
                self.evaluate(inner, &inputs)
            }
            Transform::Reused { input } => {
                let square = || inputs[*input] * inputs[*input];
                let before = square();
                [self.evaluate(inner, inputs), vec![before, square()]].concat()
            }
            Transform::Again { input } => {
                let mut others = inputs.to_vec();
                others[*input] = inputs[*input] * inputs[*input];
                [self.evaluate(inner, inputs), self.evaluate(inner, &others)].concat()
            }
            Transform::Echoed => [self.evaluate(inner, inputs), inputs.to_vec()].concat(),
            unknown => panic!("the toy library lacks {unknown:?}"),
        }
    }

    /// Evaluates on fresh leaves, so that nested transforms cannot confuse theirs.
    fn record(
        &self,
        inner: &[Transform],
        inputs: &[Tensor],
        wrt: &[usize],
    ) -> (Graph, Vec<Tensor>) {
        let start = tape::position();
        let mut inputs = inputs.to_vec();
        wrt.iter().for_each(|&i| inputs[i] = inputs[i].alias());
        let results = self.evaluate(inner, &inputs);
        (
            Graph {
                start,
                end: tape::position(),
                leaves: pick(&inputs, wrt),
            },
            results,
        )
    }

    fn tracked(
        &self,
        inner: &[Transform],
        inputs: &[Tensor],
        wrt: &[usize],
    ) -> (Graph, Vec<Tensor>) {
        in_mode(
            |mode| mode.tracking = true,
            || self.record(inner, inputs, wrt),
        )
    }

    fn vmap(&self, inner: &[Transform], inputs: &[Tensor], axes: &[Option<usize>]) -> Vec<Tensor> {
        match (inner, axes, self.vmap_rule, self.stacked_jvp) {
            ([], _, Some(rule), _) => vec![rule(inputs, axes)],
            ([Transform::Forward { .. }], &[None, Some(axis)], _, Some(rule)) => {
                vec![rule(inputs[0], inputs[1].axis_first(axis))]
            }
            _ => map_lanes(inputs, axes, &|lane| self.evaluate(inner, lane)),
        }
    }
}

fn run_backward(
    graph: &Graph,
    outputs: &[Tensor],
    cotangents: &[Tensor],
    how: Backward,
) -> Vec<Tensor> {
    let pass = |cotangents: &[Tensor]| graph.reverse(outputs, cotangents);
    match how {
        Backward::Once => pass(cotangents),
        Backward::Twice => {
            let first: Vec<Tensor> = pass(cotangents).into_iter().map(|g| g * 1.0).collect();
            first
                .into_iter()
                .zip(pass(cotangents))
                .map(|(a, b)| a + b)
                .collect()
        }
        Backward::Stacked => map_lanes(cotangents, &vec![Some(0); cotangents.len()], &pass),
        unknown => panic!("the toy library lacks {unknown:?}"),
    }
}

/// Calls `f` on each slice of the batch, and stacks its results.
fn map_lanes(
    inputs: &[Tensor],
    axes: &[Option<usize>],
    f: &dyn Fn(&[Tensor]) -> Vec<Tensor>,
) -> Vec<Tensor> {
    assert_eq!(
        inputs.len(),
        axes.len(),
        "vmap needs an axis for each input"
    );
    let mapped = || inputs.iter().zip(axes);
    let sizes: Vec<usize> = mapped()
        .filter_map(|(x, axis)| Some(x.shape()[(*axis)?]))
        .collect();
    assert!(
        sizes.iter().all(|&size| size == sizes[0]),
        "batch sizes differ: {sizes:?}"
    );
    let lane = |index| {
        let slices = mapped().map(|(&x, axis)| axis.map_or(x, |axis| x.slice(axis, index)));
        f(&slices.collect::<Vec<_>>())
    };
    let lanes: Vec<Vec<Tensor>> = in_mode(
        |mode| mode.batched = true,
        || (0..sizes[0]).map(lane).collect(),
    );
    let stacked =
        |output| Tensor::stack(&lanes.iter().map(|lane| lane[output]).collect::<Vec<_>>());
    (0..lanes[0].len()).map(stacked).collect()
}

fn pick(tensors: &[Tensor], indices: &[usize]) -> Vec<Tensor> {
    indices.iter().map(|&i| tensors[i]).collect()
}
