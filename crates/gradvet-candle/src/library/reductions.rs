//! Reductions, scans, sorting and products.

use super::call::{Call, Entry, Result, entry, lacks, long, require};
use super::{FLOATS, NUMBERS};
use candle_core::{DType as CandleDType, Tensor};
use gradvet_check::DType::{self, BF16, F16, F32, F64, I64};

type Reduce = fn(&Tensor, usize) -> candle_core::Result<Tensor>;

/// A reduction of one axis, without and with `keepdim`.
type Pair = [Reduce; 2];

const MAX: Pair = [Tensor::max, Tensor::max_keepdim];
const MIN: Pair = [Tensor::min, Tensor::min_keepdim];
const ARGMAX: Pair = [Tensor::argmax, Tensor::argmax_keepdim];
const ARGMIN: Pair = [Tensor::argmin, Tensor::argmin_keepdim];
const VAR: Pair = [Tensor::var, Tensor::var_keepdim];

/// PyTorch sums the narrower integers in `i64`; candle keeps their dtype.
const SUMMED: &[DType] = &[F64, F32, F16, BF16, I64];

pub(super) fn reductions() -> Vec<Entry> {
    vec![
        entry("sum", "Tensor::sum", SUMMED, |c| {
            let (x, dims) = (c.x()?, c.dims("dim")?);
            let widens = x.dtype().is_int() && x.dtype() != CandleDType::I64;
            require(!widens, "sum that widens its integers")?;
            Ok(if c.get("keepdim")? {
                x.sum_keepdim(dims)
            } else {
                x.sum(dims)
            })
        }),
        entry("mean", "Tensor::mean", FLOATS, |c| {
            let (x, dims) = (c.float()?, c.dims("dim")?);
            Ok(if c.get("keepdim")? {
                x.mean_keepdim(dims)
            } else {
                x.mean(dims)
            })
        }),
        entry("amax", "Tensor::max", NUMBERS, |c| each_axis(c, MAX)),
        entry("amin", "Tensor::min", NUMBERS, |c| each_axis(c, MIN)),
        entry("max", "Tensor::max", NUMBERS, |c| {
            extreme(c, Tensor::max_all, MAX, ARGMAX)
        }),
        entry("min", "Tensor::min", NUMBERS, |c| {
            extreme(c, Tensor::min_all, MIN, ARGMIN)
        }),
        entry("argmax", "Tensor::argmax", NUMBERS, |c| {
            long(one_axis(c, ARGMAX)?)
        }),
        entry("argmin", "Tensor::argmin", NUMBERS, |c| {
            long(one_axis(c, ARGMIN)?)
        }),
        entry("var", "Tensor::var", FLOATS, |c| {
            c.only("correction", 1)?;
            c.float()?;
            one_axis(c, VAR)
        }),
        entry("logsumexp", "Tensor::log_sum_exp", FLOATS, |c| {
            kept(c, c.float()?.log_sum_exp(c.dims("dim")?)?)
        }),
        entry("linalg.vector_norm", "Tensor::norm", FLOATS, |c| {
            c.only("ord", 2)?;
            require(
                c.dims("dim")?.len() == c.x()?.rank(),
                "norm over some axes only",
            )?;
            kept(c, c.float()?.norm()?)
        }),
        entry("cumsum", "Tensor::cumsum", FLOATS, |c| {
            Ok(c.float()?.cumsum(c.dim("dim")?))
        }),
        entry("sort", "Tensor::sort_last_dim", NUMBERS, |c| {
            along_last(c, |x, ascending| {
                let (values, indices) = x.sort_last_dim(ascending)?;
                Ok(vec![values, long(indices)?])
            })
        }),
        entry("argsort", "Tensor::arg_sort_last_dim", NUMBERS, |c| {
            along_last(c, |x, ascending| {
                Ok(vec![long(x.arg_sort_last_dim(ascending)?)?])
            })
        }),
    ]
}

/// Puts the reduced axes back if the call asks for `keepdim`.
fn kept(c: &Call, reduced: Tensor) -> Result<Tensor> {
    if !c.get::<bool>("keepdim")? {
        return Ok(reduced);
    }
    let mut shape = c.x()?.dims().to_vec();
    c.dims("dim")?.into_iter().for_each(|axis| shape[axis] = 1);
    Ok(reduced.reshape(shape)?)
}

fn one_axis(c: &Call, reduce: Pair) -> Result<Tensor> {
    let x = c.x()?;
    if c.is_none("dim") {
        return kept(c, reduce[0](&x.flatten_all()?, 0)?);
    }
    match c.dims("dim")?[..] {
        [axis] => Ok(reduce[usize::from(c.get::<bool>("keepdim")?)](x, axis)?),
        _ => Err(lacks("such reduction over several axes")),
    }
}

/// The last axis goes first, so that the others keep their places.
fn each_axis(c: &Call, reduce: Pair) -> Result<Tensor> {
    let reduce = reduce[usize::from(c.get::<bool>("keepdim")?)];
    let mut axes = c.dims("dim")?;
    axes.sort_unstable();
    require(
        axes.windows(2).all(|pair| pair[0] < pair[1]),
        "list of axes here",
    )?;
    let mut axes = axes.into_iter().rev();
    Ok(axes.try_fold(c.x()?.clone(), |x, axis| reduce(&x, axis))?)
}

fn extreme(
    c: &Call,
    of_all: fn(&Tensor) -> candle_core::Result<Tensor>,
    values: Pair,
    indices: Pair,
) -> Result<Vec<Tensor>> {
    Ok(match c.is_none("dim") {
        true => vec![kept(c, of_all(c.x()?)?)?],
        false => vec![one_axis(c, values)?, long(one_axis(c, indices)?)?],
    })
}

/// candle sorts along the last axis only.
fn along_last(c: &Call, sort: fn(&Tensor, bool) -> Result<Vec<Tensor>>) -> Result<Vec<Tensor>> {
    let (x, axis, ascending) = (c.x()?, c.dim("dim")?, !c.get::<bool>("descending")?);
    let last = x.rank().saturating_sub(1);
    if axis == last {
        return sort(x, ascending);
    }
    let sorted = sort(&x.transpose(axis, last)?.contiguous()?, ascending)?;
    sorted
        .iter()
        .map(|y| Ok(y.transpose(axis, last)?))
        .collect()
}

pub(super) fn products() -> Vec<Entry> {
    let of_rank = |op, rank: usize| {
        entry(op, "Tensor::matmul", FLOATS, move |c| {
            let (a, b) = (c.x()?, c.tensor("mat2")?);
            require(a.rank() == rank, "matrix product of one rank only")?;
            Ok(a.matmul(b))
        })
    };
    vec![
        entry("matmul", "Tensor::broadcast_matmul", FLOATS, |c| {
            let (a, b) = (c.x()?, c.tensor("other")?);
            Ok(match (a.rank(), b.rank()) {
                (2, 1) => a.mv(b),
                (1, _) | (_, 1) => return Err(lacks("matmul with a vector here")),
                _ => a.broadcast_matmul(b),
            })
        }),
        of_rank("mm", 2),
        of_rank("bmm", 3),
        entry("dot", "Tensor::dot", NUMBERS, |c| {
            Ok(c.x()?.dot(c.tensor("other")?))
        }),
    ]
}
