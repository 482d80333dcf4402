"""Sketches of gradients, and the random directions that go with them. Both stay on the device."""

import functools
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from gradvet._training.step import Move, factor, folded


def widest(tensor: Tensor) -> torch.dtype:
    """The widest real dtype on the device of `tensor`."""
    return torch.float32 if tensor.device.type == "mps" else torch.float64


def reals(tensor: Tensor) -> Tensor:
    """The real numbers of `tensor`, in its own memory unless it is sparse or conjugated."""
    tensor = tensor.detach().as_subclass(Tensor) if tensor.layout is torch.strided else tensor
    tensor = tensor.to_dense().resolve_conj()
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


class Sketcher:
    """Holds the factors `A` and `B` of each device."""

    def __init__(self) -> None:
        self._factors: dict[tuple[int, torch.device], Tensor] = {}

    def _factor(self, side: int, rows: int, like: Tensor) -> Tensor:
        held = self._factors.get((side, like.device))
        if held is None or len(held) < rows:
            held = torch.from_numpy(factor(side, 2 * rows)).to(widest(like)).to(like.device)
            self._factors[side, like.device] = held
        return held[:rows]

    def sketch(self, values: Tensor) -> Tensor:
        """`Aᵀ G B` of real `values`."""
        rows, columns = folded(values.numel())
        matrix = values.to(widest(values)).reshape(rows, columns)
        return self._factor(0, rows, matrix).T @ (matrix @ self._factor(1, columns, matrix))

    def of_gradients(self, leaves: Sequence[Tensor]) -> dict[int, Tensor | None]:
        """The sketch of each leaf's gradient, once that has come. The gradient is not kept."""
        sketches: dict[int, Tensor | None] = dict.fromkeys(range(len(leaves)))

        for target, leaf in enumerate(leaves):
            leaf.register_post_accumulate_grad_hook(functools.partial(self.take, sketches, target))
        return sketches

    def take(self, sketches: dict[int, Tensor | None], target: int, leaf: Tensor) -> None:
        """Adds the gradient of `leaf` to its sketch, and drops it."""
        if leaf.grad is not None:
            with _disable_current_modes():
                before, sketch = sketches[target], self.sketch(reals(leaf.grad))
                sketches[target], leaf.grad = sketch if before is None else before + sketch, None

    def shift(self, values: Tensor, target: int, moves: Iterable[Move]) -> None:
        """Adds the random moves of `target` to `values`, which are real and of the widest dtype."""
        rows, columns = folded(values.numel())
        for mix, lengths in moves:
            if mix is not None and target in lengths:
                scaled = torch.from_numpy(lengths[target] * mix).to(values)
                left = self._factor(0, rows, values) @ scaled
                right = self._factor(1, columns, values).T
                if values.is_contiguous():
                    values.view(rows, columns).addmm_(left, right)
                else:
                    values.add_((left @ right).view(values.shape))
