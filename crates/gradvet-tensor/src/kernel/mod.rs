//! What kernels share: reading strided data, building results, and choosing an element type.
//!
//! Arithmetic is compiled for four types only: `f32`, `f64`, `Complex64` and `i64`. Other dtypes
//! are converted to one of them and back. Kernels that only move data go by element size.

mod cast;
mod map;
mod strided;

use std::borrow::Cow;

use bytemuck::Pod;
pub(crate) use cast::{cast, scalar, scalar_at};
pub(crate) use map::{map, map2, select};
use num_complex::Complex64;
pub(crate) use strided::{Offsets, Strided};

use crate::tensor::Repr;
use crate::tensor::layout::Layout;
use crate::tensor::storage::{Storage, try_vec};
use crate::types::shape;
use crate::{DType, Device, Dim, Result, Shape, Tensor};

/// A borrowed view of a tensor's data. `T` in its methods must have the size of the dtype.
#[derive(Clone, Copy)]
pub(crate) struct Dense<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) layout: &'a Layout,
    pub(crate) sizes: &'a [usize],
}

impl<'a> Dense<'a> {
    /// The elements, if they are contiguous.
    #[inline]
    pub(crate) fn as_slice<T: Pod>(self) -> Option<&'a [T]> {
        Some(match self.layout.contiguous_length(self.sizes)? {
            0 => &[],
            length => &self.storage.as_slice()[self.layout.offset..][..length],
        })
    }

    /// The elements in row-major order, copied only if they are not contiguous.
    pub(crate) fn values<T: Pod>(self) -> Result<Cow<'a, [T]>> {
        if let Some(values) = self.as_slice() {
            return Ok(values.into());
        }
        let length = self.sizes.iter().product();
        let mut values = try_vec(length)?;
        values.resize(length, T::zeroed());
        self.strided(self.sizes).read(0, &mut values);
        Ok(values.into())
    }

    /// A reader of the elements, broadcast to `sizes`.
    pub(crate) fn strided<T: Pod>(self, sizes: &[usize]) -> Strided<'a, T> {
        Strided::new(
            self.storage.as_slice(),
            &self.layout.broadcast(self.sizes, sizes),
            sizes,
        )
    }

    /// The sizes as `[before axis, along axis, after axis]`.
    pub(crate) fn around(self, axis: usize) -> [usize; 3] {
        let (before, after) = (&self.sizes[..axis], &self.sizes[axis + 1..]);
        [
            before.iter().product(),
            self.sizes[axis],
            after.iter().product(),
        ]
    }
}

/// A new contiguous tensor. `fill` must write every element: it gets arbitrary values. It is not
/// called if there are none.
#[inline]
pub(crate) fn build<T: Pod>(
    shape: Shape,
    dtype: DType,
    fill: impl FnOnce(&mut [T]) -> Result<()>,
) -> Result<Tensor> {
    debug_assert_eq!(size_of::<T>(), dtype.size());
    let mut fill = Some(fill);
    build_bytes(shape, dtype, &mut |bytes| {
        fill.take()
            .map_or(Ok(()), |fill| fill(bytemuck::cast_slice_mut(bytes)))
    })
}

/// The part of [`build`] that is compiled only once.
fn build_bytes(
    mut shape: Shape,
    dtype: DType,
    fill: &mut dyn FnMut(&mut [u8]) -> Result<()>,
) -> Result<Tensor> {
    // Up to four sizes below 2¹⁴ are valid whatever they are, which spares small tensors the checks.
    if shape.len() > 4
        || Dim::as_sizes(&shape)
            .iter()
            .any(|&size| size >= 1 << (usize::BITS / 4 - 2))
    {
        shape = shape.specialised()?;
        shape::validate(&shape)?;
    }
    let length = Dim::as_sizes(&shape).iter().product::<usize>() * dtype.size();
    let storage = Storage::build(length, |out| if length == 0 { Ok(()) } else { fill(out) })?;
    let layout = Layout::contiguous(Dim::as_sizes(&shape));
    Ok(Tensor::from_parts(
        shape,
        dtype,
        Device::CPU,
        Repr::Dense(storage, layout),
    ))
}

/// The tensor itself if it is contiguous, or else a contiguous copy.
pub(crate) fn contiguous(input: &Tensor) -> Result<Cow<'_, Tensor>> {
    fn copy<T: Pod + Send + Sync>(input: &Tensor) -> Result<Tensor> {
        let dense = input.dense()?;
        let source = dense.strided::<T>(dense.sizes);
        build(input.to_shape(), input.dtype(), |out| {
            gradvet_kernels::parallel::fill(out, 1, 1, &|start, part| source.read(start, part));
            Ok(())
        })
    }
    let dense = input.dense()?;
    Ok(match dense.layout.contiguous_length(dense.sizes) {
        Some(_) => Cow::Borrowed(input),
        None => Cow::Owned(with_bits!(input.dtype(), copy(input))?),
    })
}

/// The dtype in which kernels do arithmetic on `dtype`.
#[inline]
pub(crate) fn arithmetic_dtype(dtype: DType) -> DType {
    match dtype {
        DType::Complex64 => DType::Complex128,
        other => other.widened().or_i64(),
    }
}

/// Runs `kernel` on `inputs` converted to `working`. A result of that dtype is converted to the
/// dtype of the first input.
#[inline]
pub(crate) fn computed_in(
    working: DType,
    inputs: &[&Tensor],
    kernel: &dyn Fn(&[&Tensor]) -> Result<Tensor>,
) -> Result<Tensor> {
    if inputs.iter().all(|input| input.dtype() == working) {
        return kernel(inputs);
    }
    let converted = inputs
        .iter()
        .map(|input| cast(input, working))
        .collect::<Result<Vec<_>>>()?;
    let result = kernel(&converted.iter().collect::<Vec<_>>())?;
    if result.dtype() == working {
        cast(&result, inputs[0].dtype())
    } else {
        Ok(result)
    }
}

/// Runs `kernel` on `inputs` in their [`arithmetic_dtype`], and converts its result back.
#[inline]
pub(crate) fn arithmetic(
    inputs: &[&Tensor],
    kernel: &dyn Fn(&[&Tensor]) -> Result<Tensor>,
) -> Result<Tensor> {
    computed_in(arithmetic_dtype(inputs[0].dtype()), inputs, kernel)
}

/// One of the four types that kernels do arithmetic in. Integers wrap.
pub(crate) trait Number:
    crate::Element + Pod + PartialEq + gradvet_kernels::Product
{
    const ZERO: Self;
    const ONE: Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    type Key: PartialOrd;
    /// What the number is ordered by: itself, or a complex number's real part.
    fn key(self) -> Self::Key;

    /// Whether `self` beats `other` as a maximum (`Greater`) or a minimum (`Less`). A NaN beats any number.
    fn beats(self, other: Self, order: std::cmp::Ordering) -> bool;
}

macro_rules! numbers {
    ($($type:ty: $zero:expr, $one:expr, $plus:path, $times:path, $key_type:ty, $key:expr;)*) => {$(
        impl Number for $type {
            type Key = $key_type;
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline]
            fn key(self) -> $key_type {
                $key(self)
            }

            #[inline]
            fn beats(self, other: Self, order: std::cmp::Ordering) -> bool {
                let (a, b) = (self.key(), other.key());
                a.partial_cmp(&b).map_or(b.partial_cmp(&b).is_some(), |found| found == order)
            }
        }
    )*};
}
numbers! {
    f32: 0.0, 1.0, std::ops::Add::add, std::ops::Mul::mul, Self, std::convert::identity;
    f64: 0.0, 1.0, std::ops::Add::add, std::ops::Mul::mul, Self, std::convert::identity;
    i64: 0, 1, i64::wrapping_add, i64::wrapping_mul, Self, std::convert::identity;
    Complex64: Complex64::new(0.0, 0.0), Complex64::new(1.0, 0.0), std::ops::Add::add, std::ops::Mul::mul,
        f64, |z: Complex64| z.re;
}

/// Calls `$function::<T>` for the [`Number`] `T` of an [`arithmetic_dtype`].
macro_rules! with_number {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $crate::kernel::arithmetic_dtype($dtype) {
            $crate::DType::F32 => $function::<f32>($($argument),*),
            $crate::DType::F64 => $function::<f64>($($argument),*),
            $crate::DType::I64 => $function::<i64>($($argument),*),
            _ => $function::<num_complex::Complex64>($($argument),*),
        }
    };
}

/// Calls `$function::<T>` for a plain `T` of the size of the dtype's elements.
macro_rules! with_bits {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype.size() {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<f32>($($argument),*),
            8 => $function::<f64>($($argument),*),
            _ => $function::<num_complex::Complex64>($($argument),*),
        }
    };
}
pub(crate) use {with_bits, with_number};
