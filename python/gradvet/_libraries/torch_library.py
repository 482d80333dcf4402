"""PyTorch under audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._function import Input, Stack, describe
from gradvet._libraries import torch_ops
from gradvet._libraries.catalog import Form, Implementation, Library, Op, Sample, Variant
from gradvet._native import Unsupported
from gradvet._warnings import quiet
from gradvet.torch._decompositions.outcome import Outcome
from gradvet.torch._function import TorchFunction
from gradvet.torch._modes import SteadyDraws
from gradvet.torch._tensors import DTYPES
from gradvet.torch._transforms import Flat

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
    own_checks = ("trace", "decomposition", "dynamic-shapes")

    def implementations(self, op: Op) -> Sequence[Implementation]:
        return torch_ops.implementations(op)

    def function(self, op: Op, variant: Variant, sample: Sample) -> Operator:
        return Operator(op, variant, sample)

    def run_check(
        self,
        check: str,
        op: Op,
        sample: Sample,
        inputs: Sequence[Input],
        aliases: Sequence[Form],
        seed: int,
    ) -> Mapping[str, Any]:
        # These import PyTorch's tracer, which takes seconds.
        from gradvet.torch._decompositions import table, tracing

        def flat(form: Form | None = None) -> Flat:
            return Operator(op, Variant(form=form), sample).flat

        outcome = Outcome(check, seed)
        torch.default_generator.manual_seed(0)
        try:
            flat()(tracing.tracked_tensors(inputs))
        except Exception as error:
            raise Unsupported(f"the operator raises {describe(error)}") from error
        with quiet():
            if check != "trace":
                ran, missing = table.check_table(outcome, flat(), inputs, seed)
                reached = {"decompositions_run": [*ran], "without_decomposition": [*missing]}
                return {"result": outcome.stored(), **reached}
            if op.is_random:
                raise Unsupported("a graph of a random operator draws other numbers")
            canonical = tracing.check_replay(outcome, op.name, flat(), inputs)
            if canonical is not None:
                known = {form.name for form in self.implementations(op)[0].forms}
                flats = {form.name: flat(form) for form in aliases if form.name in known}
                tracing.check_aliases(outcome, canonical, flats, inputs)
        return {"result": outcome.stored()}

    def decompositions(self) -> Sequence[str]:
        from gradvet.torch._decompositions.table import table

        return list(map(str, table()))


LIBRARY = Torch()
