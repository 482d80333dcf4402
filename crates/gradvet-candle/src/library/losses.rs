//! Losses. candle's all take the mean, and have no weights.

use super::FLOATS;
use super::call::{Call, Entry, Result, entry, require, values};
use candle_core::Tensor;
use candle_nn::loss;

type Loss = fn(&Tensor, &Tensor) -> candle_core::Result<Tensor>;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        entry("cross_entropy", "loss::cross_entropy", FLOATS, |c| {
            c.only("label_smoothing", 0)?;
            of_classes(c, loss::cross_entropy)
        }),
        entry("nll_loss", "loss::nll", FLOATS, |c| {
            of_classes(c, loss::nll)
        }),
        entry("mse_loss", "loss::mse", FLOATS, |c| {
            Ok(loss::mse(c.float()?, target(c)?))
        }),
        entry("huber_loss", "loss::huber", FLOATS, |c| {
            Ok(loss::huber(c.float()?, target(c)?, c.get("delta")?))
        }),
        entry(
            "binary_cross_entropy_with_logits",
            "loss::binary_cross_entropy_with_logit",
            FLOATS,
            |c| {
                require(
                    c.is_none("weight") && c.is_none("pos_weight"),
                    "weights in a loss",
                )?;
                Ok(loss::binary_cross_entropy_with_logit(
                    c.float()?,
                    target(c)?,
                ))
            },
        ),
    ]
}

fn target<'a>(c: &Call<'a>) -> Result<&'a Tensor> {
    c.only("reduction", "mean")?;
    let target = c.tensor("target")?;
    require(target.dims() == c.x()?.dims(), "broadcasting in a loss")?;
    Ok(target)
}

fn of_classes(c: &Call, loss: Loss) -> Result<Tensor> {
    c.only("reduction", "mean")?;
    require(c.is_none("weight"), "weights in a loss")?;
    let (x, classes) = (c.float()?, c.tensor("target")?);
    require(
        x.rank() == 2 && classes.dtype().is_int(),
        "loss but of a matrix and class indices",
    )?;
    require(
        !values(classes)?.contains(&c.get("ignore_index")?),
        "ignored class",
    )?;
    Ok(loss(x, c.indices("target")?)?)
}
