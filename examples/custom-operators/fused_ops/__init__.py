"""Five operators with backward passes written by hand. That of `rms_norm` has a planted fault."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, beta: float) -> Tensor:
        ctx.save_for_backward(x)
        ctx.beta = beta
        return x * torch.sigmoid(beta * x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        z = ctx.beta * ctx.saved_tensors[0]
        return grad * torch.sigmoid(z) * (1 + z * torch.sigmoid(-z)), None


class Entropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, p: Tensor) -> Tensor:
        ctx.save_for_backward(p)
        return -(p * p.log()).sum(-1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return -grad.unsqueeze(-1) * (ctx.saved_tensors[0].log() + 1)


class RowLookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        ctx.shape = table.shape
        return table.index_select(0, rows)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad.new_zeros(ctx.shape).index_add_(0, ctx.saved_tensors[0], grad), None


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int) -> Tensor:
        y = torch.softmax(x, dim)
        ctx.save_for_backward(y)
        ctx.dim = dim
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (y,) = ctx.saved_tensors
        return y * (grad - (grad * y).sum(ctx.dim, keepdim=True)), None


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        scale = (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()
        normed, weighted = x * scale, grad * weight
        # The fault: this should divide by the last axis. A square sample does not show it.
        shared = (weighted * normed).sum(-1, keepdim=True) / x.shape[0]
        return scale * (weighted - normed * shared), grad * normed


def swish(x: Tensor, beta: float = 1.0) -> Tensor:
    return Swish.apply(x, beta)


def scaled_gate(beta: float, x: Tensor) -> Tensor:
    """An older name of `swish`."""
    return swish(x, beta)


def entropy(p: Tensor) -> Tensor:
    return Entropy.apply(p)


def lookup(table: Tensor, rows: Tensor) -> Tensor:
    return RowLookup.apply(table, rows)


def softmax(x: Tensor, dim: int) -> Tensor:
    return Softmax.apply(x, dim)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return RmsNorm.apply(x, weight)
