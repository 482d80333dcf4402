//! Reductions, scans and sorting.

use super::call::{long, prelude::*};

/// burn keeps the axes that it reduces, and gives shape `[1]` when it reduces all at once.
fn reduced(c: &Call, values: Vec<Value>) -> Result<Vec<Value>> {
    let (shape, keep) = (c.shape()?, c.get::<bool>("keepdim")?);
    let axes = c.axes("dim", shape.len())?;
    let size = |(axis, &size): (usize, &usize)| match axes.contains(&axis) {
        true => keep.then_some(1),
        false => Some(size),
    };
    let shape: Vec<_> = shape.iter().enumerate().filter_map(size).collect();
    values.iter().map(|value| value.reshaped(&shape)).collect()
}

/// An entry for a reduction: `$all` where `dim` is `None`, and otherwise `$along`.
macro_rules! reduction {
    ($op:literal, $name:literal, $dtypes:ident, |$c:ident, $x:ident| $all:expr, $along:expr) => {
        entry!($op, concat!("Tensor::", $name), $dtypes, own, |$c, $x| {
            let values = match $c.is_none("dim") {
                true => $all.into_values(),
                false => $along.into_values(),
            };
            reduced($c, values)?
        })
    };
}

/// The axes `dim`, which burn does not check for repeats.
pub(super) fn dims(c: &Call) -> Result<Vec<usize>> {
    let axes = c.axes("dim", c.shape()?.len())?;
    let repeats = (1..axes.len()).any(|at| axes[..at].contains(&axes[at]));
    require(!repeats, "check for a repeated axis")?;
    Ok(axes)
}

fn flat<const D: usize, K: burn::tensor::kind::Basic>(x: Tensor<D, K>) -> Tensor<1, K> {
    x.flatten(0, -1)
}

fn variance<const D: usize>(c: &Call, x: Tensor<D>, dim: i64) -> Result<Tensor<D>> {
    match c.only("correction", 0) {
        Ok(()) => Ok(x.var_bias(dim)),
        Err(_) => c.only("correction", 1).map(|()| x.var(dim)),
    }
}

pub(super) fn reductions() -> Vec<Entry> {
    vec![
        reduction!(
            "sum",
            "sum_dims",
            FLOATS,
            |c, x| x.sum(),
            x.sum_dims(&dims(c)?)
        ),
        reduction!(
            "mean",
            "mean_dims",
            FLOATS,
            |c, x| x.mean(),
            x.mean_dims(&dims(c)?)
        ),
        reduction!(
            "prod",
            "prod_dim",
            FLOATS,
            |c, x| x.prod(),
            x.prod_dim(c.dim()?)
        ),
        reduction!(
            "amax",
            "max_dims",
            NUMBERS,
            |c, x| x.max(),
            x.max_dims(&dims(c)?)
        ),
        reduction!(
            "amin",
            "min_dims",
            NUMBERS,
            |c, x| x.min(),
            x.min_dims(&dims(c)?)
        ),
        reduction!(
            "max",
            "max_dim_with_indices",
            NUMBERS,
            |c, x| x.max(),
            x.max_dim_with_indices(c.dim()?)
        ),
        reduction!(
            "min",
            "min_dim_with_indices",
            NUMBERS,
            |c, x| x.min(),
            x.min_dim_with_indices(c.dim()?)
        ),
        reduction!(
            "argmax",
            "argmax",
            NUMBERS,
            |c, x| long(flat(x).argmax(0)),
            long(x.argmax(c.dim()?))
        ),
        reduction!(
            "argmin",
            "argmin",
            NUMBERS,
            |c, x| long(flat(x).argmin(0)),
            long(x.argmin(c.dim()?))
        ),
        reduction!(
            "var",
            "var",
            FLOATS,
            |c, x| variance(c, flat(x), 0)?,
            variance(c, x, c.uniform("dim")?)?
        ),
        reduction!(
            "any",
            "any_dim",
            BOOLS,
            |c, x| x.any(),
            x.any_dim(c.uniform::<i64>("dim")?)
        ),
        reduction!(
            "all",
            "all_dim",
            BOOLS,
            |c, x| x.all(),
            x.all_dim(c.uniform::<i64>("dim")?)
        ),
        reduction!(
            "median",
            "median_with_indices",
            FLOATS,
            |c, x| flat(x).median(0),
            x.median_with_indices(c.dim()?)
        ),
        entry!(
            "linalg.vector_norm",
            "linalg::vector_norm_dims",
            FLOATS,
            own,
            |c, x| {
                let norm = burn::linalg::vector_norm_dims(x, c.get::<f64>("ord")?, &dims(c)?);
                reduced(c, norm.into_values())?
            }
        ),
        entry!(
            "cosine_similarity",
            "linalg::cosine_similarity",
            FLOATS,
            each,
            |c, x| {
                let other = c.like(&x, "x2")?;
                let cosine = burn::linalg::cosine_similarity(
                    x.clone(),
                    other.clone(),
                    c.dim()?,
                    Some(c.get("eps")?),
                );
                let axis = c.axis("dim", D)?;
                require(
                    x.dims()[axis] == other.dims()[axis],
                    "broadcasting along the axis of a cosine",
                )?;
                super::shape::without_axis(cosine.into(), axis)?
            }
        ),
        entry!("cumsum", "Tensor::cumsum", FLOATS, own, |c, x| x
            .cumsum(c.dim()?)),
        entry!("cumprod", "Tensor::cumprod", FLOATS, own, |c, x| x
            .cumprod(c.dim()?)),
    ]
}

/// burn's sort is documented as unstable.
fn descending(c: &Call) -> Result<bool> {
    c.only("stable", false)?;
    c.get("descending")
}

pub(super) fn sorting() -> Vec<Entry> {
    vec![
        entry!(
            "sort",
            "Tensor::sort_with_indices",
            NUMBERS,
            own,
            |c, x| match descending(c)? {
                true => x.sort_descending_with_indices(c.dim()?),
                false => x.sort_with_indices(c.dim()?),
            }
        ),
        entry!("argsort", "Tensor::argsort", NUMBERS, own, |c, x| long(
            match descending(c)? {
                true => x.argsort_descending(c.dim()?),
                false => x.argsort(c.dim()?),
            }
        )),
        entry!("topk", "Tensor::topk_with_indices", NUMBERS, own, |c, x| {
            c.only("largest", true)?;
            x.topk_with_indices(c.get("k")?, c.dim()?)
        }),
        entry!("nonzero", "Tensor::argwhere", BOOLS, own, |c, x| long(
            x.argwhere()
        )),
    ]
}
