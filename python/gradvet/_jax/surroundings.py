"""What a function closes over: modules, which are constants to it, and state that it may change."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax

from gradvet._call import Call
from gradvet._function import Skipped
from gradvet._jax.caches import Caches
from gradvet._jax.flax_modules import as_graph, is_nnx, is_nnx_variable, is_opaque_variable
from gradvet._jax.kinds import is_floating, is_module, is_ref, is_structured
from gradvet._jax.leaves import Leaves
from gradvet._jax.objects import contents, plain_tables
from gradvet._reach import Walk
from gradvet._tables import Snapshot

_CLOSED_OVER = "the function closes over it, so it is held constant: pass it as an argument"

# Checks in several threads may close over the same state, and must not see it half changed.
_TURN = threading.RLock()


class Surroundings:
    """What a function reaches other than through its leaves."""

    def __init__(self, leaves: Leaves) -> None:
        self._mutable: dict[int, Any] = {}
        self.takes_turns = False
        """Whether calls must not overlap those of other checks, even with no state to keep."""
        self._known = {id(leaves.values[index]) for index in leaves.own}
        fn = leaves.call.fn
        passed = [("self", leaves.call.owner), *leaves.call.named_arguments()]
        # The methods of a module may use globals, and an argument may be a function.
        code = [(path, type(value) if is_structured(value) else value) for path, value in passed]
        code = [(path, value) for path, value in code if callable(value)]
        reached = Walk(plain_tables).captures([("self", fn), *code])
        self.caches = Caches(reached)
        owned = contents("self", leaves.call.owner)
        self._attributes = Snapshot(table for found in owned for table in found.tables)
        constants = [path for path, value, _ in owned if is_floating(value)]
        for path, value, _ in reached:
            if is_nnx(value) or is_module(value):
                constants += [path] if self._adopt(value) else []
            else:
                self.keep([value])
        self.skipped = [Skipped(path, _CLOSED_OVER, requires_gradient=False) for path in constants]

    def _adopt(self, module: Any) -> bool:
        """Keeps a module's state. True if it has parameters that were not seen before."""
        new = [v for v in Leaves(Call(id, [module], {})).values if id(v) not in self._known]
        self._known.update(map(id, new))
        self.keep(new)
        if new and is_nnx(module):
            self.keep(node for _, node in as_graph("iter_graph")(module))
        return any(map(is_floating, new))

    def keep(self, values: Iterable[Any]) -> None:
        """From now on, undoes changes to the Refs and the objects of nnx among `values`."""
        for value in values:
            if is_ref(value) or is_nnx(value) or is_nnx_variable(value):
                self._mutable[id(value)] = value

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Undoes what one call changes."""
        with contextlib.ExitStack() as undo:
            if self._mutable or self.takes_turns:
                undo.enter_context(_TURN)
            for value in self._mutable.values():
                undo.callback(_restorer(value))
            undo.callback(self.caches.forget, jax.core.Tracer)
            yield

    def restore(self) -> None:
        """Undoes what the whole check has changed."""
        self.caches.forget(jax.Array)
        self._attributes.restore()


def _restorer(value: Any) -> Callable[[], object]:
    if is_ref(value):
        return functools.partial(value.__setitem__, ..., value[...])
    if is_opaque_variable(value):
        return functools.partial(value.set_raw_value, value.get_raw_value())
    if is_nnx_variable(value):
        return functools.partial(value.__setstate__, value.__getstate__())
    attributes = dict(vars(value))

    def restore() -> None:
        for added in vars(value).keys() - attributes.keys():
            del vars(value)[added]
        vars(value).update(attributes)

    return restore
