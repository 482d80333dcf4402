"""Writes the methods of an adapter as functions, so that a script needs no gradvet."""

import contextlib
import inspect
import re
from types import MethodType
from typing import Any

from gradvet._script.program import Program


class Methods:
    """Makes the script's `library` grow by each attribute of `adapter` that is asked for."""

    def __init__(self, adapter: object) -> None:
        self._adapter = adapter
        self._written: set[str] = set()

    def write(self, program: Program, value: Any) -> str | None:
        """Code that gives `value`, if it is a method of the adapter."""
        if not (isinstance(value, MethodType) and value.__self__ is self._adapter):
            return None
        self._define(program, value.__name__)
        return f"library.{value.__name__}"

    def _define(self, program: Program, name: str) -> None:
        if name in self._written:
            return
        if not self._written:
            program.add(f"library = {program.module('types')}.SimpleNamespace()")
        self._written.add(name)
        value = getattr(self._adapter, name, None)
        if not (isinstance(value, MethodType) and value.__self__ is self._adapter):
            program.add(f"library.{name} = {program.expression(value)}")
            return
        function = inspect.unwrap(value.__func__)
        for used in re.findall(r"\bself\.(\w+)", inspect.getsource(function)):
            self._define(program, used)
        code = program.expression(function, f"library_{name}")
        if inspect.isgeneratorfunction(function):
            code = f"{program.expression(contextlib.contextmanager)}({code})"
        program.add(f"library.{name} = {program.module('functools')}.partial({code}, library)")
