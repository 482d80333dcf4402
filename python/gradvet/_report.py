"""What a check returns."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gradvet._arrays import to_numpy
from gradvet._function import Skipped

Origin = Callable[[Mapping[str, Any]], str]
"""Writes the script for a finding, from the fields that the checker gave it."""

_COLOURS = {"pass": "#1a7f37", "fail": "#d1242f", "error": "#d1242f"}
_LEFT = 'style="text-align:left;vertical-align:top"'


class Entry(NamedTuple):
    """One wrong number."""

    label: str
    """Which number, such as `d output[0] / d x[1,1]`."""
    got: float
    expected: float
    uncertainty: float
    """How far the right value may be from `expected`."""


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

    def script(self) -> str:
        """A Python script that shows the fault without gradvet, for a bug report."""
        return self._origin(self._fields)

    def __repr__(self) -> str:
        return str(self._fields["text"])

    def _repr_html_(self) -> str:
        return f'<pre style="white-space:pre-wrap">{html.escape(str(self))}</pre>'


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

    @property
    def findings(self) -> list[Finding]:
        """Every finding of every check."""
        return [finding for result in self.results for finding in result.findings]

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

    def _repr_html_(self) -> str:
        columns = ("Check", "Verdict", "Resolution", "Notes")
        head = "".join(f"<th {_LEFT}>{column}</th>" for column in columns)
        rows = "".join([*map(_row, self.results), *map(_skipped_row, self.skipped)])
        summary = html.escape(self._text.splitlines()[-1])
        findings = "".join(finding._repr_html_() for finding in self.findings)
        return f"<div><p><b>{summary}</b></p><table><tr>{head}</tr>{rows}</table>{findings}</div>"


def _row(result: Result) -> str:
    colour = _COLOURS.get(result.verdict, "inherit")
    cells = [
        result.check,
        f'<b style="color:{colour}">{result.verdict}</b>',
        "" if result.resolution is None else f"{result.resolution:.0e}",
        "<br>".join(map(html.escape, result.notes)),
    ]
    return _table_row(cells)


def _skipped_row(skipped: Skipped) -> str:
    colour = _COLOURS["fail"] if skipped.requires_gradient else "inherit"
    verdict = f'<b style="color:{colour}">skipped</b>'
    return _table_row([html.escape(skipped.name), verdict, "", html.escape(skipped.reason)])


def _table_row(cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<td {_LEFT}>{cell}</td>" for cell in cells) + "</tr>"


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
    return Report(ok, results, text, not_run + left_out, fields["partial"])


def _some(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
