"""PyTorch under audit."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gradvet._function import Stack
from gradvet._libraries import torch_ops
from gradvet._libraries.catalog import Implementation, Library, Op, Sample, Variant
from gradvet.torch._function import TorchFunction
from gradvet.torch._modes import SteadyDraws
from gradvet.torch._tensors import DTYPES

_DRAWN_IN = dict.fromkeys((torch.float64, torch.float16, torch.bfloat16), torch.float32)


class Operator(TorchFunction):
    """One call of one operator."""

    def __init__(self, op: Op, variant: Variant, sample: Sample) -> None:
        call = torch_ops.function(op, variant)
        super().__init__(lambda xs: call(sample.bind(xs, DTYPES.__getitem__)))
        self._op = op

    def run(self, stack: Stack, tensors: list[Tensor]) -> Sequence[Tensor]:
        if not self._op.is_random:
            return super().run(stack, tensors)
        torch.default_generator.manual_seed(0)
        with SteadyDraws(_DRAWN_IN):
            return super().run(stack, tensors)

    def is_constant_output(self, index: int) -> bool:
        return index in self._op.constant_outputs


class Torch(Library):
    """PyTorch on the CPU."""

    version = str(torch.__version__).split("+")[0]

    def implementations(self, op: Op) -> Sequence[Implementation]:
        return torch_ops.implementations(op)

    def function(self, op: Op, variant: Variant, sample: Sample) -> Operator:
        return Operator(op, variant, sample)


LIBRARY = Torch()
