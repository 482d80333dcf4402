"""PyTorch under audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from gradvet._flat import Flat
from gradvet._function import Input, Stack, describe
from gradvet._libraries import torch_database, torch_ops
from gradvet._libraries.calls import Chain, Form, Implementation, Op, Step, Variant
from gradvet._libraries.catalog import Library
from gradvet._libraries.conventions import hidden_clamp, require_usual, unused_source
from gradvet._libraries.torch_operator import Operator, RecordedLibrary
from gradvet._native import Array, Unsupported
from gradvet._warnings import quiet
from gradvet.torch._decompositions.outcome import Outcome

_TRACING = ("trace", "decomposition", "dynamic-shapes")

_CONVENTIONS = {
    "cosine_similarity": hidden_clamp,
    **dict.fromkeys(("scatter", "scatter_add", "scatter_reduce"), unused_source),
}


class _Catalogued(Operator):
    def __init__(self, chain: Chain, flat: Flat, device: str | None, draws: bool) -> None:
        super().__init__(flat, device, draws)
        self._chain = chain

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        results = super().evaluate(stack, inputs)
        if not stack:
            require_usual(self._chain, inputs, _CONVENTIONS)
        return results


class TorchLibrary(RecordedLibrary):
    """The operators of gradvet's catalog."""

    def implementations(self, op: Op) -> Sequence[Implementation]:
        return torch_ops.implementations(op)

    def callee(self, step: Step) -> Flat:
        return torch_ops.callee(step)

    def function(self, chain: Chain) -> Operator:
        draws = any(step.op.is_random for step in chain.steps)
        return _Catalogued(chain, chain.flat(self.callee), self.device, draws)

    def catalog(self, name: str) -> Library:
        return torch_database.opened(self.driver, name)

    def own_checks(self) -> Sequence[str]:
        return [*super().own_checks(), *(_TRACING if self.device is None else ())]

    def run_check(
        self, check: str, step: Step, inputs: Sequence[Input], aliases: Sequence[Form], seed: int
    ) -> Mapping[str, Any]:
        # These import PyTorch's tracer, which takes seconds.
        from gradvet.torch._decompositions import table, tracing

        def flat(form: Form | None = None) -> Flat:
            return self.callee(step._replace(variant=Variant(form=form)))

        op, outcome = step.op, Outcome(check, seed)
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
