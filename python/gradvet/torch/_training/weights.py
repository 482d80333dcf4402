"""The copies of a model's parameters and inputs that each run gets."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gradvet._training.step import Run
from gradvet.torch._tensors import is_inexact, plain
from gradvet.torch._training.sketches import Sketcher, reals, widest


def widened(dtype: torch.dtype) -> torch.dtype:
    """The dtype that a floating or complex one has in the wide form."""
    return torch.complex128 if dtype.is_complex else torch.float64


class Weights:
    """Keeps one copy of each parameter in its own dtype and one in f64, and moves those."""

    def __init__(self, tensors: Sequence[Tensor], sketcher: Sketcher) -> None:
        self._given = [plain(tensor).detach() for tensor in tensors]
        self._sketcher = sketcher
        self.magnitudes = [_root_mean_square(tensor) for tensor in self._given]
        self._copies: dict[tuple[int, bool], Tensor] = {}
        self._versions: dict[tuple[int, bool], int] = {}
        """Those of the copies that hold the given values."""
        self.gradients: Sequence[Tensor | None] = ()
        """The given form's, for moves along them."""

    def leaves(self, run: Run) -> tuple[list[Tensor], list[float]]:
        """Fresh leaves for `run`, and each move along a gradient times that gradient."""
        taken: list[float] = []
        values = [self._values(target, run, taken) for target in range(len(self._given))]
        return [tensor.detach().requires_grad_() for tensor in values], taken

    def _values(self, target: int, run: Run, taken: list[float]) -> Tensor:
        given, key = self._given[target], (target, run.is_wide)
        if key not in self._copies:
            dtype = widened(given.dtype) if run.is_wide else given.dtype
            self._copies[key] = torch.empty_like(given, dtype=dtype)
        copy = self._copies[key]
        if self._versions.get(key) != copy._version:
            self._versions[key] = copy.copy_(given)._version
        moves = [move for move in run.moves if target in move.lengths]
        if not moves:
            return copy
        moved = reals(copy).to(widest(copy))
        self._sketcher.shift(moved, target, moves)
        along = [move.lengths[target] for move in moves if move.mix is None]
        gradient = self.gradients[target] if along else None
        if gradient is not None:
            gradient = reals(gradient).to(moved.dtype)
            moved.add_(gradient, alpha=sum(along) / gradient.norm().item())
        if not run.is_wide or run.follows:
            reals(copy).copy_(moved.to(reals(given).dtype))
        if gradient is not None:
            change = reals(copy).to(moved.dtype) - reals(given)
            taken.append(change.mul_(gradient).sum().item())
        del self._versions[key]
        return copy


def copy_for(tensor: Tensor, run: Run) -> Tensor:
    """A copy of an argument that is not differentiated."""
    dtype = widened(tensor.dtype) if run.is_wide and is_inexact(tensor) else tensor.dtype
    return plain(tensor).detach().to(dtype, copy=True)


def _root_mean_square(tensor: Tensor) -> float:
    values = reals(tensor)
    dtype = torch.promote_types(values.dtype, torch.float32)
    return float(torch.linalg.vector_norm(values, dtype=dtype) / values.numel() ** 0.5)
