"""A PyTorch function on flat tensors, as the checker's `Function`."""

import functools
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from gradvet._function import Function, Stack, compiles
from gradvet._native import Array
from gradvet.torch._refusals import refusal
from gradvet.torch._stages import Staged, stage_of
from gradvet.torch._tensors import is_inexact, to_array, to_tensor
from gradvet.torch._transforms import Flat, Manner, transformed

_FALLBACK = re.compile(r"not yet implemented the batching rule for (\S+?)\.? Please")


class TorchFunction(Function):
    """Runs `flat` on one device, by default the CPU."""

    def __init__(self, flat: Flat, device: str | None = None) -> None:
        self.flat, self.device = flat, torch.device(device or "cpu")
        self._staged: dict[str, Staged] = {}
        self.manner = Manner()
        self._transformed: dict[tuple[Stack, Manner], tuple[str | None, Flat]] = {}

    def devices(self, stack: Stack, count: int) -> Sequence[torch.device]:
        """The device of each input of the transformed function."""
        return [self.device] * count

    def needs_grad_mode(self, stack: Stack) -> bool:
        """Whether the call runs with gradient tracking."""
        return _needs_graph(stack)

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        tensors = list(map(to_tensor, inputs, self.devices(stack, len(inputs))))
        if not _has_vmap(stack):
            return list(map(to_array, self.run(stack, tensors))), []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            outputs = self.run(stack, tensors)
        matches = (_FALLBACK.search(str(warning.message)) for warning in caught)
        return list(map(to_array, outputs)), sorted({match[1] for match in matches if match})

    def run(self, stack: Stack, tensors: list[torch.Tensor]) -> Sequence[torch.Tensor]:
        """The transformed function, on tensors."""
        key = stack, self.manner
        if (known := self._transformed.get(key)) is None:
            stage, rest = stage_of(stack)
            flat = self.flat_at(stage) if stage else self.flat
            known = self._transformed[key] = stage, transformed(flat, rest, self.manner)
        stage, flat = known
        with torch.set_grad_enabled(self.needs_grad_mode(stack)):
            if not stage:
                return flat(tensors)
            with self._staged[stage].scope():
                return flat(tensors)

    def seed_generators(self) -> None:
        """Makes the next random numbers the same as last time."""
        (torch.default_generator if self.device.type == "cpu" else torch).manual_seed(0)

    def staged(self, fn: Callable[[Any], Any], stage: str) -> Staged:
        """`fn`, which is the same in every call, at `stage`."""
        if stage not in self._staged:
            self._staged[stage] = Staged(fn, stage)
        return self._staged[stage]

    def flat_at(self, stage: str) -> Flat:
        """`flat` at `stage`. Its inputs are always tracked, so that one graph serves every call."""
        staged = self.staged(self.flat, stage)

        def tracked(at: int, x: torch.Tensor) -> torch.Tensor:
            wanted = is_inexact(x) and at not in self.constant_inputs and not x.requires_grad
            return x.detach().requires_grad_() if wanted else x

        return lambda xs: staged([tracked(at, x) for at, x in enumerate(xs)])

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        return refusal(error, stack)


@functools.lru_cache(maxsize=4096)
def _needs_graph(stack: Stack) -> bool:
    return compiles(stack) or any(transform.tracks for transform in stack)


@functools.lru_cache(maxsize=4096)
def _has_vmap(stack: Stack) -> bool:
    return any(transform.kind == "vmap" for transform in stack)
