"""Faults that leave a tensor's value as it is, and change its derivative."""

from dataclasses import dataclass

import torch
from torch.autograd import Function


class Ruled(Function):
    """The identity, with `pull` as its backward pass and `push` as its JVP."""

    @staticmethod
    def forward(ctx, y, pull, push, materialize=True):
        ctx.set_materialize_grads(materialize)
        ctx.save_for_backward(y)
        ctx.pull, ctx.push = pull, push
        return y.clone()

    @staticmethod
    def backward(ctx, grad):
        return ctx.pull(grad, *ctx.saved_tensors), None, None, None

    @staticmethod
    def jvp(ctx, tangent, *_):
        return ctx.push(tangent)


def _position(like, fraction):
    chosen = torch.arange(like.numel()) == int(fraction * like.numel())
    return chosen.reshape(like.shape)


def _like(term, y):
    return (term if y.is_complex() else term.real).to(y.dtype)


@dataclass(frozen=True)
class Mutation:
    """One fault in the derivative of `y`, which was computed from `x`."""

    kind: str
    modes: str
    """"reverse", "forward" or "both"."""
    relative: float
    absolute: float
    row: float
    column: float
    """Where a single wrong entry lies, as fractions of the sizes of `y` and `x`."""

    def __call__(self, y, x):
        if self.kind == "detached":
            return y.detach()
        if self.kind in BACKWARD_PASSES:
            rule = BACKWARD_PASSES[self.kind]
            return Ruled.apply(y, lambda g, _: rule(self, g), torch.clone, self.kind != "undefined")
        term = TERMS[self.kind](self, y, x.nan_to_num(0, 0, 0) if x.is_floating_point() else x)
        reverse, forward = self.modes != "forward", self.modes != "reverse"
        term = Ruled.apply(term, lambda g, _: g * reverse, lambda t: t * forward)
        return y + (term - term.detach())


TERMS = {
    "factor": lambda m, y, x: m.relative * y,
    "factor in a row": lambda m, y, x: m.relative * y * _position(y, m.row),
    "factor in a band": lambda m, y, x: m.relative * y * (y.abs() > y.abs().mean()),
    "offset": lambda m, y, x: m.absolute * _like(x.sum(), y).expand(y.shape),
    "one entry": lambda m, y, x: (
        m.absolute * _like((x * _position(x, m.column)).sum(), y) * _position(y, m.row)
    ),
    "sign": lambda m, y, x: -2 * y,
    "sign in a row": lambda m, y, x: -2 * y * _position(y, m.row),
    "dropped row": lambda m, y, x: -y * _position(y, m.row),
    "shifted": lambda m, y, x: y.roll(1) - y,
}
"""The term whose derivative is added to the right one."""

BACKWARD_PASSES = {
    "noise": lambda m, g: g * (1 + 1e-4 * m.relative * torch.rand(g.shape, dtype=g.dtype)),
    "not multiplied": lambda m, g: g + m.absolute,
    "cotangent ignored": lambda m, g: torch.ones_like(g),
    "conjugate": lambda m, g: g.conj(),
    "nan": lambda m, g: g.masked_fill(_position(g, m.row), torch.nan),
    "undefined": lambda m, g: g.clone(),
    "reads data": lambda m, g: g * 1 if g.abs().sum().item() else g,
}
"""What the backward pass makes of its cotangent."""

KINDS = [*TERMS, *TERMS, "one entry", "one entry", *BACKWARD_PASSES, "detached"]
