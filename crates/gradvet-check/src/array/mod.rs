//! Host arrays: what the checker and the adapters hand each other.

mod dtype;
mod layout;
mod print;
mod reshape;
pub(crate) mod stored;

pub use dtype::DType;
pub(crate) use dtype::binade;
pub use layout::{Layout, ViewSteps};
pub(crate) use print::{Number, unravel};

use std::{borrow::Cow, sync::Arc};

/// The memory behind an [`Array`]. Every value is exactly one of the array's dtype.
#[derive(Clone, Debug)]
pub enum Buffer {
    /// Floating values. A complex element is two of them, the real part first.
    Floats(Arc<Vec<f64>>),
    /// Integers, or bool as 0 and 1.
    Integers(Arc<Vec<i64>>),
}

/// A strided array on the host, cheap to clone.
///
/// Two arrays are equal when dtype, shape, layout and every bit agree; all NaNs are alike.
#[derive(Clone, Debug)]
pub struct Array {
    dtype: DType,
    shape: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
    buffer: Buffer,
}

/// Why an [`Array`] cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ArrayError(String);

impl Array {
    /// A contiguous array from values in row-major order, each rounded once to `dtype`.
    /// A complex element takes two values, the real part first.
    pub fn from_f64(dtype: DType, shape: &[usize], values: Vec<f64>) -> Result<Self, ArrayError> {
        check_count(shape, dtype.parts(), values.len())?;
        Ok(Self::dense(dtype, shape, values))
    }

    /// A contiguous integer or bool array from values in row-major order.
    pub fn from_i64(dtype: DType, shape: &[usize], values: Vec<i64>) -> Result<Self, ArrayError> {
        check_count(shape, 1, values.len())?;
        let buffer = Buffer::Integers(Arc::new(values));
        Self::strided(dtype, shape, &layout::row_major(shape), 0, buffer)
    }

    /// A view of `buffer`. Strides and offset count elements. Floats are rounded to `dtype`.
    pub fn strided(
        dtype: DType,
        shape: &[usize],
        strides: &[usize],
        offset: usize,
        buffer: Buffer,
    ) -> Result<Self, ArrayError> {
        let buffer = match buffer {
            Buffer::Floats(values) if dtype.is_differentiable() => {
                rounded(dtype, Arc::unwrap_or_clone(values))
            }
            Buffer::Integers(values) if !dtype.is_differentiable() => {
                let (low, high) = dtype.integer_range();
                if let Some(value) = values.iter().find(|value| !(low..=high).contains(value)) {
                    return Err(ArrayError(format!("{value} does not fit dtype {dtype}")));
                }
                Buffer::Integers(values)
            }
            _ => {
                return Err(ArrayError(format!(
                    "dtype {dtype} needs the other kind of buffer"
                )));
            }
        };
        let (shape, strides) = (shape.to_vec(), strides.to_vec());
        let array = Self {
            dtype,
            shape,
            strides,
            offset,
            buffer,
        };
        array.check_bounds()?;
        Ok(array)
    }

    /// A contiguous array of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Self {
        let count = shape.iter().product::<usize>() * dtype.parts();
        Self::dense(dtype, shape, vec![0.0; count])
    }

    /// [`Array::from_f64`], for a count of values that is known to be right.
    pub(crate) fn dense(dtype: DType, shape: &[usize], values: Vec<f64>) -> Self {
        Self::over(dtype, shape, rounded(dtype, values))
    }

    fn over(dtype: DType, shape: &[usize], buffer: Buffer) -> Self {
        Self {
            dtype,
            shape: shape.to_vec(),
            strides: layout::row_major(shape),
            offset: 0,
            buffer,
        }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How many elements of the buffer lie between neighbours along each axis.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// The first element's place in the buffer.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The memory that this array views.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The values in row-major order. A complex element gives two, the real part first.
    pub fn values(&self) -> Cow<'_, [f64]> {
        match &self.buffer {
            Buffer::Floats(values) => self.read(values),
            Buffer::Integers(values) => self.read(values).iter().map(|&v| v as f64).collect(),
        }
    }

    /// The values of an integer or bool array in row-major order. Floats are truncated.
    pub fn integers(&self) -> Cow<'_, [i64]> {
        match &self.buffer {
            Buffer::Integers(values) => self.read(values),
            Buffer::Floats(values) => self.read(values).iter().map(|&v| v as i64).collect(),
        }
    }

    /// The same values in another dtype, rounded once. Complex to real keeps the real part.
    pub fn cast(&self, dtype: DType) -> Self {
        if dtype == self.dtype {
            return self.clone();
        }
        match (self.dtype.parts(), dtype.parts(), &self.buffer) {
            (1, 2, _) => {
                let values = self.values().iter().flat_map(|&v| [v, 0.0]).collect();
                Self::dense(dtype, &self.shape, values)
            }
            (2, 1, _) => {
                let values = self.values().iter().step_by(2).copied().collect();
                Self::dense(dtype, &self.shape, values)
            }
            (_, _, Buffer::Floats(values)) => {
                self.rebuffered(dtype, rounded(dtype, values.to_vec()))
            }
            (_, _, Buffer::Integers(values)) if dtype.is_float() => self.rebuffered(
                dtype,
                rounded(dtype, values.iter().map(|&v| v as f64).collect()),
            ),
            (_, _, Buffer::Integers(values)) => {
                let values = values.iter().map(|&v| dtype.saturate(v, v != 0)).collect();
                self.rebuffered(dtype, Buffer::Integers(Arc::new(values)))
            }
        }
    }

    /// The number of reals: [`Array::len`], twice over if complex.
    pub(crate) fn reals(&self) -> usize {
        self.len() * self.dtype.parts()
    }

    /// Whether dtype, shape and values agree bit for bit, whatever the layouts.
    pub(crate) fn same_values(&self, other: &Self) -> bool {
        let same = |(a, b): (&f64, &f64)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        (self.dtype, &self.shape) == (other.dtype, &other.shape)
            && match self.buffer {
                Buffer::Floats(_) => self.values().iter().zip(other.values().iter()).all(same),
                Buffer::Integers(_) => self.integers() == other.integers(),
            }
    }

    fn rebuffered(&self, dtype: DType, buffer: Buffer) -> Self {
        Self {
            dtype,
            buffer,
            ..self.clone()
        }
    }

    fn buffer_len(&self) -> usize {
        match &self.buffer {
            Buffer::Floats(values) => values.len() / self.dtype.parts(),
            Buffer::Integers(values) => values.len(),
        }
    }

    fn read<'a, T: Copy>(&self, memory: &'a [T]) -> Cow<'a, [T]> {
        if self.is_contiguous() {
            return Cow::Borrowed(memory);
        }
        let parts = self.dtype.parts();
        let places = self.places().into_iter();
        places
            .flat_map(|at| &memory[at * parts..][..parts])
            .copied()
            .collect()
    }

    fn check_bounds(&self) -> Result<(), ArrayError> {
        let Self {
            shape,
            strides,
            offset,
            ..
        } = self;
        if shape.len() != strides.len() {
            return Err(ArrayError(format!(
                "shape {shape:?} and strides {strides:?} differ in rank"
            )));
        }
        element_count(shape)?;
        let last = shape
            .iter()
            .zip(strides)
            .try_fold(*offset, |at, (&size, &stride)| {
                at.checked_add(size.saturating_sub(1).checked_mul(stride)?)
            });
        let held = self.buffer_len();
        match last {
            Some(last) if self.is_empty() || last < held => Ok(()),
            _ => Err(ArrayError(format!(
                "shape {shape:?} with strides {strides:?} and offset {offset} \
                 reaches past the {held} elements of its data"
            ))),
        }
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        (&self.strides, self.offset) == (&other.strides, other.offset) && self.same_values(other)
    }
}

fn rounded(dtype: DType, mut values: Vec<f64>) -> Buffer {
    match dtype.real() {
        DType::F64 => {}
        DType::F32 => values.iter_mut().for_each(|v| *v = DType::F32.round(*v)),
        DType::F16 | DType::BF16 => values.iter_mut().for_each(|v| *v = dtype.round(*v)),
        _ => {
            let values = values.iter().map(|&v| dtype.saturate(v as i64, v != 0.0));
            return Buffer::Integers(Arc::new(values.collect()));
        }
    }
    Buffer::Floats(Arc::new(values))
}

/// The number of elements, if the sizes other than 0 multiply without overflow.
fn element_count(shape: &[usize]) -> Result<usize, ArrayError> {
    let bytes = shape
        .iter()
        .try_fold(16usize, |n, &size| n.checked_mul(size.max(1)));
    bytes
        .map(|_| shape.iter().product())
        .ok_or_else(|| ArrayError(format!("shape {shape:?} has too many elements")))
}

fn check_count(shape: &[usize], parts: usize, given: usize) -> Result<(), ArrayError> {
    let needed = element_count(shape)? * parts;
    if needed == given {
        return Ok(());
    }
    Err(ArrayError(format!(
        "shape {shape:?} needs {needed} values, but {given} were given"
    )))
}
