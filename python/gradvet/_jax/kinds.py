"""The kinds of value that a JAX program passes around."""

import functools
from types import MethodType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._jax.flax_modules import is_bound_linen, is_nnx

_SPARSE = ("jax.experimental.sparse", "scipy.sparse")


def is_array(value: object) -> bool:
    """Whether `value` is an array of JAX's or NumPy's."""
    return isinstance(value, jax.Array | np.ndarray | np.generic)


def is_key(value: object) -> bool:
    """Whether `value` is a typed random key."""
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def is_ref(value: object) -> bool:
    """Whether `value` is a mutable array. Older versions of JAX have none."""
    return isinstance(value, getattr(jax, "Ref", ()))


def is_floating(value: Any) -> bool:
    """Whether `value` is an array or a `Ref` of real or complex numbers."""
    return (is_array(value) or is_ref(value)) and bool(jnp.issubdtype(value.dtype, jnp.inexact))


def is_number(value: object) -> bool:
    """Whether `value` is a float of Python's or NumPy's, which may be a static argument."""
    return isinstance(value, float | complex | np.inexact)


def is_sparse(value: object) -> bool:
    """Whether `value` is a sparse matrix of JAX's or SciPy's."""
    return type(value).__module__.startswith(_SPARSE)


def is_structured(value: object) -> bool:
    """Whether JAX or Flax knows how to take `value` apart, and it is no plain container."""
    plain = value is None or type(value) in (tuple, list, dict)
    pytree = not plain and not jax.tree_util.all_leaves([value])
    return pytree or is_nnx(value) or is_bound_linen(value)


def is_module(value: Any) -> bool:
    """Whether `value` is a callable that carries its parameters, or a method or partial of one."""
    if isinstance(value, MethodType):
        return is_structured(value.__self__)
    if type(value) is functools.partial:
        return is_module(value.func)
    return callable(value) and is_structured(value)
