"""A JAX function on flat arrays, as the checker's `Function`."""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._arrays import LIBRARY_NAMES, elements, from_numpy
from gradvet._function import Function, Stack, first_sentence
from gradvet._jax.stepwise import QUICK_COMPILE, Stepwise
from gradvet._jax.transforms import Flat, apply
from gradvet._native import Array, Unsupported

WIDE = ("f64", "complex128", "i64")

_DTYPES = {ours: jnp.dtype(theirs) for ours, theirs in LIBRARY_NAMES.items()}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}

# Up to this many elements, compiling a program costs far more than running it.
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
    return elements(array).reshape(array.shape).astype(_DTYPES[array.dtype])


def to_array(value: Any) -> Array:
    """The values of a result."""
    values = np.asarray(value)
    name = _NAMES.get(values.dtype)
    if name is None:
        name = "f32" if jnp.issubdtype(values.dtype, jnp.floating) else "i64"
    return from_numpy(values, name)


class JaxFunction(Function):
    """Traces `flat` once for each stack and shape, or runs it eagerly if it cannot be traced."""

    def __init__(self, flat: Flat) -> None:
        self.flat = flat
        self.eager = False
        """Whether never to compile."""
        self.bounded = False
        """Whether a point at which the function reads out of bounds is outside its domain."""
        self._programs: dict[object, Callable[..., Any]] = {}
        self._untraceable: set[Stack] = set()

    def needs_x64(self, inputs: Sequence[Array]) -> bool:
        """Whether to call with 64-bit types on, whatever the user's setting."""
        return any(array.dtype in WIDE for array in inputs)

    def place(self, values: list[np.ndarray[Any, Any]]) -> Sequence[Any]:
        """The inputs of a compiled call, which go to the default device unless placed."""
        return values

    def compiles_whole(self, stack: Stack, values: Sequence[Any]) -> bool:
        """Whether a small call is compiled as one program, and not run a primitive at a time."""
        return jax.default_backend() != "cpu"

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        values = list(map(to_host, inputs))
        with x64(self.needs_x64(inputs)):
            return list(map(to_array, self._run(stack, values))), []

    def _run(self, stack: Stack, values: list[Any]) -> Sequence[Any]:
        if self.eager or stack in self._untraceable:
            f = functools.reduce(apply, stack, self.flat)
            return f([jnp.array(value) for value in self.place(values)])
        key = stack, *[(value.dtype, value.shape) for value in values]
        try:
            if key not in self._programs:
                self._programs[key] = self._program(stack, values)
            return tuple(self._programs[key](values))
        except Exception as error:
            if not self.may_run_eagerly(error):
                raise
        self._untraceable.add(stack)
        return self._run(stack, values)

    def _program(self, stack: Stack, values: list[Any]) -> Callable[..., Any]:
        f = functools.reduce(apply, stack, self.flat)
        small = sum(value.size for value in values) <= _SMALL
        if small and not self.compiles_whole(stack, values):
            traced = jax.make_jaxpr(lambda xs: f(xs))(values)
            plain = all(transform.kind == "tracked" for transform in stack)
            return Stepwise(traced, plain, bounded=plain and self.bounded)
        options = QUICK_COMPILE if small and jax.default_backend() == "cpu" else None
        compiled = jax.jit(lambda xs: f(xs), compiler_options=options)
        return lambda xs: compiled(self.place(xs))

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
