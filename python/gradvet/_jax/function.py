"""A JAX function on flat arrays, as the checker's `Function`."""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._arrays import DTYPE_NAMES, LIBRARY_NAMES, elements, from_numpy
from gradvet._function import Function, Stack, first_sentence
from gradvet._jax.transforms import Flat, apply
from gradvet._native import Array, Unsupported

WIDE = ("f64", "complex128", "i64")

# Most programs run a few dozen times on a few dozen elements, so compiling is the whole cost.
_QUICK_COMPILE = {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True}
_SMALL = 1 << 14

_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)

_LACKING = re.compile(
    r"can't apply forward-mode autodiff \(jvp\) to a custom_vjp"
    r"|Reverse-mode differentiation does not work for lax\.while_loop"
    r"|callbacks? (do|does) not support"
    r"|cannot be differentiated"
    r"|Linearization failed to produce known values"
    r"|Cannot `vmap` ordered IO callback"
)


def x64(enabled: bool) -> contextlib.AbstractContextManager[Any]:
    """Turns 64-bit types on for a while, if `enabled`."""
    if not enabled:
        return contextlib.nullcontext()
    switch: Any = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64  # type: ignore[attr-defined]
    scope: contextlib.AbstractContextManager[Any] = switch(True)
    return scope


def is_key(value: object) -> bool:
    """Whether `value` is a typed random key."""
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def to_host(array: Array) -> np.ndarray[Any, Any]:
    """A copy of `array` in the dtype that JAX has for it."""
    if array.view is not None:
        raise Unsupported("JAX arrays have no strides")
    return elements(array).reshape(array.shape).astype(jnp.dtype(LIBRARY_NAMES[array.dtype]))


def to_array(value: Any) -> Array:
    """The values of a result."""
    values = np.asarray(value)
    other = "f32" if jnp.issubdtype(values.dtype, jnp.floating) else "i64"
    return from_numpy(values, DTYPE_NAMES.get(values.dtype.name, other))


class JaxFunction(Function):
    """Compiles `flat` once for each stack and shape, or runs it eagerly if it cannot be traced."""

    def __init__(self, flat: Flat) -> None:
        self.flat = flat
        self.eager = False
        """Whether never to compile."""
        self._programs: dict[tuple[Stack, bool], Callable[..., Any]] = {}
        self._untraceable: set[Stack] = set()

    def needs_x64(self, inputs: Sequence[Array]) -> bool:
        """Whether to call with 64-bit types on, whatever the user's setting."""
        return any(array.dtype in WIDE for array in inputs)

    def place(self, values: list[np.ndarray[Any, Any]]) -> Sequence[Any]:
        """The inputs of a compiled call, which go to the default device unless placed."""
        return values

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        values = list(map(to_host, inputs))
        small = sum(value.size for value in values) <= _SMALL
        with x64(self.needs_x64(inputs)):
            return list(map(to_array, self._run(stack, self.place(values), small))), []

    def _run(self, stack: Stack, values: Sequence[Any], small: bool) -> Sequence[jax.Array]:
        if self.eager or stack in self._untraceable:
            return functools.reduce(apply, stack, self.flat)([jnp.array(v) for v in values])
        if (stack, small) not in self._programs:
            f = functools.reduce(apply, stack, self.flat)
            options = _QUICK_COMPILE if small and jax.default_backend() == "cpu" else None
            self._programs[stack, small] = jax.jit(lambda xs: f(xs), compiler_options=options)
        try:
            return tuple(self._programs[stack, small](values))
        except Exception as error:
            if not self.may_run_eagerly(error):
                raise
        self._untraceable.add(stack)
        return self._run(stack, values, small)

    def may_run_eagerly(self, error: Exception) -> bool:
        """Whether a call that could not be compiled may work on concrete values."""
        return needs_values(error)

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        if stack and needs_values(error):
            return f"the function needs concrete values, which this mode lacks: {_brief(error)}"
        if isinstance(error, NotImplementedError) or _LACKING.search(str(error)):
            return first_sentence(error)
        return None


def needs_values(error: Exception) -> bool:
    """Whether code asked a tracer for what only a concrete array has."""
    misused = isinstance(error, TypeError | AttributeError | ValueError)
    return isinstance(error, _NEEDS_VALUES) or (misused and "Tracer" in str(error))


def _brief(error: Exception) -> str:
    return re.sub(r" (on|of) traced array.*", " on a tracer", first_sentence(error))
