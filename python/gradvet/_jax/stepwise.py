"""Runs a traced JAX program one primitive at a time.

XLA takes a tenth of a second to compile a derivative, and the checker calls most of them a few
times on a few numbers. Single primitives compile sooner, and recur from one program to the next.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal

from gradvet._jax import control_flow, host_indexing, host_primitives
from gradvet._jax.host_limits import guarded, knows_parameters
from gradvet._jax.host_primitives import Kernel

QUICK_COMPILE: dict[str, Any] = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
}

_CALLS = {"jit", "pjit", "closed_call", "remat2", "custom_jvp_call", "custom_vjp_call"}

_ELEMENTWISE = frozenset(
    """abs acos acosh add add_any and asin asinh atan atan2 atanh bessel_i0e bessel_i1e cbrt ceil
    clamp complex conj convert_element_type cos cosh digamma div eq erf erf_inv erfc exp exp2 expm1
    floor ge gt igamma igamma_grad_a igammac imag integer_pow is_finite le lgamma log log1p logistic
    lt max min mul ne neg nextafter not one_minus_square or polygamma polynomial pow real rem round
    rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sin sinh sqrt square
    sub tan tanh xor zeta""".split()  # noqa: SIM905
)


class OutOfBounds(IndexError):
    """A program would read where JAX leaves the result undefined."""


class _Step(NamedTuple):
    equation: Any
    inputs: list[int]
    outputs: list[int]


class Stepwise:
    """A closed jaxpr that `is_divisible`, as a function of NumPy arrays.

    NumPy moves the data. Unless the program is the `plain` function, it also indexes, adds,
    multiplies and compares, which any machine does alike. Every other primitive runs in XLA.
    If it is `bounded`, it raises where it would read out of bounds.
    """

    def __init__(self, closed: Any, plain: bool, bounded: bool = False) -> None:
        self._values: list[Any] = [None] * len(getattr(closed, "jaxpr", closed).invars)
        steps: list[_Step] = []
        self._results = self._inline(closed, range(len(self._values)), steps)
        self._steps = [
            (_kernel(equation, plain, bounded), inputs, outputs, equation.primitive)
            for equation, inputs, outputs in _needed(steps, self._results)
        ]

    def _slot(self, value: Any = None) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def _inline(self, closed: Any, arguments: Sequence[int], steps: list[_Step]) -> list[int]:
        """Appends the steps of `closed` and of what it calls, and returns its results' slots."""
        jaxpr = getattr(closed, "jaxpr", closed)
        slots = dict(zip(jaxpr.invars, arguments, strict=True))
        for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            slots[variable] = self._slot(_on_host(value, variable.aval))

        def read(atom: Any) -> int:
            is_literal = isinstance(atom, Literal)
            return self._slot(_on_host(atom.val, atom.aval)) if is_literal else slots[atom]

        for equation in jaxpr.eqns:
            inputs, params = list(map(read, equation.invars)), equation.params
            if equation.primitive.name in _CALLS:
                outputs = self._inline(params.get("jaxpr") or params["call_jaxpr"], inputs, steps)
            else:
                outputs = [self._slot() for _ in equation.outvars]
                steps.append(_Step(equation, inputs, outputs))
            slots.update(zip(equation.outvars, outputs, strict=True))
        return list(map(read, jaxpr.outvars))

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        values = [*arguments, *self._values[len(arguments) :]]
        with np.errstate(all="ignore"):
            for kernel, inputs, outputs, primitive in self._steps:
                result = kernel(*[values[slot] for slot in inputs])
                if primitive.multiple_results:
                    for slot, value in zip(outputs, result, strict=True):
                        values[slot] = value
                else:
                    values[outputs[0]] = result
        return [values[slot] for slot in self._results]


def _needed(steps: Sequence[_Step], results: Sequence[int]) -> list[_Step]:
    live, kept = set(results), []
    for step in reversed(steps):
        if step.equation.effects or not live.isdisjoint(step.outputs):
            live.update(step.inputs)
            kept.append(step)
    return kept[::-1]


def _is_numeric(aval: Any) -> bool:
    """Random keys and the like exist only in JAX."""
    return isinstance(getattr(aval, "dtype", None), np.dtype)


def _on_host(value: Any, aval: Any) -> Any:
    return np.asarray(value, aval.dtype) if _is_numeric(aval) else value


def _types(equation: Any) -> tuple[list[Any], list[Any]]:
    return [atom.aval for atom in equation.invars], [atom.aval for atom in equation.outvars]


def _kernel(equation: Any, plain: bool, bounded: bool) -> Kernel:
    name, params = equation.primitive.name, equation.params
    inputs, outputs = _types(equation)
    in_xla = functools.partial(_in_xla, equation, bounded)
    if not all(map(_is_numeric, inputs + outputs)) or not knows_parameters(name, params):
        return in_xla()
    if not plain:
        computes = host_primitives.arithmetic(name, params, inputs, outputs)
        computes = computes or host_indexing.kernel(name, params, inputs)
        if computes is not None:
            return guarded(name, inputs + outputs, computes, in_xla)
    nested = functools.partial(Stepwise, plain=plain, bounded=bounded)
    moves = host_primitives.movement(name, params, outputs)
    return moves or control_flow.kernel(equation, nested) or in_xla()


def _in_xla(equation: Any, bounded: bool) -> Kernel:
    name, params = equation.primitive.name, equation.params
    inputs, outputs = _types(equation)
    try:
        compiled = _shared(equation.primitive, tuple(params.items()))
    except TypeError:
        compiled = _jitted(equation.primitive, tuple(params.items()))
    if name in _ELEMENTWISE and all(map(_is_numeric, inputs)):
        return functools.partial(_padded, compiled, outputs[0].shape)
    if name == "gather" and bounded and "PROMISE" in str(params["mode"]):
        compiled = functools.partial(_gather_within_bounds, compiled, params)
    if equation.primitive.multiple_results:
        return lambda *xs: list(map(_on_host, compiled(*xs), outputs))
    return lambda *xs: _on_host(compiled(*xs), outputs[0])


def _jitted(primitive: Any, params: tuple[tuple[str, Any], ...]) -> Kernel:
    bound = primitive.get_bind_params(dict(params))
    leading, keywords = bound if isinstance(bound, tuple) else ((), bound)
    kernel: Kernel = jax.jit(
        lambda *xs: primitive.bind(*leading, *xs, **keywords), compiler_options=QUICK_COMPILE
    )
    return kernel


_shared = functools.lru_cache(maxsize=2048)(_jitted)


def _gather_within_bounds(gather: Kernel, params: Mapping[str, Any], x: Any, starts: Any) -> Any:
    """JAX leaves an index out of bounds undefined, so such a point is outside the domain."""
    axes = params["dimension_numbers"].start_index_map
    last = [x.shape[axis] - params["slice_sizes"][axis] for axis in axes]
    if np.any((starts < 0) | (starts > np.array(last))):
        raise OutOfBounds(f"an index is out of bounds for shape {x.shape}")
    return gather(x, starts)


def _padded(compiled: Kernel, shape: tuple[int, ...], *xs: Any) -> Any:
    """Runs an elementwise kernel on one of a few lengths, so that all shapes share its code."""
    count, length = math.prod(shape), 64
    while length < count:
        length *= 16
    buffers = [np.ones(length, x.dtype) for x in xs]
    for buffer, x in zip(buffers, xs, strict=True):
        buffer[:count].reshape(shape)[...] = x
    return np.asarray(compiled(*buffers))[:count].reshape(shape)
