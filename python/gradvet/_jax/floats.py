"""Tells the Python floats that a function can be differentiated in from those that are settings."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._function import first_sentence
from gradvet._jax.function import needs_values
from gradvet._jax.kinds import is_floating

Outputs = Callable[[Mapping[int, jax.Array]], Sequence[jax.Array]]
"""The function, given arrays to stand for some of its floats."""

NO_GRADIENT = "it is a Python float to which the function gives no gradient"


def without_gradient(f: Outputs, floats: Mapping[int, Any]) -> dict[int, str]:
    """Those of the floats that reverse mode refuses or passes by, each with the reason."""
    if not floats:
        return {}
    traceable = False
    with contextlib.suppress(Exception):
        jax.eval_shape(lambda: f({}))
        traceable = True
    reached: set[int] = set()

    def pull_back(xs: Mapping[int, jax.Array]) -> None:
        def watched(xs: Mapping[int, jax.Array]) -> list[jax.Array]:
            ys = f({index: _watch(index, reached)(x) for index, x in xs.items()})
            return list(filter(is_floating, ys))

        ys, pullback = jax.vjp(watched, xs)
        pullback(ys)

    # A float must not cost the function its tracing, on which `vmap` and speed depend.
    refusals = refused(
        lambda xs: jax.eval_shape(pull_back, xs) if traceable else pull_back(xs), floats
    )
    return {index: NO_GRADIENT for index in floats if index not in reached} | refusals


def only_whole(f: Outputs, floats: Mapping[int, Any]) -> dict[int, str]:
    """Those of the floats that must be whole numbers, as the exponent of a negative base must."""

    def nans(xs: Mapping[int, jax.Array]) -> int:
        return sum(int(np.isnan(np.asarray(y)).sum()) for y in f(xs) if is_floating(y))

    found = {}
    for index, value in floats.items():
        halfway = (jnp.array(value + half) for half in (0.5, -0.5))
        # A function that raises there checks its arguments, and may well take a smaller step.
        with contextlib.suppress(Exception):
            if value == round(value) and all(nans({index: x}) > nans({}) for x in halfway):
                found[index] = "it is a Python float that must be a whole number"
    return found


def refused(
    attempt: Callable[[Mapping[int, jax.Array]], object], floats: Mapping[int, Any]
) -> dict[int, str]:
    """Those of the floats for which `attempt` raises when they are arrays, found by halving."""
    if not floats:
        return {}
    try:
        attempt({index: jnp.array(value) for index, value in floats.items()})
    except Exception as error:
        items = list(floats.items())
        if len(items) > 1:
            half = len(items) // 2
            return refused(attempt, dict(items[:half])) | refused(attempt, dict(items[half:]))
        why = "its value is needed in Python" if needs_values(error) else first_sentence(error)
        return {items[0][0]: f"it is a Python float that must stay one: {why}"}
    return {}


def _watch(index: int, reached: set[int]) -> Any:
    """The identity. `None` from a rule and `stop_gradient` come to it as a symbolic zero."""

    def backward(_: None, cotangent: Any) -> tuple[None]:
        if not isinstance(cotangent, jax.custom_derivatives.SymbolicZero):
            reached.add(index)
        return (None,)

    identity: Any = jax.custom_vjp(lambda x: x)
    identity.defvjp(lambda x: (x.value, None), backward, symbolic_zeros=True)
    return identity
