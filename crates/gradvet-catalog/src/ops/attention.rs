//! Scaled dot-product attention.

use super::sizes::Shape;
use crate::{Arg, Op, args};

#[derive(Clone, Copy, PartialEq)]
enum Mask {
    None,
    Causal,
    Bool,
    Additive,
}

/// The leading axes of the queries and of the keys. Fewer key heads is grouped-query attention.
const HEADS: &[(Shape, Shape)] = &[
    (&[2], &[2]),
    (&[1, 1], &[1, 1]),
    (&[2, 2], &[2, 2]),
    (&[1, 4], &[1, 2]),
];

pub(super) fn ops() -> Vec<Op> {
    let signature = "scaled_dot_product_attention(query, key, value, attn_mask, *, is_causal, scale, enable_gqa)";
    let attention = Op::new(signature)
        .finite_only()
        .calls(|d| {
            let (query_heads, key_heads) = d.pick(HEADS);
            let (queries, keys) = d.pick(&[(3, 3), (2, 4), (3, 2)]);
            // Fused kernels take only values that are as wide as the keys.
            let width = d.pick(&[2, 3]);
            let query = d.tensor(&[query_heads, &[queries, 2]].concat());
            let key = d.tensor(&[key_heads, &[keys, 2]].concat());
            let value = d.tensor(&[key_heads, &[keys, width]].concat());
            let kind = d.pick(&[Mask::None, Mask::Causal, Mask::Bool, Mask::Additive]);
            let mask = match kind {
                Mask::Bool => Some(d.mask(&[queries, keys])),
                Mask::Additive => Some(d.tensor(&[queries, keys])),
                Mask::None | Mask::Causal => None,
            };
            args![
                query,
                key,
                value,
                mask,
                kind == Mask::Causal,
                d.pick(&[None, Some(0.3)]),
                query_heads != key_heads
            ]
        })
        .refuses("keys of another width", |d| {
            let (query, key) = (d.tensor(&[1, 1, 2, 2]), d.tensor(&[1, 1, 2, 3]));
            args![
                query,
                key,
                d.tensor(&[1, 1, 2, 3]),
                Arg::None,
                false,
                Arg::None,
                false
            ]
        });
    vec![attention]
}
