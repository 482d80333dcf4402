"""Functions on flat lists of arrays, and their transforms, made from the parts of an adapter.

Scripts copy these functions, so only `step_of` and `apply` use anything of gradvet.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gradvet._function import EAGER, Transform
from gradvet.adapter import Adapter

T = TypeVar("T")
Flat = Callable[[Sequence[Any]], Sequence[Any]]
Part = Callable[..., Any]
Places = Sequence[int]


def pick(values: Sequence[T], indices: Places) -> tuple[T, ...]:
    """The values at `indices`."""
    return tuple([values[index] for index in indices])


def replace(values: Sequence[T], indices: Places, new: Sequence[T]) -> list[T]:
    """`values`, with `new` ones at `indices`."""
    replaced = list(values)
    for index, value in zip(indices, new, strict=True):
        replaced[index] = value
    return replaced


def split(arguments: Sequence[T], seeds: int) -> tuple[Sequence[T], Sequence[T]]:
    """A derivative's arguments, as the function's inputs and so many cotangents or tangents."""
    return arguments[: len(arguments) - seeds], arguments[len(arguments) - seeds :]


def restricted(f: Flat, xs: Sequence[Any], wrt: Places, outputs: Places | None = None) -> Part:
    """Some outputs of f, as a function of some of its inputs."""

    def part(*chosen: Any) -> tuple[Any, ...]:
        ys = f(replace(xs, wrt, chosen))
        return tuple(ys) if outputs is None else pick(ys, outputs)

    return part


def reverse(
    f: Flat, vjp: Part, wrt: Places, outputs: Places, twice: bool = False, vmap: Part | None = None
) -> Flat:
    """(inputs, cotangents) -> gradients. With vmap, the cotangents are a stack."""

    def gradients(arguments: Sequence[Any]) -> Sequence[Any]:
        xs, seeds = split(arguments, len(outputs))
        pullback = vjp(restricted(f, xs, wrt, outputs), *pick(xs, wrt))[1]
        found = (vmap(pullback, [0] * len(seeds)) if vmap else pullback)(*seeds)
        return [a + b for a, b in zip(found, pullback(*seeds), strict=True)] if twice else found

    return gradients


def forward(f: Flat, jvp: Part, wrt: Places, outputs: Places) -> Flat:
    """(inputs, tangents) -> tangents."""

    def tangents(arguments: Sequence[Any]) -> Sequence[Any]:
        xs, seeds = split(arguments, len(wrt))
        return list(jvp(restricted(f, xs, wrt, outputs), pick(xs, wrt), tuple(seeds)))

    return tangents


def tracked(f: Flat, vjp: Part, wrt: Places) -> Flat:
    """f, as the forward pass of reverse mode runs it."""
    return lambda xs: vjp(restricted(f, xs, wrt), *pick(xs, wrt))[0]


def mapped(f: Flat, vmap: Part, axes: Sequence[int | None]) -> Flat:
    """f, over a batch."""
    batched = vmap(lambda *xs: tuple(f(xs)), axes)
    return lambda xs: batched(*xs)


def compiled(f: Flat, compiler: Part) -> Flat:
    """f, under the compiler."""
    whole = compiler(lambda *xs: tuple(f(xs)))
    return lambda xs: whole(*xs)


def eager(f: Flat, uncompiled: Part) -> Flat:
    """f, with nothing in it compiled."""

    def outputs(xs: Sequence[Any]) -> Sequence[Any]:
        with uncompiled():
            return f(xs)

    return outputs


def shared(f: Flat, source: int, target: int) -> Flat:
    """Passes one input twice."""
    return lambda xs: f(replace(xs, [target], [xs[source]]))


def reused(f: Flat, source: int) -> Flat:
    """Also uses one input before and after f."""

    def outputs(xs: Sequence[Any]) -> list[Any]:
        before = xs[source] * xs[source]
        return [*f(xs), before, xs[source] * xs[source]]

    return outputs


def again(f: Flat, source: int) -> Flat:
    """Calls f a second time, with one input squared."""

    def outputs(xs: Sequence[Any]) -> list[Any]:
        others = replace(xs, [source], [xs[source] * xs[source]])
        return [*f(xs), *f(others)]

    return outputs


def echoed(f: Flat) -> Flat:
    """Also returns the inputs, as they are after the call."""
    return lambda xs: [*f(xs), *xs]


def step_of(transform: Transform, adapter: Adapter[Any]) -> tuple[Part, dict[str, Any]]:
    """The function above that applies `transform`, and its arguments after `f`."""
    places = {"wrt": transform.wrt, "outputs": transform.outputs}
    match transform.kind:
        case "reverse":
            ways: Any = {"once": {}, "twice": {"twice": True}, "stacked": {"vmap": adapter.vmap}}
            return reverse, {"vjp": adapter.vjp, **places, **ways[transform.backward]}
        case "forward":
            return forward, {"jvp": adapter.jvp, **places}
        case "tracked":
            return tracked, {"vjp": adapter.vjp, "wrt": transform.wrt}
        case "vmap":
            return mapped, {"vmap": adapter.vmap, "axes": transform.axes}
        case "compiled" if transform.stage == EAGER:
            return eager, {"uncompiled": adapter.uncompiled}
        case "compiled":
            return compiled, {"compiler": adapter.compile}
        case "shared":
            return shared, {"source": transform.source, "target": transform.target}
        case "echoed":
            return echoed, {}
    return {"reused": reused, "again": again}[transform.kind], {"source": transform.source}


def apply(f: Flat, stack: Sequence[Transform], adapter: Adapter[Any]) -> Flat:
    """`f` under every transform of `stack`."""
    for transform in stack:
        step, options = step_of(transform, adapter)
        f = step(f, **options)
    return f
