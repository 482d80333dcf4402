"""The taps of one pass: tensors that enter or leave a call, and the gradients that come back."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from gradvet._training.step import Run
from gradvet.torch._tensors import is_inexact, is_opaque
from gradvet.torch._training.sketches import Sketcher, reals, widest

# A number this large masks something. Each dtype has its own, and none is differentiated.
_MASK = {torch.float16: 3e4}
_LARGE = 1e30


@dataclass
class Record:
    """What a run in the model's own dtypes leaves for others to use."""

    values: dict[int, Tensor] = field(default_factory=dict)
    gradients: dict[int, Tensor] = field(default_factory=dict)
    results: dict[int, Any] = field(default_factory=dict)
    """Those of the calls that cannot run wide."""
    all_zero: dict[int, bool] = field(default_factory=dict)
    """Whether each tap was in the latest backward pass. That ends once an earlier one moves."""


def is_tappable(value: Any) -> bool:
    """Whether `value` is a plain tensor to which a gradient can come back."""
    if not (isinstance(value, Tensor) and value.requires_grad and is_inexact(value)):
        return False
    is_dense = value.layout is torch.strided and not value.is_nested
    return is_dense and value.numel() > 0 and value.element_size() > 1 and not is_opaque(value)


class Taps:
    """Makes the taps of one `run`. No dispatch mode may be on meanwhile."""

    def __init__(self, run: Run, record: Record, sketcher: Sketcher, backward: bool) -> None:
        self._run, self._record, self._sketcher = run, record, sketcher
        self._has_backward = backward
        self.is_backward = False
        """Whether the step's own backward pass has begun. A forward pass may hold others."""
        self.terms: list[Tensor] = []
        """What is to be added to the loss."""
        self.sketches: dict[int, Tensor | None] = {}
        self.drifts: dict[int, float] = {}
        """For each pinned tap, how far its own value was from the recorded one."""
        self.nodes: dict[Any, int] = {}
        self._last: tuple[Callable[[], Tensor | None], int, Tensor] = (
            lambda: None,
            0,
            torch.zeros(0),
        )
        self._fresh: dict[int, tuple[weakref.ref[Tensor], int, Tensor]] = {}

    def tap(self, target: int, x: Tensor, is_input: bool) -> Tensor:
        """A copy of `x`, moved or pinned as the run asks, whose gradient will be sketched."""
        run = self._run
        value = self.pin(target, x) if run.follows or target in run.pinned else None
        if value is None:
            y = _copy(x)
            value = self._value(x, is_input) if self._has_backward else x
        else:
            y = attached(self._taking(target, x, value))
        if any(target in move.lengths for move in run.moves):
            direction = torch.zeros_like(reals(x), memory_format=torch.contiguous_format)
            self._sketcher.shift(direction, target, run.moves)
            reals(y.data).add_(direction * self._weights(target, value))
        vars(y).update(vars(x))
        if not self._has_backward:
            return y
        self._record.all_zero[target] = not value.any()
        if run.records:
            self._record.values[target] = value
        if target in run.doubled:
            self._double(target, y)
        self.sketches[target], self.nodes[y.grad_fn] = None, target
        self._fresh[id(y)] = weakref.ref(y), y._version, value
        # The list lets go of the value as soon as its gradient has come.
        held = [value]
        y.register_hook(lambda gradient: self._arrive(target, held, gradient))
        return y

    def pin(self, target: int, x: Tensor) -> Tensor | None:
        """Has `x` get its recorded gradient. Gives its recorded value, if that has its shape."""
        recorded, gradient = self._record.values.get(target), self._record.gradients.get(target)
        if recorded is None or recorded.shape != x.shape:
            self.drifts[target] = float("inf")
            return None
        if gradient is not None:
            self._add_term(x, gradient)
        return recorded

    def _taking(self, target: int, x: Tensor, recorded: Tensor) -> Tensor:
        """The `recorded` values in the place of `x`, whose masks stay those of its own dtype."""
        x, counts = x.detach(), _counts(recorded) & _counts(x.detach())
        value = torch.empty_like(x).copy_(recorded)
        if self._run.follows:
            gap, size = (torch.where(counts, t, 0).norm() for t in (value - x, value))
            self.drifts[target] = float(gap / size) if gap else 0.0
        return torch.where(counts, value, x, out=value)

    def forget_values(self) -> None:
        """Ends the forward pass."""
        self._fresh.clear()
        self.is_backward = True

    def _add_term(self, x: Tensor, gradient: Tensor) -> None:
        """Adds `gradient · x` to the loss, with no copy of either in its graph."""
        dtype = x.dtype
        values = torch.where(_counts(x.detach()), x.detach(), 0)
        term = (values * gradient.conj()).real.sum()
        if self._has_backward:
            alias = x.view_as(x)
            alias.register_hook(lambda _: gradient.to(dtype, copy=True))
            term = term + alias.real.unsqueeze(0)[:0].sum()
        self.terms.append(term)

    def _double(self, target: int, y: Tensor) -> None:
        gradient = self._record.gradients.get(target)
        if gradient is None or gradient.shape != y.shape or not gradient.any():
            draws = torch.randn(y.shape, generator=torch.Generator().manual_seed(0), device="cpu")
            gradient = (draws / y.numel() ** 0.5).to(y.device)
        self._add_term(y, gradient)

    def _value(self, x: Tensor, is_input: bool) -> Tensor:
        """The values of `x`, in memory that the model will not write to."""
        reference, version, value = self._fresh.get(id(x), (lambda: None, 0, x))
        if reference() is x and version == x._version:
            return value
        return x.detach().clone() if is_input else x.detach()

    def _weights(self, target: int, value: Tensor) -> Tensor:
        """The length by which each element moves. Zeros stay, since kinks and ties lie there."""
        weights = reals(value)
        weights = torch.where(_counts(weights), weights, 0).to(widest(weights))
        return torch.ones_like(weights) if self._record.all_zero.get(target) else weights

    def _arrive(self, target: int, held: list[Tensor], gradient: Tensor | None) -> None:
        if not self.is_backward or gradient is None or not held:
            return
        with torch.utils._python_dispatch._disable_current_modes():
            gradient = gradient.to_dense()
            if self._run.records:
                # One gradient passes through a chain of taps.
                if self._last[0]() is not gradient or self._last[1] != gradient._version:
                    kept = gradient.detach().nan_to_num(0, 0, 0)
                    self._last = weakref.ref(gradient), gradient._version, kept
                self._record.gradients[target] = self._last[2]
            product = self._weights(target, held.pop()) * reals(gradient)
            self.sketches[target] = self._sketcher.sketch(product)


def attached(value: Tensor) -> Tensor:
    """`value` itself, in a graph that leads nowhere."""
    return value.add_(torch.zeros((), dtype=value.dtype, device=value.device, requires_grad=True))


def _copy(x: Tensor) -> Tensor:
    """A copy with the strides of `x`, on which a fault may depend."""
    span = 1 + sum((size - 1) * step for size, step in zip(x.shape, x.stride(), strict=True))
    if span <= x.numel() or 0 in x.stride():
        return x.clone()
    return x.new_empty_strided(x.shape, x.stride()).copy_(x)


def _counts(value: Tensor) -> Tensor:
    return value.abs() < _MASK.get(value.dtype, _LARGE)
