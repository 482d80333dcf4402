"""Reductions, scans, sorting and searching."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.outputs import as_list
from gradvet._libraries.rows import Function, Row, dispersion, from_start, needs, reduced


def _logical(f: Function, x: Array, dim: Any, keepdim: bool) -> Any:
    """PyTorch keeps `u8`, and gives `bool` for every other dtype."""
    return reduced(f, x, dim, keepdim).astype(x.dtype if x.dtype == jnp.uint8 else bool)


def _with_position(position: Function) -> Function:
    def call(f: Function, x: Array, dim: int | None, keepdim: bool) -> Any:
        values = reduced(f, x, dim, keepdim)
        return values if dim is None else (values, reduced(position, x, dim, keepdim))

    return call


def _scan(f: Function, x: Array, dim: int) -> Any:
    """PyTorch accumulates every integer in `i64`."""
    return f(x, axis=dim, dtype=None if jnp.issubdtype(x.dtype, jnp.inexact) else jnp.int64)


def _argsort(f: Function, x: Array, dim: int, descending: bool, stable: bool) -> Any:
    return f(x, axis=dim, descending=descending, stable=stable)


def _sort(f: Function, *args: Any) -> Any:
    return _argsort(f, *args), _argsort(jnp.argsort, *args)


def _topk(f: Function, x: Array, k: int, dim: int, largest: bool, _sorted: bool) -> Any:
    needs(largest, "top_k of the smallest values")
    values, positions = f(jnp.moveaxis(x, dim, -1), k)
    return jnp.moveaxis(values, -1, dim), jnp.moveaxis(positions, -1, dim).astype(jnp.int64)


def _median(f: Function, x: Array, dim: int | None, _keepdim: bool) -> Any:
    """PyTorch's median is the lower of two middle values."""
    needs(dim is None, "median that gives its position")
    return f(x, 0.5, method="lower").astype(x.dtype)


def _quantile(f: Function, x: Array, q: Any, dim: int | None, keepdim: bool, method: str) -> Any:
    needs(isinstance(q, Array) or 0 <= q <= 1, "check of the range of q")
    return f(x, q, axis=dim, keepdims=keepdim, method=method)


def _searchsorted(f: Function, sequence: Array, x: Array, right: bool) -> Any:
    needs(sequence.ndim == 1, "searchsorted in a batch of sequences")
    return f(sequence, x, side="right" if right else "left").astype(jnp.int64)


def _nonzero(f: Function, x: Array) -> Any:
    needs(x.ndim > 0, "nonzero of a 0-d array")
    return jnp.stack(f(x), axis=-1)


def _unique(f: Function, x: Array, _sorted: bool, inverse: bool, counts: bool, dim: Any) -> Any:
    values, *rest = as_list(f(x, return_inverse=inverse, return_counts=counts, axis=dim))
    if inverse and dim is not None:
        rest[0] = rest[0].ravel()
    return values, *(positions.astype(jnp.int64) for positions in rest)


def _with_method(name: str, call: Function, *forms: str) -> Row:
    return Row(f"numpy.{name}", call, [f".{name}", *forms])


TABLE: dict[str, Row] = {
    **{name: _with_method(name, reduced) for name in ("sum", "mean", "prod", "argmax", "argmin")},
    **{name: _with_method(name, _logical) for name in ("any", "all")},
    **{name: _with_method(name, dispersion) for name in ("var", "std")},
    "amax": Row("numpy.amax", reduced),
    "amin": Row("numpy.amin", reduced),
    "max": _with_method("max", _with_position(jnp.argmax)),
    "min": _with_method("min", _with_position(jnp.argmin)),
    "logsumexp": Row("nn.logsumexp", reduced, ["scipy.special.logsumexp"]),
    "cumsum": _with_method("cumsum", _scan, "numpy.cumulative_sum"),
    "cumprod": _with_method("cumprod", _scan, "numpy.cumulative_prod"),
    "logcumsumexp": Row("lax.cumlogsumexp", lambda f, x, dim: f(x, from_start(dim, x.ndim))),
    "sort": _with_method("sort", _sort),
    "argsort": _with_method("argsort", _argsort),
    "topk": Row("lax.top_k", _topk),
    "median": Row("numpy.quantile", _median),
    "quantile": Row("numpy.quantile", _quantile),
    "searchsorted": _with_method("searchsorted", _searchsorted),
    "nonzero": _with_method("nonzero", _nonzero),
    "unique": Row("numpy.unique", _unique),
}
