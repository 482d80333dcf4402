"""Watches one forward pass for what a function does that its autograd graph does not show."""

import inspect
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gradvet._function import Stack
from gradvet.torch import _compiler
from gradvet.torch._session import autocast_devices
from gradvet.torch._transforms import Manner, is_plain_gradient, uses_functorch

_BACKWARD = (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)

_CONTROL_FLOW = (
    "`{}` is compiled on the fly, and is judged in first derivatives in reverse mode only; "
    "PyTorch may drop its tangents without an error"
)
_AUTOCAST = "under `torch.vmap` and `torch.func`, autocast casts other operators than it does here"


class Traits(TorchFunctionMode):
    """What was seen while this mode was on. Compiled code must run eagerly meanwhile."""

    def __init__(self) -> None:
        super().__init__()
        self.compiled = False
        """Whether the function, or a part of it, is under `torch.compile`."""
        self.control_flow: str | None = None
        """An operator that takes functions, such as `cond`. It does not work uncompiled."""
        self.differentiates = False
        """Whether the function runs a backward pass itself."""
        self.autocast = False
        self.draws = False
        """Whether it draws from PyTorch's generators. Their states tell that, and not this mode."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not torch.compiler.is_compiling():
            self._note(func)
        return func(*args, **(kwargs or {}))

    def _note(self, func: Any) -> None:
        self.differentiates |= any(func is backward for backward in _BACKWARD)
        self.autocast = self.autocast or bool(autocast_devices())
        self.compiled = self.compiled or (_compiler.is_loaded() and is_under_compiler())
        takes_functions = isinstance(func, torch._ops.HigherOrderOperator)
        # `torch.func` sends every custom function through an operator of this kind.
        if self.compiled and takes_functions and func.name() != "custom_function_call":
            self.control_flow = func.name()

    def lacking(self, stack: Stack, manner: Manner) -> str | None:
        """Why `stack` cannot be judged on such a function, if it cannot."""
        if self.control_flow and not is_plain_gradient(stack):
            return _CONTROL_FLOW.format(self.control_flow)
        return _AUTOCAST if self.autocast and uses_functorch(stack, manner) else None


def is_under_compiler() -> bool:
    """Whether the caller runs inside a function that `torch.compile` has wrapped."""
    frame = inspect.currentframe()
    while frame is not None and not _compiler.is_wrapper(frame):
        frame = frame.f_back
    return frame is not None
