"""Finds the `detach` or the `no_grad` that takes a tensor out of the graph."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gradvet.torch._modes import tensors_in
from gradvet.torch._training.calls import Site
from gradvet.torch._training.passage import Passage

_CUTS = ("detach", "detach_", "data", "item", "tolist", "numpy", "tensor", "__float__")


def name_of(func: Any) -> str:
    """The name of a function or a property. That comes as the `__get__` of its descriptor."""
    name: str = getattr(func, "__name__", "")
    return getattr(func.__self__, "__name__", "") if name == "__get__" else name


def caller() -> str:
    """The file and the line of the user's code that is running."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("torch", "gradvet"):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


class Cut(NamedTuple):
    """One place where the graph is cut."""

    how: str
    site: Site
    source: str
    """The file and the line."""


class Cuts(TorchFunctionMode):
    """Notes, for each parameter and tap, the first cut that it leads to with no tap between."""

    def __init__(self, passage: Passage, parameters: Mapping[int, int]) -> None:
        super().__init__()
        self._passage, self._parameters = passage, parameters
        self._no_grad: Cut | None = None
        self.found: dict[int, Cut] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = name_of(func)
        if self._passage.is_inside:
            return func(*args, **(kwargs or {}))
        if name == "_set_grad_enabled" and not args[0] and torch.is_grad_enabled():
            self._no_grad = self._here("no_grad")
        sources = [x for x in tensors_in((args, kwargs)) if x.requires_grad]
        if name in _CUTS and torch.is_grad_enabled():
            self._note(sources, self._here(name.strip("_")))
        result = func(*args, **(kwargs or {}))
        if not torch.is_grad_enabled() and any(y.is_floating_point() for y in tensors_in(result)):
            self._note(sources, self._no_grad or self._here("no_grad"))
        return result

    def _here(self, how: str) -> Cut:
        return Cut(how, self._passage.site, caller())

    def _note(self, tensors: Iterable[Tensor], cut: Cut) -> None:
        pending = [torch.autograd.graph.get_gradient_edge(x).node for x in tensors]
        seen = set()
        while pending:
            node: Any = pending.pop()
            if node is None or node in seen:
                continue
            seen.add(node)
            leaf = self._parameters.get(id(getattr(node, "variable", None)))
            target = self._passage.taps.nodes.get(node, leaf)
            if target is None:
                pending += [parent for parent, _ in node.next_functions]
            else:
                self.found.setdefault(target, cut)
