"""Evaluates a traced program with changes: in f64, or with some derivative rules left out.

A gradient is traced in the model's own dtypes before it is widened. Its custom rules have become
plain primitives by then, and its random bits stay what they were.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

# The primitives that only call a program, and the parameters under which they may hold it.
_CALLS = ("jit", "pjit", "closed_call", "core_call", "remat", "remat2", "checkpoint")
_BODIES = ("jaxpr", "call_jaxpr", "fun_jaxpr")
_TYPED = ("new_dtype", "preferred_element_type", "dtype", "out_dtype")
# These work on bits, or hand over to code that takes the dtypes that it was traced with.
_FIXED = ("bitcast_convert_type", "nextafter", "callback", "pallas_call", "ffi_call", "shard_map")


def has_rule(equation: Any) -> bool:
    """Whether `equation` is a `custom_vjp` or a `custom_jvp`."""
    return str(equation.primitive.name).startswith(("custom_vjp_call", "custom_jvp_call"))


def body_of(equation: Any) -> Any:
    """The program that `equation` merely calls, if it does."""
    if equation.primitive.name not in _CALLS and not has_rule(equation):
        return None
    return next(equation.params[name] for name in _BODIES if name in equation.params)


def _is_program(value: Any) -> bool:
    return hasattr(getattr(value, "jaxpr", value), "eqns")


def opened(program: Any) -> Any:
    """The equations and the variables of `program`, without its constants."""
    return program if hasattr(program, "eqns") and not hasattr(program, "jaxpr") else program.jaxpr


def equations(program: Any) -> Iterator[Any]:
    """Those of `program` and of all within it, in order."""
    for equation in opened(program).eqns:
        yield equation
        for inner in jax.tree.leaves(list(equation.params.values()), _is_program):
            if _is_program(inner):
                yield from equations(inner)


class Rewriter:
    """Evaluates a program as it is. Subclasses change what an equation does."""

    def run(self, program: Any, arguments: Sequence[Any]) -> list[Any]:
        """The results of `program`."""
        inner = opened(program)
        constants = map(self.value, getattr(program, "consts", ()))
        values = dict(zip([*inner.constvars, *inner.invars], [*constants, *arguments], strict=True))

        def read(atom: Any) -> Any:
            return self.literal(atom) if isinstance(atom, Literal) else values[atom]

        for equation in inner.eqns:
            results = self.apply(equation, list(map(read, equation.invars)))
            values.update(zip(equation.outvars, results, strict=True))
        return list(map(read, inner.outvars))

    def literal(self, atom: Any) -> Any:
        return atom.val

    def value(self, x: Any) -> Any:
        """What stands for a constant of the program."""
        return x

    def dtype(self, dtype: Any) -> Any:
        """What stands for one of its dtypes."""
        return dtype

    def apply(self, equation: Any, xs: list[Any]) -> list[Any]:
        """The results of one equation."""
        if (body := body_of(equation)) is not None:
            return self.run(body, xs)
        return bind(equation, xs, {k: self._parameter(k, v) for k, v in equation.params.items()})

    def _parameter(self, name: str, value: Any) -> Any:
        if name in _TYPED and value is not None:
            return self.dtype(value)
        if isinstance(value, tuple) and any(map(_is_program, value)):
            parts = [self._parameter("", part) for part in value]
            return getattr(type(value), "_make", tuple)(parts)
        if not _is_program(value):
            return value
        avals = [atom.aval for atom in opened(value).invars]
        like = [jax.ShapeDtypeStruct(aval.shape, self.dtype(aval.dtype)) for aval in avals]
        traced = jax.make_jaxpr(lambda *xs: self.run(value, xs))(*like)
        return traced if isinstance(traced, type(value)) else traced.jaxpr


def bind(equation: Any, xs: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    """The results of the equation's primitive."""
    bound = equation.primitive.get_bind_params(params)
    leading, keywords = bound if isinstance(bound, tuple) else ((), bound)
    results = equation.primitive.bind(*leading, *xs, **keywords)
    return list(results) if equation.primitive.multiple_results else [results]


class Bypassing(Rewriter):
    """Differentiates the function itself where `is_bypassed`, and not its rule."""

    def __init__(self, is_bypassed: Callable[[Any], bool]) -> None:
        self._is_bypassed = is_bypassed

    def apply(self, equation: Any, xs: list[Any]) -> list[Any]:
        if equation.primitive.name == "stop_gradient" and self._is_bypassed(equation):
            return xs
        if has_rule(equation) and not self._is_bypassed(equation):
            return bind(equation, xs, dict(equation.params))
        return super().apply(equation, xs)


class Widening(Rewriter):
    """Computes in f64. With `bits`, each result keeps so many, after `offset` of the last."""

    def __init__(self, bits: int | None = None, offset: Any = 0.0) -> None:
        self._bits, self._offset = bits, offset

    def dtype(self, dtype: Any) -> Any:
        if jnp.issubdtype(dtype, jnp.complexfloating):
            return np.dtype(np.complex128)
        return np.dtype(np.float64) if jnp.issubdtype(dtype, jnp.floating) else dtype

    def literal(self, atom: Any) -> Any:
        return np.asarray(atom.val).astype(self.dtype(atom.aval.dtype))

    def value(self, x: Any) -> Any:
        is_narrow = hasattr(x, "dtype") and self.dtype(x.dtype) != x.dtype
        return jnp.asarray(x).astype(self.dtype(x.dtype)) if is_narrow else x

    def apply(self, equation: Any, xs: list[Any]) -> list[Any]:
        name = equation.primitive.name
        if name == "reduce_precision":
            return xs
        if name.endswith(_FIXED):
            pairs = zip(xs, equation.invars, strict=True)
            xs = [x if x.dtype == v.aval.dtype else x.astype(v.aval.dtype) for x, v in pairs]
            return list(map(self.value, bind(equation, xs, dict(equation.params))))
        return [self._rounded(self.value(y)) for y in super().apply(equation, xs)]

    def _rounded(self, y: Any) -> Any:
        if self._bits is None or getattr(y, "dtype", None) != np.float64:
            return y
        unit, cast = 1 << (52 - self._bits), jax.lax.bitcast_convert_type
        bits = cast(y, np.int64) + np.int64(self._offset * unit)
        rounded = cast(bits & -unit, np.float64)
        return jnp.where(jnp.isfinite(rounded) & jnp.isfinite(y), rounded, y)
