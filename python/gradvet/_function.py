"""What the checker knows of a library: the `Function` trait of `gradvet-check`, in Python."""

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gradvet._native import Array, Malformed, Raised, Unsupported

# An error of a compiler can run to pages; its start names the cause.
_LONGEST_MESSAGE = 1200


class Input(NamedTuple):
    """One input of the function under check."""

    name: str
    array: Array
    differentiable: bool


class Skipped(NamedTuple):
    """Something that was not judged. A subject lists these in its attribute `skipped`."""

    name: str
    """A check, or a path as findings print it."""
    reason: str
    requires_gradient: bool
    """Whether a gradient flows to it or from it. The report is then not ok."""


class Options(NamedTuple):
    """The options of `gradvet.check`."""

    checks: list[str] | None = None
    order: int = 2
    explore: bool = True
    thorough: bool = False
    seed: int = 0
    budget: float | None = None
    """The seconds that are left."""
    wrt: list[str] | None = None
    domains: Sequence[tuple[str, str]] = ()
    """Names, each with a `Structure` in JSON."""
    rtol: float = 0.0
    require: float | None = None
    shrink: bool = True
    follows_reference: bool = False
    """Whether the reference gives the intended gradient, and not the values."""
    survives_crashes: bool = False
    """Whether an index out of bounds does no harm."""
    compiles_each_shape: bool = False


class Transform(NamedTuple):
    """Makes one function from another. `gradvet_check::Transform` defines each kind."""

    kind: str
    wrt: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    backward: str = "once"
    axes: tuple[int | None, ...] = ()
    source: int = 0
    target: int = 0
    stage: str = ""

    @property
    def differentiates(self) -> bool:
        return self.kind in ("reverse", "forward")

    @property
    def tracks(self) -> bool:
        return self.differentiates or self.kind == "tracked"

    @property
    def seeds(self) -> int:
        """How many cotangents or tangents a derivative takes, after the function's inputs."""
        return len(self.outputs if self.kind == "reverse" else self.wrt)

    @property
    def batches(self) -> bool:
        return self.kind == "vmap" or self.backward == "stacked"


Stack = tuple[Transform, ...]
"""Transforms in the order in which they are applied: the first is the innermost."""

_KINDS = "reverse forward vmap tracked shared reused again echoed compiled"

EAGER = "eager"
"""The stage of a `compiled` transform at which nothing is compiled."""


class Compiler(NamedTuple):
    """One way to compile a function. `gradvet_check::Compiler` defines the fields."""

    stages: Sequence[str]
    takes_any_size: bool = False
    takes_gradients: bool = False
    is_own: bool = False


def compiles(stack: Stack) -> bool:
    """Whether `stack` is one of the check `compiled`."""
    return any(transform.kind == "compiled" for transform in stack)


@functools.lru_cache(maxsize=4096)
def parse_stack(text: str) -> Stack:
    """Reads transforms as the checker writes them, in JSON."""
    stack = []
    for fields in json.loads(text):
        transform = Transform(
            fields["kind"],
            wrt=tuple(fields.get("wrt", ())),
            outputs=tuple(fields.get("outputs", ())),
            backward=fields.get("backward", "once"),
            axes=tuple(fields.get("axes", ())),
            source=fields.get("from", fields.get("input", 0)),
            target=fields.get("to", 0),
            stage=fields.get("stage", ""),
        )
        is_known = transform.kind in _KINDS.split()
        if not is_known or transform.backward not in ("once", "twice", "stacked"):
            raise Unsupported(f"the Python adapters do not know the transform {fields}")
        stack.append(transform)
    return tuple(stack)


class Function(ABC):
    """A function from arrays to arrays. It converts and calls; it never judges."""

    compilers: Sequence[Compiler] = ()
    constant_inputs: Collection[int] = ()
    constant_outputs: Collection[int] = ()

    @abstractmethod
    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        """The outputs of the transformed function, and the operators batched by a loop."""

    @abstractmethod
    def refusal(self, error: Exception, stack: Stack) -> str | None:
        """What to tell the user, if `error` is the library's way to say that it lacks a mode."""

    def call(self, transforms: str, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        """What the checker calls."""
        stack = parse_stack(transforms)
        try:
            return self.evaluate(stack, inputs)
        except (Unsupported, Malformed, Raised):
            raise
        except Exception as error:
            refusal = self.refusal(error, stack)
            raise (Unsupported(refusal) if refusal else Raised(describe(error))) from error

    def output_name(self, index: int) -> str | None:
        """What findings call an output."""
        return None

    def is_constant_output(self, index: int) -> bool:
        """Whether a floating output is declared to carry no derivative."""
        return index in self.constant_outputs

    def compilers_json(self) -> str:
        return json.dumps([compiler._asdict() for compiler in self.compilers])

    def controls(self) -> Sequence["Function"]:
        """Right functions that use the same machinery of the library as this one."""
        return ()


def describe(error: BaseException) -> str:
    """The class and the message of an exception."""
    text = str(error).strip()
    if len(text) > _LONGEST_MESSAGE:
        text = text[:_LONGEST_MESSAGE] + " …"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def first_sentence(error: BaseException) -> str:
    """The start of an exception's message, short enough for a note."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].split(". ")[0].rstrip(". ")
