"""A call taken apart into its arrays and floats, and made again with others in their place."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._call import Call
from gradvet._jax.kinds import is_array, is_floating, is_module, is_number, is_ref, is_sparse
from gradvet._jax.nodes import Variable, open_node
from gradvet._jax.objects import contents, is_part, open_if_copyable
from gradvet._jax.placement import sharded_like
from gradvet._jax.script_steps import weak
from gradvet._tree import Node, Opener, Tree


def _is_leaf(value: object) -> bool:
    kinds = (is_array, is_number, is_ref, is_sparse)
    return isinstance(value, Variable) or any(is_kind(value) for is_kind in kinds)


def open_argument(value: Any) -> Node | None:
    """Opens whatever can be put together again with other arrays."""
    return open_node(value) or open_if_copyable(value)


class Leaves:
    """The leaves of the arguments, and then those of the function if it is a module."""

    def __init__(self, call: Call, opener: Opener = open_argument) -> None:
        __tracebackhide__ = True
        self.call = call
        self._arguments = call.arguments(_is_leaf, opener)
        self._module = Tree([("", call.fn)] if is_module(call.fn) else [], _is_leaf, opener)
        found = self._arguments.leaves + self._module.leaves
        self.values = [leaf.value if isinstance(leaf, Variable) else leaf for leaf in found]
        marked = {i: leaf for i, leaf in enumerate(found) if isinstance(leaf, Variable)}
        self.parameters = {index for index, leaf in marked.items() if leaf.is_parameter}
        self.state = marked.keys() - self.parameters
        """The leaves of nnx modules that are not `parameters`."""
        self.own = range(len(self._arguments.leaves), len(found))
        """The leaves of the function."""
        positional = dataclasses.replace(call, kwargs={}).arguments(_is_leaf, opener)
        self.keywords = range(len(positional.leaves), self.own.start)
        """The leaves of the keyword arguments."""
        self.paths = list(self._arguments.paths)
        for path in _own_paths(call.fn, self._module):
            short = path.removeprefix(".")
            self.paths.append(short if short != path and short not in self.paths else f"self{path}")
        for path, value in zip(self.paths, self.values, strict=True):
            if isinstance(value, jax.core.Tracer):
                raise TypeError(f"`{path}` is a tracer: check outside `jit`, `grad` and `vmap`")
        self.contents = [value[...] if is_ref(value) else value for value in self.values]
        """The values, with each `Ref` read."""

    def locked_away(self) -> list[str]:
        """The paths of floating arrays in objects that could not be opened."""
        others = self._arguments.others + self._module.others
        found = [each for other in others for each in contents(*other)]
        parts = [(path, held) for path, held, _ in found if is_part(held)]
        return [path for path, part in parts if any(map(is_floating, jax.tree.leaves(part)))]

    def rebuild(self, values: list[Any]) -> tuple[Any, list[Any]]:
        """The function and the roots of the arguments, with `values` as their leaves."""
        fn, *_ = self._module.rebuild(values[self.own.start :]) or [self.call.fn]
        return fn, self._arguments.rebuild(values[: self.own.start])

    def run(self, inputs: Mapping[int, jax.Array]) -> Any:
        """Calls the function with `inputs` for some leaves, and copies of the others."""
        __tracebackhide__ = True
        # The state of a module follows its parameters into a wider dtype.
        dtypes = {getattr(self.contents[i], "dtype", None): x.dtype for i, x in inputs.items()}
        values = []
        for index, (value, given) in enumerate(zip(self.values, self.contents, strict=True)):
            if index in inputs:
                fresh = _standing_for(given, inputs[index])
            else:
                fresh = _copy(given, dtypes if index in self.state or is_ref(value) else {})
            values.append(jax.new_ref(fresh) if is_ref(value) else fresh)
        fn, roots = self.rebuild(values)
        return dataclasses.replace(self.call, fn=fn).run(roots)


def _own_paths(fn: Any, module: Tree) -> list[str]:
    """A wrapper such as equinox's `filter_jit` has flat leaves, which its module has names for."""
    wrapped = getattr(fn, "__wrapped__", None) if module.leaves else None
    inner = Tree([("", wrapped)], is_array, open_node)
    named = dict(zip(map(id, inner.leaves), inner.paths, strict=True))
    pairs = zip(module.paths, module.leaves, strict=True)
    return [named.get(id(leaf), path) for path, leaf in pairs]


def is_weak(given: Any) -> bool:
    """Whether `given` takes the dtype of the arrays that it meets."""
    return type(given) in (float, complex) or getattr(given, "weak_type", False)


def _standing_for(given: Any, x: jax.Array) -> jax.Array:
    """`x`, with what else JAX counts in the type of `given`."""
    # The function may donate its argument.
    x = x if isinstance(x, jax.core.Tracer) else jnp.array(x)
    return sharded_like(given, weak(x) if is_weak(given) else x)


def _copy(given: Any, dtypes: Mapping[Any, Any]) -> Any:
    if not isinstance(given, jax.Array | np.ndarray):
        return given
    with jax.ensure_compile_time_eval():
        dtype = dtypes.get(given.dtype, given.dtype)
        return given.copy() if dtype == given.dtype else given.astype(dtype)
