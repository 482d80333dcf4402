"""Convolutions, pooling, normalisation, attention and losses. MLX has its channels last."""

from collections.abc import Sequence
from typing import Any

import mlx.core as mx

from gradvet._libraries.rows import Function, Row, needs, per_axis, widths_of

_PAD_MODES = {"constant": "constant", "replicate": "edge", "reflect": "reflect"}
_RESIZES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "trilinear": "linear"}


def _channels_last(layer: Function, x: mx.array, rank: int, bias: Any = None) -> Any:
    """Applies `layer` to `x`, which has channels before `rank` axes, and perhaps a batch."""
    if x.ndim == rank + 1:
        return _channels_last(layer, x[None], rank, bias)[0]
    y = layer(mx.moveaxis(x, 1, -1))
    return mx.moveaxis(y if bias is None else y + bias, -1, 1)


def _conv(f: Function, x: mx.array, weight: mx.array, bias: Any, *options: Any) -> Any:
    needs(not isinstance(options[1], str), "padding by name")
    rank = weight.ndim - 2
    needs(rank < 3 or options[-1] == 1, "groups in three dimensions")
    sizes = [per_axis(it, rank)[0] if rank == 1 else it for it in options]
    return _channels_last(lambda x: f(x, mx.moveaxis(weight, 1, -1), *sizes), x, rank, bias)


def _conv_transpose(f: Function, x: mx.array, weight: mx.array, bias: Any, *options: Any) -> Any:
    rank = weight.ndim - 2
    stride, padding, extra, groups, dilation = (
        per_axis(it, 1)[0] if rank == 1 else it for it in options
    )
    needs(groups == 1, "groups in a transposed convolution")
    kernel = mx.moveaxis(weight, 0, -1)
    return _channels_last(lambda x: f(x, kernel, stride, padding, dilation, extra), x, rank, bias)


def _max_pool(rank: int) -> Function:
    def call(f: Function, x: mx.array, *options: Any) -> Any:
        *window, dilation, ceil_mode = options
        needs(not ceil_mode and max(per_axis(dilation, rank)) == 1, "ceil_mode or dilation")
        return _channels_last(f(*(per_axis(it, rank) for it in window)), x, rank)

    return call


def _avg_pool(rank: int) -> Function:
    def call(f: Function, x: mx.array, *options: Any) -> Any:
        kernel, stride, padding, ceil_mode, counts_padding, *divisor = options
        needs(counts_padding and not (ceil_mode or any(divisor)), "ceil_mode or other divisor")
        return _channels_last(f(*(per_axis(it, rank) for it in (kernel, stride, padding))), x, rank)

    return call


def _norm(f: Function, x: mx.array, shape: Sequence[int], *options: Any) -> Any:
    needs(tuple(shape) == x.shape[-1:], "norm but over the last axis")
    needs(options[-1] is not None, "default epsilon")
    return f(x, *options)


def _with_affine(layer: Any, x: mx.array, weight: Any, bias: Any) -> Any:
    """Applies a norm that was built without parameters."""
    scaled = layer if weight is None else lambda x: layer(x) * weight
    return _channels_last(scaled, x, x.ndim - 2, bias)


def _group_norm(f: Function, x: mx.array, groups: int, weight: Any, bias: Any, eps: float) -> Any:
    return _with_affine(f(groups, x.shape[1], eps, False, True), x, weight, bias)


def _batch_norm(f: Function, x: mx.array, *options: Any) -> Any:
    mean, variance, weight, bias, training, momentum, eps = options
    needs(x.ndim <= 4, "batch norm over three spatial axes")
    layer = f(x.shape[1], eps, momentum, False, not training).train(training)
    if not training:
        layer.running_mean, layer.running_var = mean, variance
    return _with_affine(layer, x, weight, bias)


def _linear(f: Function, x: mx.array, weight: mx.array, bias: Any) -> Any:
    needs(weight.ndim == 2, "linear layer with a vector for its weight")
    layer = f(1, 1, bias is not None)
    layer.update({"weight": weight} | ({} if bias is None else {"bias": bias}))
    return layer(x)


def _attention(f: Function, query: mx.array, key: mx.array, value: mx.array, *options: Any) -> Any:
    mask, is_causal, scale, _enable_gqa = options
    needs(query.ndim <= 4, "attention with more than one batch axis")
    needs(not is_causal or query.shape[-2] == key.shape[-2], "causal mask from the top left")
    before = (None,) * (4 - query.ndim)
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    y = f(
        query[before], key[before], value[before], scale=scale, mask="causal" if is_causal else mask
    )
    return y[(0,) * len(before)]


def _pad(f: Function, x: mx.array, pad: Sequence[int], mode: str, value: float | None) -> Any:
    needs(mode in _PAD_MODES and min(pad) >= 0, "circular or negative padding")
    return f(x, widths_of(pad, x.ndim), _PAD_MODES[mode], mx.array(value or 0, x.dtype))


def _interpolate(f: Function, x: mx.array, size: Any, scale: Any, mode: str, corners: Any) -> Any:
    needs(size is None and scale is not None and scale % 1 == 0, "resize but by a whole factor")
    needs(mode in _RESIZES, f"{mode} resize with PyTorch's kernel")
    return _channels_last(f(scale, _RESIZES[mode], bool(corners)), x, x.ndim - 2)


def _classes(f: Function, x: mx.array, target: mx.array, *options: Any) -> Any:
    weight, ignored, reduction, *smoothing = options
    needs(weight is None, "weight for each class")
    needs(not mx.issubdtype(target.dtype, mx.floating), "rule for targets that do not sum to 1")
    needs(ignored < 0, "ignored label")
    needs(x.ndim == 2, "loss with its classes on another axis than the last")
    return f(
        x, target, reduction=reduction, **{"label_smoothing": smoothing[0]} if smoothing else {}
    )


def _regression(f: Function, x: mx.array, target: mx.array, reduction: str, *delta: float) -> Any:
    needs(x.shape == target.shape, "loss that broadcasts")
    return f(x, target, *delta, reduction=reduction)


def _binary_cross_entropy(f: Function, x: mx.array, target: mx.array, *options: Any) -> Any:
    weight, reduction, pos_weight = options
    needs(pos_weight is None, "weight for positive examples")
    weights = None if weight is None else mx.broadcast_to(weight, x.shape)
    return f(x, target, weights, reduction=reduction)


def _kl_div(f: Function, x: mx.array, target: mx.array, reduction: str, log_target: bool) -> Any:
    needs(log_target and reduction == "sum" and x.ndim > 0, "divergence but of logarithms, summed")
    return f(x, target, reduction=reduction)


def _cosine(f: Function, x1: mx.array, x2: mx.array, dim: int, eps: float) -> Any:
    needs(x1.shape == x2.shape and eps <= 1e-8, "broadcasting, or bound on each norm alone")
    return f(x1, x2, dim, eps)


TABLE: dict[str, Row] = {
    **{f"conv{n}d": Row(f"core.conv{n}d", _conv) for n in (1, 2, 3)},
    **{f"conv_transpose{n}d": Row(f"core.conv_transpose{n}d", _conv_transpose) for n in (1, 2)},
    **{f"max_pool{n}d": Row(f"nn.MaxPool{n}d", _max_pool(n)) for n in (1, 2)},
    **{f"avg_pool{n}d": Row(f"nn.AvgPool{n}d", _avg_pool(n)) for n in (1, 2)},
    **{name: Row(f"core.fast.{name}", _norm) for name in ("layer_norm", "rms_norm")},
    "group_norm": Row("nn.GroupNorm", _group_norm),
    "batch_norm": Row("nn.BatchNorm", _batch_norm),
    "linear": Row("nn.Linear", _linear),
    "scaled_dot_product_attention": Row("core.fast.scaled_dot_product_attention", _attention),
    "pad": Row("core.pad", _pad),
    "interpolate": Row("nn.Upsample", _interpolate),
    **{name: Row(f"nn.losses.{name}", _classes) for name in ("cross_entropy", "nll_loss")},
    **{f"{n}_loss": Row(f"nn.losses.{n}_loss", _regression) for n in ("mse", "l1", "huber")},
    "binary_cross_entropy_with_logits": Row(
        "nn.losses.binary_cross_entropy", _binary_cross_entropy
    ),
    "kl_div": Row("nn.losses.kl_div_loss", _kl_div),
    "cosine_similarity": Row("nn.losses.cosine_similarity_loss", _cosine),
}
