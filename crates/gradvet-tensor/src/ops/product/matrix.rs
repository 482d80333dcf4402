//! Matrix products.

use gradvet_kernels::{Matrix, parallel};

use crate::kernel::{self, Number, Offsets, with_number};
use crate::ops::elementwise::binary::{promoted, scaled};
use crate::ops::prelude::*;
use crate::tensor::layout::Layout;
use crate::types::shape::{broadcast, numel};

/// The product of the last two dimensions. Those before them broadcast.
#[derive(Debug)]
struct Matmul;

/// The shape as the sizes of the batch, and those of a matrix.
fn split(tensor: &Tensor) -> (&[Dim], [Dim; 2]) {
    let (batch, matrix) = tensor.shape().split_at(tensor.rank() - 2);
    (batch, [matrix[0], matrix[1]])
}

fn product_shape(a: &Tensor, b: &Tensor) -> Result<Shape> {
    let ((left, [rows, _]), (right, [_, columns])) = (split(a), split(b));
    Ok(Shape::join(&[&broadcast(left, right)?, &[rows, columns]]))
}

/// The matrices of `tensor`, broadcast to `batch`, from number `start` on.
fn matrices<'a, T: Number>(
    tensor: kernel::Dense<'a>,
    batch: &[usize],
    start: usize,
) -> impl Iterator<Item = Matrix<'a, T>> + use<'a, T> {
    let rank = tensor.sizes.len() - 2;
    let (outer, inner) = tensor.layout.strides.split_at(rank);
    let layout = Layout {
        strides: outer.into(),
        offset: tensor.layout.offset,
    }
    .broadcast(&tensor.sizes[..rank], batch);
    let (sizes, strides) = (
        [tensor.sizes[rank], tensor.sizes[rank + 1]],
        [inner[0], inner[1]],
    );
    Offsets::from_element(&layout, batch, start).map(move |offset| Matrix {
        data: tensor.storage.as_slice(),
        offset,
        sizes,
        strides,
    })
}

fn multiply<T: Number>(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let shape = product_shape(a, b)?;
    kernel::build(shape.clone(), T::DTYPE, |out: &mut [T]| {
        let (batch, matrix) = Dim::as_sizes(&shape).split_at(shape.len() - 2);
        let (area, depth) = (matrix[0] * matrix[1], a.size(-1)?.concrete()?);
        let (left, right) = (a.dense()?, b.dense()?);
        if depth == 0 {
            out.fill(T::ZERO);
            return Ok(());
        }
        // A multiplication inside a matrix product costs about an eighth of an elementwise one.
        parallel::fill(out, area, depth.div_ceil(8), &|start, part| {
            let pairs =
                matrices(left, batch, start / area).zip(matrices(right, batch, start / area));
            part.chunks_exact_mut(area)
                .zip(pairs)
                .for_each(|(out, (left, right))| T::matmul(left, right, out));
        });
        Ok(())
    })
}

/// [`Matmul`]. A batch times a single matrix becomes one large product, which is faster, and whose
/// gradient needs no sum over the batch.
pub(crate) fn product(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let ((left, [rows, depth]), (right, [_, columns])) = (split(a), split(b));
    match (left, right) {
        ([_, ..], []) => product(&a.reshaped(&[numel(left) * rows, depth])?, b)?
            .reshaped(&Shape::join(&[left, &[rows, columns]])),
        ([], [_, ..]) => product(&b.transpose(-1, -2)?, &a.transpose(-1, -2)?)?.transpose(-1, -2),
        _ => Op::of_static(&Matmul).bind(&[a, b]),
    }
}

impl Primitive for Matmul {
    fn name(&self) -> &str {
        "matmul"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(kernel::arithmetic(inputs, &|inputs| {
            with_number!(inputs[0].dtype(), multiply(inputs[0], inputs[1]))
        })?
        .into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(product_shape(inputs[0], inputs[1])?, inputs[0].dtype()).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (g, inputs) = (context.cotangent(0)?, context.inputs());
        context.each(|input| {
            let other = inputs[1 - input].conj()?.transpose(-1, -2)?;
            if input == 0 {
                product(&g, &other)
            } else {
                product(&other, &g)
            }?
            .unbroadcast(inputs[input])
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.bilinear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let inputs = context.aligned()?;
        Ok(product(&inputs[0], &inputs[1])?.into())
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

fn require_rank(rank: usize, a: &Tensor, b: &Tensor) -> Result<()> {
    let (a, b) = (a.shape(), b.shape());
    ensure!(
        a.len() == rank && b.len() == rank,
        Shape,
        "expected two tensors of rank {rank}, got shapes {a:?} and {b:?}"
    );
    Ok(())
}

fn require_same_dtype(a: &Tensor, b: &Tensor) -> Result<()> {
    ensure!(
        a.dtype() == b.dtype(),
        DType,
        "expected tensors of one dtype, got {} and {}",
        a.dtype(),
        b.dtype()
    );
    Ok(())
}

operators! {
    /// The matrix product. Leading dimensions broadcast; a vector counts as a row on the left and
    /// as a column on the right.
    fn matmul(input: &Tensor, other: &Tensor) -> Tensor [method, out] {
        require_same_dtype(input, other)?;
        ensure!(input.dtype() != DType::Bool, DType, "not defined for dtype bool");
        let (left, right) = (input.shape(), other.shape());
        let fits = !left.is_empty() && !right.is_empty() && left[left.len() - 1].guard_eq(right[right.len().saturating_sub(2)]);
        ensure!(fits, Shape, "shapes {left:?} and {right:?} cannot be multiplied");
        let a = if left.len() == 1 { input.reshaped(&[Dim::ONE, left[0]])? } else { input.clone() };
        let b = if right.len() == 1 { other.reshaped(&[right[0], Dim::ONE])? } else { other.clone() };
        let result = a.widened(|a| product(a, &b.cast(a.dtype())?))?;
        let (batch, [rows, columns]) = split(&result);
        let matrix = [(left.len() > 1).then_some(rows), (right.len() > 1).then_some(columns)];
        result.reshaped(&batch.iter().copied().chain(matrix.into_iter().flatten()).collect::<Shape>())
    }

    /// The product of two matrices.
    fn mm(input: &Tensor, mat2: &Tensor) -> Tensor [method, out] {
        require_rank(2, input, mat2)?;
        input.matmul(mat2)
    }

    /// The products of two equally long batches of matrices.
    fn bmm(input: &Tensor, mat2: &Tensor) -> Tensor [method, out] {
        require_rank(3, input, mat2)?;
        let (left, right) = (input.shape()[0], mat2.shape()[0]);
        ensure!(left.guard_eq(right), Shape, "the batches have sizes {left} and {right}");
        input.matmul(mat2)
    }

    /// `beta · input + alpha · mat1 · mat2`. With a `beta` of 0, even a NaN in `input` is ignored.
    fn addmm(input: &Tensor, mat1: &Tensor, mat2: &Tensor, beta as Scalar = 1, alpha as Scalar = 1)
        -> Tensor [method, in_place, out]
    {
        require_same_dtype(input, mat1).and(require_same_dtype(mat1, mat2))?;
        promoted([input.into(), mat1.into(), mat2.into()], |[input, mat1, mat2]| {
            let product = scaled("alpha", alpha, &mat1.mm(mat2)?)?;
            let addend = match beta.real() {
                Some(0.0) => input.masked_fill(&Tensor::constant(true, DType::Bool)?, 0)?,
                _ => scaled("beta", beta, input)?,
            };
            product.add(addend.expand(product.shape())?)
        })
    }

    /// The sum of the products of two vectors' elements. Neither is conjugated.
    fn dot(input: &Tensor, other: &Tensor) -> Tensor [method, out] {
        require_rank(1, input, other)?;
        input.matmul(other)
    }

    /// The matrix of the products of two vectors' elements.
    fn outer(input: &Tensor, vec2: &Tensor) -> Tensor [method, out] aliases [ger] {
        require_rank(1, input, vec2)?;
        input.unsqueeze(1)?.mul(vec2)
    }
}
