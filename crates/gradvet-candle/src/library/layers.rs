//! Convolutions, pooling, norms and the other layers.

use super::call::{Call, Entry, Result, entry, lacks, require};
use super::{FLOATS, FUSED, NUMBERS};
use candle_core::{DType as CandleDType, Module, ModuleT, Tensor};
use candle_nn::attention::{AttnMask, flash_attn};
use candle_nn::{self as nn, ops};
use gradvet_check::DType;

/// The dtypes of the CPU's two-dimensional convolution.
const NO_BF16: &[DType] = &[DType::F64, DType::F32, DType::F16];

/// Applies `layer`, which takes `rank` axes. PyTorch also takes one example without a batch axis.
fn batched(
    c: &Call,
    rank: usize,
    layer: impl FnOnce(&Tensor) -> candle_core::Result<Tensor>,
) -> Result<Tensor> {
    let x = c.float()?;
    Ok(match x.rank() + 1 == rank {
        true => layer(&x.unsqueeze(0)?)?.squeeze(0)?,
        false => layer(x)?,
    })
}

fn padding(c: &Call) -> Result<usize> {
    Ok(c.only("padding", "valid")
        .map_or_else(|_| c.uniform("padding"), |()| Ok(0))?)
}

/// An entry for a convolution module, whose `$config` has `$field`s named as PyTorch's arguments.
/// The module adds the bias to what the tensor's method gives.
macro_rules! convolution {
    ($op:literal, $dtypes:ident, $rank:literal, $module:ident, $config:ident { $($field:ident),* } $(, only $only:literal)?) => {
        entry($op, concat!("candle_nn::", stringify!($module)), $dtypes, |c| {
            $(c.only($only, 1)?;)?
            let mut config = nn::$config { padding: padding(c)?, ..Default::default() };
            $(config.$field = c.uniform(stringify!($field))?;)*
            let layer = nn::$module::new(c.tensor("weight")?.clone(), c.optional("bias")?, config);
            batched(c, $rank, |x| layer.forward(x))
        })
    };
}

pub(super) fn convolutions() -> Vec<Entry> {
    vec![
        convolution!(
            "conv1d", FLOATS,
            3,
            Conv1d,
            Conv1dConfig {
                stride,
                dilation,
                groups
            }
        ),
        convolution!(
            "conv2d", NO_BF16,
            4,
            Conv2d,
            Conv2dConfig {
                stride,
                dilation,
                groups
            }
        ),
        convolution!(
            "conv_transpose1d", FLOATS,
            3,
            ConvTranspose1d,
            ConvTranspose1dConfig {
                output_padding,
                stride,
                dilation,
                groups
            }
        )
        .backward(&[]),
        convolution!("conv_transpose2d", FLOATS, 4, ConvTranspose2d, ConvTranspose2dConfig { output_padding, stride, dilation }, only "groups")
            .backward(NO_BF16),
    ]
}

pub(super) fn resampling() -> Vec<Entry> {
    vec![
        entry(
            "max_pool2d",
            "Tensor::max_pool2d_with_stride",
            FLOATS,
            |c| {
                c.only("dilation", 1)?;
                let [kernel, stride] = window(c)?;
                batched(c, 4, |x| x.max_pool2d_with_stride(kernel, stride))
            },
        ),
        entry(
            "avg_pool2d",
            "Tensor::avg_pool2d_with_stride",
            FLOATS,
            |c| {
                c.only("divisor_override", None::<i64>)?;
                let [kernel, stride] = window(c)?;
                batched(c, 4, |x| x.avg_pool2d_with_stride(kernel, stride))
            },
        ),
        entry("interpolate", "Tensor::upsample_nearest", FLOATS, nearest),
        entry(
            "interpolate",
            "Tensor::upsample_bilinear2d",
            FLOATS,
            bilinear,
        )
        .backward(&[]),
        entry("pad", "Tensor::pad_with_zeros", NUMBERS, |c| {
            c.only("mode", "constant")?;
            c.only("value", 0)
                .or_else(|_| c.only("value", None::<f64>))?;
            pad(c, Tensor::pad_with_zeros)
        }),
        entry("pad", "Tensor::pad_with_same", NUMBERS, |c| {
            c.only("mode", "replicate")?;
            pad(c, Tensor::pad_with_same)
        }),
    ]
}

/// A pooling's kernel and stride.
fn window(c: &Call) -> Result<[(usize, usize); 2]> {
    c.only("padding", 0)?;
    c.only("ceil_mode", false)?;
    let kernel: [usize; 2] = c.get("kernel_size")?;
    let stride: Option<[usize; 2]> = c.get("stride")?;
    Ok([kernel.into(), stride.unwrap_or(kernel).into()])
}

fn nearest(c: &Call) -> Result<Tensor> {
    c.only("mode", "nearest")?;
    c.only("align_corners", None::<bool>)?;
    let x = c.float()?;
    let sizes = x.dims().get(2..).unwrap_or_default();
    let sizes = match (
        c.get::<Option<Vec<usize>>>("size")?,
        c.get::<Option<f64>>("scale_factor")?,
    ) {
        (Some(given), None) if given.len() == 1 => given.repeat(sizes.len()),
        (Some(given), None) => given,
        (None, Some(scale)) if scale.fract() == 0.0 => {
            sizes.iter().map(|size| size * scale as usize).collect()
        }
        _ => return Err(lacks("nearest interpolation by such a scale")),
    };
    Ok(match sizes[..] {
        [length] => x.upsample_nearest1d(length)?,
        [height, width] => x.upsample_nearest2d(height, width)?,
        _ => return Err(lacks("interpolation of this rank")),
    })
}

fn bilinear(c: &Call) -> Result<Tensor> {
    c.only("mode", "bilinear")?;
    let x = c.float()?;
    let corners = c.get::<Option<bool>>("align_corners")?.unwrap_or(false);
    Ok(
        match (c.get::<Option<[usize; 2]>>("size")?, c.get("scale_factor")?) {
            (Some([height, width]), None) => x.upsample_bilinear2d(height, width, corners)?,
            (None, Some(scale)) => x.upsample_bilinear2d_with_scale(scale, scale, corners)?,
            _ => {
                return Err(lacks(
                    "interpolation by both a size and a scale, or by neither",
                ));
            }
        },
    )
}

/// PyTorch lists the amounts from the last axis backwards.
fn pad(
    c: &Call,
    pad_axis: fn(&Tensor, usize, usize, usize) -> candle_core::Result<Tensor>,
) -> Result<Tensor> {
    let (x, amounts) = (c.x()?, c.get::<Vec<usize>>("pad")?);
    require(
        amounts.len() % 2 == 0 && amounts.len() <= 2 * x.rank(),
        "list of paddings",
    )?;
    let mut sides = (0..x.rank()).rev().zip(amounts.chunks(2));
    Ok(sides.try_fold(x.clone(), |x, (axis, sides)| {
        pad_axis(&x, axis, sides[0], sides[1])
    })?)
}

pub(super) fn norms() -> Vec<Entry> {
    // The fused kernels and their plain twins take `eps` as an `f32`.
    let layer_norm = |name, dtypes, norm: fn(&Tensor, &Tensor, &Tensor, f32) -> _| {
        entry("layer_norm", name, dtypes, move |c| {
            let (weight, bias) = (last_axis_weight(c)?, c.tensor("bias")?);
            let normed: candle_core::Result<Tensor> =
                norm(c.float()?, &weight, bias, narrow_eps(c)?);
            Ok(normed)
        })
    };
    let rms_norm =
        |name, dtypes, norm: fn(&Tensor, &Tensor, f32) -> candle_core::Result<Tensor>| {
            entry("rms_norm", name, dtypes, move |c| {
                Ok(norm(c.float()?, &last_axis_weight(c)?, narrow_eps(c)?))
            })
        };
    let rms_module = |c: &Call| Result::Ok(nn::RmsNorm::new(last_axis_weight(c)?, c.get("eps")?));
    vec![
        entry("layer_norm", "candle_nn::LayerNorm", FLOATS, |c| {
            let (weight, eps) = (last_axis_weight(c)?, c.get("eps")?);
            let layer = match c.optional("bias")? {
                Some(bias) => nn::LayerNorm::new(weight, bias, eps),
                None => nn::LayerNorm::new_no_bias(weight, eps),
            };
            Ok(layer.forward(c.float()?))
        }),
        layer_norm("ops::layer_norm", FUSED, ops::layer_norm),
        layer_norm("ops::layer_norm_slow", FLOATS, ops::layer_norm_slow),
        entry("rms_norm", "candle_nn::RmsNorm", FUSED, move |c| {
            Ok(rms_module(c)?.forward(c.float()?))
        }),
        entry(
            "rms_norm",
            "candle_nn::RmsNorm::forward_diff",
            FLOATS,
            move |c| Ok(rms_module(c)?.forward_diff(c.float()?)),
        ),
        rms_norm("ops::rms_norm", FUSED, ops::rms_norm),
        rms_norm("ops::rms_norm_slow", FLOATS, ops::rms_norm_slow),
        entry("group_norm", "candle_nn::GroupNorm", FLOATS, |c| {
            let x = c.float()?;
            require(x.rank() > 2, "group norm without a spatial axis")?;
            let (channels, groups, eps) = (x.dim(1)?, c.get("num_groups")?, c.get("eps")?);
            let [weight, bias] = [
                or_filled(c, "weight", channels, 1.0)?,
                or_filled(c, "bias", channels, 0.0)?,
            ];
            Ok(nn::GroupNorm::new(weight, bias, channels, groups, eps)?.forward(x))
        }),
        entry("batch_norm", "candle_nn::BatchNorm", FLOATS, batch_norm),
    ]
}

/// In `f64` the rounding of `eps` would show in the result, and be blamed on the formula.
fn narrow_eps(c: &Call) -> Result<f32> {
    let eps: f64 = c.get("eps")?;
    let exact = f64::from(eps as f32) == eps || c.x()?.dtype() != CandleDType::F64;
    require(exact, "f64 eps here")?;
    Ok(eps as f32)
}

/// The parameter `name`, or what candle's constructor would start it at.
fn or_filled(c: &Call, name: &str, size: usize, value: f64) -> Result<Tensor> {
    match c.optional(name)? {
        Some(given) => Ok(given),
        None => Ok(Tensor::ones(size, c.x()?.dtype(), c.device)?.affine(value, 0.0)?),
    }
}

/// candle's layer norms act on the last axis, and always have a weight.
fn last_axis_weight(c: &Call) -> Result<Tensor> {
    let [size] = c.get("normalized_shape")?;
    require(
        c.x()?.dims().last() == Some(&size),
        "norm but over the last axis",
    )?;
    or_filled(c, "weight", size, 1.0)
}

fn batch_norm(c: &Call) -> Result<Tensor> {
    let (x, training) = (c.float()?, c.get("training")?);
    require(
        training || !c.is_none("running_mean"),
        "batch norm without statistics",
    )?;
    let channels = x.dim(1)?;
    // Training keeps the statistics of the half precisions in `f32`.
    let statistic = |name, start| {
        let values = or_filled(c, name, channels, start)?;
        let widened = training && x.dtype().size_in_bytes() < 4;
        Result::Ok(if widened {
            values.to_dtype(CandleDType::F32)?
        } else {
            values
        })
    };
    let layer = nn::BatchNorm::new_with_momentum(
        channels,
        statistic("running_mean", 0.0)?,
        statistic("running_var", 1.0)?,
        or_filled(c, "weight", channels, 1.0)?,
        or_filled(c, "bias", channels, 0.0)?,
        c.get("eps")?,
        c.get("momentum")?,
    )?;
    Ok(layer.forward_t(x, training)?)
}

pub(super) fn others() -> Vec<Entry> {
    vec![
        entry("linear", "candle_nn::Linear", FLOATS, |c| {
            let (x, weight) = (c.float()?, c.tensor("weight")?);
            let ranks = (2..=4).contains(&x.rank()) && weight.rank() == 2;
            require(ranks, "linear layer for these ranks")?;
            Ok(nn::Linear::new(weight.clone(), c.optional("bias")?).forward(x))
        }),
        entry("dropout", "candle_nn::Dropout", FLOATS, |c| {
            let (p, training) = (c.get::<f64>("p")?, c.get("training")?);
            let random = training && p > 0.0 && p <= 1.0;
            require(!random, "seed for its random numbers on the CPU")?;
            Ok(nn::Dropout::new(p as f32).forward(c.float()?, training))
        }),
        entry(
            "scaled_dot_product_attention",
            "attention::flash_attn",
            &[DType::F32],
            attention,
        ),
    ]
}

/// candle wants the sequence axis before the heads, and gives the heads first.
fn attention(c: &Call) -> Result<Tensor> {
    c.only("attn_mask", None::<i64>)?;
    let (query, key, value) = (c.tensor("query")?, c.tensor("key")?, c.tensor("value")?);
    require(
        query.dtype() == CandleDType::F32,
        "attention in every dtype and batch size but f32",
    )?;
    require(
        query.rank() == 4 && key.dims() == value.dims(),
        "attention for these shapes",
    )?;
    let (batch, heads, length, width) = query.dims4()?;
    let (key_batch, key_heads, key_length, _) = key.dims4()?;
    let grouped = c.get::<bool>("enable_gqa")? || heads == key_heads;
    require(batch == key_batch && grouped, "broadcasting in attention")?;
    let mask = match c.get("is_causal")? {
        true if length == key_length => AttnMask::causal(),
        true => return Err(lacks("causal mask that is aligned at the start")),
        false => AttnMask::None,
    };
    let scale = c
        .get::<Option<f64>>("scale")?
        .unwrap_or(1.0 / (width as f64).sqrt());
    let [q, k, v] = [query, key, value].map(|x| x.transpose(1, 2)?.contiguous());
    Ok(flash_attn::<f32>(
        &q?,
        &k?,
        &v?,
        scale as f32,
        mask,
        None,
        None,
    )?)
}
