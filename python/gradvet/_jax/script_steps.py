"""Pieces of a script for JAX. They are copied into it."""

import copy
from collections.abc import Sequence
from typing import Any

import jax

from gradvet._jax.flax_modules import merge_nnx, split_nnx


def weak(x: Any) -> Any:
    """`x`, made to take the dtype of the arrays that it meets, as a Python float does."""
    convert = jax.lax.convert_element_type_p
    return convert.bind(x, new_dtype=x.dtype, weak_type=True, sharding=None)


def with_children(tree: Any, new: Sequence[Any]) -> Any:
    """A pytree, with other values one level down."""
    return jax.tree.unflatten(jax.tree.structure(tree, lambda part: part is not tree), new)


def children(tree: Any) -> list[Any]:
    return jax.tree.leaves(tree, lambda part: part is not tree)


def with_parts(holder: Any, old: Sequence[Any], new: Sequence[Any]) -> Any:
    """A copy of an object, with some of what it holds replaced."""
    return copy.deepcopy(holder, {id(part): other for part, other in zip(old, new, strict=True)})


def with_variables(module: Any, new: Sequence[Any]) -> Any:
    """A copy of an nnx module, with other values for its parameters and then its state."""
    structure, states = split_nnx(module)
    return merge_nnx(structure, states, new)
