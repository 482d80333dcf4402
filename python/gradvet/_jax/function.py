"""A JAX function on flat arrays, as the checker's `Function`."""

import contextlib
import enum
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._arrays import LIBRARY_NAMES, elements, from_numpy
from gradvet._flat import Flat, apply
from gradvet._function import Compiler, Function, Stack, compiles, first_sentence
from gradvet._jax.adapter import JAX
from gradvet._jax.host_limits import is_divisible
from gradvet._jax.stepwise import InXla, Stepwise
from gradvet._jax.xla_primitives import QUICK_COMPILE, OutOfBounds
from gradvet._native import Array, Unsupported

JIT = Compiler(["jit"], takes_gradients=True)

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


def device_named(name: str | None) -> Any:
    """The device called "gpu" or "cuda:1". By default it is the CPU."""
    platform, _, index = (name or "cpu").partition(":")
    return jax.devices(platform)[int(index or 0)]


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


class Likeness(enum.Enum):
    """What the inputs of a call have in common with the given ones."""

    NONE = enum.auto()
    SHAPES = enum.auto()
    TYPES = enum.auto()
    """The shapes and the dtypes."""


Program = Callable[[list[Any]], Sequence[Any]]


class JaxFunction(Function):
    """Traces `flat` once for each stack and shape, or runs it eagerly if it cannot be traced."""

    def __init__(self, flat: Flat, device: Any = None) -> None:
        self.flat, self._device = flat, device
        self.eager = False
        """Whether never to compile."""
        self.bounded = False
        """Whether a point at which the function reads out of bounds is outside its domain."""
        self._programs: dict[object, Program] = {}
        self._staged: dict[Stack, Flat] = {}
        self._untraceable: set[Stack] = set()

    def needs_x64(self, inputs: Sequence[Array]) -> bool:
        """Whether to call with 64-bit types on, whatever the user's setting."""
        return any(array.dtype in WIDE for array in inputs)

    def place(self, values: list[np.ndarray[Any, Any]]) -> Sequence[Any]:
        """The inputs of a compiled call, which go to the default device unless placed."""
        return values

    def likeness(self, values: Sequence[Any]) -> Likeness:
        """A call that is like the user's is left wholly to JAX."""
        return Likeness.NONE

    def in_xla(self, stack: Stack, values: Sequence[Any]) -> InXla:
        """XLA's share of a call that runs a primitive at a time."""
        return InXla.NO_MORE

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        values = list(map(to_host, inputs))
        placed = jax.default_device(self._device) if self._device else contextlib.nullcontext()
        with x64(self.needs_x64(inputs)), placed:
            return list(map(to_array, self._run(stack, values))), []

    def _run(self, stack: Stack, values: list[Any]) -> Sequence[Any]:
        if compiles(stack):
            return self._as_staged(stack, values)
        if self.eager or jax.config.jax_disable_jit or stack in self._untraceable:
            return self._eagerly(stack, values)
        key = stack, *[(value.dtype, value.shape) for value in values]
        if key in self._programs:
            return self._programs[key](values)
        try:
            self._programs[key] = self._program(stack, values)
        except Exception as error:
            # `jax.grad` takes more than `jax.jit` does, such as a loop up to an integer array.
            if not needs_values(error) and self.likeness(values) is not Likeness.TYPES:
                raise
        else:
            return self._programs[key](values)
        results = self._eagerly(stack, values)
        self._untraceable.add(stack)
        return results

    def _as_staged(self, stack: Stack, values: list[Any]) -> Sequence[Any]:
        """Compiles just what `stack` says."""
        if self.eager:
            raise Unsupported("the function cannot be traced, or keeps state in Python")
        if stack not in self._staged:
            self._staged[stack] = apply(self.flat, stack, JAX)
        return self._staged[stack]([jnp.array(value) for value in self.place(values)])

    def _eagerly(self, stack: Stack, values: list[Any]) -> Sequence[Any]:
        f = apply(self.flat, stack, JAX)
        return f([jnp.array(value) for value in self.place(values)])

    def _program(self, stack: Stack, values: list[Any]) -> Program:
        f = apply(self.flat, stack, JAX)
        likeness = self.likeness(values)
        platform = self._device.platform if self._device else jax.default_backend()
        small = sum(value.size for value in values) <= _SMALL and platform == "cpu"
        if likeness is Likeness.TYPES or not small:
            return self._compiled(f, values, None)
        whole = functools.cache(lambda: self._compiled(f, values, QUICK_COMPILE))
        bounded = self.bounded and is_plain(stack)
        if likeness is Likeness.SHAPES and not bounded:
            return whole()
        traced = jax.make_jaxpr(lambda xs: f(xs))(self.place(values))
        if not is_divisible(traced):
            return whole()
        in_xla = InXla.ARITHMETIC if bounded else self.in_xla(stack, values)
        stepwise = functools.cache(lambda: Stepwise(traced, in_xla, bounded))

        def program(xs: list[Any]) -> Sequence[Any]:
            try:
                results = stepwise()(xs)
            except OutOfBounds:
                raise
            except Exception:
                # Only JAX can say whether the function fails, or the interpreter.
                return whole()(xs)
            return results if likeness is Likeness.NONE else whole()(xs)

        return program

    def _compiled(self, f: Flat, values: list[Any], options: dict[str, Any] | None) -> Program:
        lowered = jax.jit(lambda xs: list(f(xs))).lower(self.place(values))
        compiled = lowered.compile(options)
        return lambda xs: list(compiled(self.place(xs)))

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        if stack and needs_values(error):
            return f"the function needs concrete values, which this mode lacks: {_brief(error)}"
        if isinstance(error, NotImplementedError) or _LACKING.search(str(error)):
            return first_sentence(error)
        return None


def is_plain(stack: Stack) -> bool:
    """Whether `stack` asks for the function's own values."""
    return all(transform.kind == "tracked" for transform in stack)


def needs_values(error: Exception) -> bool:
    """Whether code asked a tracer for what only a concrete array has."""
    misused = isinstance(error, TypeError | AttributeError | ValueError)
    return isinstance(error, _NEEDS_VALUES) or (misused and "Tracer" in str(error))


def _brief(error: Exception) -> str:
    return re.sub(r" (on|of) traced array.*", " on a tracer", first_sentence(error))
