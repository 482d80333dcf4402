"""Finds the source of a function or a class, and the outer names that it uses."""

import ast
import functools
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from gradvet._call import captured


class Source(NamedTuple):
    """A definition that can be written out again."""

    node: ast.FunctionDef | ast.ClassDef | ast.Lambda
    scope: Mapping[str, Any]
    """The value of each outer name that it uses."""


def find_source(value: FunctionType | type) -> Source | None:
    """The definition of `value`, without the decorators of a function."""
    functions = [value] if isinstance(value, FunctionType) else list(_methods(value))
    node = (
        _function_node(value) if isinstance(value, FunctionType) else _class_node(value, functions)
    )
    if node is None:
        return None
    home = sys.modules.get(value.__module__)
    outer = dict(functions[0].__globals__ if functions else vars(home) if home else {})
    if isinstance(value, type):
        outer |= {base.__name__: base for base in value.__bases__ if base.__name__ not in outer}
    for function in functions:
        outer |= captured(function)
    # Names in annotations and defaults are no part of the compiled function.
    used = _outer_names(node) | {name for f in functions for name in captured(f)}
    names = sorted(used & {name.id for name in ast.walk(node) if isinstance(name, ast.Name)})
    return Source(node, {name: outer[name] for name in names if name in outer})


def local_names(node: ast.AST) -> set[str]:
    """The names that are bound within `node`."""
    names = (name for name in ast.walk(node) if isinstance(name, ast.Name))
    bound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    return bound | {argument.arg for argument in ast.walk(node) if isinstance(argument, ast.arg)}


def _outer_names(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)} - local_names(node)


def _methods(kind: type) -> Iterator[FunctionType]:
    for member in vars(kind).values():
        function = getattr(member, "__func__", None) or getattr(member, "fget", member)
        function = inspect.unwrap(function) if callable(function) else None
        if isinstance(function, FunctionType) and _lines(function.__code__):
            yield function


def _lines(code: CodeType) -> str:
    return "".join(linecache.getlines(code.co_filename))


def _first_line(node: ast.FunctionDef | ast.Lambda) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def _nodes(text: str) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(text))
    except SyntaxError:
        return iter(())


def _function_node(function: FunctionType) -> ast.FunctionDef | ast.Lambda | None:
    code = function.__code__
    candidates = [
        node
        for node in _nodes(_lines(code))
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
    ]
    node = max(candidates, key=functools.partial(_likeness, code), default=None)
    if isinstance(node, ast.FunctionDef):
        node.decorator_list = []
        if function.__module__.startswith("gradvet.") or "gradvet" in str(function.__annotations__):
            _drop_annotations(node)
    return node


def _drop_annotations(node: ast.AST) -> None:
    for part in ast.walk(node):
        if isinstance(part, ast.arg):
            part.annotation = None
        elif isinstance(part, ast.FunctionDef):
            part.returns = None
        elif isinstance(part, ast.AnnAssign):
            part.annotation = ast.Name("object", ast.Load())


def _likeness(code: CodeType, node: ast.FunctionDef | ast.Lambda) -> tuple[int, int]:
    """Tells apart lambdas on one line, by how many of the code's columns each one's body spans."""
    body = node.body if isinstance(node, ast.Lambda) else node
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    positions: Any = getattr(code, "co_positions", tuple)()
    inside = sum(first <= (line, column or 0) < last for line, _, column, _ in positions if line)
    return inside, body.col_offset


def _class_node(kind: type, methods: list[FunctionType]) -> ast.ClassDef | None:
    """Found through a method where there is one, which also works in a notebook."""
    for method in methods:
        line = method.__code__.co_firstlineno
        for node in _nodes(_lines(method.__code__)):
            named = isinstance(node, ast.ClassDef) and node.name == kind.__name__
            if (
                named
                and isinstance(node, ast.ClassDef)
                and node.lineno <= line <= (node.end_lineno or 0)
            ):
                return node
    try:
        text = inspect.getsource(kind)
    except (OSError, TypeError):
        return None
    found = _nodes("if True:\n" + text if text[0].isspace() else text)
    return next((node for node in found if isinstance(node, ast.ClassDef)), None)
