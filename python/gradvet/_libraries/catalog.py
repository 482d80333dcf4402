"""The types of `gradvet-catalog`, as a library written in Python sees them."""

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gradvet._arrays import is_differentiable
from gradvet._function import Function, Input
from gradvet._native import Array, Unsupported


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
    free_phase: Sequence[int | None] | None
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
        self._args: list[tuple[str, Any]] = json.loads(text)

    def bind(self, tensors: Sequence[Any], dtype: Callable[[str], Any]) -> dict[str, Any]:
        """Every argument by name, in order, with a library's own tensors and dtypes."""

        def value(arg: Any) -> Any:
            if isinstance(arg, str):
                return ... if arg == "ellipsis" else None
            ((kind, held),) = arg.items()
            match kind:
                case "tensor":
                    return tensors[held]
                case "list":
                    return tuple(map(value, held))
                case "slice":
                    return slice(held["start"], held["stop"], held["step"])
                case "dtype":
                    return dtype(held)
                case "float":
                    return float(held)
            return held

        return {name: value(arg) for name, arg in self._args}


class Library(ABC):
    """The `Library` trait. The native module calls the methods that end in `_json`."""

    version: str
    own_checks: Sequence[str] = ()
    """The checks that only the library can run. It then defines `run_check`."""

    @abstractmethod
    def implementations(self, op: Op) -> Sequence[Implementation]:
        """The implementations, the main one first. Raises `Unsupported` if there is none."""

    @abstractmethod
    def function(self, op: Op, variant: Variant, sample: Sample) -> Function:
        """The call, as a function of the sample's tensors."""

    def run_check(
        self,
        check: str,
        op: Op,
        sample: Sample,
        inputs: Sequence[Input],
        aliases: Sequence[Form],
        seed: int,
    ) -> Mapping[str, Any]:
        """A `gradvet_catalog::OwnResult`, in its stored form. The `aliases` fit the sample."""
        raise Unsupported(f"the library has no check `{check}`")

    def decompositions(self) -> Sequence[str]:
        """The name of every decomposition that the library has."""
        return ()

    def run_check_json(
        self,
        check: str,
        op: str,
        sample: str,
        inputs: list[tuple[str, Array, bool]],
        aliases: str,
        seed: int,
    ) -> str:
        given, forms = list(map(Input._make, inputs)), list(map(_read_form, json.loads(aliases)))
        return json.dumps(self.run_check(check, read_op(op), Sample(sample), given, forms, seed))

    def implementations_json(self, op: str) -> str:
        return json.dumps([_stored(found) for found in self.implementations(read_op(op))])

    def function_json(self, op: str, variant: str, sample: str) -> Function:
        fields = json.loads(variant)
        form = fields.pop("form")
        chosen = Variant(form=form and _read_form(form), **fields)
        return self.function(read_op(op), chosen, Sample(sample))


@functools.cache
def read_op(text: str) -> Op:
    """Reads an entry as the native module describes it."""
    fields = json.loads(text)
    return Op(forms=list(map(_read_form, fields.pop("forms"))), **fields)


def _read_form(fields: Mapping[str, Any]) -> Form:
    return Form(fields["stored"]["kind"], fields["stored"]["name"], **fields)


def _stored(found: Implementation) -> dict[str, Any]:
    backward = found.backward_dtypes
    return {
        "name": found.name,
        "dtypes": list(found.dtypes),
        "backward_dtypes": list(
            filter(is_differentiable, found.dtypes) if backward is None else backward
        ),
        "forms": [{**form.stored, "kind": form.kind, "name": form.name} for form in found.forms],
    }
