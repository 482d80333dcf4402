"""The types of `gradvet-catalog`, as a library written in Python sees them."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gradvet._flat import Flat


@dataclass(frozen=True)
class Form:
    """One way to call an operator. `gradvet_catalog::FormKind` says what each kind returns."""

    kind: str
    """"function", "method", "operator", "in-place" or "out"."""
    name: str
    positional: Sequence[str] = ()
    """The arguments that it takes by position, in order. A method's receiver is the first."""
    keywords: Sequence[str] = ()
    stored: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What else the catalog holds of it. A library's own form needs nothing here."""


@dataclass(frozen=True)
class Op:
    """An entry of the catalog."""

    name: str
    positional: Sequence[str]
    keywords: Sequence[str]
    forms: Sequence[Form]
    dtypes: Sequence[str]
    """The dtypes in which it has a meaning, by the checker's names."""
    is_differentiable: bool
    is_random: bool
    constant_outputs: Sequence[int]
    free_phase: tuple[int, int | None] | None
    """The outputs whose columns and whose rows are unique only up to a phase."""


@dataclass(frozen=True)
class Implementation:
    """One way in which a library computes an operator."""

    name: str
    dtypes: Sequence[str]
    backward_dtypes: Sequence[str] | None = None
    """The dtypes in which it claims a gradient; by default, the floating and complex ones."""
    forms: Sequence[Form] = ()


@dataclass(frozen=True)
class Variant:
    """Which implementation to call, and how. The default is the plain call of the main one."""

    implementation: str | None = None
    form: Form | None = None
    out_dtype: str | None = None


class Sample:
    """One call, without its tensors."""

    def __init__(self, text: str) -> None:
        fields = json.loads(text)
        self.args: dict[str, Any] = dict(fields["args"])
        """Each argument in its stored form."""
        self.differentiable: list[bool] = fields["differentiable"]
        self._fixed = {
            name: _bound(arg, (), str) for name, arg in self.args.items() if _is_fixed(arg)
        }
        self._open = [(name, arg) for name, arg in self.args.items() if name not in self._fixed]

    def bind(self, tensors: Sequence[Any], dtype: Callable[[str], Any]) -> dict[str, Any]:
        """Every argument by name, in order, with a library's own tensors and dtypes."""
        bound = self.args | self._fixed
        for name, arg in self._open:
            bound[name] = _bound(arg, tensors, dtype)
        return bound


def _is_fixed(arg: Any) -> bool:
    """Whether it holds no tensor and no dtype."""
    if isinstance(arg, str):
        return True
    return not ("tensor" in arg or "dtype" in arg) and all(map(_is_fixed, arg.get("list", ())))


def _bound(arg: Any, tensors: Sequence[Any], dtype: Callable[[str], Any]) -> Any:
    if isinstance(arg, str):
        return ... if arg == "ellipsis" else None
    ((kind, held),) = arg.items()
    match kind:
        case "tensor":
            return tensors[held]
        case "list":
            return tuple([_bound(it, tensors, dtype) for it in held])
        case "slice":
            return slice(held["start"], held["stop"], held["step"])
        case "dtype":
            return dtype(held)
        case "float":
            return float(held)
    return held


class Step(NamedTuple):
    """One call of an operator."""

    op: Op
    variant: Variant
    sample: Sample
    overwrites: bool = False
    """Whether an in-place form acts on its receiver, and not on a copy."""


Operand = tuple[int, int]
"""A step and one of its outputs. The inputs are the outputs of step −1."""


class Chain(NamedTuple):
    """`gradvet_catalog::Program`. With no `outputs`, it is one step on all its inputs."""

    steps: Sequence[Step]
    operands: Sequence[Sequence[Operand]]
    outputs: Sequence[Operand]

    @staticmethod
    def of(step: Step) -> "Chain":
        """One step alone."""
        return Chain([step], [[(-1, at) for at in range(len(step.sample.differentiable))]], ())

    def constant_inputs(self) -> set[int]:
        """The inputs that some step takes no derivative in."""
        return {
            at
            for step, operands in zip(self.steps, self.operands, strict=True)
            for (source, at), varies in zip(operands, step.sample.differentiable, strict=True)
            if source < 0 and not varies
        }

    def flat(self, callee: Callable[[Step], Flat]) -> Flat:
        """The whole as one function, given that of each step."""
        callees = list(map(callee, self.steps))
        if not self.outputs:
            return callees[0]
        pairs, outputs = list(zip(callees, self.operands, strict=True)), self.outputs

        def run(xs: Sequence[Any]) -> list[Any]:
            results = [xs]
            for call, operands in pairs:
                results.append(call([results[step + 1][at] for step, at in operands]))
            return [results[step + 1][at] for step, at in outputs]

        return run


def read_step(op: str, variant: str, sample: str) -> Step:
    """Reads a call as the native module describes it."""
    fields = json.loads(variant)
    form = fields.pop("form")
    chosen = Variant(form=form and read_form(form), **fields)
    return Step(read_op(op), chosen, Sample(sample))


def read_chain(text: str) -> Chain:
    """Reads a program as the native module describes it."""

    def operand(stored: Mapping[str, Any]) -> Operand:
        return (-1, stored["input"]) if "input" in stored else tuple(stored["result"])

    steps, outputs = (json.loads(text)[key] for key in ("steps", "outputs"))
    return Chain(
        [read_step(*step["call"])._replace(overwrites=bool(outputs)) for step in steps],
        [list(map(operand, step["operands"])) for step in steps],
        list(map(operand, outputs)),
    )


@functools.cache
def read_op(text: str) -> Op:
    """Reads an entry as the native module describes it."""
    fields = json.loads(text)
    return Op(forms=list(map(read_form, fields.pop("forms"))), **fields)


def read_form(fields: Mapping[str, Any]) -> Form:
    """Reads a form as the native module describes it."""
    return Form(fields["stored"]["kind"], fields["stored"]["name"], **fields)
