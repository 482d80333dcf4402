//! The special functions on flat NumPy arrays, in place and without the GIL.

use crate::array::value_error;
use gradvet_special::{Float, slice};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

/// Signals are handled between blocks of this many elements, so that Ctrl-C stops a long call.
const BLOCK: usize = 1 << 18;

/// Replaces each of `values` by the function `name` of it. `order` is the integer argument of
/// `polygamma` and `mvlgamma`.
#[pyfunction]
#[pyo3(signature = (name, values, order=0))]
pub fn special_unary(name: &str, values: &Bound<'_, PyAny>, order: i64) -> PyResult<()> {
    match values.cast::<PyArray1<f32>>() {
        Ok(values) => unary(name, values, order),
        Err(_) => unary(name, values.cast::<PyArray1<f64>>()?, order),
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
    array: &Bound<'_, PyArray1<T>>,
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
    for block in array.try_readwrite()?.as_slice_mut()?.chunks_mut(BLOCK) {
        array.py().detach(|| apply(block))?;
        array.py().check_signals()?;
    }
    Ok(())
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
    let py = out.py();
    let (first, second) = (first.try_readonly()?, second.try_readonly()?);
    let (first, second) = (first.as_slice()?, second.as_slice()?);
    let mut out = out.try_readwrite()?;
    let pairs = first.chunks(BLOCK).zip(second.chunks(BLOCK));
    for ((first, second), out) in pairs.zip(out.as_slice_mut()?.chunks_mut(BLOCK)) {
        py.detach(|| function(first, second, out))
            .map_err(value_error)?;
        py.check_signals()?;
    }
    Ok(())
}

fn unknown(name: &str) -> PyErr {
    value_error(format!("there is no special function `{name}`"))
}
