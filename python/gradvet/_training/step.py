"""What the checker knows of a model: the `Step` trait of `gradvet-check`, in Python."""

import functools
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gradvet._function import Skipped, describe
from gradvet._native import Halt, Raised, Unsupported
from gradvet._report import Finding, Report

SIDE = 16
"""The rows and the columns of a sketch."""


class Move(NamedTuple):
    """A move of some parameters and taps along one direction."""

    mix: NDArray[np.float64] | None
    """The `C` of the direction `A C Bᵀ`; `None` for each parameter's own gradient."""
    lengths: Mapping[int, float]


class Run(NamedTuple):
    """One run of the step. The default is the user's own."""

    form: str = "given"
    tapped: bool = False
    records: bool = False
    moves: Sequence[Move] = ()
    pinned: Sequence[int] = ()
    follows: bool = False
    doubled: Sequence[int] = ()
    bypassed: Sequence[int] = ()
    scale: float | None = None
    rounding: Mapping[str, Any] | None = None

    @property
    def is_wide(self) -> bool:
        return self.form == "wide"


class Summary(NamedTuple):
    """One parameter or tap, and the sketch of its gradient."""

    target: int
    magnitude: float
    sketch: Sequence[float]
    call: int = 0
    kind: int = 0
    drift: float = 0.0


class Place(NamedTuple):
    """Where a fault is."""

    location: str = ""
    call: int | None = None
    cut: str | None = None
    draws: bool = False


class Spot(NamedTuple):
    """A "target", a "call" or a "site" with its number, or the "failure"."""

    kind: str
    number: int


Gradient = tuple[float, str, list[Summary]]
"""The loss, the coarsest format on the way to it, and the summaries."""

Loss = Callable[[Any], Any]
"""The user's map from the model's result to a scalar."""


class Step(ABC):
    """One training step of a model. It runs and keeps the tensors; it never judges."""

    def __init__(self, names: Sequence[str], skipped: Sequence[Skipped]) -> None:
        self.names, self.skipped = list(names), skipped
        self._calls: dict[str, int | None] = {}
        self._alone: dict[int | None, Sequence[Finding]] = {}

    @abstractmethod
    def gradient(self, run: Run) -> Gradient:
        """A forward and a backward pass."""

    @abstractmethod
    def loss(self, run: Run) -> tuple[float, list[float]]:
        """The loss, and each move along a gradient times that gradient."""

    @abstractmethod
    def traits(self) -> dict[str, Any]:
        """What the runs so far have shown."""

    @abstractmethod
    def places(self, spots: Sequence[Spot]) -> list[Place]:
        """Where each of `spots` is."""

    @abstractmethod
    def alone(self, call: int, shrink: bool) -> Report:
        """The function checker's report on one call, at the inputs that it gets in the model."""

    def failure(self) -> Exception | None:
        """What the user's own forward pass has raised."""
        return None

    def answer(self, method: str, question: str) -> object:
        """What the checker calls."""
        asked = json.loads(question)
        try:
            if method in ("gradient", "loss"):
                asked["moves"] = [_move(**move) for move in asked["moves"]]
                return getattr(self, method)(Run(**{k: v for k, v in asked.items() if v != []}))
            if method == "traits":
                return json.dumps(self.traits())
            if method == "places":
                places = self.places(list(map(_spot, asked)))
                self._calls |= {place.location: place.call for place in places}
                return json.dumps([place._asdict() for place in places])
            report = self.alone(*asked)
            self._alone[asked[0]] = report.findings or self._alone.get(asked[0], ())
            return report.to_json()
        except (Unsupported, Halt):
            raise
        except Exception as error:
            raise Raised(describe(error)) from error

    def reproduction(self, location: str | None) -> Finding | None:
        """The finding on the part at `location` alone, if it showed a fault."""
        return next(iter(self._alone.get(self._calls.get(location or ""), ())), None)


def _move(mix: list[float], lengths: list[tuple[int, float]]) -> Move:
    return Move(np.reshape(mix, (SIDE, SIDE)) / SIDE if mix else None, dict(lengths))


def _spot(spot: str | dict[str, int]) -> Spot:
    return Spot(spot, 0) if isinstance(spot, str) else Spot(*spot.popitem())


@functools.lru_cache(maxsize=4096)
def folded(count: int) -> tuple[int, int]:
    """The most nearly square matrix with `count` elements."""
    columns = next((c for c in range(math.isqrt(count), 0, -1) if count % c == 0), 1)
    return count // columns, columns


def factor(side: int, rows: int) -> NDArray[np.float64]:
    """`A` for side 0 and `B` for side 1. A longer one starts with the rows of a shorter one."""
    return np.random.default_rng(side).uniform(-math.sqrt(3), math.sqrt(3), (rows, SIDE))


def output_weights(index: int, count: int) -> NDArray[np.float32]:
    """The weights of one output in the default loss. Every format holds them exactly."""
    draws = np.random.default_rng([2, index]).integers(-64, 64, count, dtype=np.int8)
    scale = 2.0 ** -(6 + count.bit_length() // 2)
    weights: NDArray[np.float32] = (draws + np.float32(0.5)) * np.float32(scale)
    return weights


def coarsest(formats: Iterable[str | None]) -> str:
    """The float format with the fewest digits among the names of some dtypes."""
    names = {{"complex64": "f32", "complex128": "f64"}.get(name or "", name) for name in formats}
    return next((name for name in ("bf16", "f16", "f32", "f64") if name in names), "f32")


def own_loss(result: Any) -> Any:
    """The result's `loss`, if it has one."""
    return result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", None)


def require_scalar(loss: Any, is_floating: bool, source: str) -> None:
    """An error unless `loss`, which came from `source`, is one floating number."""
    if not is_floating:
        kind = f"of dtype {loss.dtype}" if hasattr(loss, "dtype") else f"a {type(loss).__name__}"
        raise ValueError(
            f"nothing to differentiate: {source} is {kind}, but must be a floating tensor. "
            "Pass a `loss` that returns one"
        )
    if math.prod(loss.shape) != 1:
        raise ValueError(
            f"{source} has shape {tuple(loss.shape)}, but must be one number. Pass a `loss` that "
            "sums it"
        )


NO_OUTPUT = (
    "nothing to differentiate: the model's result holds no floating tensor. Return the logits or "
    "the loss, or pass a `loss` that computes it"
)
NO_ROOM = (
    "there is too little memory to run the model in f64, which takes about five times its f32 "
    "weights and twice its activations. Give a smaller batch or fewer layers, or freeze some "
    "parameters"
)
