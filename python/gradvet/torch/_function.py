"""A PyTorch function on flat tensors, as the checker's `Function`."""

import re
import warnings
from collections.abc import Sequence

import torch

from gradvet._function import Function, Stack
from gradvet._native import Array
from gradvet.torch._refusals import refusal
from gradvet.torch._tensors import to_array, to_tensor
from gradvet.torch._transforms import Flat, Manner, transformed

CPU = torch.device("cpu")
_FALLBACK = re.compile(r"not yet implemented the batching rule for (\S+?)\.? Please")


class TorchFunction(Function):
    """Runs `flat` on the CPU."""

    def __init__(self, flat: Flat) -> None:
        self.flat = flat
        self.manner = Manner()
        self._transformed: dict[tuple[Stack, Manner], Flat] = {}

    def devices(self, stack: Stack, count: int) -> Sequence[torch.device]:
        """The device of each input of the transformed function."""
        return [CPU] * count

    def needs_grad_mode(self, stack: Stack) -> bool:
        """Whether the call runs with gradient tracking."""
        return any(transform.tracks for transform in stack)

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        tensors = list(map(to_tensor, inputs, self.devices(stack, len(inputs))))
        if not any(transform.kind == "vmap" for transform in stack):
            return list(map(to_array, self.run(stack, tensors))), []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            outputs = self.run(stack, tensors)
        matches = (_FALLBACK.search(str(warning.message)) for warning in caught)
        return list(map(to_array, outputs)), sorted({match[1] for match in matches if match})

    def run(self, stack: Stack, tensors: list[torch.Tensor]) -> Sequence[torch.Tensor]:
        """The transformed function, on tensors."""
        key = stack, self.manner
        if key not in self._transformed:
            self._transformed[key] = transformed(self.flat, *key)
        with torch.set_grad_enabled(self.needs_grad_mode(stack)):
            return self._transformed[key](tensors)

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        return refusal(error, stack)
