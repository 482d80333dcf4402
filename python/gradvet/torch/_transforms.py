"""Applies the checker's transforms with PyTorch.

`torch.autograd` and `forward_ad` take every kind of custom function, so they are used wherever
they can be. `torch.func` takes over below a `vmap`, and where forward mode is nested.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gradvet._flat import apply, mapped, pick, replace, restricted, split
from gradvet._function import Stack, Transform
from gradvet._native import Malformed
from gradvet.torch._adapter import TORCH

Flat = Callable[[Sequence[Tensor]], Sequence[Tensor]]
"""A function from tensors to tensors."""


class Manner(NamedTuple):
    """What a function demands of the way in which it is differentiated."""

    reentrant: bool = False
    """Its backward pass runs only under a plain `.backward()`, as a reentrant checkpoint's does."""
    retains_graph: bool = False
    """That `.backward()` also runs through graphs that were made before the call."""
    old_style: bool = False
    """It holds an `autograd.Function` that `torch.func` refuses."""
    spoils_tangents: bool = False
    """Under `forward_ad`, a rule overwrites what reverse mode needs, as softmax's does."""


class Step(NamedTuple):
    """One transform, and the way in which PyTorch is to apply it."""

    way: str
    """The transform's kind, after "func_" for `torch.func`; or "accumulate" or "old_vmap"."""
    transform: Transform
    create_graph: bool = False


@functools.lru_cache(maxsize=4096)
def plan(stack: Stack, manner: Manner, differentiated: bool = False) -> tuple[Step, ...]:
    """The steps that apply `stack`; `differentiated` if a derivative is taken of the result."""
    if not stack:
        return ()
    inner, last = stack[:-1], stack[-1]
    forwards = sum(transform.kind == "forward" for transform in stack)
    if inner and _batches_seeds(inner[-1], last):
        # Only the derivative's rules see the batch, so the function need not support `vmap`.
        if inner[-1].kind == "reverse":
            mapped = inner[-1]._replace(axes=last.axes[-inner[-1].seeds :])
            return *plan(inner[:-1], manner, True), Step("reverse", mapped, differentiated)
        if manner.old_style and forwards == 1:
            return *plan(inner, manner, differentiated), Step("old_vmap", last)
    nested = forwards > 1 if last.kind == "forward" else last.kind == "reverse" and forwards > 0
    if last.kind == "vmap" or (nested and (last.kind == "forward" or manner.spoils_tangents)):
        return tuple(Step(f"func_{t.kind}" if t.tracks else t.kind, t) for t in stack)
    through_grad = last.backward == "twice" or (manner.reentrant and not last.batches)
    accumulates = last.kind == "reverse" and through_grad and not differentiated
    step = Step("accumulate" if accumulates else last.kind, last, differentiated)
    return *plan(inner, manner, differentiated or last.tracks), step


def is_plain_gradient(stack: Stack) -> bool:
    """Whether `stack` asks for no more than one gradient in reverse mode, without batching."""
    kinds = [transform.kind for transform in stack if transform.differentiates]
    return kinds in ([], ["reverse"]) and not any(transform.batches for transform in stack)


def uses_functorch(stack: Stack, manner: Manner) -> bool:
    """Whether the function's forward pass runs under `torch.func` or a `vmap`."""
    return any(step.way.startswith("func_") or "vmap" in step.way for step in plan(stack, manner))


def transformed(f: Flat, stack: Stack, manner: Manner) -> Flat:
    """`f` under every transform of `stack`."""
    for step in plan(stack, manner):
        f = _apply(f, step, manner)
    return f


def _apply(f: Flat, step: Step, manner: Manner) -> Flat:
    transform, wrt = step.transform, step.transform.wrt
    match step.way:
        case "reverse":
            return _reverse(f, transform, step.create_graph)
        case "accumulate":
            return _accumulate(f, transform, manner)
        case "forward":
            return _forward(f, transform)
        case "tracked":
            return lambda xs: f(_track(xs, wrt))
        case "old_vmap":
            # The `vmap` behind `is_grads_batched` also takes old-style custom functions.
            return mapped(f, torch._vmap_internals._vmap, transform.axes)
    return apply(f, [transform], TORCH)


def _batches_seeds(derivative: Transform, following: Transform) -> bool:
    """Whether `following` is a `vmap` over nothing but the derivative's cotangents or tangents."""
    if following.kind != "vmap" or not derivative.differentiates or derivative.backward != "once":
        return False
    return all(axis is None for axis in following.axes[: -derivative.seeds])


def _track(xs: Sequence[Tensor], wrt: Sequence[int]) -> list[Tensor]:
    """Gives each input in `wrt` a place of its own in the graph."""

    def tracked(x: Tensor) -> Tensor:
        alone = x.is_leaf and sum(other is x for other in xs) == 1
        own = x if alone else x.view_as(x)
        return own if own.requires_grad else own.requires_grad_()

    return replace(xs, wrt, [tracked(xs[index]) for index in wrt])


def _or_zeros(what: str, given: Tensor | None, like: Tensor, batch: Sequence[int] = ()) -> Tensor:
    if given is None:
        return torch.zeros([*batch, *like.shape], dtype=like.dtype, device=like.device)
    if given.device != like.device:
        raise Malformed(f"a {what} is on device {given.device}, but its tensor is on {like.device}")
    return given


def _reverse(f: Flat, transform: Transform, create_graph: bool) -> Flat:
    """Reverse mode. If it has `axes`, `torch.vmap` maps the backward pass over the cotangents."""
    stacked, twice = transform.backward == "stacked", transform.backward == "twice"

    def gradients(arguments: Sequence[Tensor]) -> Sequence[Tensor]:
        given, cotangents = split(arguments, transform.seeds)
        xs = _track(given, transform.wrt)
        ys, chosen = pick(f(xs), transform.outputs), pick(xs, transform.wrt)
        live = [index for index, y in enumerate(ys) if y.requires_grad]

        def pull(*seeds: Tensor) -> tuple[Tensor, ...]:
            found: Sequence[Tensor | None] = [None] * len(chosen)
            if live:
                found = torch.autograd.grad(
                    pick(ys, live),
                    chosen,
                    pick(seeds, live),
                    retain_graph=create_graph or twice,
                    create_graph=create_graph,
                    allow_unused=True,
                    is_grads_batched=stacked,
                )
            batch = seeds[0].shape[:1] if stacked else ()
            pairs = zip(found, chosen, strict=True)
            return tuple(_or_zeros("gradient", gradient, x, batch) for gradient, x in pairs)

        run = torch.vmap(pull, transform.axes) if transform.axes else pull
        return _repeated(run, cotangents, twice)

    return gradients


def _repeated(
    pull: Callable[..., Sequence[Tensor]], cotangents: Sequence[Tensor], twice: bool
) -> Sequence[Tensor]:
    if not twice:
        return pull(*cotangents)
    first = [gradient.clone() for gradient in pull(*cotangents)]
    return [a + b for a, b in zip(first, pull(*cotangents), strict=True)]


def _accumulate(f: Flat, transform: Transform, manner: Manner) -> Flat:
    """Reverse mode through `.backward()`, once or twice."""

    def gradients(arguments: Sequence[Tensor]) -> Sequence[Tensor]:
        given, cotangents = split(arguments, transform.seeds)
        leaves = [given[index].detach().requires_grad_() for index in transform.wrt]
        ys = pick(f(replace(given, transform.wrt, leaves)), transform.outputs)
        live = [index for index, y in enumerate(ys) if y.requires_grad]
        passes = 2 if transform.backward == "twice" else 1
        for remaining in reversed(range(passes if live else 0)):
            torch.autograd.backward(
                pick(ys, live),
                pick(cotangents, live),
                retain_graph=remaining > 0 or manner.retains_graph,
                inputs=None if manner.reentrant else leaves,
            )
        return [_or_zeros("gradient", leaf.grad, leaf) for leaf in leaves]

    return gradients


def _primals(xs: Sequence[Tensor], wrt: Sequence[int]) -> tuple[Tensor, ...]:
    """A tangent is copied into its primal's layout, so that must not overlap itself."""
    return tuple(x.contiguous() if 0 in x.stride() else x for x in pick(xs, wrt))


def _forward(f: Flat, transform: Transform) -> Flat:
    def tangents(arguments: Sequence[Tensor]) -> Sequence[Tensor]:
        xs, seeds = split(arguments, transform.seeds)
        with forward_ad.dual_level():
            duals = map(forward_ad.make_dual, _primals(xs, transform.wrt), seeds)
            ys = restricted(f, xs, transform.wrt, transform.outputs)(*duals)
            return [_or_zeros("tangent", forward_ad.unpack_dual(y).tangent, y) for y in ys]

    return tangents
