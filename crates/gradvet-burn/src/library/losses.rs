//! Losses.

use super::call::prelude::*;
use burn::nn::loss::{
    CrossEntropyLossConfig, HuberLossConfig, KLDivLoss, KLDivLossConfig, LpLossConfig, MseLoss,
    Reduction,
};

/// An entry for the loss module `$loss`, which has burn's usual two `forward` methods.
macro_rules! loss {
    ($op:literal, $name:literal, |$c:ident| $loss:expr) => {
        entry!($op, concat!("nn::loss::", $name), FLOATS, each, |$c, x| {
            let (loss, target) = ($loss, $c.like(&x, "target")?);
            match reduction($c)? {
                Some(reduction) => Value::from(loss.forward(x, target, reduction)).shaped(&[]),
                None => loss.forward_no_reduction(x, target).into(),
            }
        })
    };
}

pub(super) fn entries() -> Vec<Entry> {
    vec![
        loss!("mse_loss", "MseLoss", |c| MseLoss::new()),
        loss!("l1_loss", "LpLoss", |c| LpLossConfig::l1()),
        loss!("huber_loss", "HuberLoss", |c| HuberLossConfig::new(
            c.single("delta")?
        )
        .init()),
        loss!("kl_div", "KLDivLoss", |c| kl_div(c)?),
        entry!(
            "cross_entropy",
            "nn::loss::CrossEntropyLoss",
            FLOATS,
            own[2],
            |c, x| cross_entropy(c, x)?
        ),
    ]
}

fn reduction(c: &Call) -> Result<Option<Reduction>> {
    Ok(match c.get("reduction")? {
        "none" => None,
        "mean" => Some(Reduction::Mean),
        "sum" => Some(Reduction::Sum),
        "batchmean" => Some(Reduction::BatchMean),
        _ => return Err(c.unsupported("reduction")),
    })
}

/// burn documents that the target is a distribution, and clamps one that is not.
fn kl_div(c: &Call) -> Result<KLDivLoss> {
    let (log_target, target) = (c.get("log_target")?, c.args.tensor("target")?.download()?);
    let outside = |&p: &f64| !p.is_nan() && !(0.0..=1.0).contains(&p);
    let is_valid = log_target || !target.values().iter().any(outside);
    require(is_valid, "target that is no probability")?;
    Ok(KLDivLossConfig::new().with_log_target(log_target).init())
}

fn cross_entropy(c: &Call, logits: Tensor<2>) -> Result<Value> {
    c.only("reduction", "mean")?;
    let smoothing = Some(c.single("label_smoothing")?).filter(|&smoothing| smoothing != 0.0);
    // burn looks a padding token up like any class, so it must be one.
    let ignored = c.get::<usize>("ignore_index").ok();
    let classes = c.args.tensor("target")?.download()?;
    let outside =
        |&class: &i64| c.get("ignore_index") == Ok(class) && class >= logits.dims()[1] as i64;
    require(
        !classes.integers().iter().any(outside),
        "ignored index that is no class",
    )?;
    let config = CrossEntropyLossConfig::new().with_smoothing(smoothing);
    let mut loss = config
        .with_pad_tokens(ignored.map(|class| vec![class]))
        .init(c.device);
    loss.weights = c.optional(&logits, "weight")?;
    Ok(Value::from(loss.forward(logits, c.indices("target")?)).shaped(&[]))
}
