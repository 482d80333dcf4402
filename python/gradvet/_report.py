"""What a check returns."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gradvet import _html, _native
from gradvet._arrays import to_numpy
from gradvet._function import Skipped

Origin = Callable[[Mapping[str, Any]], str]
"""Writes the script for a finding, from the fields that the checker gave it."""


class Entry(NamedTuple):
    """One wrong number."""

    label: str
    """Which number, such as `d output[0] / d x[1,1]`."""
    got: float
    expected: float
    uncertainty: float
    """How far the right value may be from `expected`."""


@dataclass(frozen=True)
class InputResult:
    """The verdict on the gradient of one input or parameter."""

    verdict: str
    """"pass", "fail", "error" or "inconclusive"."""
    resolution: float | None
    """If it passed, the smallest relative error that would have been caught."""
    error: float | None
    """In a model, the gradient's relative error: rounding if it passed, and an estimate if not."""
    note: str | None
    """Why it has no resolution, such as "unused", "zero" or "no gradient"."""


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """One fault: what is wrong, where, and what to try. `str` gives all of it."""

    check: str
    """The check that found it, such as "reverse"."""
    verdict: str
    """"fail" for a wrong answer, or "error" for an exception on a valid input."""
    message: str
    entry: Entry | None
    cause: str | None
    """The likely cause, such as "constant-factor". It is "library" if the fault is not yours."""
    advice: Sequence[str]
    _fields: Mapping[str, Any]
    _origin: Origin

    @property
    def inputs(self) -> dict[str, NDArray[Any]]:
        """The inputs that show the fault, by path, and then the cotangents and tangents."""
        return {name: to_numpy(array) for name, array, _ in self._fields["inputs"]}

    @property
    def location(self) -> str | None:
        """The module and the custom function with its file and line, or the library's operator."""
        location: str | None = self._fields.get("location")
        return location

    @property
    def at_given_input(self) -> bool:
        """Whether it shows at the input that you gave. Its own `inputs` may be smaller ones."""
        return bool(self._fields.get("at_given_input"))

    def script(self) -> str:
        """A Python script that shows the fault without gradvet, for a bug report."""
        return self._origin(self._fields)

    def __repr__(self) -> str:
        return str(self._fields["text"])

    def _repr_html_(self) -> str:
        return _html.preformatted(str(self))


@dataclass(frozen=True)
class Result:
    """The outcome of one check."""

    check: str
    verdict: str
    """"pass", "fail", "error", "unsupported" or "inconclusive"."""
    resolution: float | None
    """For a derivative that passed, the smallest relative error that would have been caught."""
    findings: Sequence[Finding] = field(repr=False)
    notes: Sequence[str]
    """What is worth knowing and is no fault, such as why a mode is unsupported."""


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The outcome of checking one function. It is true when it is `ok`."""

    ok: bool
    """Whether nothing is "fail" or "error", a derivative passed, and no gradient was skipped."""
    results: Sequence[Result]
    """One for each check that ran. `report["reverse"]` finds one by name."""
    _text: str
    skipped: Sequence[Skipped] = ()
    """What was not judged, by name, with the reason."""
    partial: bool = False
    """Whether the budget or Ctrl-C cut the check short."""
    inputs: Mapping[str, InputResult] = field(default_factory=dict)
    """The verdict on each input and parameter, by name."""
    _stored: Any = None

    @property
    def findings(self) -> list[Finding]:
        """Every finding of every check: those at the given input first, and the library's last."""
        every = (finding for result in self.results for finding in result.findings)
        return sorted(every, key=lambda it: (it.cause == "library", not it.at_given_input))

    @property
    def verdicts(self) -> dict[str, str]:
        """The verdict of each check that ran."""
        return {result.check: result.verdict for result in self.results}

    def __getitem__(self, check: str) -> Result:
        for result in self.results:
            if result.check == check:
                return result
        raise KeyError(f"the check {check!r} did not run; these did: {', '.join(self.verdicts)}")

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self._text

    def to_json(self) -> str:
        """The whole report as JSON, for CI."""
        stored = json.loads(self._stored.json())
        skipped = [{"name": each.name, "reason": each.reason} for each in self.skipped]
        return json.dumps({"ok": self.ok, **stored, "partial": self.partial, "skipped": skipped})

    def to_html(self) -> str:
        """The report as one web page, which needs no other file."""
        return _html.page(self)

    def _repr_html_(self) -> str:
        return _html.fragment(self)


def read_report(
    fields: Mapping[str, Any], origin: Origin, skipped: Iterable[Skipped] = ()
) -> Report:
    """The report that the native module describes, and what the adapter `skipped`."""

    def finding(found: Mapping[str, Any]) -> Finding:
        entry = found["entry"] and Entry(*found["entry"])
        heading = found["check"], found["verdict"], found["message"]
        return Finding(*heading, entry, found["cause"], found["advice"], found, origin)

    def result(found: Mapping[str, Any]) -> Result:
        findings = [finding(each) for each in found["findings"]]
        heading = found["check"], found["verdict"], found["resolution"]
        return Result(*heading, findings, found["notes"])

    left_out = list(dict.fromkeys(skipped))
    unjudged = [f"`{each.name}`" for each in left_out if each.requires_gradient]
    *lines, summary = fields["text"].split("\n")
    lines += [f"{'skipped':14}{each.name}: {each.reason}" for each in left_out]
    if unjudged:
        gap = f"the gradient of {_some(unjudged)} was not judged"
        summary = f"not ok: {gap}" if fields["ok"] else f"{summary}, and {gap}"
    results = [result(each) for each in fields["results"]]
    not_run = [Skipped(name, reason, False) for name, reason in fields["skipped"]]
    ok, text = fields["ok"] and not unjudged, "\n".join([*lines, summary])
    inputs = {name: InputResult(*rest) for name, *rest in fields["inputs"]}
    every = not_run + left_out
    return Report(ok, results, text, every, fields["partial"], inputs, fields["stored"])


def revised(
    report: Report, stored: Mapping[str, Any], note_library_faults: bool, origin: Origin
) -> Report:
    """`report`, after changes to the form that `to_json` gave."""
    theirs = [it for it in stored["skipped"] if it["reason"].startswith(("not run", "cut short"))]
    fields = _native.read_report(json.dumps({**stored, "skipped": theirs}), note_library_faults)
    adapters = report.skipped[len(theirs) :]
    return read_report(fields, origin, adapters)


def delivered(report: Report, interrupt: KeyboardInterrupt | None) -> Report:
    """`report`, unless Ctrl-C cut it short. It is then printed, and raised with the interrupt."""
    if interrupt is not None:
        print(report, file=sys.stderr)
        interrupt.report = report  # type: ignore[attr-defined]
        raise interrupt
    return report


def _some(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
