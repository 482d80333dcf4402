"""A user's JAX function with its arguments, as the checker's `Function`."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._arrays import DTYPE_NAMES, is_differentiable
from gradvet._call import Call
from gradvet._check import quiet
from gradvet._function import Function, Input, Stack, Transform
from gradvet._jax.function import JaxFunction, is_key, to_array, to_host
from gradvet._jax.script import Origin
from gradvet._jax.stepwise import Stepwise
from gradvet._jax.transforms import apply
from gradvet._native import Array, Unsupported
from gradvet._random_state import RandomState, host_sources
from gradvet._tree import Node, Tree, open_container


@contextlib.contextmanager
def subject(call: Call, reference: Callable[..., Any] | None = None) -> Iterator["Subject"]:
    """The function to check. On leaving, the random state is as it was."""
    __tracebackhide__ = True
    with contextlib.ExitStack() as undo:
        arguments = _arguments(call)
        checked = Subject(call, arguments, undo)
        checked.origin = Origin(call, arguments, reference)
        if reference is not None:
            checked.reference = Subject(dataclasses.replace(call, fn=reference), arguments, undo)
        # Exploring meets NaNs on purpose.
        with jax.debug_nans(False), jax.debug_infs(False):
            yield checked


def takes_host_values(call: Call) -> bool:
    """Whether the call has NumPy arrays or Python numbers to differentiate."""
    return bool(_arguments(call).leaves)


def _open(value: Any) -> Node | None:
    """Opens a plain container, or a class that is registered as a pytree."""
    if type(value) in (tuple, list, dict) or jax.tree_util.all_leaves([value]):
        return open_container(value)
    shape: Any
    pairs, shape = jax.tree_util.tree_flatten_with_path(value, lambda child: child is not value)
    if not pairs:
        return None
    steps = [jax.tree_util.keystr(path) for path, _ in pairs]
    return Node(steps, [child for _, child in pairs], shape.unflatten)


def _is_array(value: object) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic)


def _is_input(value: Any) -> bool:
    """Whether the checker can hold `value`. A random key passes through, and so stays the same."""
    if not _is_array(value) or isinstance(value, np.integer | np.bool_):
        return False
    raw_key = value.dtype == np.uint32 and value.shape[-1:] == (2,)
    return value.dtype.name in DTYPE_NAMES and not raw_key


def _arguments(call: Call) -> Tree:
    """The arrays among the arguments; if none is floating, Python's floats too."""
    sparse = call.arguments(lambda leaf: type(leaf).__module__.startswith(_SPARSE), _open)
    if sparse.paths:
        raise TypeError(
            f"`{sparse.paths[0]}` is sparse: pass `.todense()` of it, and convert inside the "
            "function"
        )
    arrays = call.arguments(_is_input, _open)
    if any(jnp.issubdtype(leaf.dtype, jnp.inexact) for leaf in arrays.leaves):
        return arrays
    return call.arguments(lambda leaf: _is_input(leaf) or isinstance(leaf, float | complex), _open)


_SPARSE = ("jax.experimental.sparse", "scipy.sparse")


class Subject(JaxFunction):
    """Calls the user's function on fresh arrays, with the same random state each time."""

    def __init__(self, call: Call, arguments: Tree, undo: contextlib.ExitStack) -> None:
        __tracebackhide__ = True
        super().__init__(self._flat)
        self.reference: Function | None = None
        self.origin = Origin(call, arguments)
        self._call, self._arguments = call, arguments
        for path, leaf in zip(arguments.paths, arguments.leaves, strict=True):
            if isinstance(leaf, jax.core.Tracer):
                raise TypeError(f"`{path}` is a tracer: check outside `jit`, `grad` and `vmap`")
        given = [jnp.array(leaf) for leaf in arguments.leaves]
        arrays = list(map(to_array, given))
        differentiable = [is_differentiable(array.dtype) for array in arrays]
        self.inputs = list(map(Input, arguments.paths, arrays, differentiable))
        self._device = next((d for x in given if x.committed for d in x.devices()), None)
        self._random = RandomState(host_sources(call.reachable()))
        undo.callback(self._random.restore)
        self._output_names = self._results(given).paths
        self._random.note_use()
        self._draws = False
        with quiet():
            self._look_around()

    def _look_around(self) -> None:
        """Learns whether the function draws random numbers, and whether it may be compiled."""
        values = [to_host(given.array) for given in self.inputs]
        self._draws = any(is_key(value) for value in self._call.reachable())
        try:
            shapes = jax.eval_shape(lambda xs: self._flat(xs), values)
            self._draws = "random_bits" in _traced(self._flat, values)[0]
        except Exception:
            self.eager = True
            return
        self.bounded = _indexes_within_bounds(self._flat, values)
        wrt = tuple(i for i, given in enumerate(self.inputs) if given.differentiable)
        outputs = tuple(i for i, y in enumerate(shapes) if jnp.issubdtype(y.dtype, jnp.inexact))
        gradient = apply(self._flat, Transform("reverse", wrt, outputs))
        values += [np.zeros(shapes[i].shape, shapes[i].dtype) for i in outputs]
        # Compiling would freeze any state that the function keeps in Python, and so hide it.
        with contextlib.suppress(Exception):
            self.eager = _traced(gradient, values) != _traced(gradient, values)

    def _results(self, xs: Sequence[jax.Array]) -> Tree:
        __tracebackhide__ = True
        self._random.rewind()
        result = self._call.run(self._arguments.rebuild(xs))
        return Tree([("output", result)], lambda y: _is_array(y) and not is_key(y), _open)

    def _flat(self, xs: Sequence[jax.Array]) -> list[jax.Array]:
        return [jnp.asarray(y) for y in self._results(xs).leaves]

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        pairs = zip(inputs, self.inputs, strict=False)
        if self._draws and any(array.dtype != given.array.dtype for array, given in pairs):
            raise Unsupported("a key gives other random numbers in another dtype")
        return super().evaluate(stack, inputs)

    def compiles_whole(self, stack: Stack, values: Sequence[Any]) -> bool:
        # The function and its first derivatives, as they are given, run as the user runs them.
        pairs = zip(values, self.inputs, strict=False)
        given = all(
            (DTYPE_NAMES[value.dtype.name], value.shape)
            == (own.array.dtype, tuple(own.array.shape))
            for value, own in pairs
        )
        if self.bounded and not (given or stack):
            return False
        return (given and len(stack) <= 1) or super().compiles_whole(stack, values)

    def place(self, values: list[np.ndarray[Any, Any]]) -> Sequence[Any]:
        return values if self._device is None else list(jax.device_put(values, self._device))

    def output_name(self, index: int) -> str | None:
        return self._output_names[index] if index < len(self._output_names) else None


def _indexes_within_bounds(f: Callable[..., Any], values: Sequence[Any]) -> bool:
    """Whether `f` reads at positions, all in bounds. A resampler reads beyond, and masks that."""
    traced = jax.make_jaxpr(functools.partial(f))(values)
    if "gather" not in traced.jaxpr.pretty_print(use_color=False):
        return False
    try:
        Stepwise(traced, plain=True, bounded=True)(values)
    except IndexError:
        return False
    return True


def _traced(f: Callable[..., Any], values: Sequence[Any]) -> tuple[str, list[bytes]]:
    """The program and the constants of a fresh trace of `f`."""
    traced = jax.make_jaxpr(functools.partial(f))(values)
    constants = [np.asarray(c).tobytes() for c in traced.consts if not is_key(c)]
    return traced.jaxpr.pretty_print(use_color=False), constants
