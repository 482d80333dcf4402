//! The family of primitives that map a routine over a batch of matrices, and the small operations
//! in which their rules are written.

use std::fmt;

use gradvet_numerics::{Matrix, Results, Routine};

use crate::kernel::{self, Number};
use crate::ops::prelude::*;
use crate::tensor::storage::try_vec;
use crate::types::shape::numel;

/// One result of a routine for one matrix.
pub(super) enum Part {
    /// It has this shape, and the input's dtype.
    Like(Shape),
    /// It has this shape, and is real.
    Real(Shape),
}

/// A function of matrices. Its inputs have one batch shape and one dtype.
pub(super) trait MatrixFunction: Copy + fmt::Debug + Send + Sync + 'static {
    fn name(&self) -> &str;

    fn routine(&self) -> Routine;

    /// The results, given the sizes of the last input's matrices.
    fn parts(&self, rows: Dim, columns: Dim) -> Vec<Part> {
        vec![Part::Like([rows, columns].into())]
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives>;

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        context.transposed_jvp()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.leading()
    }

    /// Applies a function that has one result.
    fn of(self, inputs: &[&Tensor]) -> Result<Tensor> {
        bind(Mapped(self), inputs)
    }

    /// Applies a function that has `N` results.
    fn factors<const N: usize>(self, input: &Tensor) -> Result<[Tensor; N]> {
        let outputs = crate::bind_multi(Mapped(self), &[input])?;
        Ok(std::array::from_fn(|output| outputs[output].clone()))
    }
}

struct Mapped<F>(F);

impl<F: fmt::Debug> fmt::Debug for Mapped<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<F: MatrixFunction> Primitive for Mapped<F> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let (routine, specs) = (self.0.routine(), self.infer(inputs)?);
        match inputs[0].dtype().is_complex() {
            true => map_routine(inputs, &specs, &|matrices| routine.complex(matrices)),
            false => map_routine(inputs, &specs, &|matrices| routine.real(matrices)),
        }
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        let ((batch, [rows, columns]), dtype) =
            (split(inputs[inputs.len() - 1])?, inputs[0].dtype());
        let spec = |part| match part {
            Part::Like(shape) => Spec::new(Shape::join(&[batch, &shape]), dtype),
            Part::Real(shape) => Spec::new(Shape::join(&[batch, &shape]), dtype.to_real()),
        };
        Ok(self.0.parts(rows, columns).into_iter().map(spec).collect())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        self.0.vjp(context)
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        self.0.jvp(context)
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        self.0.batch(context)
    }
}

fn map_routine<T: Number>(
    inputs: &[&Tensor],
    specs: &[Spec],
    routine: &dyn Fn(&[Matrix<'_, T>]) -> Results<T>,
) -> Result<Outputs> {
    let (batch, _) = split(inputs[0])?;
    // The results are reserved first, so that a size beyond all memory is an error.
    let reserve = |spec: &Spec| try_vec::<T>(spec.shape.numel().concrete()?);
    let mut results = specs.iter().map(reserve).collect::<Result<Vec<_>>>()?;
    let has_results = specs.iter().any(|spec| !spec.shape.numel().known_eq(0));
    let wide = inputs
        .iter()
        .map(|input| kernel::cast(input, T::DTYPE))
        .collect::<Result<Vec<_>>>()?;
    let values = wide
        .iter()
        .map(|input| input.dense()?.values::<T>())
        .collect::<Result<Vec<_>>>()?;
    for number in 0..if has_results {
        numel(batch).concrete()?
    } else {
        0
    } {
        let matrix = |input: usize| {
            let sizes = &Dim::as_sizes(inputs[input].shape())[batch.len()..];
            let area = sizes[0] * sizes[1];
            Matrix {
                entries: &values[input][number * area..][..area],
                sizes: [sizes[0], sizes[1]],
            }
        };
        match routine(&(0..inputs.len()).map(matrix).collect::<Vec<_>>()) {
            Ok(parts) => results
                .iter_mut()
                .zip(parts)
                .for_each(|(result, part)| result.extend(part)),
            Err(failure) if batch.is_empty() => bail!(Argument, "the matrix {failure}"),
            Err(failure) => bail!(Argument, "matrix {number} of the batch {failure}"),
        }
    }
    let rounded = |(values, spec): (&Vec<T>, &Spec)| {
        kernel::cast(&Tensor::from_slice(values, &spec.shape)?, spec.dtype)
    };
    results.iter().zip(specs).map(rounded).collect()
}

/// The shape of the batch, and the sizes of a matrix.
pub(super) fn split(tensor: &Tensor) -> Result<(&[Dim], [Dim; 2])> {
    let dtype = tensor.dtype();
    ensure!(
        dtype.is_differentiable(),
        DType,
        "expected a floating-point or complex tensor, got {dtype}"
    );
    match tensor.shape().split_last_chunk() {
        Some((batch, &sizes)) => Ok((batch, sizes)),
        None => bail!(
            Shape,
            "expected a matrix or a batch of them, got shape {:?}",
            tensor.shape()
        ),
    }
}

/// The size of square matrices.
pub(super) fn order(tensor: &Tensor) -> Result<Dim> {
    let (_, [rows, columns]) = split(tensor)?;
    ensure!(
        rows.guard_eq(columns),
        Shape,
        "expected square matrices, got shape {:?}",
        tensor.shape()
    );
    Ok(rows)
}

/// An identity matrix with the size, dtype and device of `square`.
pub(super) fn identity(square: &Tensor) -> Result<Tensor> {
    let positions = square.new_iota(order(square)?)?;
    positions.unsqueeze(1)?.eq(positions)?.cast(square.dtype())
}

/// The conjugate transpose.
pub(super) fn adjoint(a: &Tensor) -> Result<Tensor> {
    a.conj()?.transpose(-1, -2)
}

/// `(A + Aᴴ) / 2`.
pub(super) fn hermitian_part(a: &Tensor) -> Result<Tensor> {
    a.add(adjoint(a)?)?.mul(0.5)
}

/// The first `count` columns.
pub(super) fn first_columns(a: &Tensor, count: Dim) -> Result<Tensor> {
    a.narrowed(a.rank() - 1, 0, count)
}

/// The tangent of a unitary `basis`, given that of its first columns. The other columns are
/// arbitrary; they turn no more than they must to stay orthogonal.
pub(super) fn completed_tangent(basis: &Tensor, tangent: Tensor) -> Result<Tensor> {
    let (all, given) = (basis.size(-1)?, tangent.size(-1)?);
    if all.known_eq(given) {
        return Ok(tangent);
    }
    let rest = basis.narrow(-1, given, all - given)?;
    let turn = first_columns(basis, given)?.matmul(&adjoint(&tangent)?.matmul(&rest)?)?;
    crate::cat(&[tangent, turn.neg()?], -1)
}

/// `tensor` in the dtype in which matrix functions work on it.
pub(super) fn widen(tensor: &Tensor) -> Result<Tensor> {
    tensor.cast(tensor.dtype().widened())
}
