"""Finds the tensors in what a function returns."""

import functools
import gc
from collections.abc import Iterator
from types import CellType, FrameType, FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gradvet._function import Skipped
from gradvet._reach import Walk
from gradvet._tables import Table
from gradvet._tree import Tree
from gradvet.torch._holdings import tensors_among, torch_tables
from gradvet.torch._tensors import is_inexact, is_opaque, obstacle, plain

_IN_CODE = "it is a function or an iterator that holds a tensor: return the tensors themselves"
_CARRIERS = (FunctionType, functools.partial, Iterator, FrameType, CellType, tuple, list)
# From a generator to its frame, an iterator, that one's list, and a tensor.
_DEPTH = 4


def tensors_of(result: object) -> list[Tensor]:
    """The tensors of `Results`, with no walk for a lone one."""
    return [result] if type(result) is Tensor else Results(result).tensors


class Results:
    """The outputs: those in containers, then those in other objects, such as a distribution."""

    def __init__(self, result: object) -> None:
        self._tree = Tree([("output", result)], _is_output)
        # A module's parameters are no result.
        self._found = Walk(_tables).contents(self._tree.others, stop=nn.Module)
        inside = [(path, y) for path, y in tensors_among(self._found) if _is_readable(y)]
        self.in_objects = [path for path, _ in inside]
        self.paths = self._tree.paths + self.in_objects
        self.tensors = [_as_tensor(y) for y in (*self._tree.leaves, *(y for _, y in inside))]

    def skipped(self) -> list[Skipped]:
        """The results that cannot be judged."""
        unread = (
            Skipped(path, f"it {obstacle(y)}".partition(":")[0], y.requires_grad)
            for path, y in tensors_among(self._found)
            if not _is_readable(y) and not nn.parameter.is_lazy(y) and is_inexact(y)
        )
        hiding = (path for path, value, _ in self._found if _hides_a_graph(value))
        return [*unread, *(Skipped(path, _IN_CODE, True) for path in hiding)]


def _tables(value: Any) -> list[Table]:
    return [] if issubclass(type(value), Tensor) else torch_tables(value)


def _is_output(y: object) -> bool:
    return not is_opaque(y) if isinstance(y, Tensor) else isinstance(y, np.ndarray | np.number)


def _is_readable(y: Tensor) -> bool:
    return not (nn.parameter.is_lazy(y) or is_opaque(y) or y.is_nested or y.is_meta)


def _as_tensor(y: Any) -> Tensor:
    return plain(y) if isinstance(y, Tensor) else torch.tensor(y, device="cpu")


def _hides_a_graph(value: Any) -> bool:
    """Whether `value` is a closure or an iterator, with a tensor that the call computed."""
    if not isinstance(value, FunctionType | functools.partial | Iterator):
        return False
    held = [value]
    # These keep their contents in cells, tuples and frames, which only the collector can list.
    for _ in range(_DEPTH):
        outer = [each for each in held if isinstance(each, _CARRIERS)]
        held = gc.get_referents(*outer)
        if any(isinstance(each, Tensor) and each.grad_fn is not None for each in held):
            return True
    return False
