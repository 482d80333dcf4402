//! Scaled dot-product attention.

use super::beside;
use crate::ops::prelude::*;

/// The heads of keys or values, each repeated for the query heads that share it.
fn shared_heads(name: &str, tensor: &Tensor, query: &Tensor) -> Result<Tensor> {
    let (heads, own) = (query.size(-3)?, tensor.size(-3)?);
    ensure!(
        (heads % own.max(1)).guard_eq(0),
        Shape,
        "the {own} heads of {name} do not divide the {heads} of query"
    );
    let (axis, repeats) = (tensor.rank() - 3, heads / own.max(1));
    tensor
        .unsqueeze(-3)?
        .expanded(&tensor.to_shape().inserted(axis + 1, repeats))?
        .reshaped(&tensor.to_shape().with(axis, own * repeats))
}

/// A softmax that gives zeros, and zero derivatives, for a row that is masked whole.
fn masked_softmax(scores: &Tensor) -> Result<Tensor> {
    let blind = scores.eq(f64::NEG_INFINITY)?.all(-1, true)?;
    scores
        .masked_fill(&blind, 0)?
        .softmax(-1)?
        .masked_fill(&blind, 0)
}

fn attention_weights(scores: &Tensor, mask: Option<&Tensor>, is_causal: bool) -> Result<Tensor> {
    let mut scores = scores.clone();
    if is_causal {
        let future = scores
            .coordinates(scores.rank() - 1)?
            .gt(scores.coordinates(scores.rank() - 2)?)?;
        scores = scores.masked_fill(&future, f64::NEG_INFINITY)?;
    }
    let Some(mask) = mask else {
        return scores.softmax(-1);
    };
    let mask = mask.expand(scores.shape())?;
    masked_softmax(&match mask.dtype() {
        DType::Bool => crate::r#where(&mask, scores, f64::NEG_INFINITY)?,
        dtype if dtype.is_float() => scores.add(mask.cast(scores.dtype())?)?,
        dtype => bail!(
            DType,
            "attn_mask must be bool or floating-point, got {dtype}"
        ),
    })
}

operators! {
    /// `softmax(scale · query · keyᵀ + mask) · value`, where `scale` defaults to `1 / √width`.
    ///
    /// A `bool` mask says which keys each query may see, and `is_causal` hides later ones. A query
    /// that sees none gives zeros. With `enable_gqa`, groups of query heads share a key and value head.
    /// `dropout_p` and `seed` are those of [`dropout`](crate::dropout()) on the weights.
    fn scaled_dot_product_attention(
        query: &Tensor, key: &Tensor, value: &Tensor, attn_mask: Option<&Tensor> = None, dropout_p: f64 = 0.0,
        is_causal: bool = false, scale as Option<f64> = None, enable_gqa: bool = false, seed as Option<i64> = None
    ) -> Tensor [] {
        let shapes = [query.shape(), key.shape(), value.shape()];
        let fits = match shapes {
            [[.., _, width], [.., keys, key_width], [.., values, _]] => width.guard_eq(*key_width) && keys.guard_eq(*values),
            _ => false,
        };
        ensure!(fits, Shape, "expected shapes [.., queries, width], [.., keys, width] and [.., keys, any], got {shapes:?}");
        query.float_widened(|query| {
            let (mut key, mut value) = (beside(query, "key", key)?, beside(query, "value", value)?);
            if enable_gqa {
                (key, value) = (shared_heads("key", &key, query)?, shared_heads("value", &value, query)?);
            }
            let scaled = match scale {
                Some(scale) => query.mul(scale)?,
                None => query.div(Tensor::constant(query.size(-1)?, query.dtype())?.sqrt()?)?,
            };
            let weights = attention_weights(&scaled.matmul(&key.transpose(-1, -2)?)?, attn_mask, is_causal)?;
            match seed {
                _ if dropout_p == 0.0 => weights.matmul(&value),
                Some(seed) => weights.dropout(dropout_p, true, seed)?.matmul(&value),
                None => bail!(Argument, "a dropout_p of {dropout_p} needs a seed"),
            }
        })
    }
}
