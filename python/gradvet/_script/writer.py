"""Writes a finding as a script: the function, its inputs, and the comparison that fails."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gradvet._arrays import LIBRARY_NAMES, elements, is_differentiable, to_numpy
from gradvet._flat import step_of
from gradvet._function import EAGER, Stack, Transform, parse_stack
from gradvet._native import Array
from gradvet._script import steps
from gradvet._script.methods import Methods
from gradvet._script.program import Code, Program
from gradvet.adapter import Adapter

_RESERVED = (
    "f reference xs inputs plain got expected direction weights step up down slopes turns point "
    "seed fn args kwargs output library"
)
_WIDER = {"f32": "f64", "f16": "f32", "bf16": "f32", "complex64": "complex128"}
_WIDENED = {
    "f64": {"f32": "f64", "f16": "f64", "bf16": "f64", "complex64": "complex128"},
    "f32": {"f16": "f32", "bf16": "f32"},
}
"""For each format in which differences may be taken, the dtypes that it replaces."""


Body = Callable[["Writer", str], Sequence[str] | None]
"""The lines of `f(xs)` or of `reference(xs)`, by that name; `None` if there is no reference."""


class Writer:
    """Writes a script out of the parts of an adapter."""

    def __init__(self, finding: Mapping[str, Any], adapter: Adapter[Any], body: Body) -> None:
        self.adapter, self._body, self._methods = adapter, body, Methods(adapter)
        self.finding = finding
        self.program = Program(self._special, _RESERVED.split())
        self.stack = parse_stack(finding["transforms"])
        self.arrays: list[Array] = [array for _, array, _ in finding["inputs"]]
        replaced = _WIDENED.get(finding["probe"][-1], {}) if finding["probe"] else {}
        self.widens = finding["claim"] == "wider" or any(a.dtype in replaced for a in self.arrays)
        """Whether the expected side is computed in a wider dtype."""
        self._helpers: dict[str, str] = {}
        self.seeds = 0
        """If the function reads a variable `seed`, how many values to try."""

    def _special(self, program: Program, value: Any, name: str) -> str | None:
        return self._methods.write(program, value) or self.special(program, value, name)

    def special(self, program: Program, value: Any, name: str) -> str | None:
        """Writes the library's own values, such as arrays."""
        adapter = self.adapter
        if recipe := adapter.recipe(value):
            own = program.claim(value, name or "function")
            program.add(f"{own} = {program.call(program.expression(recipe[0]), recipe[1])}")
            return own
        if not adapter.is_array(value):
            return None
        parts = [np.asarray(adapter.to_numpy(value)), adapter.dtype(value)]
        return program.call(program.expression(adapter.from_numpy), parts)

    def tensor(self, array: Array, dtype: str, index: int) -> str:
        """Code that gives the input at `index`, in `dtype`."""
        name = LIBRARY_NAMES[dtype]
        values = to_numpy(array).astype("float32" if dtype == "bf16" else name)
        return self.program.call(self.program.expression(self.adapter.from_numpy), [values, name])

    def transformed(self, f: str, stack: Stack) -> str:
        """Code that gives `f` under `stack`."""
        for transform in stack:
            step, options = step_of(transform, self.adapter)
            f = self.step(step, f, **options)
        return f

    def helper(self, name: str) -> str:
        """Code that gives the function `to_numpy` or `moved` of `steps`."""
        adapter, program = self.adapter, self.program
        parts = [adapter.to_numpy, *([adapter.from_numpy, adapter.dtype] * (name == "moved"))]
        partial = f"{program.module('functools')}.partial"
        if name not in self._helpers:
            code = program.call(partial, [getattr(steps, name), *parts])
            self._helpers[name] = program.claim(code, f"{name}_all")
            program.add(f"{self._helpers[name]} = {code}")
        return self._helpers[name]

    def step(self, function: Callable[..., Any], f: str, **options: Any) -> str:
        """Code that applies one of the helper functions to `f`."""
        listed = {k: list(v) if isinstance(v, tuple) else v for k, v in options.items()}
        return self.program.call(self.program.expression(function), [Code(f)], listed)

    def text(self) -> str:
        """The whole script."""
        if not self.arrays:
            raise ValueError("this finding is about no one call, so it has no script")
        self._define("f")
        comparison = "\n".join(self._comparison())
        if self.seeds:
            comparison = f"for seed in range({self.seeds}):\n{textwrap.indent(comparison, '    ')}"
        body = [self._inputs("inputs", {}), comparison]
        comment = "\n".join(f"# {line}".rstrip() for line in _printable(self.finding["text"]))
        return "\n\n\n".join([f"{comment}\n\n{self.program.text()}", *body]) + "\n"

    def _define(self, name: str) -> bool:
        """Defines `f` or `reference`, with the projections of the call's `domain`."""
        wanted = self.finding.get("projections", {})
        paths = enumerate(path for path, _, _ in self.finding["inputs"])
        projections = {index: wanted[path] for index, path in paths if path in wanted}
        lines = self._body(self, name)
        if lines is None:
            return False
        self.program.add("\n    ".join([f"def {name}(xs):", *lines]))
        if projections:
            self.program.add(
                f"{name} = {self.step(steps.projected, name, projections=projections)}"
            )
        return True

    def _inputs(self, name: str, dtypes: Mapping[str, str], contiguous: bool = False) -> str:
        lines = [f"def {name}():", "    return ["]
        for index, (path, array, _) in enumerate(self.finding["inputs"]):
            array = array.contiguous() if contiguous else array
            tensor = self.tensor(array, dtypes.get(array.dtype, array.dtype), index)
            lines.append(f"        {tensor},  # {' '.join(_printable(path))}")
        return "\n".join([*lines, "    ]"])

    def _results(self, f: str, stack: Stack, inputs: str = "inputs()") -> str:
        return f"{self.helper('to_numpy')}({self.transformed(f, stack)}({inputs}))"

    def _comparison(self) -> list[str]:
        claim, entry = self.finding["claim"], self.finding["entry"]
        got = f"got = {self._results('f', self.stack)}"
        if self.finding["verdict"] == "error":
            return [f"{got}  # This raises."]
        if claim == "differences" and self.finding["probe"]:
            lines, scale = self._differences()
        elif claim == "unchanged":
            lines, scale = self._unchanged(), 0.0
        else:
            expected, scale = self._expected(claim), 1.0
            if not expected:
                return [got, "print(got)", f"raise AssertionError({self.finding['message']!r})"]
            lines = [got, *expected]
        # Half of the gap that was found tells the fault from rounding.
        gap = abs(entry[1] - entry[2]) if entry else 0.0
        tolerance = scale * (gap / 2 if math.isfinite(gap) else max(abs(entry[2]) / 2, 1e-3))
        compare = self.program.expression(steps.compare)
        limit = f"{tolerance:.2g}" if math.isfinite(tolerance) else "1e-3"
        return [*lines, f"{compare}(got, expected, tolerance={limit})"]

    def _expected(self, claim: str) -> list[str]:
        stack, last = self.stack, self.stack[-1] if self.stack else Transform("")
        once = (*stack[:-1], last._replace(backward="once"))
        match claim:
            case "wider" | "contiguous":
                wider = claim == "wider"
                plain = self._inputs("plain", _WIDER if wider else {}, contiguous=not wider)
                return [plain, f"expected = {self._results('f', stack, 'plain()')}"]
            case "reference" | "counterpart" if self._define("reference"):
                return [f"expected = {self._results('reference', stack)}"]
            case "untracked":
                return [f"expected = {self._results('f', stack[:-1])}"]
            case "eager":
                eager = [it._replace(stage=EAGER) if it.stage else it for it in stack]
                return [f"expected = {self._results('f', tuple(eager))}"]
            case "repeatable":
                return [f"expected = {self._results('f', stack)}"]
            case "accumulated":
                return [f"expected = [2 * gradient for gradient in {self._results('f', once)}]"]
            case "additive":
                return self._in_parts(last.seeds)
            case "loop" if last.kind == "vmap":
                return self._loop(stack[:-1], last.axes)
            case "loop":
                return self._loop(once, [None] * (len(self.arrays) - last.seeds) + [0] * last.seeds)
        return []

    def _in_parts(self, seeds: int) -> list[str]:
        count, parts = len(self.arrays), self.program.expression(steps.parts)
        cotangents = f"{self.helper('to_numpy')}(inputs()[{count - seeds}:])"
        point = f"{self.helper('moved')}(inputs(), {[*range(count - seeds, count)]}, rest, -1)"
        return [
            f"each = [{self._results('f', self.stack, point)} for rest in {parts}({cotangents})]",
            "expected = [sum(gradients) for gradients in zip(*each)]",
        ]

    def _loop(self, single: Stack, axes: Sequence[int | None]) -> list[str]:
        sizes = (
            a.shape[axis] for a, axis in zip(self.arrays, axes, strict=True) if axis is not None
        )
        arguments = [Code(self.transformed("f", single)), Code("inputs()"), list(axes), next(sizes)]
        turns = self.program.call(self.program.expression(steps.looped), arguments)
        stack = f"{self.program.module('numpy')}.stack"
        return [
            f"turns = map({self.helper('to_numpy')}, {turns})",
            f"expected = [{stack}(members) for members in zip(*turns)]",
        ]

    def _unchanged(self) -> list[str]:
        to_numpy = self.helper("to_numpy")
        call = f"{self.transformed('f', self.stack[:-1])}(point)"
        return [
            "point = inputs()",
            call,
            f"got, expected = {to_numpy}(point), {to_numpy}(inputs())",
        ]

    def _differences(self) -> tuple[list[str], float]:
        """Compares one number: the slope of a weighted sum of outputs along a direction."""
        direction, weights, step, dtype = self.finding["probe"]
        inner, last = self.stack[:-1], self.stack[-1]
        count = len(self.arrays) - last.seeds
        source = "reference" if self.widens and self._define("reference") else "f"
        lines = [self._inputs("plain", _WIDENED.get(dtype, {}))] if self.widens else []
        point = f"{'plain' if lines else 'inputs'}()[:{count}]"
        dot, literal = self.program.expression(steps.dot), self.program.expression

        def side(sign: str) -> str:
            moved = f"{self.helper('moved')}({point}, {list(last.wrt)}, direction, {sign}step)"
            return self._results(source, inner, moved)

        lines += [
            f"direction = {literal(list(map(to_numpy, direction)))}",
            f"weights = {literal(list(map(to_numpy, weights)))}",
            f"step = {literal(step)}",
            f"got = [{dot}({'direction' if last.kind == 'reverse' else 'weights'}, "
            f"{self._results('f', self.stack)})]",
            f"up = {side('')}",
            f"down = {side('-')}",
            f"slopes = [(up[i] - down[i]) / (2 * step) for i in {list(last.outputs)}]",
            f"expected = [{dot}(weights, slopes)]",
        ]
        return lines, min(1.0, _largest(direction)) * min(1.0, _largest(weights))

    def values(self, array: Array) -> str:
        """The elements of `array`, nested by its shape; or its flat buffer, if it is a view."""
        memory = elements(array)
        if array.dtype == "bool":
            memory = memory.astype(bool)
        elif not is_differentiable(array.dtype):
            memory = memory.astype(np.int64)
        return self.program.expression(
            (memory if array.view else memory.reshape(array.shape)).tolist()
        )


def _largest(arrays: Sequence[Array]) -> float:
    return max(float(np.abs(to_numpy(array)).max(initial=0)) for array in arrays)


def _printable(text: str) -> list[str]:
    """The lines of `text`, such that none of it can leave a comment."""
    return ["".join(c if c.isprintable() else " " for c in line) for line in text.splitlines()]
