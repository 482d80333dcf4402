"""One call of `gradcheck` or `gradgradcheck`, as the user made it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

# Bound at import, since `pytest --gradvet` later replaces them in PyTorch's own modules.
from torch.autograd.gradcheck import gradcheck, gradgradcheck
from torch.overrides import is_tensor_like

from gradvet._call import Call


def as_tuple(values: Any) -> tuple[Any, ...]:
    """The arguments that `values` stands for."""
    return tuple(values) if isinstance(values, tuple | list) else (values,)


@dataclass(frozen=True)
class Request:
    """The function, its arguments, the order of the derivative, and the options by name."""

    func: Callable[..., Any]
    inputs: tuple[Any, ...]
    order: int
    flags: Mapping[str, Any]

    @property
    def call(self) -> Call:
        return Call(self.func, self.inputs, {})

    @property
    def tensors(self) -> list[Any]:
        """The tensors in the arguments, and the objects that PyTorch takes for tensors."""
        return self.call.arguments(is_tensor_like).leaves

    @property
    def reverse(self) -> bool:
        """Whether the outermost derivative is to be checked in reverse mode."""
        return bool(self.flags["check_backward_ad" if self.order == 1 else "check_rev_over_rev"])

    @property
    def forward(self) -> bool:
        """Whether the outermost derivative is to be checked in forward mode."""
        return bool(self.flags["check_forward_ad" if self.order == 1 else "check_fwd_over_rev"])

    def run_pytorch(self, **changes: Any) -> None:
        """Runs PyTorch's own checker on the user's own tensors. It raises unless it passes."""
        __tracebackhide__ = True
        checker: Callable[..., bool] = gradcheck if self.order == 1 else gradgradcheck
        checker(self.func, self.inputs, **{**self.flags, "raise_exception": True, **changes})
