//! Host arrays: what the checker and the adapters hand each other.

use super::dtype::DType;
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
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    pub(super) strides: Vec<usize>,
    pub(super) offset: usize,
    pub(super) buffer: Buffer,
}

/// Why an [`Array`] cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ArrayError(pub(super) String);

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
        Self::strided(dtype, shape, &row_major(shape), 0, buffer)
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
            strides: row_major(shape),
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

    /// Whether the buffer holds exactly the values, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        for (&size, &stride) in self.shape.iter().zip(&self.strides).rev() {
            if size > 1 && stride != expected && expected != 0 {
                return false;
            }
            expected *= size;
        }
        self.offset == 0 && self.buffer_len() == expected
    }

    /// The same values, contiguous.
    pub fn contiguous(&self) -> Self {
        if self.is_contiguous() {
            return Self::over(self.dtype, &self.shape, self.buffer.clone());
        }
        self.gather(&self.shape, &self.places())
    }

    /// An array of this dtype and shape with other values, given as [`Array::values`] gives them.
    /// It keeps the layout, unless elements that share memory are given different values.
    pub(crate) fn with_values(&self, values: Vec<f64>) -> Self {
        let dense = Self::dense(self.dtype, &self.shape, values);
        let (Buffer::Floats(old), false) = (&self.buffer, self.is_contiguous()) else {
            return dense;
        };
        let parts = self.dtype.parts();
        let mut memory = old.to_vec();
        for (at, element) in self.places().into_iter().zip(dense.values().chunks(parts)) {
            memory[at * parts..][..parts].copy_from_slice(element);
        }
        let view = self.rebuffered(self.dtype, Buffer::Floats(Arc::new(memory)));
        if view.same_values(&dense) {
            view
        } else {
            dense
        }
    }

    /// Each element's place in the buffer, in row-major order.
    pub(super) fn places(&self) -> Vec<usize> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut places = vec![self.offset];
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            places = places
                .iter()
                .flat_map(|&at| (0..size).map(move |i| at + i * stride))
                .collect();
        }
        places
    }

    /// A contiguous array of the buffer's elements at `places`.
    pub(super) fn gather(&self, shape: &[usize], places: &[usize]) -> Self {
        fn pick<T: Copy>(memory: &[T], places: &[usize], parts: usize) -> Arc<Vec<T>> {
            let elements = places.iter().flat_map(|at| &memory[at * parts..][..parts]);
            Arc::new(elements.copied().collect())
        }
        let buffer = match &self.buffer {
            Buffer::Floats(memory) => Buffer::Floats(pick(memory, places, self.dtype.parts())),
            Buffer::Integers(memory) => Buffer::Integers(pick(memory, places, 1)),
        };
        Self::over(self.dtype, shape, buffer)
    }

    /// The slices at `indices` along `axis`.
    pub(crate) fn take(&self, axis: usize, indices: &[usize]) -> Self {
        let inner: usize = self.shape[axis + 1..].iter().product();
        let outer: usize = self.shape[..axis].iter().product();
        let places = self.places();
        let mut chosen = Vec::with_capacity(outer * indices.len() * inner);
        for block in 0..outer {
            for index in indices {
                chosen.extend(&places[(block * self.shape[axis] + index) * inner..][..inner]);
            }
        }
        let mut shape = self.shape.clone();
        shape[axis] = indices.len();
        self.gather(&shape, &chosen)
    }

    /// The slice at `index` along `axis`, without that axis.
    pub(crate) fn select(&self, axis: usize, index: usize) -> Self {
        let mut slice = self.take(axis, &[index]);
        slice.shape.remove(axis);
        slice.strides.remove(axis);
        slice.contiguous()
    }

    /// Joins one or more arrays of one dtype and shape along a new `axis`.
    pub(crate) fn stack(slices: &[Self], axis: usize) -> Self {
        let first = slices[0].contiguous();
        let buffer = match first.buffer {
            Buffer::Floats(_) => Buffer::Floats(Arc::new(
                slices
                    .iter()
                    .flat_map(|s| s.values().into_owned())
                    .collect(),
            )),
            Buffer::Integers(_) => Buffer::Integers(Arc::new(
                slices
                    .iter()
                    .flat_map(|s| s.integers().into_owned())
                    .collect(),
            )),
        };
        let mut joined = first.rebuffered(first.dtype, buffer);
        joined.shape.insert(axis, slices.len());
        joined.strides.insert(axis, first.len());
        joined.contiguous()
    }

    /// The same values in `format`, or its complex counterpart, if that is wider than the dtype.
    pub(crate) fn widened(&self, format: DType) -> Self {
        match self.dtype {
            dtype if dtype.epsilon() <= format.epsilon() => self.clone(),
            DType::C64 => self.rebuffered(DType::C128, self.buffer.clone()),
            _ => self.rebuffered(format, self.buffer.clone()),
        }
    }

    /// The same array with `change` applied to each real number.
    pub(crate) fn map(&self, change: impl FnMut(f64) -> f64) -> Self {
        self.with_values(self.values().iter().copied().map(change).collect())
    }

    /// The largest finite magnitude; 0 if there is none.
    pub(crate) fn largest(&self) -> f64 {
        let values = self.values();
        let finite = values.iter().filter(|value| value.is_finite());
        finite.fold(0.0, |most, value| most.max(value.abs()))
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.values().iter().all(|value| value.is_finite())
    }

    fn rebuffered(&self, dtype: DType, buffer: Buffer) -> Self {
        Self {
            dtype,
            buffer,
            ..self.clone()
        }
    }

    pub(super) fn buffer_len(&self) -> usize {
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

pub(super) fn row_major(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1usize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
    }
    strides
}

/// The coarsest format among `arrays`; f64 if none is floating.
pub(crate) fn coarsest<'a>(arrays: impl IntoIterator<Item = &'a Array>) -> DType {
    let dtypes = arrays.into_iter().map(Array::dtype);
    dtypes.fold(DType::F64, DType::coarser)
}

/// Whether two lists hold arrays of the same shapes, both real or both complex.
pub(crate) fn same_shapes(a: &[Array], b: &[Array]) -> bool {
    let alike = |(a, b): (&Array, &Array)| a.shape() == b.shape() && a.reals() == b.reals();
    a.len() == b.len() && a.iter().zip(b).all(alike)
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
pub(super) fn element_count(shape: &[usize]) -> Result<usize, ArrayError> {
    let bytes = shape
        .iter()
        .try_fold(16usize, |n, &size| n.checked_mul(size.max(1)));
    bytes
        .map(|_| shape.iter().product())
        .ok_or_else(|| ArrayError(format!("shape {shape:?} has too many elements")))
}

pub(super) fn check_count(shape: &[usize], parts: usize, given: usize) -> Result<(), ArrayError> {
    let needed = element_count(shape)? * parts;
    if needed == given {
        return Ok(());
    }
    Err(ArrayError(format!(
        "shape {shape:?} needs {needed} values, but {given} were given"
    )))
}
