"""Operators that make arrays or rearrange them."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.jax_ops.entry import Entry, Function, from_start, needs
from gradvet._libraries.outputs import as_list

_FROM_NUMBERS = ("arange", "linspace", "eye", "full", "zeros", "ones")


def _flatten(f: Function, x: Array, start: int, end: int) -> Any:
    needs(x.ndim > 0, "axis of a 0-d array")
    start, end = from_start(start, x.ndim), from_start(end, x.ndim)
    needs(start <= end, "rule against an empty range of axes")
    return f(x, start, end + 1)


def _squeeze(f: Function, x: Array, dim: Any) -> Any:
    """PyTorch passes over an axis whose size is not 1, which JAX refuses."""
    if dim is None:
        return f(x)
    return f(x, tuple(d for d in as_list(dim) if not -x.ndim <= d < x.ndim or x.shape[d] == 1))


def _expand(f: Function, x: Array, size: Sequence[int]) -> Any:
    return f(x, [x.shape[at - len(size)] if n == -1 else n for at, n in enumerate(size)])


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


def _with_dtype(f: Function, *args: Any) -> Any:
    return f(*args[:-1], dtype=args[-1])


TABLE: dict[str, Entry] = {
    "reshape": Entry("numpy.reshape", forms=[".reshape"]),
    "flatten": Entry("lax.collapse", _flatten),
    "squeeze": Entry("numpy.squeeze", _squeeze, [".squeeze"]),
    "unsqueeze": Entry("numpy.expand_dims"),
    "permute": Entry("numpy.transpose", forms=["numpy.permute_dims", ".transpose"]),
    "transpose": Entry("numpy.swapaxes", forms=[".swapaxes"]),
    "movedim": Entry("numpy.moveaxis"),
    "expand": Entry("numpy.broadcast_to", _expand),
    "repeat": Entry("numpy.tile"),
    "repeat_interleave": Entry("numpy.repeat", forms=[".repeat"]),
    "cat": Entry("numpy.concatenate", lambda f, xs, dim: f(xs, axis=dim), ["numpy.concat"]),
    "stack": Entry("numpy.stack"),
    "split": Entry("lax.split", _split),
    "unbind": Entry("numpy.unstack", lambda f, x, dim: f(x, axis=dim)),
    "narrow": Entry("lax.slice_in_dim", _narrow),
    "select": Entry("lax.index_in_dim", _select),
    "flip": Entry("numpy.flip"),
    "roll": Entry("numpy.roll"),
    "diagonal": Entry("numpy.diagonal", forms=[".diagonal"]),
    "diag_embed": Entry("numpy.diag", _diag_embed),
    "tril": Entry("numpy.tril"),
    "triu": Entry("numpy.triu"),
    "to": Entry("numpy.astype", forms=[".astype"]),
    **{name: Entry(f"numpy.{name}", _with_dtype) for name in _FROM_NUMBERS},
    **{name: Entry(f"numpy.{name}") for name in ("full_like", "zeros_like", "ones_like")},
    "detach": Entry("lax.stop_gradient"),
}
