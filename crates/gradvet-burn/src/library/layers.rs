//! Convolutions, pooling, resampling and the other layers.

use super::call::{prelude::*, raised};
use super::shape::without_axis;
use burn::nn::DropoutConfig;
use burn::tensor::module;
use burn::tensor::ops::{
    AttentionModuleOptions, AvgPoolOptions, ConvOptions, ConvTransposeOptions, GridSampleOptions,
    GridSamplePaddingMode, InterpolateMode, InterpolateOptions, MaxPoolOptions, PadMode,
};

/// Applies `layer`, which takes `D` axes. PyTorch also takes one example without a batch axis.
fn batched<const D: usize>(
    c: &Call,
    layer: impl FnOnce(Tensor<D>) -> Result<Tensor<D>>,
) -> Result<Vec<Value>> {
    let x = c.args.input()?;
    Ok(vec![match x.shape().len() + 1 == D {
        true => without_axis(layer(raised(x, D)?.typed()?)?.into(), 0)?,
        false => layer(x.typed()?)?.into(),
    }])
}

/// An entry for a layer of `module` that takes a batch as `$x`.
macro_rules! layer {
    ($op:literal, |$c:ident, $x:ident| $function:ident($($argument:expr),*)) => {
        Entry::new($op, concat!("module::", stringify!($function)), FLOATS, |$c| {
            batched($c, |$x| Ok(module::$function($x.clone(), $($argument),*)))
        })
    };
}

pub(super) fn convolutions() -> Vec<Entry> {
    vec![
        layer!("conv1d", |c, x| conv1d(
            c.beside(&x, "weight")?,
            c.optional(&x, "bias")?,
            convolution(c)?
        )),
        layer!("conv2d", |c, x| conv2d(
            c.beside(&x, "weight")?,
            c.optional(&x, "bias")?,
            convolution(c)?
        )),
        layer!("conv3d", |c, x| conv3d(
            c.beside(&x, "weight")?,
            c.optional(&x, "bias")?,
            convolution(c)?
        )),
        layer!("conv_transpose1d", |c, x| conv_transpose1d(
            c.beside(&x, "weight")?,
            c.optional(&x, "bias")?,
            transposed(c)?
        )),
        layer!("conv_transpose2d", |c, x| conv_transpose2d(
            c.beside(&x, "weight")?,
            c.optional(&x, "bias")?,
            transposed(c)?
        )),
    ]
}

fn convolution<const N: usize>(c: &Call) -> Result<ConvOptions<N>> {
    let (stride, dilation): ([usize; N], [usize; N]) = (c.get("stride")?, c.get("dilation")?);
    let padding = match c.get("padding") {
        Ok("valid") => [(0, 0); N],
        Ok("same") if stride == [1; N] => {
            let kernel = c.args.tensor("weight")?.shape();
            std::array::from_fn(|axis| {
                let size = kernel
                    .get(axis + 2)
                    .map_or(0, |size| size.saturating_sub(1));
                let total = size * dilation[axis];
                (total / 2, total - total / 2)
            })
        }
        _ => c.get::<[usize; N]>("padding")?.map(|side| (side, side)),
    };
    require(
        N < 3 || padding.iter().all(|(a, b)| a == b),
        "uneven padding in three dimensions",
    )?;
    Ok(ConvOptions::new_with_padding(
        stride,
        padding,
        dilation,
        c.get("groups")?,
    ))
}

fn transposed<const N: usize>(c: &Call) -> Result<ConvTransposeOptions<N>> {
    Ok(ConvTransposeOptions::new(
        c.get("stride")?,
        c.get("padding")?,
        c.get("output_padding")?,
        c.get("dilation")?,
        c.get("groups")?,
    ))
}

pub(super) fn resampling() -> Vec<Entry> {
    vec![
        layer!("max_pool1d", |c, x| max_pool1d(max_pool(c)?)),
        layer!("max_pool2d", |c, x| max_pool2d(max_pool(c)?)),
        layer!("avg_pool1d", |c, x| avg_pool1d(avg_pool(c)?)),
        layer!("avg_pool2d", |c, x| avg_pool2d(avg_pool(c)?)),
        layer!("adaptive_avg_pool2d", |c, x| adaptive_avg_pool2d(
            c.get("output_size")?
        )),
        entry!(
            "interpolate",
            "module::interpolate",
            FLOATS,
            own[4],
            |c, x| { module::interpolate(x, interpolation(c)?) }
        ),
        entry!(
            "grid_sample",
            "Tensor::grid_sample_2d",
            FLOATS,
            own[4],
            |c, x| {
                x.clone()
                    .grid_sample_2d(c.beside(&x, "grid")?, sampling(c)?)
            }
        ),
        entry!("pad", "Tensor::pad", FLOATS, own, |c, x| {
            let (sides, mode) = padding(c)?;
            x.pad(sides, mode)
        }),
    ]
}

fn stride<const N: usize>(c: &Call) -> Result<[usize; N]> {
    c.get(if c.is_none("stride") {
        "kernel_size"
    } else {
        "stride"
    })
}

fn max_pool<const N: usize>(c: &Call) -> Result<MaxPoolOptions<N>> {
    Ok(MaxPoolOptions::new(c.get("kernel_size")?)
        .with_stride(stride(c)?)
        .with_padding(c.get("padding")?)
        .with_dilation(c.get("dilation")?)
        .with_ceil_mode(c.get("ceil_mode")?))
}

fn avg_pool<const N: usize>(c: &Call) -> Result<AvgPoolOptions<N>> {
    require(c.is_none("divisor_override"), "other divisor in a pooling")?;
    Ok(AvgPoolOptions::new(c.get("kernel_size")?)
        .with_stride(stride(c)?)
        .with_padding(c.get("padding")?)
        .with_count_include_pad(c.get("count_include_pad")?)
        .with_ceil_mode(c.get("ceil_mode")?))
}

fn mode(c: &Call) -> Result<InterpolateMode> {
    Ok(match c.get("mode")? {
        "nearest" => InterpolateMode::Nearest,
        "nearest-exact" => InterpolateMode::NearestExact,
        "bilinear" => InterpolateMode::Bilinear,
        "bicubic" => InterpolateMode::Bicubic,
        _ => return Err(c.unsupported("mode")),
    })
}

fn corners(c: &Call) -> Result<bool> {
    Ok(c.get::<Option<bool>>("align_corners")?.unwrap_or(false))
}

fn interpolation(c: &Call) -> Result<InterpolateOptions> {
    let mut options = InterpolateOptions::new(mode(c)?).with_align_corners(corners(c)?);
    if let Some(size) = c.get("size")? {
        options = options.with_output_size(size);
    }
    if let Some(scale) = c.get::<Option<f64>>("scale_factor")? {
        // burn takes its ratio from the rounded output size, and PyTorch from the factor itself.
        let whole = c.shape()?[2..]
            .iter()
            .all(|&size| (size as f64 * scale).fract() == 0.0);
        require(
            whole,
            "interpolation by a ratio other than that of the sizes",
        )?;
        options = options.with_scale_factor([scale as f32; 2]);
    }
    Ok(options)
}

fn sampling(c: &Call) -> Result<GridSampleOptions> {
    let padding = match c.get("padding_mode")? {
        "zeros" => GridSamplePaddingMode::Zeros,
        "border" => GridSamplePaddingMode::Border,
        "reflection" => GridSamplePaddingMode::Reflection,
        _ => return Err(c.unsupported("padding_mode")),
    };
    let options = GridSampleOptions::new(mode(c)?).with_padding_mode(padding);
    Ok(options.with_align_corners(corners(c)?))
}

/// PyTorch lists the amounts from the last axis backwards.
fn padding(c: &Call) -> Result<(Vec<(usize, usize)>, PadMode)> {
    let amounts = c.get::<Vec<usize>>("pad")?;
    require(
        amounts.len() % 2 == 0,
        "padding of one side without the other",
    )?;
    let mode = match c.get("mode")? {
        "constant" if c.is_none("value") => PadMode::Constant(0.0),
        "constant" => PadMode::Constant(c.single("value")?),
        "reflect" => PadMode::Reflect,
        "replicate" => PadMode::Edge,
        _ => return Err(c.unsupported("mode")),
    };
    Ok((
        amounts
            .rchunks(2)
            .map(|sides| (sides[0], sides[1]))
            .collect(),
        mode,
    ))
}

pub(super) fn others() -> Vec<Entry> {
    vec![
        entry!("linear", "module::linear", FLOATS, own, |c, x| {
            let weight = c.beside::<2, D, K>(&x, "weight")?.transpose();
            module::linear(x.clone(), weight, c.optional(&x, "bias")?)
        }),
        entry!("dropout", "nn::Dropout", FLOATS, each, |c, x| {
            require(c.get::<f64>("p")? != 1.0, "dropout of everything")?;
            c.device.seed(0);
            let mut dropout = DropoutConfig::new(c.get("p")?).init();
            dropout.training = burn::module::Param::from_bool(c.get("training")?);
            dropout.forward(x)
        }),
        Entry::new(
            "scaled_dot_product_attention",
            "module::attention",
            FLOATS,
            |c| attention(c, module::attention),
        ),
        Entry::new(
            "scaled_dot_product_attention",
            "module::attention_fallback",
            FLOATS,
            |c| attention(c, module::attention_fallback),
        ),
    ]
}

type Attend = fn(
    Tensor<4>,
    Tensor<4>,
    Tensor<4>,
    Option<Tensor<4, Bool>>,
    Option<Tensor<4>>,
    AttentionModuleOptions,
) -> Tensor<4>;

/// burn's mask is true where PyTorch's is false, and has the whole shape of the scores.
fn attention(c: &Call, attend: Attend) -> Result<Vec<Value>> {
    let query = c.at::<4, Float>("query")?;
    let (key, value) = (c.like(&query, "key")?, c.like(&query, "value")?);
    let ([batch, heads, length, _], [.., keys, _]) = (query.dims(), key.dims());
    let alike = key.dims()[..2] == [batch, heads] && value.dims()[..2] == [batch, heads];
    require(alike, "broadcasting or groups in attention")?;
    let is_causal: bool = c.get("is_causal")?;
    require(
        !is_causal || length == keys,
        "causal mask that is aligned at the start",
    )?;
    let scores = burn::tensor::Shape::new([batch, heads, length, keys]);
    let (mask, bias) = match c.args.optional("attn_mask")? {
        None => (None, None),
        Some(mask) if mask.dtype.is_bool() => (
            Some(c.at::<4, Bool>("attn_mask")?.bool_not().expand(scores)),
            None,
        ),
        Some(_) => (None, Some(c.like(&query, "attn_mask")?.expand(scores))),
    };
    let options = AttentionModuleOptions {
        scale: c.get("scale")?,
        softcap: None,
        is_causal,
    };
    let output = Value::from(attend(query, key, value, mask, bias, options));
    Ok(vec![
        output.reshaped(&output.shape()[4 - c.shape()?.len()..])?,
    ])
}
