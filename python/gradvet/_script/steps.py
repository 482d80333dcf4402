"""Pieces of a script that suit any library. They are copied into it, so they import no gradvet."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gradvet._flat import Flat


def leaves(value: Any) -> list[Any]:
    """The arrays in a nested result."""
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value] if hasattr(value, "shape") else []


def projected(f: Flat, projections: Mapping[int, Callable[[Any], Any]]) -> Flat:
    """f, with some of its inputs projected onto their domains first."""
    return lambda xs: f([projections[i](x) if i in projections else x for i, x in enumerate(xs)])


def instance(kind: type[Any], fields: Mapping[str, Any]) -> Any:
    """A dataclass with these fields, whatever its constructor takes."""
    made = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(made, name, value)
    return made


def to_numpy(convert: Callable[[Any], Any], arrays: Sequence[Any]) -> list[Any]:
    """The values of some arrays, in the widest dtypes."""
    values = [np.asarray(convert(array)) for array in arrays]
    return [it.astype(complex if np.iscomplexobj(it) else float) for it in values]


def moved(
    read: Any, make: Any, dtype: Any, xs: list[Any], wrt: list[int], direction: Any, step: float
) -> list[Any]:
    """The arrays xs, with some of them moved along a direction."""
    for i, along in zip(wrt, direction, strict=True):
        values = np.asarray(read(xs[i]))
        xs[i] = make(np.asarray(values + step * along, values.dtype), dtype(xs[i]))
    return xs


def parts(cotangents: Sequence[Any]) -> list[list[Any]]:
    """Eight ways to clear all but an eighth of the cotangents, as what must be taken from them."""
    places = [
        np.arange(c.size).reshape(c.shape) * 0.618033988749895 % 1 * 8 // 1 for c in cotangents
    ]
    return [[c * (p != k) for c, p in zip(cotangents, places, strict=True)] for k in range(8)]


def dot(first: Sequence[Any], second: Sequence[Any]) -> float:
    """The inner product of two lists of arrays. A complex number is a pair of reals."""
    pairs = zip(first, second, strict=True)
    return sum(float(np.vdot(a[a != 0], b[a != 0]).real) for a, b in pairs)


def looped(f: Flat, xs: list[Any], axes: list[int | None], size: int) -> list[Sequence[Any]]:
    """What f gives for each member of a batch."""

    def member(x: Any, axis: int | None, index: int) -> Any:
        return x if axis is None else x[(slice(None),) * axis + (index,)]

    pairs = list(zip(xs, axes, strict=True))
    return [f([member(x, axis, index) for x, axis in pairs]) for index in range(size)]


def compare(got: Sequence[Any], expected: Sequence[Any], tolerance: float) -> None:
    """Prints both, and fails if they differ."""
    for ours, right in zip(got, expected, strict=True):
        print("got     ", ours)
        print("expected", right)
    for ours, right in zip(got, expected, strict=True):
        assert np.shape(ours) == np.shape(right), "the shapes differ"
        np.testing.assert_allclose(ours, right, rtol=0, atol=tolerance)
