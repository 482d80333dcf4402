//! Jacobians and Hessians: `vmap` of `vjp` or `jvp` over a basis.

use super::batching::Mapping;
use super::forward::flat_jvp;
use super::reverse::Recording;
use super::tree::{Flat, Nest, Tree, through_leaves};
use crate::error::ensure;
use crate::{Dim, Result, Shape, Tensor, grad, jvp};

/// For each output, its derivative in each input.
type Blocks = Vec<Vec<Tensor>>;

/// A mapping over the unit vectors of several tensors taken as one long vector.
struct Basis {
    mapping: Mapping,
    vectors: Vec<Tensor>,
    starts: Vec<Dim>,
}

impl Basis {
    fn new(tensors: &[Tensor]) -> Result<Self> {
        let total: Dim = tensors.iter().map(Tensor::numel).sum();
        let (mapping, mut vectors, mut starts) = (Mapping::new(total), Vec::new(), Vec::new());
        let mut start = Dim::ZERO;
        for tensor in tensors {
            let rows = tensor.new_iota(total)?.sub(start)?.unsqueeze(1)?;
            let units = rows
                .eq(tensor.new_iota(tensor.numel())?)?
                .to(tensor.dtype())?;
            vectors.push(mapping.wrap(units.reshaped(&tensor.to_shape().inserted(0, total))?));
            starts.push(start);
            start = start + tensor.numel();
        }
        Ok(Self {
            mapping,
            vectors,
            starts,
        })
    }

    /// The values that `result` takes for the unit vectors of tensor number `index`.
    fn part(&self, result: &Tensor, index: usize) -> Result<Tensor> {
        self.mapping
            .unwrap(result)?
            .narrow(0, self.starts[index], self.vectors[index].numel())
    }
}

fn check_real(transform: &'static str, tensors: &[Tensor]) -> Result<()> {
    let check = |tensor: &Tensor| {
        ensure!(
            !tensor.dtype().is_complex(),
            DType,
            "a Jacobian needs real tensors, got {}; use vjp or jvp",
            tensor.dtype()
        );
        Ok(())
    };
    tensors
        .iter()
        .try_for_each(check)
        .map_err(|error: crate::Error| error.within(transform))
}

fn blocks(
    outputs: &[Tensor],
    inputs: &[Tensor],
    block: &dyn Fn(usize, usize) -> Result<Tensor>,
) -> Result<Blocks> {
    let shaped = |i: usize, j: usize| {
        block(i, j)?.reshaped(&Shape::join(&[outputs[i].shape(), inputs[j].shape()]))
    };
    (0..outputs.len())
        .map(|i| (0..inputs.len()).map(|j| shaped(i, j)).collect())
        .collect()
}

fn by_rows(inputs: Vec<Tensor>, function: Flat<'_>) -> Result<Blocks> {
    check_real("jacrev", &inputs)?;
    let recording = Recording::new("jacrev", inputs.clone(), function)?;
    check_real("jacrev", &recording.outputs)?;
    let basis = Basis::new(&recording.outputs)?;
    let rows = recording.pull(basis.vectors.clone(), false)?;
    blocks(&recording.outputs, &inputs, &|output, input| {
        basis.part(&rows[input], output)
    })
}

fn by_columns(inputs: Vec<Tensor>, function: Flat<'_>) -> Result<Blocks> {
    check_real("jacfwd", &inputs)?;
    let basis = Basis::new(&inputs)?;
    let [outputs, columns] = flat_jvp(&inputs, basis.vectors.clone(), function)?;
    check_real("jacfwd", &outputs)?;
    blocks(&outputs, &inputs, &|output, input| {
        basis.part(&columns[output], input)?.movedim(0, -1)
    })
}

fn jacobian<A: Tree, B: Nest>(
    function: impl FnOnce(&A) -> Result<B>,
    input: &A,
    mode: fn(Vec<Tensor>, Flat<'_>) -> Result<Blocks>,
) -> Result<B::Of<A>> {
    let (blocks, output) = through_leaves(function, input, mode)?;
    let mut rows = blocks.into_iter();
    Ok(output.nest(&mut || input.with_leaves(rows.next().unwrap_or_default())))
}

/// The Jacobian by reverse mode, which suits few outputs. In place of each output it holds the
/// structure of the input, with blocks of shape `[output's..., input's...]`.
pub fn jacrev<A: Tree, B: Nest>(
    function: impl Fn(&A) -> Result<B>,
) -> impl Fn(&A) -> Result<B::Of<A>> {
    move |input| jacobian(&function, input, by_rows)
}

/// The Jacobian by forward mode, which suits few inputs. It has the form of [`jacrev`]'s.
pub fn jacfwd<A: Tree, B: Nest>(
    function: impl Fn(&A) -> Result<B>,
) -> impl Fn(&A) -> Result<B::Of<A>> {
    move |input| jacobian(&function, input, by_columns)
}

/// The second derivatives, by forward mode over reverse mode.
pub fn hessian<A: Nest>(
    function: impl Fn(&A) -> Result<Tensor>,
) -> impl Fn(&A) -> Result<A::Of<A>> {
    jacfwd(jacrev(function))
}

/// The Hessian of the real, 0-d `function` at `input`, times `vector`, without forming the Hessian.
pub fn hvp<A: Tree>(function: impl Fn(&A) -> Result<Tensor>, input: &A, vector: &A) -> Result<A> {
    Ok(jvp(grad(function), input, vector)?.1)
}
