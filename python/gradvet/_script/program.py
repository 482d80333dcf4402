"""Writes Python values back as source code, with the definitions that they need."""

import ast
import collections
import dataclasses
import functools
import keyword
import math
import pickle
import re
import sys
from collections.abc import Callable, Container, Iterable, Mapping
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from gradvet._reach import Walk, is_installed, tables_of
from gradvet._script import steps
from gradvet._script.source import find_source, local_names


class Code(str):
    """A value that is already source code."""


Special = Callable[["Program", Any, str], str | None]
"""Writes the values of one library, given a name to prefer. `None` leaves a value to `Program`."""


class Program:
    """A script that grows as values are asked for."""

    def __init__(self, special: Special, reserved: Iterable[str] = ()) -> None:
        self._special = special
        self._imports: set[str] = set()
        self._statements: list[str] = []
        self._taken: dict[str, Any] = dict.fromkeys(reserved, self)
        self._defined: dict[int, str] = {}
        self.shared: Container[int] = ()
        """The `id`s of objects that must be one object in the script, wherever they are held."""

    def text(self) -> str:
        """The imports and the definitions."""
        return "\n\n\n".join(["\n".join(sorted(self._imports)), *self._statements])

    def add(self, statement: str) -> None:
        """Appends a statement."""
        self._statements.append(statement)

    def claim(self, value: Any, wanted: str) -> str:
        """A name of its own for `value`, by which it is known from now on."""
        name = re.sub(r"\W+", "_", wanted).strip("_") if not wanted.isidentifier() else wanted
        if not name.isidentifier() or keyword.iskeyword(name):
            name = f"value_{name}"
        while self._taken.setdefault(name, value) is not value:
            name += "_"
        self._defined[id(value)] = name
        return name

    def module(self, name: str) -> str:
        """Imports a module, and returns its dotted name."""
        self._imports.add(f"import {name}")
        top = name.partition(".")[0]
        self._taken.setdefault(top, sys.modules[top])
        return name

    def call(self, function: str, args: Iterable[Any], kwargs: Mapping[str, Any] = {}) -> str:
        """`function(*args, **kwargs)`, written out."""
        parts = [self.expression(arg) for arg in args]
        if all(key.isidentifier() and not keyword.iskeyword(key) for key in kwargs):
            parts += [f"{key}={self.expression(value)}" for key, value in kwargs.items()]
        else:
            parts.append(f"**{self.expression(dict(kwargs))}")
        return f"{function}({', '.join(parts)})"

    def expression(self, value: Any, name: str = "") -> str:
        """Code that gives `value`. If it needs a definition, that is called `name` if it can be."""
        if isinstance(value, Code):
            return value
        literal = self._literal(value)
        if literal is not None:
            return literal
        return (
            self._defined.get(id(value))
            or self._imported(value)
            or self._special(self, value, name)
            or self._definition(value, name)
            or self._instance(value, name)
        )

    def named(self, value: Any, name: str) -> str:
        """A variable that holds `value`, and by which it is known from now on."""
        code = self.expression(value, name)
        if not code.isidentifier():
            self.add(f"{self.claim(value, name)} = {code}")
        return self.expression(value)

    def _literal(self, value: Any) -> str | None:
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if kind is complex:
            return self.call("complex", [value.real, value.imag])
        if kind in (type(None), bool, int, float, str, bytes, range, type(...)):
            return repr(value)
        if kind is slice:
            return self.call("slice", [value.start, value.stop, value.step])
        if kind is list:
            return f"[{', '.join(map(self.expression, value))}]"
        if kind is tuple:
            return f"({', '.join(map(self.expression, value))}{',' * (len(value) == 1)})"
        if kind in (set, frozenset, collections.deque):
            return self.call(self.expression(kind), [list(value)])
        if kind is dict:
            pairs = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
            array = f"{self.module('numpy')}.array({self.expression(value.tolist())}"
            return f'{array}, "{value.dtype}").reshape({value.shape})[()]'
        return None

    def _imported(self, value: Any) -> str | None:
        """The dotted name of something that an installed package exports."""
        if isinstance(value, ModuleType):
            return self.module(value.__name__)
        home, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
        if name is None and _is_installed(type(value).__module__):
            # A library's dtypes and compiled functions have no names of their own.
            every = ((it, vars(sys.modules.get(it, _NOWHERE))) for it in _PUBLIC_HOMES[1:])
            found = ((it, key) for it, held in every for key in held if held[key] is value)
            home, name = next(found, (None, None))
        if not (isinstance(name, str) and isinstance(home, str) and _is_installed(home)):
            return None
        for module in (*_PUBLIC_HOMES, home):
            if vars(sys.modules.get(module, _NOWHERE)).get(name) is value:
                return name if module == "builtins" else f"{self.module(module)}.{name}"
        return None

    def _definition(self, value: Any, name: str) -> str | None:
        if isinstance(value, functools.partial):
            partial = f"{self.module('functools')}.partial"
            return self.call(partial, [value.func, *value.args], value.keywords)
        if isinstance(value, MethodType | BuiltinMethodType) and value.__self__ is not None:
            return f"{self.expression(value.__self__)}.{value.__name__}"
        source = find_source(value) if isinstance(value, FunctionType | type) else None
        if source is None and isinstance(value, type) and hasattr(value, "_fields"):
            own = self.claim(value, name or value.__name__)
            make = f"{self.module('collections')}.namedtuple"
            self.add(f"{own} = {self.call(make, [value.__name__, value._fields])}")
            return own
        if source is None:
            return None
        node = source.node
        own = self.claim(value, name or getattr(node, "name", "function"))
        scope = _without_own_modules(node, source.scope)
        local = local_names(node)
        renamed = {outer: self._bind(outer, held, local) for outer, held in scope.items()}
        if isinstance(node, ast.ClassDef):
            renamed.setdefault(node.name, own)
        for part in ast.walk(node):
            if isinstance(part, ast.Name):
                part.id = renamed.get(part.id, part.id)
            elif isinstance(part, ast.arg):
                part.arg = renamed.get(part.arg, part.arg)
        if isinstance(node, ast.Lambda):
            self.add(f"{own} = {ast.unparse(node)}")
        else:
            node.name = own
            self.add(ast.unparse(node))
        return own

    def _bind(self, name: str, value: Any, local: Container[str]) -> str:
        """Makes `value` a global of the script, by a name that no `local` variable hides."""
        if self._taken.get(name, self) is value:
            return name
        code = self.expression(value, name)
        if code.isidentifier() and (code == name or code not in local):
            return code
        name = self.claim(value, name)
        self.add(f"{name} = {code}")
        return name

    def _instance(self, value: Any, name: str) -> str:
        kind = type(value)
        if isinstance(value, tuple):
            make = self.expression(kind)
            return self.call(make, value if hasattr(kind, "_fields") else [list(value)])
        if isinstance(value, dict) and kind.__module__ == "collections":
            return self.expression(dict(value))
        if dataclasses.is_dataclass(kind):
            # It may hold the function's arguments, so it is made where it is used.
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
            return self.call(self.expression(steps.instance), [kind, fields])
        if kind is SimpleNamespace:
            return self._namespace(value, name)
        if hasattr(value, "__dict__") and (
            not _is_installed(kind.__module__) or self._shares(value)
        ):
            return self.rebuilt(value, name, vars(value))
        try:
            return f"{self.module('pickle')}.loads({_pickled(value)!r})"
        except Exception:
            name = self.claim(value, name or getattr(value, "__name__", kind.__name__))
            self.add(f"{name} = ...  # Define this: its source could not be found.")
            return name

    def _namespace(self, value: SimpleNamespace, name: str) -> str:
        name = self.claim(value, name or "namespace")
        self.add(
            f"{name} = {self.call(self.module('types') + '.SimpleNamespace', [], vars(value))}"
        )
        return name

    def _shares(self, value: Any) -> bool:
        """Whether `value` holds one of the objects in `shared`, of which a pickle has a copy."""
        held = Walk(tables_of).contents([("", value)])
        return any(id(found.value) in self.shared for found in held)

    def rebuilt(self, value: Any, name: str, state: Mapping[str, Any], prepare: str = "") -> str:
        """Defines an object by its class and its attributes. `prepare` is called on it first."""
        kind = self.expression(type(value))
        name = self.claim(value, name or type(value).__name__.lower())
        lines = [f"{name} = object.__new__({kind})", *([f"{prepare}({name})"] if prepare else [])]
        self.add("\n".join([*lines, self.call(f"vars({name}).update", [], state)]))
        return name


_NOWHERE = ModuleType("nowhere")

# Where the libraries export what they define in private modules.
_PUBLIC_HOMES = (
    "builtins",
    "torch",
    "torch.nn",
    "torch.nn.functional",
    "torch.linalg",
    "torch.special",
    "torch.fft",
    "jax",
    "jax.numpy",
    "jax.nn",
    "jax.lax",
    "jax.numpy.linalg",
    "jax.scipy.special",
    "jax.scipy.linalg",
    "mlx.core",
    "mlx.nn",
    "tensorflow",
)


def _without_own_modules(node: ast.AST, scope: Mapping[str, Any]) -> dict[str, Any]:
    """The scope of `node`, once each `module.name` of a user's own module is a name in it."""
    inlined = dict(scope)

    class Inline(ast.NodeTransformer):
        def visit_Attribute(self, part: ast.Attribute) -> ast.AST:
            self.generic_visit(part)
            owner = inlined.get(part.value.id) if isinstance(part.value, ast.Name) else None
            own = isinstance(owner, ModuleType) and not _is_installed(owner.__name__)
            if not (own and hasattr(owner, part.attr) and isinstance(part.ctx, ast.Load)):
                return part
            name = ast.unparse(part).replace(".", "_")
            inlined[name] = getattr(owner, part.attr)
            return ast.Name(name, ast.Load())

    used = {part.id for part in ast.walk(Inline().visit(node)) if isinstance(part, ast.Name)}
    return {k: v for k, v in inlined.items() if k in used or not isinstance(v, ModuleType)}


def _pickled(value: Any) -> bytes:
    if isinstance(value, FunctionType | type) and not _is_installed(value.__module__):
        raise TypeError("a pickle would hold only the name")
    return pickle.dumps(value)


def _is_installed(module: str) -> bool:
    """Whether whoever runs the script can be expected to have `module`."""
    return is_installed(module) and module.partition(".")[0] != "gradvet"
