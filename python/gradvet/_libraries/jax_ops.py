"""How each operator of the catalog is called in JAX."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.scipy import special

from gradvet._libraries.catalog import Implementation, Op, Variant
from gradvet._native import Unsupported

_UNARY: dict[str, Callable[[Array], Array]] = {
    "digamma": special.digamma,
    "sin": jnp.sin,
    "sinc": jnp.sinc,
}


def implementations(op: Op) -> Sequence[Implementation]:
    """JAX's implementations of `op`, the main one first."""
    if op.name not in _UNARY:
        raise Unsupported("the table of JAX's operators lacks it")
    return [Implementation(f"jax.{op.name}", op.dtypes)]


def function(op: Op, variant: Variant) -> Callable[[Mapping[str, Any]], Sequence[Array]]:
    """A function from the arguments, by name, to the outputs."""
    return lambda args: [_UNARY[op.name](args["input"])]
