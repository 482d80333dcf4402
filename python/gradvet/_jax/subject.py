"""A user's JAX function with its arguments, as the checker's `Function`."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._arrays import DTYPE_NAMES
from gradvet._call import Call
from gradvet._flat import apply
from gradvet._function import Function, Input, Skipped, Stack, Transform
from gradvet._jax import placement
from gradvet._jax.adapter import JAX
from gradvet._jax.function import JIT, JaxFunction, Likeness, to_host
from gradvet._jax.given import Given
from gradvet._jax.host_limits import is_divisible, programs
from gradvet._jax.kinds import is_key, is_number, is_ref
from gradvet._jax.leaves import Leaves
from gradvet._jax.results import Results
from gradvet._jax.script import Origin, Side
from gradvet._jax.stepwise import InXla, Stepwise
from gradvet._jax.surroundings import Surroundings
from gradvet._native import Array, Unsupported
from gradvet._random_state import RandomState, host_sources
from gradvet._warnings import quiet


@contextlib.contextmanager
def subject(call: Call, reference: Callable[..., Any] | None = None) -> Iterator["Subject"]:
    """The function to check. On leaving, all that it reaches is as it was."""
    __tracebackhide__ = True
    with contextlib.ExitStack() as undo:
        # The checker uses each key many times, and keeps its arrays on the host. Like all of
        # JAX's scopes, these hold for this thread alone.
        undo.enter_context(jax.debug_key_reuse(False))
        undo.enter_context(jax.transfer_guard("allow"))
        checked = Subject(Leaves(call), undo)
        given = Given(checked.leaves)
        checked.call_first(given.arrays(), given.arrays(with_floats=True))
        trusted = None
        if reference is not None:
            trusted = Subject(Leaves(dataclasses.replace(call, fn=reference)), undo)
            given.share_with(trusted.leaves)
            trusted.call_first(*(given.for_reference(given.arrays(f)) for f in (False, True)))
        # Exploring meets NaNs on purpose.
        undo.enter_context(jax.debug_nans(False))
        undo.enter_context(jax.debug_infs(False))
        undo.enter_context(_unlogged_callbacks())
        with quiet():
            with checked.kept(), trusted.kept() if trusted else contextlib.nullcontext():
                given.sort_floats(checked.outputs, trusted.outputs if trusted else None)
            inputs = given.inputs()
            checked.prepare(inputs, given.positions())
            if trusted is not None:
                trusted.prepare(inputs, given.positions(of_reference=True))
        checked.reference = trusted
        checked.skipped[:0] = given.skipped()
        checked.origin = Origin(checked.side(), trusted.side() if trusted else None)
        yield checked


@contextlib.contextmanager
def _unlogged_callbacks() -> Iterator[None]:
    """JAX logs what a callback raises, and raises it too. equinox refuses a point in that way."""

    def unless_raised(record: logging.LogRecord) -> bool:
        return record.exc_info is None

    logger = logging.getLogger("jax._src.callback")
    logger.addFilter(unless_raised)
    try:
        yield
    finally:
        logger.removeFilter(unless_raised)


class Subject(JaxFunction):
    """Calls the user's function on fresh arrays and modules, with the same random state."""

    origin: Origin

    def __init__(self, leaves: Leaves, undo: contextlib.ExitStack) -> None:
        super().__init__(self._flat)
        self.leaves = leaves
        self.compilers = [JIT._replace(is_own=JAX.is_compiled(leaves.call.fn))]
        self.reference: Function | None = None
        self.inputs: list[Input] = []
        self.positions: Sequence[int] = ()
        """The leaf that each input replaces."""
        self._surroundings = Surroundings(leaves)
        self.kept = self._surroundings.kept
        undo.callback(self._surroundings.restore)
        self.skipped: list[Skipped] = list(self._surroundings.skipped)
        self._random = RandomState(host_sources(leaves.call.reachable()))
        undo.callback(self._random.restore)
        self._home = None
        self.first = Results(None)
        """The results at the given input."""
        self._draws = False

    def call_first(
        self, arrays: Mapping[int, jax.Array], with_floats: Mapping[int, jax.Array]
    ) -> None:
        """Calls the function as the user would, so that its exception comes through."""
        __tracebackhide__ = True
        try:
            self._name_results(arrays)
        except (AttributeError, TypeError):
            if len(with_floats) == len(arrays):
                raise
            # `jax.grad` makes an array of a float, and the function may count on that.
            self._name_results(with_floats)
        # A generator of NumPy's is rewound for each call, and may be every thread's.
        self._surroundings.takes_turns = bool(self._random.note_use())
        self._home = placement.home([*self.leaves.contents, *self.first.arrays])
        self.eager = self._surroundings.caches.in_use()

    def _name_results(self, inputs: Mapping[int, jax.Array]) -> None:
        __tracebackhide__ = True
        with self.kept():
            self.first = Results(self.leaves.run(inputs))

    def outputs(self, inputs: Mapping[int, jax.Array]) -> list[jax.Array]:
        """The results, with `inputs` for some leaves."""
        self._random.rewind()
        results = Results(self.leaves.run(inputs))
        # A closure among the results shows what it depends on only under a transform.
        self.skipped += [skipped for skipped in results.skipped if skipped not in self.skipped]
        return [placement.gathered(y, self._home) for y in results.arrays]

    def _flat(self, xs: Sequence[jax.Array]) -> list[jax.Array]:
        return self.outputs(dict(zip(self.positions, xs, strict=True)))

    def prepare(self, inputs: list[Input], positions: Sequence[int]) -> None:
        """Learns whether the function draws random numbers, and whether it may be compiled."""
        self.inputs, self.positions = inputs, positions
        values = [to_host(given.array) for given in inputs]
        if any(is_number(self.leaves.values[position]) for position in positions):
            # What is computed from floats alone is an array only now.
            self._name_results(dict(zip(positions, map(jnp.asarray, values), strict=True)))
        self._draws = any(map(is_key, [*self.leaves.contents, *self.leaves.call.reachable()]))
        if self.eager:
            return
        try:
            traced = self._trace(self._flat, values)
        except Exception:
            self.eager = True
            return
        self._draws = "random_bits" in _text(traced)
        self.bounded = _indexes_within_bounds(traced, values)
        shapes = traced.out_avals
        wrt = tuple(i for i, given in enumerate(inputs) if given.differentiable)
        outputs = tuple(i for i, y in enumerate(shapes) if jnp.issubdtype(y.dtype, jnp.inexact))
        gradient = apply(self._flat, [Transform("reverse", wrt, outputs)], JAX)
        values += [np.zeros(shapes[i].shape, shapes[i].dtype) for i in outputs]
        # Compiling would freeze any state that the function keeps in Python, and so hide it.
        with contextlib.suppress(Exception):
            first, second = (_fingerprint(self._trace(gradient, values)) for _ in range(2))
            self.eager = first != second

    def side(self) -> Side:
        """What a script needs of this function."""
        return Side(self.leaves.call, self.positions, self.first)

    def _trace(self, f: Callable[..., Any], values: Sequence[Any]) -> Any:
        """A fresh trace of `f`. It shows the Refs that are closed over, however deep."""
        with self.kept():
            traced = jax.make_jaxpr(functools.partial(f))(self.place(list(values)))
        for program in programs(traced):
            self._surroundings.keep(getattr(program, "consts", ()))
        return traced

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        pairs = zip(inputs, self.inputs, strict=False)
        if self._draws and any(array.dtype != given.array.dtype for array, given in pairs):
            raise Unsupported("a key gives other random numbers in another dtype")
        with self.kept():
            return super().evaluate(stack, inputs)

    def likeness(self, values: Sequence[Any]) -> Likeness:
        pairs = list(zip(values, (given.array for given in self.inputs), strict=False))
        if any(list(value.shape) != given.shape for value, given in pairs):
            return Likeness.NONE
        same_dtypes = all(DTYPE_NAMES[value.dtype.name] == given.dtype for value, given in pairs)
        return Likeness.TYPES if same_dtypes else Likeness.SHAPES

    def place(self, values: list[np.ndarray[Any, Any]]) -> Sequence[Any]:
        return values if self._home is None else list(jax.device_put(values, self._home))

    def output_name(self, index: int) -> str | None:
        return self.first.paths[index] if index < len(self.first.paths) else None


def _indexes_within_bounds(traced: Any, values: Sequence[Any]) -> bool:
    """Whether it reads at positions, all in bounds. A resampler reads beyond, and masks that."""
    if "gather" not in _text(traced) or not is_divisible(traced):
        return False
    try:
        Stepwise(traced, InXla.ARITHMETIC, bounded=True)(values)
    except Exception:
        return False
    return True


def _text(traced: Any) -> str:
    return str(traced.jaxpr.pretty_print(use_color=False))


def _fingerprint(traced: Any) -> tuple[str, list[bytes]]:
    """The program and its constants."""
    constants = [c for c in traced.consts if not (is_key(c) or is_ref(c))]
    return _text(traced), [np.asarray(c).tobytes() for c in constants]
