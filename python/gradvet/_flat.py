"""Functions on flat lists of tensors, and the transforms of them that need no library."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gradvet._function import Transform

T = TypeVar("T")
Flat = Callable[[Sequence[T]], Sequence[T]]


def pick(values: Sequence[T], indices: Sequence[int]) -> tuple[T, ...]:
    """The values at `indices`."""
    return tuple([values[index] for index in indices])


def replace(values: Sequence[T], indices: Sequence[int], new: Sequence[T]) -> list[T]:
    """`values`, with `new` ones at `indices`."""
    replaced = list(values)
    for index, value in zip(indices, new, strict=True):
        replaced[index] = value
    return replaced


def split(arguments: Sequence[T], derivative: Transform) -> tuple[Sequence[T], Sequence[T]]:
    """A derivative's arguments, as the function's inputs and the cotangents or tangents."""
    count = len(arguments) - derivative.seeds
    return arguments[:count], arguments[count:]


def partial(
    f: Flat[T], xs: Sequence[T], wrt: Sequence[int], outputs: Sequence[int] | None = None
) -> Callable[..., tuple[T, ...]]:
    """Some outputs of `f`, as a function of some of its inputs."""

    def part(*chosen: T) -> tuple[T, ...]:
        ys = f(replace(xs, wrt, chosen))
        return tuple(ys) if outputs is None else pick(ys, outputs)

    return part


def rewired(f: Flat[T], transform: Transform) -> Flat[T]:
    """`f` under a `shared`, `reused`, `again` or `echoed` transform."""

    def reused(xs: Sequence[Any]) -> list[T]:
        x = xs[transform.source]
        before = x * x
        return [*f(xs), before, x * x]

    def again(xs: Sequence[Any]) -> list[T]:
        x = xs[transform.source]
        others = replace(xs, [transform.source], [x * x])
        return [*f(xs), *f(others)]

    if transform.kind == "again":
        return again
    if transform.kind == "shared":
        return lambda xs: f(replace(xs, [transform.target], [xs[transform.source]]))
    return reused if transform.kind == "reused" else lambda xs: [*f(xs), *xs]
