"""The arrays that a function returns."""

import functools
from types import FunctionType
from typing import Any

import jax
import jax.numpy as jnp

from gradvet._arrays import DTYPE_NAMES
from gradvet._call import captured
from gradvet._function import Skipped
from gradvet._jax.kinds import is_array, is_floating, is_ref
from gradvet._jax.nodes import Variable, open_node
from gradvet._jax.objects import contents, open_object
from gradvet._tree import Tree

IS_STATE = "it is state, and no parameter"
_IS_CLOSURE = "it is a function that holds arrays: return the arrays themselves"


def unknown_dtype(path: str, value: Any) -> Skipped | None:
    """Why a floating array, such as one in fp8, cannot be judged."""
    if is_floating(value) and value.dtype.name not in DTYPE_NAMES:
        return Skipped(path, f"gradvet has no {value.dtype.name}", requires_gradient=True)
    return None


class Results:
    """The outputs by path. Random keys and the state of a module are none."""

    def __init__(self, result: Any) -> None:
        tree = Tree([("output", result)], _is_leaf, lambda y: open_node(y) or open_object(y))
        self.result = result
        self.paths: list[str] = []
        self.arrays: list[jax.Array] = []
        self.skipped: list[Skipped] = []
        for path, held in tree.others:
            if _is_computed_closure(held):
                self.skipped.append(Skipped(path, _IS_CLOSURE, requires_gradient=True))
        for path, found in zip(tree.paths, tree.leaves, strict=True):
            leaf = found.value if isinstance(found, Variable) else found
            if isinstance(found, Variable) and not (found.is_parameter and _is_leaf(leaf)):
                if is_floating(leaf):
                    self.skipped.append(Skipped(path, IS_STATE, requires_gradient=False))
            elif unknown := unknown_dtype(path, leaf):
                self.skipped.append(unknown)
            elif jnp.issubdtype(leaf.dtype, jnp.number) or leaf.dtype == bool:
                self.paths.append(path)
                self.arrays.append(leaf[...] if is_ref(leaf) else jnp.asarray(leaf))


def _is_leaf(value: object) -> bool:
    return is_array(value) or is_ref(value) or isinstance(value, Variable)


def _is_computed_closure(value: Any) -> bool:
    """Whether `value` is a function around arrays that are being differentiated or traced."""
    if isinstance(value, functools.partial):
        held = [*value.args, *value.keywords.values()]
    else:
        held = list(captured(value).values()) if isinstance(value, FunctionType) else []
    held = [each.value for each in contents("", held)]
    return any(isinstance(y, jax.core.Tracer) and is_floating(y) for y in held)
