//! Views, joins and creation.

use super::NUMBERS;
use super::call::{Call, Entry, Result, entry, lacks, require};
use crate::adapter::to_candle;
use candle_core::{DType as CandleDType, Tensor, WithDType};
use gradvet_catalog::Arg;
use gradvet_check::DType;
use half::{bf16, f16};

pub(super) fn views() -> Vec<Entry> {
    let view = |op, name: &str, call: fn(&Call, &Tensor) -> Result<Tensor>| {
        entry(op, &format!("Tensor::{name}"), NUMBERS, move |c| {
            call(c, c.x()?)
        })
    };
    vec![
        view("reshape", "reshape", reshape),
        view("flatten", "flatten", |c, x| {
            let (start, end) = (c.dim("start_dim")?, c.dim("end_dim")?);
            Ok(x.flatten(start, end)?)
        }),
        view("squeeze", "squeeze", |c, x| {
            let mut axes = c.dims("dim")?;
            axes.sort_unstable();
            let mut axes = axes.into_iter().rev();
            Ok(axes.try_fold(x.clone(), |x, axis| x.squeeze(axis))?)
        }),
        view("unsqueeze", "unsqueeze", |c, x| {
            Ok(x.unsqueeze(c.axis("dim", x.rank() + 1)?)?)
        }),
        view("permute", "permute", |c, x| Ok(x.permute(c.dims("dims")?)?)),
        view("transpose", "transpose", |c, x| {
            Ok(x.transpose(c.dim("dim0")?, c.dim("dim1")?)?)
        }),
        view("expand", "broadcast_as", expand),
        view("repeat", "repeat", |c, x| {
            let repeats: Vec<usize> = c.get("repeats")?;
            // candle then repeats the first axes, as documented, where PyTorch refuses.
            require(repeats.len() >= x.rank(), "check for too few repeats")?;
            Ok(x.repeat(repeats)?)
        }),
        view("narrow", "narrow", |c, x| {
            let axis = c.dim("dim")?;
            Ok(x.narrow(axis, c.position("start", x.dim(axis)?)?, c.get("length")?)?)
        }),
        view("select", "get_on_dim", |c, x| {
            let axis = c.dim("dim")?;
            Ok(x.get_on_dim(axis, c.position("index", x.dim(axis)?)?)?)
        }),
        view("flip", "flip", |c, x| Ok(x.flip(&c.dims("dims")?)?)),
        view("roll", "roll", roll),
        view("contiguous", "contiguous", |_, x| Ok(x.contiguous()?)),
        view("contiguous", "force_contiguous", |_, x| {
            Ok(x.force_contiguous()?)
        }),
        view("to", "to_dtype", |c, x| Ok(x.to_dtype(dtype(c)?)?)),
        view("unfold", "unfold", |c, x| {
            Ok(x.unfold(c.dim("dimension")?, c.get("size")?, c.get("step")?)?)
        }),
    ]
}

/// candle takes the one open size in tuples only, so it is worked out here.
fn reshape(c: &Call, x: &Tensor) -> Result<Tensor> {
    let sizes: Vec<i64> = c.get("shape")?;
    let open = sizes.iter().filter(|&&size| size < 0).count();
    let known: usize = sizes
        .iter()
        .filter_map(|&size| usize::try_from(size).ok())
        .product();
    let valid = open == 0 || (open == 1 && known > 0 && sizes.contains(&-1));
    require(valid, "such open size")?;
    let size = |&size: &i64| usize::try_from(size).unwrap_or_else(|_| x.elem_count() / known);
    Ok(x.reshape(sizes.iter().map(size).collect::<Vec<_>>())?)
}

fn expand(c: &Call, x: &Tensor) -> Result<Tensor> {
    let sizes: Vec<i64> = c.get("size")?;
    let size = |(axis, &size): (usize, &i64)| {
        let own = (axis + x.rank()).checked_sub(sizes.len());
        let kept = own.filter(|_| size == -1).map(|axis| x.dims()[axis]);
        usize::try_from(size).ok().or(kept)
    };
    let shape: Option<Vec<_>> = sizes.iter().enumerate().map(size).collect();
    Ok(x.broadcast_as(shape.ok_or_else(|| c.unsupported("size"))?)?)
}

fn roll(c: &Call, x: &Tensor) -> Result<Tensor> {
    let shifts: Vec<i32> = c.get("shifts")?;
    if let ([shift], true) = (&shifts[..], c.is_none("dims")) {
        return Ok(x.flatten_all()?.roll(*shift, 0)?.reshape(x.shape())?);
    }
    let axes = c.dims("dims")?;
    require(
        !c.is_none("dims") && axes.len() == shifts.len(),
        "list of shifts",
    )?;
    let mut rolls = shifts.into_iter().zip(axes);
    Ok(rolls.try_fold(x.clone(), |x, (shift, axis)| x.roll(shift, axis))?)
}

pub(super) fn joins() -> Vec<Entry> {
    vec![
        entry("cat", "Tensor::cat", NUMBERS, |c| {
            Ok(Tensor::cat(&c.tensors("tensors")?, c.dim("dim")?))
        }),
        entry("stack", "Tensor::stack", NUMBERS, |c| {
            let axis = c.axis("dim", c.x()?.rank() + 1)?;
            Ok(Tensor::stack(&c.tensors("tensors")?, axis))
        }),
        entry("split", "Tensor::chunk", NUMBERS, |c| {
            let (x, axis) = (c.x()?, c.dim("dim")?);
            let (size, length) = (c.get::<usize>("split_size_or_sections")?, x.dim(axis)?);
            require(
                size > 0 && length > 0 && length % size == 0,
                "split into unequal parts",
            )?;
            Ok(x.chunk(length / size, axis))
        }),
    ]
}

fn dtype(c: &Call) -> Result<CandleDType> {
    let dtype: DType = c.get("dtype")?;
    require(dtype != DType::Bool, "bool dtype")?;
    Ok(to_candle(dtype)?)
}

/// Calls `$function::<T>` with the element type of the call's `dtype`.
macro_rules! typed {
    ($function:ident) => {
        |c| match dtype(c)? {
            CandleDType::F64 => $function::<f64>(c),
            CandleDType::F32 => $function::<f32>(c),
            CandleDType::F16 => $function::<f16>(c),
            CandleDType::BF16 => $function::<bf16>(c),
            CandleDType::I64 => $function::<i64>(c),
            CandleDType::I32 => $function::<i32>(c),
            CandleDType::I16 => $function::<i16>(c),
            CandleDType::U32 => $function::<u32>(c),
            CandleDType::U8 => $function::<u8>(c),
            _ => Err(lacks("such dtype")),
        }
    };
}

pub(super) fn creation() -> Vec<Entry> {
    vec![
        entry("arange", "Tensor::arange_step", NUMBERS, typed!(arange)),
        entry("full", "Tensor::full", NUMBERS, typed!(full)),
        entry("eye", "Tensor::eye", NUMBERS, |c| {
            let size: usize = c.get("n")?;
            require(
                c.is_none("m") || c.arg("m") == Some(&Arg::from(size)),
                "oblong eye",
            )?;
            Ok(Tensor::eye(size, dtype(c)?, c.device))
        }),
    ]
}

/// candle takes the bounds in the tensor's dtype, so it has no range whose bounds do not fit that.
fn arange<T: WithDType>(c: &Call) -> Result<Tensor> {
    let bound = |name| {
        let wide: f64 = c.get(name)?;
        let bound = T::from_f64(wide);
        require(
            wide.is_finite() && bound.to_f64() == wide,
            "bounds wider than the dtype",
        )?;
        Result::Ok(bound)
    };
    Ok(Tensor::arange_step(
        bound("start")?,
        bound("end")?,
        bound("step")?,
        c.device,
    )?)
}

fn full<T: WithDType>(c: &Call) -> Result<Tensor> {
    let value = T::from_f64(c.get("fill_value")?);
    Ok(Tensor::full(value, c.get::<Vec<usize>>("size")?, c.device)?)
}
