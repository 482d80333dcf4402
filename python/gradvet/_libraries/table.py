"""A library that is audited through a table of rows."""

import functools
import pkgutil
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from gradvet._flat import Flat
from gradvet._libraries.calls import Form, Implementation, Op, Step
from gradvet._libraries.catalog import Library
from gradvet._libraries.outputs import as_list, without_free_phase
from gradvet._libraries.rows import Function, Row, needs
from gradvet._libraries.signs import SIGNS
from gradvet._native import Unsupported
from gradvet._script.program import Code
from gradvet._script.writer import Writer


class TableLibrary(Library):
    """Finds the function of each row below the module that the library is named after."""

    rows: Mapping[str, Row]
    reasons: Mapping[str, str] = {}
    """Why some operators have no row."""

    @abstractmethod
    def lacks(self, op: Op) -> Collection[str]:
        """Those dtypes of the catalog's entry in which the library's function does not run."""

    @abstractmethod
    def dtype(self, name: str) -> Any:
        """The library's dtype, by the checker's name."""

    def adjusted(self, outputs: list[Any], args: Mapping[str, Any]) -> list[Any]:
        """The outputs, under what conventions all operators share."""
        return outputs

    def implementations(self, op: Op) -> Sequence[Implementation]:
        row = self._row(op)
        self._find(row.path)
        dtypes = [dtype for dtype in op.dtypes if dtype not in self.lacks(op)]
        backward = None if op.is_differentiable else ()
        forms = [self._form(name) for name in row.forms if self._exists(name)]
        others = [f"{self.name}.{path}" for path in row.others if self._exists(path)]
        main = Implementation(f"{self.name}.{row.path}", dtypes, backward, forms)
        return [main, *(Implementation(name, dtypes, backward) for name in others)]

    def callee(self, step: Step) -> Flat:
        op, row, target = step.op, self._row(step.op), self._target(step)

        def call(xs: Sequence[Any]) -> Sequence[Any]:
            args = step.sample.bind(xs, self.dtype)
            if op.name != "unsqueeze" and getattr(args.get("input"), "ndim", None) == 0:
                needs(args.get("dim", args.get("dim0")) is None, "axis of a 0-d array")
            outputs = self.adjusted(as_list(row.call(target, *args.values())), args)
            return without_free_phase(outputs, *op.free_phase) if op.free_phase else outputs

        return call

    def spelled(self, writer: Writer, step: Step, operands: Sequence[Code]) -> str:
        program = writer.program
        args = step.sample.bind(operands, lambda name: self.spelled_dtype(writer, name))
        call = program.expression(self._row(step.op).call)
        result = Code(program.call(call, [self._target(step), *args.values()]))
        outputs = Code(program.call(program.expression(as_list), [result]))
        if step.op.free_phase is None:
            return outputs
        return program.call(program.expression(without_free_phase), [outputs, *step.op.free_phase])

    @abstractmethod
    def spelled_dtype(self, writer: Writer, name: str) -> Code:
        """Code that gives `dtype(name)`."""

    def _row(self, op: Op) -> Row:
        if op.name not in self.rows:
            missing = f"{self.driver.title} itself has no such function"
            raise Unsupported(self.reasons.get(op.name, missing))
        return self.rows[op.name]

    def _target(self, step: Step) -> Function:
        form = step.variant.form
        if form is not None and form.kind == "method":
            return self._find(f".{form.name}")
        name = form.name if form else step.variant.implementation or self._row(step.op).path
        return self._find(name.removeprefix(f"{self.name}."))

    def _form(self, name: str) -> Form:
        if name in SIGNS:
            return Form("operator", name)
        if name[0] == ".":
            return Form("method", name[1:])
        return Form("function", f"{self.name}.{name}")

    def _find(self, name: str) -> Function:
        if name in SIGNS:
            return SIGNS[name]
        if name[0] == ".":
            return lambda x, *args, **kwargs: getattr(x, name[1:])(*args, **kwargs)
        path = f"{self.name}.{name}"
        try:
            found: Function = _resolved(path)
        except (ImportError, AttributeError):
            raise Unsupported(f"this release of {self.driver.title} has no {path}") from None
        return found

    def _exists(self, name: str) -> bool:
        try:
            self._find(name)
        except Unsupported:
            return False
        return True


_resolved = functools.cache(pkgutil.resolve_name)
