"""Reading and writing at positions, mostly through `x.at[...]`."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.rows import Function, Row, added_at, gathered, needs

_REDUCTIONS = {"sum": "add", "prod": "multiply", "amax": "max", "amin": "min"}


def _everywhere(index: Array, dim: int) -> tuple[Array, ...]:
    """The full position of each element of `index`, which holds positions along `dim`."""
    grid = list(jnp.indices(index.shape, sparse=True))
    grid[dim] = index
    return tuple(grid)


def _scatter(update: str) -> Function:
    def call(_: Function, x: Array, dim: int, index: Array, src: Any) -> Any:
        return getattr(x.at[_everywhere(index, dim)], update)(src)

    return call


def _scatter_reduce(
    f: Function, x: Array, dim: int, index: Array, src: Array, reduce: str, include_self: bool
) -> Any:
    needs(reduce in _REDUCTIONS, f"scatter that reduces by {reduce}")
    needs(include_self, "scatter that leaves the old value out")
    return _scatter(_REDUCTIONS[reduce])(f, x, dim, index, src)


def _index_put(_: Function, x: Array, indices: Any, values: Array, accumulate: bool) -> Any:
    return x.at[indices].add(values) if accumulate else x.at[indices].set(values)


def _one_hot(f: Function, x: Array, classes: int) -> Any:
    needs(classes >= 0, "one_hot that counts the classes")
    return f(x, classes, dtype=jnp.int64)


TABLE: dict[str, Row] = {
    "index": Row("Array.__getitem__", lambda _, x, indices: x[indices]),
    "gather": Row("numpy.take_along_axis", gathered),
    "scatter": Row("Array.at", _scatter("set")),
    "scatter_add": Row("Array.at", _scatter("add")),
    "scatter_reduce": Row("Array.at", _scatter_reduce),
    "index_select": Row("numpy.take", lambda f, x, dim, index: f(x, index, dim), [".take"]),
    "index_add": Row("Array.at", added_at),
    "index_put": Row("Array.at", _index_put),
    "masked_fill": Row("numpy.where", lambda f, x, mask, value: f(mask, value, x)),
    "embedding": Row("numpy.take", lambda f, rows, weight: f(weight, rows, 0)),
    "one_hot": Row("nn.one_hot", _one_hot),
}
