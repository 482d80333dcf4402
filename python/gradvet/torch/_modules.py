"""Stands other tensors in for the parameters and buffers of modules, and puts theirs back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class _Slot(NamedTuple):
    table: Any
    key: str
    original: Tensor


class Modules:
    """The modules that a function uses, as they were when each was first seen."""

    def __init__(self) -> None:
        self._attributes: dict[nn.Module, dict[str, Any]] = {}
        self._slots: list[_Slot] = []

    def adopt(self, root: nn.Module) -> None:
        """Remembers `root` and the modules within it."""
        for module in root.modules():
            if module not in self._attributes:
                self._attributes[module] = dict(vars(module))
                for table in (module._parameters, module._buffers):
                    held = ((key, tensor) for key, tensor in table.items() if tensor is not None)
                    self._slots += [_Slot(table, key, tensor) for key, tensor in held]

    def __bool__(self) -> bool:
        return bool(self._attributes)

    def __contains__(self, identity: int) -> bool:
        """Whether a module holds the tensor with this `id`."""
        return any(id(slot.original) == identity for slot in self._slots)

    @contextmanager
    def adopting(self) -> Iterator[None]:
        """Adopts every module that is called, just before it can change its buffers."""

        def adopt(module: nn.Module, _: object) -> None:
            known = len(self._slots)
            self.adopt(module)
            _fill(self._slots[known:], {}, None)

        with nn.modules.module.register_module_forward_pre_hook(adopt):
            yield

    def install(self, stand_ins: Mapping[int, Tensor], widest: torch.dtype | None) -> None:
        """Prepares the modules for one call, and for the backward passes that follow it.

        `stand_ins` replaces tensors by their `id`, so tied weights stay tied. Every other tensor
        is copied, and widened to `widest` if it is narrower.
        """
        self._reset_attributes()
        _fill(self._slots, dict(stand_ins), widest)

    def restore(self) -> None:
        """Leaves every module as it was found."""
        self._reset_attributes()
        for table, key, original in self._slots:
            table[key] = original

    def _reset_attributes(self) -> None:
        for module, attributes in self._attributes.items():
            current = vars(module)
            if len(current) != len(attributes):
                current.clear()
            current.update(attributes)


def _fill(slots: list[_Slot], stand_ins: dict[int, Tensor], widest: torch.dtype | None) -> None:
    for table, key, original in slots:
        if id(original) not in stand_ins and not nn.parameter.is_lazy(original):
            dtype = original.dtype
            if widest is not None and (dtype.is_floating_point or dtype.is_complex):
                dtype = torch.promote_types(dtype, widest)
            stand_ins[id(original)] = original.detach().to(dtype, copy=True)
        table[key] = stand_ins.get(id(original), original)
