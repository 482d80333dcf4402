"""One row of a library's table, and the conventions that NumPy-like libraries share.

A row names the library's own function and maps PyTorch's conventions to it. An operator that would
have to be written out of others gets no row: that would audit the table, and not the library.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gradvet._libraries.outputs import as_list

Function = Callable[..., Any]


def directly(f: Function, *args: Any) -> Any:
    """For a function that takes PyTorch's arguments as they are."""
    return f(*args)


@dataclass(frozen=True)
class Row:
    """A library's function for an operator, and how PyTorch's conventions map to it."""

    path: str
    """The function, below the library's top-level module."""
    call: Function = directly
    """Takes the function, then every argument of the sample in order."""
    forms: Sequence[str] = ()
    """What else `call` can be given: a path, a method such as ".sum", or a sign such as "+"."""
    others: Sequence[str] = ()
    """The paths of other implementations that take the same arguments."""


def needs(holds: bool, what: str) -> None:
    """Says that the library has no `what`, unless the call keeps to what it has."""
    if not holds:
        raise NotImplementedError(f"The library has no {what}")


def per_axis(value: int | Sequence[int], rank: int) -> tuple[int, ...]:
    """A size for each axis, from one that may stand for all."""
    return (value,) * rank if isinstance(value, int) else tuple(value)


def from_start(dim: int, rank: int) -> int:
    """An axis that is not negative. One out of range stays out of range."""
    return dim + rank if -rank <= dim < 0 else dim


def scaled(f: Function, x: Any, other: Any, alpha: float) -> Any:
    return f(x, other if alpha == 1 else alpha * other)


def divided(f: Function, x: Any, other: Any, rounding_mode: str | None) -> Any:
    needs(rounding_mode is None, "rounding mode in a division")
    return f(x, other)


def clamped(f: Function, x: Any, low: Any, high: Any) -> Any:
    needs(low is not None or high is not None, "rule against a clip without bounds")
    return f(x, low, high)


def along(f: Function, x: Any, dim: int) -> Any:
    return f(x, axis=dim)


def reduced(f: Function, x: Any, dim: Any, keepdim: bool) -> Any:
    return f(x, axis=dim, keepdims=keepdim)


def dispersion(f: Function, x: Any, dim: Any, correction: int, keepdim: bool) -> Any:
    return f(x, axis=dim, ddof=correction, keepdims=keepdim)


def normed(f: Function, x: Any, order: float, dim: Any, keepdim: bool) -> Any:
    return f(x, ord=order, axis=dim, keepdims=keepdim)


def squeezed(f: Function, x: Any, dim: Any) -> Any:
    """PyTorch passes over an axis whose size is not 1, which NumPy refuses."""
    if dim is None:
        return f(x)
    return f(x, tuple(d for d in as_list(dim) if not -x.ndim <= d < x.ndim or x.shape[d] == 1))


def expanded(f: Function, x: Any, size: Sequence[int]) -> Any:
    return f(x, [x.shape[at - len(size)] if n == -1 else n for at, n in enumerate(size)])


def with_dtype(f: Function, *args: Any) -> Any:
    return f(*args[:-1], dtype=args[-1])


def solved(f: Function, a: Any, b: Any, left: bool) -> Any:
    return f(a, b) if left else f(a.mT, b.mT).mT


def over_last_axes(f: Function, x: Any, sizes: Any, dims: Any, norm: str) -> Any:
    """Sizes without axes are those of the last axes."""
    if sizes is not None and dims is None:
        dims = tuple(range(-len(sizes), 0))
    return f(x, sizes, dims, norm)


def gathered(f: Function, x: Any, dim: int, index: Any) -> Any:
    """PyTorch reads only as far along the other axes as `index` reaches."""
    part = [slice(size) for size in index.shape]
    part[dim] = slice(None)
    return f(x[tuple(part)], index, dim)


def added_at(_: Function, x: Any, dim: int, index: Any, source: Any, alpha: float) -> Any:
    place = (slice(None),) * from_start(dim, x.ndim) + (index,)
    return x.at[place].add(source if alpha == 1 else alpha * source)


def soft_above(f: Function, x: Any, beta: float, threshold: float) -> Any:
    return x.__array_namespace__().where(beta * x > threshold, x, f(beta * x) / beta)


def widths_of(pad: Sequence[int], rank: int) -> list[tuple[int, int]]:
    """A pair for each axis, from PyTorch's flat list that starts at the last."""
    needs(len(pad) % 2 == 0, "flat list of widths")
    return [(0, 0)] * (rank - len(pad) // 2) + [*zip(pad[::2], pad[1::2], strict=True)][::-1]
