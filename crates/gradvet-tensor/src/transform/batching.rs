//! `vmap`: running a function of one example on a whole batch at once.

use super::level::{Level, Scope};
use super::tree::{Flat, Tree, through_leaves};
use crate::error::{bail, ensure};
use crate::tensor::Repr;
use crate::{Batch, Dim, List, Op, Outputs, Result, Shape, Tensor};

impl Tensor {
    /// The whole batch, if `level` maps over this tensor.
    #[inline]
    fn batch_at(&self, level: &Level) -> Option<&Self> {
        match self.repr() {
            Repr::Batched(own, values) if own.id() == level.id() => Some(values),
            _ => None,
        }
    }

    /// One example of this batch.
    pub(crate) fn into_example(self, level: &Level) -> Self {
        let (shape, dtype, device) = (Shape::of(&self.shape()[1..]), self.dtype(), self.device());
        Self::from_parts(shape, dtype, device, Repr::Batched(level.clone(), self))
    }
}

pub(crate) fn check_output(primitive: &str, output: &Tensor, size: Dim) -> Result<()> {
    ensure!(
        output
            .shape()
            .first()
            .is_some_and(|first| first.guard_eq(size)),
        Shape,
        "the batching rule of `{primitive}` returned shape {:?}, which does not start with the batch size {size}",
        output.shape()
    );
    Ok(())
}

/// Runs the batching rule of `op` below `level`.
pub(crate) fn apply(level: &Level, size: Dim, op: &Op, inputs: &[&Tensor]) -> Result<Outputs> {
    let values: List<&Tensor> = inputs
        .iter()
        .map(|&input| input.batch_at(level).unwrap_or(input))
        .collect();
    let batched: List<bool> = inputs
        .iter()
        .map(|input| input.batch_at(level).is_some())
        .collect();
    let mut outputs = op.batch(&Batch {
        op,
        size,
        inputs: &values,
        batched: &batched,
    })?;
    for output in outputs.iter_mut() {
        output.check_below(level, op.name())?;
        check_output(op.name(), output, size)?;
        *output = output.clone().into_example(level);
    }
    Ok(outputs)
}

/// One run of `vmap`.
pub(crate) struct Mapping {
    scope: Scope,
    size: Dim,
}

impl Mapping {
    pub(crate) fn new(size: Dim) -> Self {
        Self {
            scope: Scope::new("vmap"),
            size,
        }
    }

    /// One example of `batch`, whose first dimension has this mapping's size.
    pub(crate) fn wrap(&self, batch: Tensor) -> Tensor {
        batch.into_example(self.scope.level())
    }

    /// The values of `example` for the whole batch.
    pub(crate) fn unwrap(&self, example: &Tensor) -> Result<Tensor> {
        example.check_live()?;
        match example.batch_at(self.scope.level()) {
            Some(batch) => Ok(batch.clone()),
            None => example.expanded(&example.to_shape().inserted(0, self.size)),
        }
    }
}

/// The dimension that [`vmap_dims`] maps over in each tensor; `None` leaves one unmapped.
///
/// It converts from one dimension, for every tensor, or from an array or vector of `Option<i64>`
/// with an entry for each element of the outermost tuple or vector, or for each tensor.
#[derive(Clone, Debug)]
pub struct MappedDims {
    dims: Vec<Option<i64>>,
    repeats: bool,
}

impl From<i64> for MappedDims {
    fn from(dim: i64) -> Self {
        Self {
            dims: vec![Some(dim)],
            repeats: true,
        }
    }
}

impl From<Vec<Option<i64>>> for MappedDims {
    fn from(dims: Vec<Option<i64>>) -> Self {
        Self {
            dims,
            repeats: false,
        }
    }
}

impl<const N: usize> From<[Option<i64>; N]> for MappedDims {
    fn from(dims: [Option<i64>; N]) -> Self {
        dims.to_vec().into()
    }
}

impl MappedDims {
    /// The dimension for each leaf of a tree whose parts have these numbers of leaves.
    fn for_leaves(&self, argument: &str, parts: &[usize]) -> Result<Vec<Option<i64>>> {
        let (given, leaves) = (self.dims.len(), parts.iter().sum());
        if self.repeats {
            Ok(self.dims.repeat(leaves))
        } else if given == parts.len() {
            Ok(self
                .dims
                .iter()
                .zip(parts)
                .flat_map(|(&dim, &count)| std::iter::repeat_n(dim, count))
                .collect())
        } else if given == leaves {
            Ok(self.dims.clone())
        } else {
            bail!(
                Argument,
                "{argument} has {given} entries, for {} parts that hold {leaves} tensors",
                parts.len()
            )
        }
    }
}

fn enter(mut inputs: Vec<Tensor>, dims: &[Option<i64>]) -> Result<(Mapping, Vec<Tensor>)> {
    let mut mapping: Option<Mapping> = None;
    for (input, &dim) in inputs.iter_mut().zip(dims) {
        let Some(dim) = dim else { continue };
        input.check_live()?;
        let size = input.size(dim)?;
        let mapping = mapping.get_or_insert_with(|| Mapping::new(size));
        ensure!(
            size.guard_eq(mapping.size),
            Shape,
            "the mapped dimensions have sizes {} and {size}",
            mapping.size
        );
        *input = mapping.wrap(input.movedim(dim, 0)?);
    }
    match mapping {
        Some(mapping) => Ok((mapping, inputs)),
        None => bail!(Argument, "at least one input must be mapped"),
    }
}

fn leave(mapping: &Mapping, outputs: Vec<Tensor>, dims: &[Option<i64>]) -> Result<Vec<Tensor>> {
    let place = |(output, dim): (Tensor, &Option<i64>)| match *dim {
        Some(dim) => mapping.unwrap(&output)?.movedim(0, dim),
        None => {
            output.check_live()?;
            let varies = output.batch_at(mapping.scope.level()).is_some();
            ensure!(
                !varies,
                Argument,
                "out_dims is None for an output that differs among the examples"
            );
            Ok(output)
        }
    };
    outputs.into_iter().zip(dims).map(place).collect()
}

/// Maps `function` over the first dimension of each tensor in its argument, and stacks the results
/// along their first. What the closure captures is shared by all examples.
///
/// ```
/// use gradvet_tensor::{Tensor, vmap};
///
/// let rows = Tensor::new([[1.0, 2.0], [3.0, 4.0]])?;
/// let squared_norms = vmap(|row: &Tensor| row.dot(row))(&rows)?;
/// assert_eq!(squared_norms.to_vec::<f64>()?, [5.0, 25.0]);
/// # Ok::<(), gradvet_tensor::Error>(())
/// ```
pub fn vmap<A: Tree, B: Tree>(function: impl Fn(&A) -> Result<B>) -> impl Fn(&A) -> Result<B> {
    vmap_dims(function, 0, 0)
}

/// [`vmap`] over the dimensions `in_dims`, with the results stacked along `out_dims`.
pub fn vmap_dims<A: Tree, B: Tree>(
    function: impl Fn(&A) -> Result<B>,
    in_dims: impl Into<MappedDims>,
    out_dims: impl Into<MappedDims>,
) -> impl Fn(&A) -> Result<B> {
    let (in_dims, out_dims) = (in_dims.into(), out_dims.into());
    let blame = |error: crate::Error| error.within("vmap");
    move |input| {
        let run = |leaves, flat: Flat<'_>| {
            let dims = in_dims.for_leaves("in_dims", &input.parts());
            let (mapping, examples) = dims.and_then(|dims| enter(leaves, &dims)).map_err(blame)?;
            Ok((flat(examples)?, mapping))
        };
        let ((outputs, mapping), output) = through_leaves(&function, input, run)?;
        let dims = out_dims.for_leaves("out_dims", &output.parts());
        Ok(output.with_leaves(
            dims.and_then(|dims| leave(&mapping, outputs, &dims))
                .map_err(blame)?,
        ))
    }
}
