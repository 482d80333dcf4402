//! The special functions on flat NumPy arrays.

use crate::array::value_error;
use crate::blocks::fill;
use gradvet_special::{Float, slice};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

/// Writes the function `name` of `values` to `out`. `order` is the integer argument of `polygamma`
/// and `mvlgamma`.
#[pyfunction]
pub fn special_unary(
    name: &str,
    values: &Bound<'_, PyAny>,
    out: &Bound<'_, PyAny>,
    order: i64,
) -> PyResult<()> {
    match out.cast::<PyArray1<f32>>() {
        Ok(out) => unary(name, values.cast()?, out, order),
        Err(_) => unary::<f64>(name, values.cast()?, out.cast()?, order),
    }
}

/// Writes the function `name` of `first` and `second` to `out`.
#[pyfunction]
pub fn special_binary(
    name: &str,
    first: &Bound<'_, PyAny>,
    second: &Bound<'_, PyAny>,
    out: &Bound<'_, PyAny>,
) -> PyResult<()> {
    match out.cast::<PyArray1<f32>>() {
        Ok(out) => binary(name, first.cast()?, second.cast()?, out),
        Err(_) => binary::<f64>(name, first.cast()?, second.cast()?, out.cast()?),
    }
}

fn unary<T: Float + Element>(
    name: &str,
    values: &Bound<'_, PyArray1<T>>,
    out: &Bound<'_, PyArray1<T>>,
    order: i64,
) -> PyResult<()> {
    let apply = |block: &mut [T]| {
        macro_rules! by_name {
            ($($function:ident)*) => {
                match name {
                    $(stringify!($function) => slice::$function(block),)*
                    "polygamma" => slice::polygamma(order, block).map_err(value_error)?,
                    "mvlgamma" => slice::mvlgamma(block, order).map_err(value_error)?,
                    _ => return Err(unknown(name)),
                }
            };
        }
        by_name!(erf erfc erfcx erfinv lgamma digamma trigamma logit expit sinc
            i0 i0e i1 i1e ndtr ndtri log_ndtr entr);
        Ok(())
    };
    // A bad order is refused even when there are no elements.
    apply(&mut [])?;
    let values = values.try_readonly()?;
    let values = values.as_slice()?;
    fill(out, |places, block| {
        block.copy_from_slice(&values[places]);
        apply(block)
    })
}

fn binary<T: Float + Element>(
    name: &str,
    first: &Bound<'_, PyArray1<T>>,
    second: &Bound<'_, PyArray1<T>>,
    out: &Bound<'_, PyArray1<T>>,
) -> PyResult<()> {
    let function = match name {
        "igamma" => slice::igamma,
        "igammac" => slice::igammac,
        "zeta" => slice::zeta,
        "xlog1py" => slice::xlog1py,
        _ => return Err(unknown(name)),
    };
    let (first, second) = (first.try_readonly()?, second.try_readonly()?);
    let (first, second) = (first.as_slice()?, second.as_slice()?);
    fill(out, |places, block| {
        function(&first[places.clone()], &second[places], block).map_err(value_error)
    })
}

fn unknown(name: &str) -> PyErr {
    value_error(format!("there is no special function `{name}`"))
}
