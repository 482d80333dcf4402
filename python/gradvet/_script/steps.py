"""Pieces of a script that suit any library. They are copied into it, so they import no gradvet."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Flat = Callable[[list[Any]], Sequence[Any]]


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


def restricted(f: Flat, xs: list[Any], wrt: list[int], outputs: list[int]) -> Callable[..., Any]:
    """Some outputs of f, as a function of some of its inputs."""

    def part(*chosen: Any) -> tuple[Any, ...]:
        ys = f([chosen[wrt.index(i)] if i in wrt else x for i, x in enumerate(xs)])
        return tuple(ys[i] for i in outputs)

    return part


def shared(f: Flat, source: int, target: int) -> Flat:
    """Passes one input twice."""
    return lambda xs: f([xs[source] if i == target else x for i, x in enumerate(xs)])


def reused(f: Flat, source: int) -> Flat:
    """Also uses one input before and after f."""

    def outputs(xs: list[Any]) -> list[Any]:
        before = xs[source] * xs[source]
        return [*f(xs), before, xs[source] * xs[source]]

    return outputs


def again(f: Flat, source: int) -> Flat:
    """Calls f a second time, with one input squared."""

    def outputs(xs: list[Any]) -> list[Any]:
        others = [x * x if i == source else x for i, x in enumerate(xs)]
        return [*f(xs), *f(others)]

    return outputs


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
