"""Reading and writing at positions, mostly through `x.at[...]`."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from gradvet._libraries.jax_ops.entry import Entry, Function, from_start, needs

# For each operator, the argument that holds positions and the one that they point into.
_POSITIONS = {
    **dict.fromkeys(("gather", "scatter", "scatter_add", "scatter_reduce"), ("index", "input")),
    **dict.fromkeys(("index_select", "index_add"), ("index", "input")),
    "embedding": ("input", "weight"),
}
_REDUCTIONS = {"sum": "add", "prod": "multiply", "amax": "max", "amin": "min"}


def require_in_range(name: str, args: Mapping[str, Any]) -> None:
    """JAX documents that it clamps, drops or fills a position out of range, and never raises."""
    if name in _POSITIONS:
        positions, target = (args[key] for key in _POSITIONS[name])
        pairs = [(positions, (target.shape or (1,))[args.get("dim", 0)])]
    elif name == "index":
        pairs = list(zip(args["indices"], args["input"].shape, strict=False))
    elif name == "one_hot" and args["num_classes"] >= 0:
        pairs = [(args["input"], args["num_classes"])]
    else:
        return
    for positions, size in pairs:
        if isinstance(positions, np.ndarray) and positions.dtype != bool:
            needs(bool((positions < size).all()), "check of positions: it documents what it does")


def _everywhere(index: Array, dim: int) -> tuple[Array, ...]:
    """The full position of each element of `index`, which holds positions along `dim`."""
    grid = list(jnp.indices(index.shape, sparse=True))
    grid[dim] = index
    return tuple(grid)


def _gather(f: Function, x: Array, dim: int, index: Array) -> Any:
    """PyTorch reads only as far along the other axes as `index` reaches."""
    part = [slice(size) for size in index.shape]
    part[dim] = slice(None)
    return f(x[tuple(part)], index, dim)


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


def _index_add(_: Function, x: Array, dim: int, index: Array, source: Array, alpha: float) -> Any:
    place = (slice(None),) * from_start(dim, x.ndim) + (index,)
    return x.at[place].add(source if alpha == 1 else alpha * source)


def _index_put(_: Function, x: Array, indices: Any, values: Array, accumulate: bool) -> Any:
    return x.at[indices].add(values) if accumulate else x.at[indices].set(values)


def _one_hot(f: Function, x: Array, classes: int) -> Any:
    needs(classes >= 0, "one_hot that counts the classes")
    return f(x, classes, dtype=jnp.int64)


TABLE: dict[str, Entry] = {
    "index": Entry("Array.__getitem__", lambda _, x, indices: x[indices]),
    "gather": Entry("numpy.take_along_axis", _gather),
    "scatter": Entry("Array.at", _scatter("set")),
    "scatter_add": Entry("Array.at", _scatter("add")),
    "scatter_reduce": Entry("Array.at", _scatter_reduce),
    "index_select": Entry("numpy.take", lambda f, x, dim, index: f(x, index, dim), [".take"]),
    "index_add": Entry("Array.at", _index_add),
    "index_put": Entry("Array.at", _index_put),
    "masked_fill": Entry("numpy.where", lambda f, x, mask, value: f(mask, value, x)),
    "embedding": Entry("numpy.take", lambda f, rows, weight: f(weight, rows, 0)),
    "one_hot": Entry("nn.one_hot", _one_hot),
}
