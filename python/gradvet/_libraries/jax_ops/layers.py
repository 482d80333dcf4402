"""Convolutions, pooling, normalisation, attention and resampling, with channels first."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gradvet._libraries.rows import Function, Row, needs, per_axis, widths_of

_PAD_MODES = {"replicate": "edge", "circular": "wrap"}


def _per_channel(values: Array, rank: int) -> Array:
    """Lines `values` up with axis 1 of an array of this rank."""
    return values.reshape(-1, *[1] * (rank - 2))


def _affine(y: Array, weight: Array | None, bias: Array | None) -> Array:
    """Scales and shifts each channel."""
    y = y if weight is None else y * _per_channel(weight, y.ndim)
    return y if bias is None else y + _per_channel(bias, y.ndim)


def _conv(f: Function, x: Array, weight: Array, bias: Array | None, *options: Any) -> Any:
    if x.ndim < weight.ndim:
        return _conv(f, x[None], weight, bias, *options)[0]
    (stride, padding, dilation, groups), rank = options, weight.ndim - 2
    y = f(
        x,
        weight,
        per_axis(stride, rank),
        padding.upper() if isinstance(padding, str) else [(p, p) for p in per_axis(padding, rank)],
        rhs_dilation=per_axis(dilation, rank),
        feature_group_count=groups,
    )
    return _affine(y, None, bias)


def _conv_transpose(f: Function, x: Array, weight: Array, bias: Array | None, *options: Any) -> Any:
    if x.ndim < weight.ndim:
        return _conv_transpose(f, x[None], weight, bias, *options)[0]
    stride, padding, extra, groups, dilation = (per_axis(o, weight.ndim - 2) for o in options)
    needs(groups[0] == 1, "groups in conv_transpose")
    # JAX pads the dilated input, where PyTorch crops the full output.
    edges = [d * (k - 1) - p for d, k, p in zip(dilation, weight.shape[2:], padding, strict=True)]
    axes = "HW"[: len(edges)]
    y = f(
        x,
        weight,
        stride,
        [(edge, edge + more) for edge, more in zip(edges, extra, strict=True)],
        dilation,
        (f"NC{axes}", f"OI{axes}", f"NC{axes}"),
        transpose_kernel=True,
    )
    return _affine(y, None, bias)


def _window(x: Array, rank: int, kernel: Any, stride: Any, padding: Any) -> list[Any]:
    """The sizes, strides and padding of a window over the last `rank` axes."""
    before = x.ndim - rank
    sizes, strides = ((1,) * before + per_axis(value, rank) for value in (kernel, stride))
    return [sizes, strides, [(p, p) for p in (0,) * before + per_axis(padding, rank)]]


def _max_pool(rank: int) -> Function:
    def call(f: Function, x: Array, *options: Any) -> Any:
        kernel, stride, padding, dilation, ceil_mode = options
        needs(not ceil_mode, "ceil_mode")
        spread = (1,) * (x.ndim - rank) + per_axis(dilation, rank)
        window = _window(x, rank, kernel, stride, padding)
        return f(x, -math.inf, lax.max, *window, window_dilation=spread)

    return call


def _avg_pool(rank: int) -> Function:
    def call(f: Function, x: Array, *options: Any) -> Any:
        kernel, stride, padding, ceil_mode, count_padding, *divisor = options
        needs(not ceil_mode, "ceil_mode")
        window = _window(x, rank, kernel, stride, padding)
        count = (
            math.prod(window[0]) if count_padding else f(jnp.ones_like(x), 0.0, lax.add, *window)
        )
        return f(x, 0.0, lax.add, *window) / (divisor[0] if any(divisor) else count)

    return call


def _layer_norm(f: Function, x: Array, shape: Sequence[int], *options: Any) -> Any:
    weight, bias, eps = options
    y = f(x, axis=tuple(range(-len(shape), 0)), epsilon=eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


def _batch_norm(f: Function, x: Array, *options: Any) -> Any:
    *statistics, weight, bias, training, _momentum, eps = options
    mean, variance = (None if training else _per_channel(s, x.ndim) for s in statistics)
    y = f(x, axis=(0, *range(2, x.ndim)), mean=mean, variance=variance, epsilon=eps)
    return _affine(y, weight, bias)


def _group_norm(f: Function, x: Array, groups: int, weight: Any, bias: Any, eps: float) -> Any:
    grouped = x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])
    y = f(grouped, axis=tuple(range(2, grouped.ndim)), epsilon=eps)
    return _affine(y.reshape(x.shape), weight, bias)


def _attention(f: Function, query: Array, key: Array, value: Array, *options: Any) -> Any:
    mask, is_causal, scale, _enable_gqa = options
    needs(value.shape[-1] == key.shape[-1], "attention whose values are not as wide as its keys")
    kind = "mask" if mask is None or mask.dtype == bool else "bias"
    heads_second = (jnp.swapaxes(x, -2, -3) for x in (query, key, value))
    y = jnp.swapaxes(f(*heads_second, **{kind: mask}, scale=scale, is_causal=is_causal), -2, -3)
    # Its softmax is meant to be in f32, so the result has no more digits than that.
    return y.astype(jnp.float32).astype(y.dtype)


def _pad(f: Function, x: Array, pad: Sequence[int], mode: str, value: float | None) -> Any:
    widths = widths_of(pad, x.ndim)
    if min(pad) < 0 and mode == "constant":
        return lax.pad(x, jnp.asarray(value or 0, x.dtype), [(*pair, 0) for pair in widths])
    return f(x, widths, _PAD_MODES.get(mode, mode), **{"constant_values": value} if value else {})


def _interpolate(f: Function, x: Array, size: Any, scale: Any, mode: str, corners: Any) -> Any:
    needs(not corners, "align_corners")
    needs(size is not None or (scale is not None and scale % 1 == 0), "resize by a fraction")
    size = size or tuple(int(n * scale) for n in x.shape[2:])
    # JAX's "nearest" is "nearest-exact", which "nearest" equals when it repeats whole pixels.
    repeats = all(new % old == 0 for new, old in zip(size, x.shape[2:], strict=True))
    needs(mode != "nearest" or repeats, "nearest neighbour that rounds down")
    needs(mode not in ("area", "bicubic"), f"{mode} resize with PyTorch's kernel")
    return f(x, x.shape[:2] + size, mode.removesuffix("-exact"), antialias=False)


def _grid_sample(f: Function, x: Array, grid: Array, mode: str, padding: str, corners: bool) -> Any:
    needs(mode != "bicubic", "cubic map_coordinates")
    beyond = {
        "zeros": "constant",
        "border": "nearest",
        "reflection": "mirror" if corners else "reflect",
    }

    def sample(image: Array, points: Array) -> Any:
        # The grid runs from −1 to 1, and lists the last axis first.
        places = [
            (points[..., -1 - axis] + 1) * (size - corners) / 2 - (0 if corners else 0.5)
            for axis, size in enumerate(image.shape)
        ]
        return f(image, places, order=int(mode == "bilinear"), mode=beyond[padding])

    return jax.vmap(jax.vmap(sample, (0, None)))(x, grid)


TABLE: dict[str, Row] = {
    **{f"conv{n}d": Row("lax.conv_general_dilated", _conv) for n in (1, 2, 3)},
    **{f"conv_transpose{n}d": Row("lax.conv_transpose", _conv_transpose) for n in (1, 2)},
    **{f"max_pool{n}d": Row("lax.reduce_window", _max_pool(n)) for n in (1, 2)},
    **{f"avg_pool{n}d": Row("lax.reduce_window", _avg_pool(n)) for n in (1, 2)},
    "layer_norm": Row("nn.standardize", _layer_norm),
    "batch_norm": Row("nn.standardize", _batch_norm),
    "group_norm": Row("nn.standardize", _group_norm),
    "scaled_dot_product_attention": Row("nn.dot_product_attention", _attention),
    "pad": Row("numpy.pad", _pad),
    "interpolate": Row("image.resize", _interpolate),
    "grid_sample": Row("scipy.ndimage.map_coordinates", _grid_sample),
}
