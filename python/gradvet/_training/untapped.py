"""A step that sees its parameters and its loss, and no tensor in between."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gradvet._function import Skipped
from gradvet._native import Unsupported
from gradvet._training import sketches
from gradvet._training.sketches import Arrays
from gradvet._training.step import Gradient, Run, Step, Summary


class UntappedStep(Step):
    """Moves the parameters and sketches the gradients. A subclass runs the model."""

    format: str
    """The coarsest format on the way to the loss."""
    order: Sequence[int]
    """The parameters, in the order of their use."""

    def __init__(self, names: Sequence[str], skipped: Sequence[Skipped], values: Arrays) -> None:
        super().__init__(names, skipped)
        self.parameters = values
        self._gradients: Arrays = []

    @abstractmethod
    def evaluate(self, run: Run, parameters: Arrays, backward: bool) -> Arrays:
        """The loss, and then the gradients."""

    @abstractmethod
    def compute(self, function: Callable[..., Any], *args: Any) -> Any:
        """One of `sketches`, where the parameters are."""

    @abstractmethod
    def cast(self, parameters: Arrays, wide: bool) -> Arrays:
        """The `parameters` in f64, or rounded to their own dtypes."""

    @functools.cached_property
    def _factors(self) -> list[Any]:
        return sketches.factors(self.parameters)

    @functools.cached_property
    def _magnitudes(self) -> list[float]:
        return list(map(float, np.asarray(self.compute(sketches.magnitudes, self.parameters))))

    def gradient(self, run: Run) -> Gradient:
        if run.tapped:
            raise Unsupported("the library gives no taps")
        loss, *gradients = self.evaluate(run, self._moved(run), backward=True)
        self._gradients = gradients if run == Run() else self._gradients
        found = np.asarray(self.compute(sketches.sketches, gradients, *self._factors))
        # Zeros stand for no gradient at all.
        rows: list[Any] = [
            (it / (run.scale or 1.0)).ravel().tolist() if it.any() else [] for it in found
        ]
        summaries = [Summary(t, self._magnitudes[t], rows[t], t) for t in self.order]
        return float(loss), self.format, summaries

    def loss(self, run: Run) -> tuple[float, list[float]]:
        moved, taken = self._moved(run), []
        for lengths in (move.lengths for move in run.moves if move.mix is None):
            products = self.compute(sketches.products, moved, self.parameters, self._gradients)
            taken = [float(np.asarray(products)[target]) for target in sorted(lengths)]
        return float(self.evaluate(run, moved, backward=False)[0]), taken

    def _moved(self, run: Run) -> Arrays:
        """The parameters of `run`."""
        moved = self.cast(self.parameters, wide=True) if run.moves else self.parameters
        for mix, lengths in run.moves:
            each = np.array([lengths.get(target, 0.0) for target in range(len(moved))])
            if mix is None:
                moved = self.compute(sketches.along, moved, self._gradients, each)
            else:
                moved = self.compute(sketches.shifted, moved, *self._factors, mix, each)
        if run.moves and (run.follows or not run.is_wide):
            moved = self.cast(moved, wide=False)
        return self.cast(moved, wide=True) if run.is_wide else moved
