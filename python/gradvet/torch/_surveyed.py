"""A project's own operator, which may be a custom function that claims only some modes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gradvet._flat import Flat
from gradvet._function import Stack, compiles
from gradvet._native import Unsupported
from gradvet.torch._function import TorchFunction
from gradvet.torch._survey import Survey, survey
from gradvet.torch._tensors import is_inexact


class Surveyed(TorchFunction):
    """Looks at its graph in its first call, and draws the same random numbers in each."""

    def __init__(self, flat: Flat, device: str | None) -> None:
        super().__init__(flat, device)
        self._survey: Survey | None = None

    def run(self, stack: Stack, tensors: list[Tensor]) -> Sequence[Tensor]:
        with torch.random.fork_rng([self.device] * (self.device.type == "cuda")):
            if self._survey is None and not stack:
                pairs = enumerate(tensors)
                wanted = [is_inexact(x) and at not in self.constant_inputs for at, x in pairs]
                xs = [x.clone().requires_grad_(it) for x, it in zip(tensors, wanted, strict=True)]
                with torch.enable_grad():
                    self._survey = survey(self.flat, xs, lambda _: None)
                self.manner = self._survey.manner()
            if self._survey and not compiles(stack) and (lacking := self._survey.lacking(stack)):
                raise Unsupported(lacking)
            self.seed_generators()
            return super().run(stack, tensors)

    def is_constant_output(self, index: int) -> bool:
        declared = self._survey.constant_outputs if self._survey else ()
        return index in declared or super().is_constant_output(index)

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        known = super().refusal(error, stack)
        return known or (self._survey or Survey()).cannot_batch(error, stack)
