"""XLA's convolution and its sums over windows, on NumPy arrays. XLA is slowest to compile these."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gradvet._jax.host_primitives import Kernel, working_dtype

# All windows are laid side by side. With more elements in them than this, compiling pays.
_MOST_ELEMENTS = 1 << 20


def kernel(
    name: str, params: Mapping[str, Any], inputs: Sequence[Any], outputs: Sequence[Any]
) -> Kernel | None:
    """A convolution or a windowed sum of floating or complex numbers, given its types."""
    make = {"conv_general_dilated": _convolution, "reduce_window_sum": _sum}.get(name)
    if make is None or outputs[0].dtype.kind in "biu":
        return None
    is_usual = all(it.size and it.dtype == outputs[0].dtype for it in (*inputs, *outputs))
    return make(params, inputs, outputs[0]) if is_usual else None


def _positions(axes: Sequence[Sequence[Any]]) -> Any:
    """The flat position of each element of each window, as a matrix. Padding is at −1.

    An axis is its size and dilation, its padding, a window's size and dilation, the windows' stride
    and their count.
    """
    flat, is_inside = np.zeros((1, 1), np.int64), np.ones((1, 1), bool)
    for size, gap, (low, _), extent, step, stride, count in axes:
        place, rest = np.divmod(
            stride * np.arange(count)[:, None] + step * np.arange(extent) - low, gap
        )
        fits = (rest == 0) & (place >= 0) & (place < size)
        flat = np.kron(size * flat, np.ones_like(place)) + np.tile(place, flat.shape)
        is_inside = np.kron(is_inside, fits)
    return np.where(is_inside, flat, -1)


def _windows(rows: Any, positions: Any) -> Any:
    """The windows in each row of a matrix."""
    padded = np.zeros((len(rows), rows.shape[1] + 1), working_dtype(rows.dtype))
    padded[:, :-1] = rows
    return padded[:, positions]


def _sum(params: Mapping[str, Any], inputs: Sequence[Any], output: Any) -> Kernel | None:
    if output.size * math.prod(params["window_dimensions"]) > _MOST_ELEMENTS:
        return None
    keys = "base_dilation padding window_dimensions window_dilation window_strides".split()  # noqa: SIM905
    columns = inputs[0].shape, *(params[key] for key in keys), output.shape
    positions = _positions(list(zip(*columns, strict=True)))

    def total(x: Any) -> Any:
        sums = _windows(x.reshape(1, -1), positions).sum(-1)
        return np.asarray(sums, output.dtype).reshape(output.shape)

    return total


def _convolution(params: Mapping[str, Any], inputs: Sequence[Any], output: Any) -> Kernel | None:
    orders = params["dimension_numbers"]
    (batch, channels, *sizes), (_, _, *extents), (rows, features, *counts) = (
        [it.shape[axis] for axis in order]
        for it, order in zip((*inputs, output), orders, strict=True)
    )
    count, extent = math.prod(counts), math.prod(extents)
    if batch * channels * count * extent > _MOST_ELEMENTS:
        return None
    columns = sizes, params["lhs_dilation"], params["padding"], extents, params["rhs_dilation"]
    positions = _positions(list(zip(*columns, params["window_strides"], counts, strict=True)))
    # At most one of these is above 1.
    by_batch, by_feature = params["batch_group_count"], params["feature_group_count"]
    groups, back = by_batch * by_feature, np.argsort(orders.out_spec)

    def convolve(x: Any, weight: Any) -> Any:
        patches = _windows(x.transpose(orders.lhs_spec).reshape(batch * channels, -1), positions)
        patches = patches.reshape(by_batch, rows, by_feature, -1, count, extent)
        patches = patches.transpose(0, 2, 1, 4, 3, 5).reshape(groups, rows * count, -1)
        filters = weight.transpose(orders.rhs_spec).reshape(groups, features // groups, -1)
        y = (filters.astype(patches.dtype) @ patches.swapaxes(1, 2)).reshape(
            features, rows, *counts
        )
        return np.asarray(y.swapaxes(0, 1).transpose(back), output.dtype)

    return convolve
