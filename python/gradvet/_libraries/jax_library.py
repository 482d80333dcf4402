"""JAX under audit."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gradvet._arrays import LIBRARY_NAMES
from gradvet._function import Function, Stack
from gradvet._jax.function import JaxFunction, to_host
from gradvet._libraries import jax_ops
from gradvet._libraries.catalog import Implementation, Library, Op, Sample, Variant
from gradvet._libraries.jax_ops.indexing import require_in_range
from gradvet._native import Array

# More than the samples of any one operator, whose tests run one after another.
_KEPT_CALLS = 64

# JAX keeps every trace, so its caches are emptied after this many operators.
_KEPT_OPERATORS = 16


class Operator(JaxFunction):
    """One call of one operator, with 64-bit types on."""

    def __init__(self, op: Op, variant: Variant, sample: Sample) -> None:
        call = jax_ops.function(op, variant)
        super().__init__(lambda xs: call(sample.bind(xs, lambda d: jnp.dtype(LIBRARY_NAMES[d]))))
        self._op, self._sample = op, sample

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        if not stack:
            require_in_range(self._op.name, self._sample.bind(list(map(to_host, inputs)), str))
        return super().evaluate(stack, inputs)

    def needs_x64(self, inputs: Sequence[Array]) -> bool:
        return True

    def is_constant_output(self, index: int) -> bool:
        return index in self._op.constant_outputs


class Jax(Library):
    """JAX on its default device."""

    version = jax.__version__

    def __init__(self) -> None:
        self._calls = functools.lru_cache(_KEPT_CALLS)(super().function_json)
        self._operators: set[str] = set()

    def function_json(self, op: str, variant: str, sample: str) -> Function:
        """Tracing is most of the cost, so calls with equal options share their programs."""
        self._operators.add(op)
        if len(self._operators) > _KEPT_OPERATORS:
            self._operators.clear()
            jax.clear_caches()
        return self._calls(op, variant, sample)

    def implementations(self, op: Op) -> Sequence[Implementation]:
        return jax_ops.implementations(op)

    def function(self, op: Op, variant: Variant, sample: Sample) -> Operator:
        return Operator(op, variant, sample)


LIBRARY = Jax()
