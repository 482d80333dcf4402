"""A report as HTML: its verdicts and findings, and each gradient's error along the depth."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gradvet._report import InputResult, Report

Inputs = Sequence[tuple[str, "InputResult"]]

_COLOURS = {"pass": "#1a7f37", "fail": "#d1242f", "error": "#d1242f", "inconclusive": "#9a6700"}
_LEFT = 'style="text-align:left;vertical-align:top;padding-right:1.5em"'
# The chart's size and its left margin in pixels, and the powers of ten that it spans.
_WIDTH, _HEIGHT, _MARGIN = 760, 190, 44
_LOWEST, _HIGHEST = -9, 1
_STEP = re.compile(r"[.\[]?[^.\[]*")


def page(report: "Report") -> str:
    """A whole document."""
    head = '<meta charset="utf-8"><title>gradvet</title>'
    style = "font:15px/1.45 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em"
    return f'<!doctype html><html lang="en">{head}<body style="{style}">{fragment(report)}</html>'


def fragment(report: "Report") -> str:
    """What a notebook shows."""
    summary = escape(str(report).splitlines()[-1])
    findings = "".join(preformatted(str(finding)) for finding in report.findings)
    results = json.loads(report.to_json())["results"]
    maps = (it["map"] for result in results for it in result.get("findings", ()) if "map" in it)
    findings += "".join(map(_map, maps))
    inputs = list(report.inputs.items())
    has_errors = any(result.error is not None for _, result in inputs)
    tree = _chart(inputs) * has_errors + _tree(inputs, 0) * (len(inputs) > 1)
    return f"<div><p><b>{summary}</b></p>{_table(report)}{findings}{tree}</div>"


def preformatted(text: str) -> str:
    """`text` as it is printed."""
    return f'<pre style="white-space:pre-wrap">{escape(text)}</pre>'


def _verdict(word: str, colour: str) -> str:
    return f'<b style="color:{_COLOURS.get(colour, "inherit")}">{word}</b>'


def _row(cells: Iterable[str], tag: str = "td") -> str:
    return "<tr>" + "".join(f"<{tag} {_LEFT}>{cell}</{tag}>" for cell in cells) + "</tr>"


def _table(report: "Report") -> str:
    rows = [_row(("Check", "Verdict", "Resolution", "Notes"), "th")]
    for result in report.results:
        resolution = "" if result.resolution is None else f"{result.resolution:.0e}"
        notes = "<br>".join(map(escape, result.notes))
        rows += [_row([result.check, _verdict(result.verdict, result.verdict), resolution, notes])]
    for name, reason, requires_gradient in report.skipped:
        verdict = _verdict("skipped", "fail" * requires_gradient)
        rows += [_row([escape(name), verdict, "", escape(reason)])]
    return f"<table>{''.join(rows)}</table>"


def _map(found: Mapping[str, Any]) -> str:
    """The blocks of one input, with those in which its gradient is wrong in red."""
    (tall, wide), shape, marks = found["cell"], found["shape"], found["marks"]
    step = min(24, (_WIDTH - 2 * _MARGIN) // len(marks[0]))
    parts = []
    for row, line in enumerate(marks):
        top, y = row * tall, 16 + row * step
        parts += [f'<text x="{_MARGIN - 6}" y="{y + 10}" text-anchor="end">{top}</text>']
        for column, mark in enumerate(line):
            left, x = column * wide, _MARGIN + column * step
            colour, word = (_COLOURS["fail"], "wrong") if mark == "x" else ("#8884", "right")
            rows = f"{top}:{min(top + tall, math.prod(shape[:-1]))}"
            parts.append(
                f'<rect x="{x}" y="{y}" width="{step - 1}" height="{step - 1}" fill="{colour}">'
                f"<title>rows {rows}, columns {left}:{min(left + wide, shape[-1])}: {word}</title>"
                "</rect>"
            )
            if row == 0 and column % 4 == 0:
                parts += [f'<text x="{x}" y="11">{left}</text>']
    title = f"Where the gradient of {escape(found['input'])} is wrong, at the shape {shape}"
    return _figure(title, 20 + step * len(marks), parts)


def _figure(title: str, height: int, parts: Iterable[str]) -> str:
    return (
        f'<p><b>{title}</b></p><svg viewBox="0 0 {_WIDTH} {height}" role="img" '
        f'aria-label="{title}" style="max-width:{_WIDTH}px;font-size:11px" fill="currentColor">'
        f"{''.join(parts)}</svg>"
    )


def _share(error: float) -> float:
    """Where an error lies on the logarithmic scale, from 0 to 1."""
    power = math.log10(max(error, 10.0**_LOWEST))
    return min((power - _LOWEST) / (_HIGHEST - _LOWEST), 1.0)


def _chart(inputs: Inputs) -> str:
    """One mark for each tensor, in the order in which the forward pass uses them."""
    plot, bottom = _WIDTH - _MARGIN, _HEIGHT - 34
    parts = []
    for power in range(_LOWEST + 1, _HIGHEST, 2):
        y = bottom * (1 - _share(10.0**power))
        parts += [
            f'<path d="M{_MARGIN} {y:.0f}H{_WIDTH}" stroke="#8884"/>',
            f'<text x="{_MARGIN - 6}" y="{y + 4:.0f}" text-anchor="end">{10.0**power:.0e}</text>',
        ]
    for number, (name, result) in enumerate(inputs):
        if result.error is not None:
            x = _MARGIN + plot * (number + 0.5) / len(inputs)
            y = bottom * (1 - _share(result.error))
            parts.append(
                f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{_COLOURS[result.verdict]}">'
                f"<title>{escape(name)}: {result.error:.1e}</title></circle>"
            )
    wrong = [number for number, (_, result) in enumerate(inputs) if result.verdict == "fail"]
    if wrong:
        x = _MARGIN + plot * (wrong[-1] + 1) / len(inputs)
        anchor = "end" if x > _WIDTH / 2 else "start"
        parts += [
            f'<path d="M{x:.0f} 0V{bottom + 4}" stroke="{_COLOURS["fail"]}" stroke-dasharray="3"/>',
            f'<text x="{x:.0f}" y="{bottom + 15}" text-anchor="{anchor}" '
            f'fill="{_COLOURS["fail"]}">last wrong: {escape(inputs[wrong[-1]][0])}</text>',
        ]
    parts += [
        f'<text x="{_MARGIN}" y="{_HEIGHT - 3}">input</text>',
        f'<text x="{_WIDTH}" y="{_HEIGHT - 3}" text-anchor="end">loss</text>',
    ]
    return _figure("The relative error of each gradient, along the depth", _HEIGHT, parts)


def _tree(inputs: Inputs, depth: int) -> str:
    """The modules at one level. One is open if its parts have different verdicts."""
    children: dict[str, list[tuple[str, InputResult]]] = {}
    for name, result in inputs:
        path = "".join(itertools.islice(_STEP.findall(name), depth + 1))
        children.setdefault(path, []).append((name, result))
    return "".join(_branch(path, held, depth) for path, held in children.items())


def _branch(path: str, inputs: Inputs, depth: int) -> str:
    verdicts = {result.verdict for _, result in inputs}
    line = _line(path, dict(inputs), verdicts)
    if all(name == path for name, _ in inputs):
        return f'<div style="padding-left:1.05em">{line}</div>'
    inner = f'<div style="padding-left:1.2em">{_tree(inputs, depth + 1)}</div>'
    return f"<details{' open' * (len(verdicts) > 1)}><summary>{line}</summary>{inner}</details>"


def _line(path: str, inputs: Mapping[str, "InputResult"], verdicts: set[str]) -> str:
    worst = next(word for word in ("fail", "error", "inconclusive", "pass") if word in verdicts)
    error = max((each.error for each in inputs.values() if each.error is not None), default=None)
    notes = {each.note for each in inputs.values()}
    words = (notes.pop() if len(notes) == 1 else None) or ("" if error is None else f"{error:.0e}")
    bar = f"width:{10 * _share(error or 0):.1f}em;height:.6em;background:{_COLOURS[worst]}"
    return (
        f'<code>{escape(path)}</code><span style="float:right;width:23em">'
        f'<span style="display:inline-block;width:6.5em">{_verdict(worst, worst)}</span>'
        f'<span style="display:inline-block;{bar}"></span> {escape(words)}</span>'
    )
