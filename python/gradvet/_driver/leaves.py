"""A call taken apart into an adapter's arrays, and made again with others in their place."""

import contextlib
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from gradvet._arrays import DTYPE_NAMES
from gradvet._call import Call, captured
from gradvet._function import Skipped
from gradvet._tree import Node, Tree, open_container
from gradvet.adapter import Adapter


class Module(NamedTuple):
    """A module that the call reaches."""

    value: Any
    places: dict[str, int]
    """The position among the leaves of each parameter, by its name."""


class Leaves:
    """The arrays among the arguments, and then the parameters of the modules."""

    def __init__(self, call: Call, adapter: Adapter[Any]) -> None:
        self.call, self.adapter = call, adapter
        self.skipped: list[Skipped] = []
        self.arguments = call.arguments(self._is_input, self.open)
        self.paths, self.values = list(self.arguments.paths), list(self.arguments.leaves)
        self.modules: list[Module] = []
        for path, value in self.arguments.others:
            if adapter.is_array(value) and "float" in adapter.dtype(value):
                self.skipped.append(Skipped(path, f"gradvet has no {adapter.dtype(value)}", True))
        known: dict[int, int] = {}
        for prefix, module in self._candidates():
            parameters = adapter.parameters(module)
            if parameters is None or any(module is it.value for it in self.modules):
                continue
            # Tied weights are one input.
            for name, x in parameters.items():
                if known.setdefault(id(x), len(self.values)) == len(self.values):
                    self.paths.append(prefix + name)
                    self.values.append(x)
            self.modules.append(Module(module, {n: known[id(x)] for n, x in parameters.items()}))

    def _candidates(self) -> Iterator[tuple[str, Any]]:
        """What may be a module: the function, an argument, or a variable that it uses."""
        fn = self.call.fn
        yield "", self.call.owner
        variables = captured(fn).items() if isinstance(fn, FunctionType) else ()
        for path, value in (*self.arguments.others, *variables):
            yield f"{path}.", value

    def _is_input(self, value: object) -> bool:
        return self.adapter.is_array(value) and self.adapter.dtype(value) in DTYPE_NAMES

    def open(self, value: Any) -> Node | None:
        """Opens a pytree or a container. A module stays whole, even if it is a dict."""
        if self.adapter.parameters(value) is not None:
            return None
        own = self.adapter.children(value)
        if own is None:
            return open_container(value)
        return Node([f".{name}" for name in own[0]], list(own[0].values()), own[1])

    @property
    def held(self) -> range:
        """The positions of the parameters."""
        return range(len(self.arguments.leaves), len(self.values))

    def run(self, xs: Sequence[Any]) -> Any:
        """The function's result, with `xs` as the leaves."""
        __tracebackhide__ = True
        with contextlib.ExitStack() as scope:
            for module, places in self.modules:
                parameters = {name: xs[at] for name, at in places.items()}
                scope.enter_context(self.adapter.using(module, parameters))
            return self.call.run(self.arguments.rebuild(xs[: self.held.start]))

    def outputs(self, result: Any) -> Tree:
        """The arrays in `result`."""
        return Tree([("output", result)], self.adapter.is_array, self.open)
