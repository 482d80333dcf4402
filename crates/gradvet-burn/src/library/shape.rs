//! Views, joins and creation.

use super::call::{NUMBERS, prelude::*, same_dtype};
use crate::adapter::to_burn;
use burn::tensor::kind::Basic;
use gradvet_check::DType;

/// `value` without its `axis`, which has size 1.
pub(super) fn without_axis(value: Value, axis: usize) -> Result<Value> {
    let mut shape = value.shape().to_vec();
    shape.remove(axis);
    value.reshaped(&shape)
}

/// The list `name`, which must have `N` items.
fn exactly<const N: usize>(c: &Call, name: &str) -> Result<[i64; N]> {
    let items = c.get::<Vec<i64>>(name)?;
    items.try_into().map_err(|_| c.unsupported(name))
}

/// How many items the list `name` has.
fn count(c: &Call, name: &str) -> Result<usize> {
    Ok(c.get::<Vec<i64>>(name)?.len())
}

/// The sizes `name`. burn reads a size of 0 as "keep this size", or refuses it.
fn sizes<const N: usize>(c: &Call, name: &str) -> Result<[i64; N]> {
    let sizes = exactly(c, name)?;
    require(!sizes.contains(&0), "size 0 here")?;
    Ok(sizes)
}

fn list<const D: usize, K: Basic>(c: &Call, x: &Tensor<D, K>) -> Result<Vec<Tensor<D, K>>> {
    let values = c.args.tensors("tensors")?.iter();
    values
        .map(|value| same_dtype(value, x.dtype())?.typed())
        .collect()
}

fn start(c: &Call) -> Result<usize> {
    let (shape, start) = (c.shape()?, c.get::<i64>("start")?);
    let size = shape
        .get(c.axis("dim", shape.len())?)
        .map_or(0, |&size| size as i64);
    let start = start + if start < 0 { size } else { 0 };
    start.try_into().map_err(|_| c.unsupported("start"))
}

pub(super) fn same_rank() -> Vec<Entry> {
    vec![
        entry!("permute", "Tensor::permute", NUMBERS, own, |c, x| x
            .permute(exactly::<D>(c, "dims")?)),
        entry!("transpose", "Tensor::swap_dims", NUMBERS, own, |c, x| {
            x.swap_dims(c.get::<i64>("dim0")?, c.get::<i64>("dim1")?)
        }),
        entry!("repeat", "Tensor::repeat", NUMBERS, own, |c, x| {
            require(count(c, "repeats")? == D, "repeat that changes the rank")?;
            x.repeat(&c.get::<Vec<usize>>("repeats")?)
        }),
        entry!("cat", "Tensor::cat", NUMBERS, own, |c, x| Tensor::cat(
            list(c, &x)?,
            c.dim()?
        )),
        entry!("split", "Tensor::split", NUMBERS, own, |c, x| {
            let name = "split_size_or_sections";
            let empty = x.dims().contains(&0) || c.get::<Vec<usize>>(name)?.contains(&0);
            require(!empty, "empty parts: it leaves them out")?;
            match c.get(name) {
                Ok(size) => x.split(size, c.dim()?),
                Err(_) => x.split_with_sizes(c.get(name)?, c.dim()?),
            }
        }),
        entry!("unbind", "Tensor::iter_dim", NUMBERS, own, |c, x| {
            let axis = c.axis("dim", D)?;
            let slices = x
                .iter_dim(axis)
                .map(|slice| without_axis(slice.into(), axis));
            slices.collect::<Result<Vec<_>>>()?
        }),
        entry!("narrow", "Tensor::narrow", NUMBERS, own, |c, x| {
            require(c.get::<usize>("length")? > 0, "narrowing to nothing")?;
            x.narrow(c.dim()?, start(c)?, c.get("length")?)
        }),
        entry!("flip", "Tensor::flip", NUMBERS, own, |c, x| {
            ranked!(count(c, "dims")?, N in [1 2 3] => Ok(x.flip(exactly::<N>(c, "dims")?)))?
        }),
        entry!("roll", "Tensor::roll", NUMBERS, own, |c, x| {
            x.roll(&c.get::<Vec<i64>>("shifts")?, &c.get::<Vec<i64>>("dims")?)
        }),
        entry!("tril", "Tensor::tril", NUMBERS, own[2, 3, 4], |c, x| x.tril(c.get("diagonal")?)),
        entry!("triu", "Tensor::triu", NUMBERS, own[2, 3, 4], |c, x| x.triu(c.get("diagonal")?)),
        entry!("to", "Tensor::cast", FLOATS, each, |c, x| {
            let dtype = c.get::<DType>("dtype")?;
            require(dtype.is_float(), "cast of floats to this kind")?;
            x.cast(to_burn(dtype)?)
        }),
    ]
}

pub(super) fn other_rank() -> Vec<Entry> {
    vec![
        entry!("reshape", "Tensor::reshape", FLOATS, own, |c, x| {
            ranked!(count(c, "shape")?, E in [1 2 3 4] => Ok(Value::from(x.reshape(sizes::<E>(c, "shape")?))))?
        }),
        entry!("expand", "Tensor::expand", FLOATS, own, |c, x| {
            ranked!(count(c, "size")?, E in [1 2 3 4] => Ok(Value::from(x.expand(sizes::<E>(c, "size")?))))?
        }),
        entry!("flatten", "Tensor::flatten", FLOATS, own, |c, x| {
            let (start, end) = (c.axis("start_dim", D)?, c.axis("end_dim", D)?);
            let rank = D.saturating_sub(end.saturating_sub(start));
            ranked!(rank, E in [1 2 3 4] => Ok(Value::from(x.flatten::<E>(start, end))))?
        }),
        entry!("squeeze", "Tensor::squeeze_dims", FLOATS, own, |c, x| {
            // PyTorch passes over an axis whose size is not 1, where burn refuses it.
            let mut axes = c.axes("dim", D)?;
            axes.retain(|&axis| x.dims().get(axis).is_none_or(|&size| size == 1));
            require(!axes.is_empty(), "squeeze of no axis")?;
            ranked!(D.saturating_sub(axes.len()), E in [1 2 3] => Ok(Value::from(x.squeeze_dims::<E>(&axes))))?
        }),
        entry!("unsqueeze", "Tensor::unsqueeze_dim", FLOATS, own, |c, x| x
            .unsqueeze_dim::<{ D + 1 }>(c.dim()?)),
        entry!(
            "stack",
            "Tensor::stack",
            FLOATS,
            own,
            |c, x| Tensor::stack::<{ D + 1 }>(list(c, &x)?, c.dim()?)
        ),
        entry!("select", "Tensor::select_dim", FLOATS, own[2, 3, 4], |c, x| {
            x.select_dim::<{ D - 1 }>(c.dim()?, c.get::<i64>("index")?)
        }),
        entry!("unfold", "Tensor::unfold", FLOATS, own, |c, x| {
            x.unfold::<{ D + 1 }, i64>(c.get("dimension")?, c.get("size")?, c.get("step")?)
        }),
        entry!("diagonal", "linalg::diag", FLOATS, own[2, 3, 4], |c, x| {
            c.only("offset", 0)?;
            let axes = [c.axis("dim1", D)?, c.axis("dim2", D)?];
            require(axes == [D - 2, D - 1] || axes == [D - 1, D - 2], "diagonal but of the last axes")?;
            burn::linalg::diag::<D, { D - 1 }, K>(x)
        }),
    ]
}

pub(super) fn creation() -> Vec<Entry> {
    vec![
        Entry::new(
            "arange",
            "Tensor::arange_step",
            super::call::INTEGERS,
            |c| {
                let dtype = c.get::<DType>("dtype")?;
                require(!dtype.is_float(), "range of floats")?;
                let range = c.get("start")?..c.get("end")?;
                require(range.start <= range.end, "check of a range's direction")?;
                let options = (c.device, to_burn(dtype)?);
                Ok(Tensor::<1, Int>::arange_step(range, c.get("step")?, options).into_values())
            },
        ),
        Entry::new("eye", "Tensor::eye", FLOATS, |c| {
            let (size, dtype) = (c.get::<usize>("n")?, c.get::<DType>("dtype")?);
            require(c.is_none("m") || c.only("m", size).is_ok(), "oblong eye")?;
            require(dtype.is_float(), "cast of floats to this kind")?;
            Ok(Tensor::<2>::eye(size, c.device)
                .cast(to_burn(dtype)?)
                .into_values())
        }),
        Entry::new("full", "Tensor::full", NUMBERS, |c| {
            let (shape, dtype) = (c.get::<Vec<usize>>("size")?, c.get::<DType>("dtype")?);
            let (value, options) = (c.get::<f64>("fill_value")?, (c.device, to_burn(dtype)?));
            ranked!(shape.len(), D in [1 2 3 4] => Ok(match dtype.is_float() {
                true => Tensor::<D>::full(shape, value, options).into_values(),
                false => Tensor::<D, Int>::full(shape, value, options).into_values(),
            }))
        }),
    ]
}
