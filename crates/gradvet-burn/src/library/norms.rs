//! Normalising layers.

use super::call::prelude::*;
use burn::module::{Param, ParamId};
use burn::nn::{GroupNorm, RmsNorm};
use burn::tensor::module;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        entry!("layer_norm", "module::layer_norm", FLOATS, own, |c, x| {
            let weight = or_filled(c, "weight", last_axis(c)?, 1.0)?;
            module::layer_norm(x.clone(), weight, c.optional(&x, "bias")?, c.get("eps")?)
        }),
        entry!("rms_norm", "nn::RmsNorm", FLOATS, own, |c, x| {
            let gamma = parameter(or_filled(c, "weight", last_axis(c)?, 1.0)?);
            let epsilon = c.get("eps")?;
            in_f32(RmsNorm { gamma, epsilon }.forward(x))
        }),
        entry!("group_norm", "nn::GroupNorm", FLOATS, own[3, 4], |c, x| group_norm(c)?.forward(x)),
        entry!("batch_norm", "module::batch_norm_train", FLOATS, own[2, 3, 4], |c, x| {
            c.only("training", true)?;
            let [weight, bias] = affine(c)?;
            module::batch_norm_train(x, weight, bias, c.get("eps")?).output
        }),
        entry!("batch_norm", "module::batch_norm", FLOATS, own[2, 3, 4], |c, x| {
            c.only("training", false)?;
            let [weight, bias] = affine(c)?;
            let (mean, variance) = (c.beside(&x, "running_mean")?, c.beside(&x, "running_var")?);
            module::batch_norm(x, weight, bias, mean, variance, c.get("eps")?)
        }),
        entry!(
            "normalize",
            "linalg::vector_normalize",
            FLOATS,
            own,
            |c, x| {
                burn::linalg::vector_normalize(
                    x,
                    c.get::<f64>("p")?,
                    c.dim()?,
                    c.get::<f64>("eps")?,
                )
            }
        ),
    ]
}

/// A module's parameter that stays the very tensor that the caller tracks.
fn parameter(tensor: Tensor<1>) -> Param<Tensor<1>> {
    Param::initialized(ParamId::new(), tensor)
}

/// The parameter `name`, or what burn's module would start it at.
fn or_filled(c: &Call, name: &str, size: usize, value: f64) -> Result<Tensor<1>> {
    let filled = Tensor::<1>::full([size], value, (c.device, c.args.input()?.dtype));
    Ok(c.optional(&filled, name)?.unwrap_or(filled))
}

/// The size of the last axis, which is the one that burn's layer norms act on.
fn last_axis(c: &Call) -> Result<usize> {
    let [size] = c.get("normalized_shape")?;
    require(
        c.shape()?.last() == Some(&size),
        "norm but over the last axis",
    )?;
    Ok(size)
}

/// A weight and a bias for each channel.
fn affine(c: &Call) -> Result<[Tensor<1>; 2]> {
    let channels = c.shape()?[1];
    Ok([
        or_filled(c, "weight", channels, 1.0)?,
        or_filled(c, "bias", channels, 0.0)?,
    ])
}

fn group_norm(c: &Call) -> Result<GroupNorm> {
    let config = burn::nn::GroupNormConfig::new(c.get("num_groups")?, c.shape()?[1]);
    let mut layer = config
        .with_epsilon(c.get("eps")?)
        .with_affine(false)
        .init(c.device);
    if !(c.is_none("weight") && c.is_none("bias")) {
        [layer.gamma, layer.beta] = affine(c)?.map(|tensor| Some(parameter(tensor)));
        layer.affine = true;
    }
    Ok(layer)
}
