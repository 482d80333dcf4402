"""Operators that make arrays or rearrange them."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.rows import (
    Function,
    Row,
    along,
    expanded,
    from_start,
    needs,
    squeezed,
    with_dtype,
)

_FROM_NUMBERS = ("arange", "linspace", "eye", "full", "zeros", "ones")


def _flatten(f: Function, x: Array, start: int, end: int) -> Any:
    needs(x.ndim > 0, "axis of a 0-d array")
    start, end = from_start(start, x.ndim), from_start(end, x.ndim)
    needs(start <= end, "rule against an empty range of axes")
    return f(x, start, end + 1)


def _split(f: Function, x: Array, sizes: int | Sequence[int], dim: int) -> Any:
    if isinstance(sizes, int):
        whole, rest = divmod(x.shape[dim], sizes)
        sizes = [sizes] * whole + [rest] * (rest > 0)
    return f(x, sizes, from_start(dim, x.ndim))


def _narrow(f: Function, x: Array, dim: int, start: int, length: int) -> Any:
    start = from_start(start, x.shape[dim])
    return f(x, start, start + length, axis=from_start(dim, x.ndim))


def _select(f: Function, x: Array, dim: int, index: int) -> Any:
    return f(x, index, from_start(dim, x.ndim), keepdims=False)


def _diag_embed(f: Function, x: Array, offset: int, first: int, second: int) -> Any:
    needs((first - second) % (x.ndim + 1) != 0, "choice of axes in diag")
    matrices = jnp.vectorize(lambda vector: f(vector, offset), signature="(n)->(m,m)")(x)
    return jnp.moveaxis(matrices, (-2, -1), (first, second))


TABLE: dict[str, Row] = {
    "reshape": Row("numpy.reshape", forms=[".reshape"]),
    "flatten": Row("lax.collapse", _flatten),
    "squeeze": Row("numpy.squeeze", squeezed, [".squeeze"]),
    "unsqueeze": Row("numpy.expand_dims"),
    "permute": Row("numpy.transpose", forms=["numpy.permute_dims", ".transpose"]),
    "transpose": Row("numpy.swapaxes", forms=[".swapaxes"]),
    "movedim": Row("numpy.moveaxis"),
    "expand": Row("numpy.broadcast_to", expanded),
    "repeat": Row("numpy.tile"),
    "repeat_interleave": Row("numpy.repeat", forms=[".repeat"]),
    "cat": Row("numpy.concatenate", lambda f, xs, dim: f(xs, axis=dim), ["numpy.concat"]),
    "stack": Row("numpy.stack"),
    "split": Row("lax.split", _split),
    "unbind": Row("numpy.unstack", along),
    "narrow": Row("lax.slice_in_dim", _narrow),
    "select": Row("lax.index_in_dim", _select),
    "flip": Row("numpy.flip"),
    "roll": Row("numpy.roll"),
    "diagonal": Row("numpy.diagonal", forms=[".diagonal"]),
    "diag_embed": Row("numpy.diag", _diag_embed),
    "tril": Row("numpy.tril"),
    "triu": Row("numpy.triu"),
    "to": Row("numpy.astype", forms=[".astype"]),
    **{name: Row(f"numpy.{name}", with_dtype) for name in _FROM_NUMBERS},
    **{name: Row(f"numpy.{name}") for name in ("full_like", "zeros_like", "ones_like")},
    "detach": Row("lax.stop_gradient"),
}
