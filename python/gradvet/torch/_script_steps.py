"""Pieces of a script for PyTorch. They are copied into it, and favour brevity over speed."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from gradvet._flat import Flat, restricted


def to_numpy(tensors: Sequence[Any]) -> list[Any]:
    wide = [torch.as_tensor(t).detach().cpu().to_dense() for t in tensors]
    return [t.to(torch.promote_types(t.dtype, torch.float64)).numpy(force=True) for t in wide]


def moved(xs: list[Any], wrt: list[int], direction: list[Any], step: float) -> list[Any]:
    for i, along in zip(wrt, direction, strict=True):
        xs[i] = (xs[i].cpu() + step * torch.as_tensor(along)).to(xs[i].dtype).to(xs[i].device)
    return xs


def dressed(x: Any, kind: type, attributes: dict[str, Any], hooks: list[Any]) -> Any:
    """x with the class, the attributes and the gradient hooks of the tensor that it stands for."""
    if hooks or kind not in (torch.Tensor, torch.nn.Parameter):
        x = x.as_subclass(kind)
    elif kind is torch.nn.Parameter:
        x.__class__ = kind
    vars(x).update(attributes)
    for hook in hooks if x.requires_grad else []:
        x.register_hook(hook)
    return x


def holding(value: Any, xs: list[Any], swaps: list[tuple[Any, Any]]) -> Any:
    """A copy of value that shares xs, and has the second tensor of each pair for the first."""
    return copy.deepcopy(value, {id(x): x for x in xs} | {id(old): new for old, new in swaps})


def track(xs: Sequence[Any], wrt: list[int]) -> list[Any]:
    return [x.view_as(x).requires_grad_() if i in wrt else x for i, x in enumerate(xs)]


def tracked(f: Flat, wrt: list[int]) -> Flat:
    return lambda xs: f(track(xs, wrt))


def reverse(
    f: Flat,
    wrt: list[int],
    outputs: list[int],
    axes: list[int | None] | None = None,
    **options: Any,
) -> Flat:
    """(inputs, cotangents) -> gradients, by torch.autograd.grad with these options."""

    def gradients(args: Sequence[Any]) -> Sequence[Any]:
        xs = track(args[: -len(outputs)], wrt)
        ys = f(xs)

        def pull(*seeds: Any) -> Sequence[Any]:
            live = {i: v for i, v in zip(outputs, seeds, strict=True) if ys[i].requires_grad}
            pulled = [ys[i] for i in live], [xs[i] for i in wrt], list(live.values())
            none = [None] * len(wrt)
            found = torch.autograd.grad(*pulled, allow_unused=True, **options) if live else none
            batch = seeds[0].shape[:1] if options.get("is_grads_batched") else ()
            zeros = [xs[i].new_zeros(batch + xs[i].shape) for i in wrt]
            return tuple(z if g is None else g for g, z in zip(found, zeros, strict=True))

        run = torch.vmap(pull, tuple(axes)) if axes else pull
        return run(*args[-len(outputs) :])

    return gradients


def accumulate(f: Flat, wrt: list[int], outputs: list[int], passes: int) -> Flat:
    """(inputs, cotangents) -> .grad, after this many backward passes."""

    def gradients(args: Sequence[Any]) -> Sequence[Any]:
        xs = track(args[: -len(outputs)], wrt)
        ys = f(xs)
        for remaining in reversed(range(passes)):
            torch.autograd.backward([ys[i] for i in outputs], args[len(xs) :], remaining > 0)
        return [torch.zeros_like(xs[i]) if xs[i].grad is None else xs[i].grad for i in wrt]

    return gradients


def forward(f: Flat, wrt: list[int], outputs: list[int]) -> Flat:
    """(inputs, tangents) -> tangents, by forward_ad."""

    def tangents(args: Sequence[Any]) -> Sequence[Any]:
        xs = args[: -len(wrt)]
        with forward_ad.dual_level():
            duals = map(forward_ad.make_dual, [xs[i] for i in wrt], args[len(xs) :])
            pairs = map(forward_ad.unpack_dual, restricted(f, xs, wrt, outputs)(*duals))
            return [torch.zeros_like(y) if tangent is None else tangent for y, tangent in pairs]

    return tangents


def compiled(f: Flat, wrt: list[int], **options: Any) -> Flat:
    """f under torch.compile, with inputs that require a gradient."""
    whole = torch.compile(f, **options)
    return lambda xs: whole([x if x.requires_grad else track(xs, wrt)[i] for i, x in enumerate(xs)])


def eager(f: Flat) -> Flat:
    """f, with nothing in it compiled."""
    uncompiled: Flat = torch.compiler.set_stance("force_eager")(f)
    return uncompiled


def old_vmap(f: Flat, axes: list[int | None]) -> Flat:
    mapped = torch._vmap_internals._vmap(lambda *xs: tuple(f(list(xs))), tuple(axes))
    return lambda args: mapped(*args)
