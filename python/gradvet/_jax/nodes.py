"""Opens what JAX programs keep arrays in: containers, pytrees, modules and their methods."""

import dataclasses
import functools
from types import MethodType
from typing import Any

import jax

from gradvet._jax.flax_modules import (
    is_bound_linen,
    is_nnx,
    is_opaque_variable,
    merge_nnx,
    split_nnx,
)
from gradvet._jax.kinds import is_module, is_structured
from gradvet._tree import Node, open_container


@dataclasses.dataclass(frozen=True)
class Variable:
    """Marks a leaf of an nnx module."""

    value: Any
    is_parameter: bool
    """If not, it is state, such as a running mean."""


def open_node(value: Any) -> Node | None:
    """One level of `value`. What is assembled from it shares no mutable state with `value`."""
    if is_nnx(value):
        return _open_nnx(value)
    if is_bound_linen(value):
        module, variables = value.unbind()
        bind = functools.partial(module.bind, rngs=value.scope.rngs, mutable=value.scope.mutable)
        return Node([".variables"], [variables], lambda parts: bind(*parts))
    if is_structured(value):
        return _open_pytree(value)
    if isinstance(value, MethodType) and is_module(value):
        return Node([""], [value.__self__], lambda parts: MethodType(value.__func__, *parts))
    if type(value) is functools.partial and is_module(value):
        args, keywords = value.args, value.keywords
        return Node(
            [""], [value.func], lambda parts: functools.partial(parts[0], *args, **keywords)
        )
    return open_container(value)


def _open_pytree(value: Any) -> Node:
    shape: Any
    pairs, shape = jax.tree_util.tree_flatten_with_path(value, lambda child: child is not value)
    # A method of an equinox module is a pytree around the module.
    steps = [jax.tree_util.keystr(path).removeprefix(".__self__") for path, _ in pairs]
    return Node(steps, [child for _, child in pairs], shape.unflatten)


def _open_nnx(module: Any) -> Node:
    """An nnx module is a graph, so it is opened down to its arrays at once."""
    structure, states = split_nnx(module)
    parameters, others = map(jax.tree_util.tree_leaves_with_path, states)
    steps = ["".join(map(_nnx_step, path)) for path, _ in parameters + others]
    leaves = [
        Variable(leaf.get_raw_value() if is_opaque_variable(leaf) else leaf, i < len(parameters))
        for i, (_, leaf) in enumerate(parameters + others)
    ]
    return Node(steps, leaves, functools.partial(merge_nnx, structure, states))


def _nnx_step(key: Any) -> str:
    """The state is nested dicts of variables. The user knows their keys as attributes."""
    if isinstance(key, jax.tree_util.DictKey):
        return f".{key.key}" if isinstance(key.key, str) else f"[{key.key}]"
    return "" if str(key) == ".value" else str(key)
