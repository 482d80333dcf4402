//! Differentiation in PyTorch's style: mark leaves, compute, and call `backward` or [`grad`].

mod leaf;
pub(crate) mod mode;

use crate::error::{bail, ensure};
use crate::transform::backward::Pass;
use crate::transform::batching::Mapping;
use crate::transform::cotangents::Cotangents;
use crate::transform::level::{Level, TAPE_ID};
use crate::transform::mismatch;
use crate::transform::tape::Edge;
use crate::{Result, Tensor};

/// The options of [`backward`] and [`grad`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    cotangents: Option<Vec<Tensor>>,
    retain_graph: Option<bool>,
    create_graph: bool,
    allow_unused: bool,
    batched: bool,
}

impl Options {
    /// The defaults: each output is one real number, and the graph is freed.
    pub fn new() -> Self {
        Self::default()
    }

    /// The cotangent of each output.
    pub fn cotangents(mut self, cotangents: impl IntoIterator<Item = impl AsRef<Tensor>>) -> Self {
        self.cotangents = Some(
            cotangents
                .into_iter()
                .map(|cotangent| cotangent.as_ref().clone())
                .collect(),
        );
        self
    }

    /// Whether to keep the graph for another pass. The default is the value of `create_graph`.
    pub fn retain_graph(mut self, retain: bool) -> Self {
        self.retain_graph = Some(retain);
        self
    }

    /// Whether to record the backward pass, so that the gradients can be differentiated.
    pub fn create_graph(mut self, create: bool) -> Self {
        self.create_graph = create;
        self
    }

    /// Whether [`grad`] gives `None`, and not an error, for an input that the outputs do not use.
    pub fn allow_unused(mut self, allow: bool) -> Self {
        self.allow_unused = allow;
        self
    }

    /// Whether the first dimension of each cotangent is a batch, as it then is of each result of [`grad`].
    pub fn batched(mut self, batched: bool) -> Self {
        self.batched = batched;
        self
    }

    fn seeds(&self, outputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        if let Some(given) = &self.cotangents {
            ensure!(
                given.len() == outputs.len(),
                Argument,
                "got {} cotangents for {} outputs",
                given.len(),
                outputs.len()
            );
            return Ok(given.clone());
        }
        ensure!(!self.batched, Argument, "a batched pass needs cotangents");
        let one = |output: &&Tensor| {
            let (shape, dtype) = (output.shape(), output.dtype());
            ensure!(
                output.numel().guard_eq(1),
                Shape,
                "an output of shape {shape:?} needs a cotangent"
            );
            ensure!(
                !dtype.is_complex(),
                DType,
                "an output of dtype {dtype} needs a cotangent"
            );
            output.ones_like()
        };
        outputs.iter().map(one).collect()
    }

    fn propagate(
        &self,
        outputs: &[&Tensor],
        seeds: Vec<Tensor>,
        targets: Option<&[Edge]>,
    ) -> Result<Cotangents> {
        mode::with_tape(self.create_graph, || {
            let mut pending = Cotangents::default();
            for (index, (output, seed)) in outputs.iter().zip(seeds).enumerate() {
                let edge = edge_of(output, "output", index)?;
                seed.check_live()?;
                mismatch::check("cotangent", &seed, output)?;
                pending.add(&edge, seed)?;
            }
            let retain = self.retain_graph.unwrap_or(self.create_graph);
            Pass {
                retain,
                record: self.create_graph.then_some(&Level::TAPE),
                targets,
            }
            .run(pending)
        })
    }
}

fn edge_of(tensor: &Tensor, role: &str, index: usize) -> Result<Edge> {
    tensor.check_live()?;
    ensure!(
        tensor.level_id() <= TAPE_ID,
        Unsupported,
        "{role} {index} belongs to a function transform; use `grad` or `vjp` there"
    );
    match tensor.tracked(&Level::TAPE) {
        Some(tracked) => Ok(tracked.edge.clone()),
        None => bail!(Argument, "{role} {index} does not require a gradient"),
    }
}

/// Names `caller` in an error, unless a rule on the way is to blame.
fn blame(caller: &'static str) -> impl Fn(crate::Error) -> crate::Error {
    move |error| {
        if error.operator().is_some() {
            error
        } else {
            error.within(caller)
        }
    }
}

/// Adds the gradients of `outputs` to the [`grad`](Tensor::grad) of every leaf that they depend on.
/// After an error, no leaf has changed.
pub fn backward(outputs: &[&Tensor], options: &Options) -> Result<()> {
    let run = || {
        ensure!(
            !options.batched,
            Argument,
            "batched cotangents need `autograd::grad`"
        );
        let arrived = options.propagate(outputs, options.seeds(outputs)?, None)?;
        mode::with_tape(options.create_graph, || leaf::accumulate(&arrived))
    };
    run().map_err(blame("backward"))
}

/// The gradient of `outputs` in each of `inputs`, which need not be leaves. Nothing is accumulated.
/// An entry is `None` only with [`Options::allow_unused`].
pub fn grad(
    outputs: &[&Tensor],
    inputs: &[&Tensor],
    options: &Options,
) -> Result<Vec<Option<Tensor>>> {
    let run = || {
        let targets = inputs
            .iter()
            .enumerate()
            .map(|(index, input)| edge_of(input, "input", index));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let mut seeds = options.seeds(outputs)?;
        let mapping = if options.batched {
            Some(map_over(&mut seeds)?)
        } else {
            None
        };
        let arrived = options.propagate(outputs, seeds, Some(&targets))?;
        let finish = |(index, target)| match (arrived.get(target), &mapping) {
            (Some(gradient), Some(mapping)) => mapping.unwrap(&gradient).map(Some),
            (Some(gradient), None) => Ok(Some(gradient)),
            (None, _) if options.allow_unused => Ok(None),
            (None, _) if arrived.reached(target) => {
                zeros(inputs[index], mapping.as_ref()).map(Some)
            }
            (None, _) => bail!(
                Argument,
                "the outputs do not use input {index}; set allow_unused to get None for it"
            ),
        };
        mode::with_tape(options.create_graph, || {
            targets
                .iter()
                .enumerate()
                .map(finish)
                .collect::<Result<Vec<_>>>()
        })
    };
    run().map_err(blame("autograd::grad"))
}

fn zeros(input: &Tensor, mapping: Option<&Mapping>) -> Result<Tensor> {
    let zeros = input.zeros_like()?;
    mapping.map_or(Ok(zeros.clone()), |mapping| mapping.unwrap(&zeros))
}

/// Replaces each batch of cotangents by one example.
fn map_over(seeds: &mut [Tensor]) -> Result<Mapping> {
    let Some(&size) = seeds.first().and_then(|seed| seed.shape().first()) else {
        bail!(
            Shape,
            "batched cotangents need a first dimension for the batch"
        );
    };
    let mapping = Mapping::new(size);
    for seed in seeds {
        let fits = seed
            .shape()
            .first()
            .is_some_and(|first| first.guard_eq(size));
        ensure!(
            fits,
            Shape,
            "a cotangent of shape {:?} does not start with the batch size {size}",
            seed.shape()
        );
        seed.check_live()?;
        *seed = mapping.wrap(seed.clone());
    }
    Ok(mapping)
}
