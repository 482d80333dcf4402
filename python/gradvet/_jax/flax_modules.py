"""Takes Flax's modules apart. Scripts copy these functions, so they use nothing of gradvet."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax


def is_nnx(value: object) -> bool:
    """Whether `value` is a module, an optimizer, a set of random streams or the like."""
    nnx = sys.modules.get("flax.nnx")
    return nnx is not None and isinstance(value, getattr(nnx, "Pytree", None) or nnx.Object)


def is_nnx_variable(value: object) -> bool:
    """Whether `value` is the box in which nnx keeps a parameter or a piece of state."""
    return isinstance(value, getattr(sys.modules.get("flax.nnx"), "Variable", ()))


def is_opaque_variable(value: object) -> bool:
    """Whether `value` is a variable made with `hijax=True`, which is a leaf and no pytree."""
    return is_nnx_variable(value) and getattr(value, "hijax", False)


def reboxed(old: Any, value: Any) -> Any:
    """`value`, in a new variable if the leaf that it replaces is one."""
    opaque = is_opaque_variable(old)
    return old.var_type.from_metadata(value, dict(old.get_metadata())) if opaque else value


def is_linen(value: object) -> bool:
    """Whether `value` is a module of Flax's older interface."""
    return isinstance(value, getattr(sys.modules.get("flax.linen"), "Module", ()))


def is_bound_linen(value: Any) -> bool:
    """Whether `value` is a linen module that carries its variables."""
    return is_linen(value) and value.scope is not None


def as_graph(name: str) -> Callable[..., Any]:
    """A function of nnx, set to keep shared variables shared whatever the user's default."""
    function: Callable[..., Any] = getattr(importlib.import_module("flax.nnx"), name)
    has_modes = "graph" in inspect.signature(function).parameters
    return functools.partial(function, graph=True) if has_modes else function


def split_nnx(module: Any) -> tuple[Any, Any]:
    """The structure of a module, and a pair of pytrees: its parameters and its other state."""
    structure, *states = as_graph("split")(module, importlib.import_module("flax.nnx").Param, ...)
    return structure, states


def merge_nnx(structure: Any, states: Any, leaves: Sequence[Any]) -> Any:
    """A new module from the parts that `split_nnx` gave, with other leaves."""
    old, shape = jax.tree.flatten(states)
    states = jax.tree.unflatten(shape, list(map(reboxed, old, leaves)))
    return importlib.import_module("flax.nnx").merge(structure, *states)
