//! The checker's arrays, to and from NumPy.

use gradvet_check::{Array, Buffer, DType};
use numpy::ndarray::ArrayView1;
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::fmt::Display;
use std::sync::Arc;

/// An immutable array of the checker.
#[pyclass(name = "Array", module = "gradvet._native", frozen)]
pub struct HostArray(pub Array);

#[pymethods]
impl HostArray {
    /// Copies `memory`: a flat array of `float32`, `float64` or `int64`, in which a complex
    /// element is two reals. Without `strides` it holds the elements in row-major order.
    #[new]
    #[pyo3(signature = (dtype, shape, memory, strides=None))]
    fn new(
        dtype: &str,
        shape: Vec<usize>,
        memory: &Bound<'_, PyAny>,
        strides: Option<Vec<usize>>,
    ) -> PyResult<Self> {
        let dtype: DType = dtype.parse().map_err(value_error)?;
        let array = match (dtype.is_differentiable(), strides) {
            (true, None) => Array::from_f64(dtype, &shape, floats(memory)?),
            (false, None) => Array::from_i64(dtype, &shape, copied(memory)?),
            (floating, Some(strides)) => {
                let buffer = if floating {
                    Buffer::Floats(Arc::new(floats(memory)?))
                } else {
                    Buffer::Integers(Arc::new(copied(memory)?))
                };
                Array::strided(dtype, &shape, &strides, 0, buffer)
            }
        };
        array.map(Self).map_err(value_error)
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The strides and the offset, in elements, unless the array is contiguous.
    #[getter]
    fn view(&self) -> Option<(&[usize], usize)> {
        (!self.0.is_contiguous()).then(|| (self.0.strides(), self.0.offset()))
    }

    /// The buffer as a flat, read-only array of `float64` or `int64`. Nothing is copied.
    fn memory<'py>(this: &Bound<'py, Self>) -> Bound<'py, PyAny> {
        match this.get().0.buffer() {
            Buffer::Floats(values) => lend(this, values),
            Buffer::Integers(values) => lend(this, values),
        }
    }

    fn contiguous(&self) -> Self {
        Self(self.0.contiguous())
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// A read-only NumPy view of `values`, which must be the buffer of `owner`.
fn lend<'py, T: Element>(owner: &Bound<'py, HostArray>, values: &[T]) -> Bound<'py, PyAny> {
    let owner = owner.clone().into_any();
    // SAFETY: the view keeps `owner` alive, and a frozen class never changes or moves its buffer.
    let view = unsafe { PyArray1::borrow_from_array(&ArrayView1::from(values), owner) };
    view.readwrite().make_nonwriteable();
    view.into_any()
}

fn floats(memory: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    match memory.cast::<PyArray1<f32>>() {
        Ok(narrow) => {
            let narrow = narrow.try_readonly()?;
            Ok(narrow.as_slice()?.iter().copied().map(f64::from).collect())
        }
        Err(_) => copied(memory),
    }
}

fn copied<T: Element>(memory: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    Ok(memory.cast::<PyArray1<T>>()?.to_vec()?)
}

/// The arrays inside a list of [`HostArray`].
pub fn unwrap_all(arrays: &[Bound<'_, HostArray>]) -> Vec<Array> {
    arrays.iter().map(|array| array.get().0.clone()).collect()
}

/// Arrays as Python sees them. They share their memory with the originals.
pub fn wrap_all(arrays: &[Array]) -> Vec<HostArray> {
    arrays.iter().cloned().map(HostArray).collect()
}

/// A `ValueError` with the text of `error`.
pub fn value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}
