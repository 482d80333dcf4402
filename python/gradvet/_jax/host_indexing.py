"""XLA's gather and scatter on NumPy arrays. Both pair windows of an operand with a dense array."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gradvet._jax.host_primitives import Kernel


class _Windows:
    """Where in the flat operand each element of the dense array belongs."""

    def __init__(
        self, shape: Sequence[int], batch: Sequence[int], sizes: Sequence[int], axes: Sequence[Any]
    ) -> None:
        """`sizes` are those of a window, and `axes` the dimension numbers of either primitive."""
        self._dense_axes, dropped, indexed, batched, batched_in_starts = axes
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self._strides = np.array([strides[axis] for axis in indexed], np.int64)
        self._last = np.array([shape[axis] - sizes[axis] for axis in indexed], np.int64)
        kept = [axis for axis in range(len(shape)) if axis not in (*dropped, *batched)]
        grid = np.indices([*batch, *(sizes[axis] for axis in kept)])
        pairs = [*zip(batched_in_starts, batched, strict=True), *enumerate(kept, len(batch))]
        steps = (grid[own] * strides[axis] for own, axis in pairs)
        self._offsets = sum(steps, np.zeros(grid.shape[1:], np.int64))
        self._spread = (*batch, *[1] * len(kept))

    def positions(self, starts: Any) -> Any:
        """The flat positions, with each window moved inside the operand."""
        first = np.clip(starts.astype(np.int64), 0, self._last) @ self._strides
        return self._dense(np.reshape(first, self._spread) + self._offsets)

    def inside(self, starts: Any) -> Any:
        """Whether the window of each element lies within the operand as it is."""
        fits = ((starts >= 0) & (starts <= self._last)).all(-1)
        return self._dense(np.broadcast_to(np.reshape(fits, self._spread), self._offsets.shape))

    def _dense(self, values: Any) -> Any:
        return np.moveaxis(np.asarray(values), range(-len(self._dense_axes), 0), self._dense_axes)


def kernel(name: str, params: Mapping[str, Any], inputs: Sequence[Any]) -> Kernel | None:
    """A gather, or a scatter that sets or adds, given the types of its arguments."""
    if name not in ("gather", "scatter", "scatter-add") or not all(x.size for x in inputs):
        return None
    shape, batch, axes = inputs[0].shape, inputs[1].shape[:-1], params["dimension_numbers"]
    mode = params["mode"].name
    if mode not in ("CLIP", "FILL_OR_DROP", "PROMISE_IN_BOUNDS"):
        return None
    if name == "gather":
        fill = np.asarray(params["fill_value"], inputs[0].dtype) if "FILL" in mode else None
        return _gather(_Windows(shape, batch, params["slice_sizes"], axes), fill)
    extents = (inputs[2].shape[axis] for axis in axes.update_window_dims)
    single = (*axes.inserted_window_dims, *axes.operand_batching_dims)
    sizes = [1 if axis in single else next(extents) for axis in range(len(shape))]
    write: Kernel = np.put if name == "scatter" else np.add.at
    return _scatter(_Windows(shape, batch, sizes, axes), write, mode)


def _gather(windows: _Windows, fill: Any) -> Kernel:
    def gather(x: Any, starts: Any) -> Any:
        values = np.asarray(x.reshape(-1)[windows.positions(starts)])
        return values if fill is None else np.where(windows.inside(starts), values, fill)

    return gather


def _scatter(windows: _Windows, write: Kernel, mode: str) -> Kernel:
    def scatter(x: Any, starts: Any, updates: Any) -> Any:
        taken = windows.inside(starts) | (mode == "CLIP")
        result = x.flatten()
        write(result, windows.positions(starts)[taken], np.asarray(updates)[taken])
        return result.reshape(x.shape)

    return scatter
