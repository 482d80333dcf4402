"""Single primitives, compiled by XLA and called on NumPy arrays."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from gradvet._jax.host_primitives import Kernel

QUICK_COMPILE: dict[str, Any] = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
}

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


def is_numeric(aval: Any) -> bool:
    """Random keys and the like exist only in JAX."""
    return isinstance(getattr(aval, "dtype", None), np.dtype)


def on_host(value: Any, aval: Any) -> Any:
    """`value` as a NumPy array, if NumPy has its type."""
    return np.asarray(value, aval.dtype) if is_numeric(aval) else value


def kernel(equation: Any, bounded: bool) -> Kernel:
    """The equation as a function. A `bounded` one raises where it would read out of bounds."""
    primitive, params = equation.primitive, equation.params
    types = [(atom.aval.shape, atom.aval.dtype) for atom in equation.invars]
    outputs = [atom.aval for atom in equation.outvars]
    if primitive.name in _ELEMENTWISE and all(is_numeric(it.aval) for it in equation.invars):
        return _padded(equation, outputs[0].shape, [dtype for _, dtype in types])
    run = _executable(equation, types)
    if primitive.name == "gather" and bounded and "PROMISE" in str(params["mode"]):
        run = functools.partial(_gather_within_bounds, run, params)
    if primitive.multiple_results:
        return lambda *xs: list(map(on_host, run(*xs), outputs))
    return lambda *xs: on_host(run(*xs), outputs[0])


def _executable(equation: Any, types: Sequence[Any]) -> Kernel:
    """It is compiled at its first call, which a branch that is not taken never makes."""
    key = equation.primitive, tuple(equation.params.items()), tuple(types)

    @functools.cache
    def compiled() -> Kernel:
        return (_shared if _is_hashable(key) else _compile)(*key)

    return lambda *xs: compiled()(*xs)


def _is_hashable(key: object) -> bool:
    try:
        hash(key)
    except TypeError:
        return False
    return True


def _compile(primitive: Any, params: Sequence[tuple[str, Any]], types: Sequence[Any]) -> Kernel:
    bound = primitive.get_bind_params(dict(params))
    leading, keywords = bound if isinstance(bound, tuple) else ((), bound)
    jitted = jax.jit(lambda *xs: primitive.bind(*leading, *xs, **keywords))
    lowered = jitted.lower(*(jax.ShapeDtypeStruct(*it) for it in types))
    return lowered.compile(QUICK_COMPILE)


# Unlike what `jax.jit` keeps, these outlive `jax.clear_caches`.
_shared = functools.lru_cache(maxsize=2048)(_compile)


def _gather_within_bounds(gather: Kernel, params: Mapping[str, Any], x: Any, starts: Any) -> Any:
    """JAX leaves an index out of bounds undefined, so such a point is outside the domain."""
    axes = params["dimension_numbers"].start_index_map
    last = [x.shape[axis] - params["slice_sizes"][axis] for axis in axes]
    if np.any((starts < 0) | (starts > np.array(last))):
        raise OutOfBounds(f"an index is out of bounds for shape {x.shape}")
    return gather(x, starts)


def _padded(equation: Any, shape: tuple[int, ...], dtypes: Sequence[Any]) -> Kernel:
    """Runs an elementwise kernel on one of a few lengths, so that all shapes share its code."""
    count, length = math.prod(shape), 64
    while length < count:
        length *= 16
    run = _executable(equation, [((length,), dtype) for dtype in dtypes])
    # A result may share the memory of an argument, so each call has buffers of its own.
    ones = [np.ones(length, dtype) for dtype in dtypes]

    def padded(*xs: Any) -> Any:
        buffers = [it.copy() for it in ones]
        for buffer, x in zip(buffers, xs, strict=True):
            buffer[:count].reshape(shape)[...] = x
        return np.asarray(run(*buffers))[:count].reshape(shape)

    return padded
