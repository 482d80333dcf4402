"""JAX under audit."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gradvet._arrays import LIBRARY_NAMES
from gradvet._driver import Driver
from gradvet._function import Function, Stack
from gradvet._jax.function import JaxFunction, device_named, is_plain
from gradvet._jax.stepwise import InXla
from gradvet._libraries import jax_ops
from gradvet._libraries.calls import Chain, Op
from gradvet._libraries.conventions import flushed_remainder, require_usual
from gradvet._libraries.jax_ops.claims import LACKS
from gradvet._libraries.outputs import as_list
from gradvet._libraries.positions import IN_RANGE
from gradvet._libraries.table import TableLibrary
from gradvet._native import Array
from gradvet._script.program import Code
from gradvet._script.writer import Writer

# JAX keeps every trace, so its caches are emptied after this many calls with other options.
_KEPT_CALLS = 400

_CONVENTIONS = {**IN_RANGE, "floor_divide": flushed_remainder}


class Operator(JaxFunction):
    """Calls of operators, with 64-bit types on."""

    def __init__(self, library: "JaxLibrary", chain: Chain) -> None:
        super().__init__(chain.flat(library.callee), device_named(library.device))
        self._chain = chain

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        if not stack:
            require_usual(self._chain, inputs, _CONVENTIONS)
        return super().evaluate(stack, inputs)

    def in_xla(self, stack: Stack, values: Sequence[Any]) -> InXla:
        """XLA is under audit too. Each derivative of a convolution takes another of its kernels."""
        if is_plain(stack):
            return InXla.ARITHMETIC
        is_gradient = len(stack) <= 2 and all(t.kind == "reverse" and not t.batches for t in stack)
        is_wide = any(value.dtype == jnp.float64 for value in values)
        return InXla.CONVOLUTIONS if is_gradient and is_wide else InXla.NO_MORE

    def needs_x64(self, inputs: Sequence[Array]) -> bool:
        return True


class JaxLibrary(TableLibrary):
    """JAX's own functions."""

    rows = jax_ops.TABLE
    reasons: Mapping[str, str] = {
        **dict.fromkeys(("view", "contiguous"), "JAX arrays have no strides"),
        "stft": "jax.scipy.signal.stft frames, pads and scales as SciPy does",
    }

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver)
        self._calls: dict[tuple[str, ...], Function] = {}

    def lacks(self, op: Op) -> Collection[str]:
        return LACKS.get(op.name, ())

    def dtype(self, name: str) -> Any:
        return jnp.dtype(LIBRARY_NAMES[name])

    def spelled_dtype(self, writer: Writer, name: str) -> Code:
        return Code(repr(LIBRARY_NAMES[name]))

    def adjusted(self, outputs: list[Any], args: Mapping[str, Any]) -> list[Any]:
        """JAX turns 64-bit integers into 64-bit floats; PyTorch turns every integer into `f32`."""
        arrays = [x for arg in args.values() for x in as_list(arg) if isinstance(x, jax.Array)]
        if "dtype" in args or any(jnp.issubdtype(x.dtype, jnp.inexact) for x in arrays):
            return outputs
        narrow: Any = {"float64": "float32", "complex128": "complex64"}
        return [y.astype(narrow.get(y.dtype.name, y.dtype)) for y in outputs]

    def function(self, chain: Chain) -> Operator:
        return Operator(self, chain)

    def function_json(self, op: str, variant: str, sample: str) -> Function:
        return self._kept(super().function_json, op, variant, sample)

    def program_json(self, program: str) -> Function:
        return self._kept(super().program_json, program)

    def _kept(self, make: Any, *call: str) -> Function:
        """Tracing is most of the cost, so calls with equal options share their programs."""
        if call not in self._calls:
            if len(self._calls) >= _KEPT_CALLS:
                self._calls.clear()
                jax.clear_caches()
            self._calls[call] = make(*call)
        return self._calls[call]
