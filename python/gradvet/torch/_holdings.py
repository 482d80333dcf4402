"""Everything that a PyTorch function can reach, sorted by how it gets there."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gradvet._call import Call, custom_function
from gradvet._reach import Found, Root, Walk, tables_of
from gradvet._tables import Attributes, Keyed, Slots, Table
from gradvet.torch._tensors import is_opaque

_REGISTERED = re.compile(r"\._(?:modules|parameters|buffers)(?:\._python_modules)?\['([^']*)'\]")
_SCRIPTED = ("torch.jit._script", "OrderedDictWrapper")
_CLASS = {"__class__": vars(object)["__class__"]}


class Holdings:
    """What `call` can reach. `modules` are others that it is known to use."""

    def __init__(self, call: Call, modules: Iterable[nn.Module] = ()) -> None:
        walk = Walk(torch_tables)
        self.owned = walk.contents(call.roots())
        """The object that is called, the arguments, every module, and what they hold."""
        self.captured: list[Found] = []
        """The rest, which closures and globals lead to."""
        code = [("fn", custom_function(call.fn) or call.fn), *_code(self.owned)]
        others: list[Root] = [(type(module).__name__, module) for module in modules]
        while code:
            found = walk.captures(code, stop=nn.Module)
            self.captured += [each for each in found if not _is_module(each.value)]
            reached = [(path, value) for path, value, _ in found if _is_module(value)]
            held = walk.contents([*reached, *others])
            self.owned += held
            code, others = list(_code(held)), []

    def modules(self) -> list[nn.Module]:
        """Every module."""
        return [found.value for found in self.owned if _is_module(found.value)]

    def objects(self) -> list[Any]:
        """All of them."""
        return [found.value for found in (*self.owned, *self.captured)]


def _is_module(value: Any) -> bool:
    return issubclass(type(value), nn.Module)


def _code(found: Iterable[Found]) -> Iterator[Root]:
    """The functions and classes that these objects may run."""
    for path, value, tables in found:
        if tables:
            yield path, type(value)
        elif callable(value):
            yield path, custom_function(value) or value
        if issubclass(type(value), Tensor):
            yield from ((path, hook) for hook in hooks_of(value))


def tensors_among(found: Iterable[Found]) -> list[tuple[str, Tensor]]:
    """The tensors, each after its path. A module's parts are named as PyTorch names them."""
    tensors = (each for each in found if issubclass(type(each.value), Tensor))
    return [(_REGISTERED.sub(r".\1", path), value) for path, value, _ in tensors]


def hooks_of(tensor: Tensor) -> list[Any]:
    """What `register_hook` was given."""
    with torch._C.DisableTorchFunctionSubclass():
        return list((tensor._backward_hooks or {}).values())


class _Scripted(Keyed):
    """The parameters or buffers of a TorchScript module, which keeps them in C++."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def items(self) -> Mapping[Any, Any]:
        return dict(self._owner.items())

    def put(self, key: Any, value: Any) -> None:
        self._owner[key] = value

    def entries(self, path: str) -> Iterable[Root]:
        return [(f"{path}[{key!r}]", value) for key, value in self.items().items()]


def torch_tables(value: Any) -> list[Table]:
    """Where an object keeps others, for PyTorch's objects too."""
    if _is_module(value):
        # A lazy module changes its class in its first call.
        return [Attributes(vars(value)), Slots(value, _CLASS)]
    if issubclass(type(value), Tensor) and is_opaque(value):
        return []
    if (type(value).__module__, type(value).__name__) == _SCRIPTED:
        return [_Scripted(value)]
    return tables_of(value)
