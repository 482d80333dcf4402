"""Custom functions that are known to be right. Where one fails, the fault is PyTorch's."""

from typing import Any

import torch
from torch import Tensor

from gradvet.torch._function import TorchFunction


class _Sine(torch.autograd.Function):
    """Every rule is written in PyTorch's own operators."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor) -> Tensor:
        return x.sin()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> Any:
        return cotangent * ctx.saved_tensors[0].cos()

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> Any:
        return tangent * ctx.saved_tensors[0].cos()


class _Product(torch.autograd.Function):
    """The backward pass calls a custom function."""

    generate_vmap_rule = True

    @staticmethod
    def forward(a: Tensor, b: Tensor) -> Tensor:
        return a * b

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> Any:
        a, b = ctx.saved_tensors
        return _Product.apply(cotangent, b), _Product.apply(cotangent, a)


def controls(nested: bool) -> list[TorchFunction]:
    """The controls for a custom function; `nested` if its backward pass calls another."""
    sine = TorchFunction(lambda xs: [_Sine.apply(xs[0])])
    square = TorchFunction(lambda xs: [_Product.apply(xs[0], xs[0])])
    return [sine, square] if nested else [sine]
