"""The calls of modules and custom functions in a step, with numbers that hold through all runs."""

import inspect
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from torch import nn

_GENERATED = "GeneratedBackwardFor_"


@dataclass(eq=False)
class Site:
    """One call. The outermost stands for the user's function together with its loss."""

    number: int
    parent: "Site | None"
    callee: Any
    """A module, or the class of a custom function."""
    path: str
    """That of the module, or of the one that calls the function."""

    @property
    def is_function(self) -> bool:
        return isinstance(self.callee, type)

    @property
    def code(self) -> type:
        """What all calls of the same code share."""
        return self.callee if isinstance(self.callee, type) else type(self.callee)

    def location(self, detail: str | None = None) -> str:
        """The path, and in brackets `detail` or else the code that runs."""
        owner = self.parent if self.is_function and self.parent else self
        name = self.path or (owner.code.__name__ if owner.parent else "outside all modules")
        if detail is None and self.is_function:
            detail = _with_source(*_backward_of(self.code))
        elif detail is None and self.parent:
            detail = _with_source(self.code.__name__, getattr(self.code, "forward", None))
        return f"{name} ({detail})" if detail else name


class Calls:
    """Numbers the calls and the taps as they are first met."""

    def __init__(self, modules: Iterable[tuple[str, nn.Module]], parameters: int) -> None:
        self.paths = {id(module): path for path, module in reversed(list(modules))}
        self.sites = [Site(0, None, None, "")]
        self._sites: dict[Hashable, Site] = {}
        self._taps: dict[Hashable, int] = {}
        self._parameters = parameters
        self.takers: dict[int, Site] = {}
        """The call whose own code takes each parameter or tap."""
        self.narrow: set[type] = set()
        """The code that cannot run wide."""
        self.intended: set[int] = set()
        """The `id`s of the modules whose gradient is meant as it is."""

    def is_narrow(self, site: Site) -> bool:
        """Whether the wide form takes the results and the gradients of `site` from the record."""
        return site.code in self.narrow or id(site.callee) in self.intended

    def site(self, parent: Site, callee: Any, occurrence: int) -> Site:
        """The call of `callee` that `parent` makes after so many others."""
        key = parent.number, id(callee), occurrence
        if key not in self._sites:
            path = self.paths.get(id(callee), parent.path)
            self._sites[key] = Site(len(self.sites), parent, callee, path)
            self.sites.append(self._sites[key])
        return self._sites[key]

    def tap(self, site: Site, is_input: bool, slot: int) -> int:
        """The target that an input or an output of `site` is."""
        key = site.number, is_input, slot
        target = self._taps.setdefault(key, self._parameters + len(self._taps))
        self.takers[target] = site if is_input else site.parent or site
        return target


def operator_of(function: Any) -> Any:
    """The `custom_op` for which PyTorch generated this autograd function, if it did."""
    if not function.__name__.startswith(_GENERATED):
        return None
    return inspect.getclosurevars(inspect.unwrap(function.forward)).nonlocals.get("op")


def _backward_of(function: Any) -> tuple[str, Any]:
    backward = inspect.unwrap(function.backward)
    if (operator := operator_of(function)) is None:
        return f"{function.__name__}.backward", backward
    info = inspect.getclosurevars(backward).nonlocals.get("info")
    return f"the backward of {operator.name()}", getattr(info, "_backward_fn", None)


def _with_source(name: str, function: Any) -> str:
    """`name`, with the file and the line of `function` unless that is PyTorch's."""
    function = inspect.unwrap(function) if inspect.isfunction(function) else None
    if function is None or (function.__module__ or "").startswith("torch."):
        return name
    return f"{name} at {function.__code__.co_filename}:{function.__code__.co_firstlineno}"
