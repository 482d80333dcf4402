"""The custom derivative rules and the stopped gradients in a JAX program."""

import contextlib
import inspect
import os
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import jax

from gradvet._call import Call
from gradvet._jax.training.rewriting import body_of, equations, has_rule, opened

_JAX = os.path.dirname(jax.__file__) + os.sep


class Rule(NamedTuple):
    """One rule, however often the model uses it."""

    kind: str
    """"custom_vjp", "custom_jvp" or "stop_gradient"."""
    name: str
    source: str
    """The file and the line."""

    @property
    def location(self) -> str:
        where = f"{self.kind} at {self.source}"
        return f"{self.name} ({where})"


def is_jaxs(source: str) -> bool:
    """Whether a file is one of JAX's own."""
    return source.startswith(_JAX)


def origin_of(equation: Any) -> tuple[str, str]:
    """The name of the function that `equation` calls and its source, as far as they are known."""
    info = getattr(opened(body_of(equation)), "debug_info", None)
    name, _, source = (getattr(info, "func_src_info", None) or "").partition(" at ")
    return name, source


def _users_frame(equation: Any) -> Any:
    frames = getattr(equation.source_info.traceback, "frames", ())
    return next((each for each in frames if not is_jaxs(each.file_name)), None)


def rule_of(equation: Any) -> Rule | None:
    """The rule that `equation` applies, unless it is none or one of JAX's own."""
    if not has_rule(equation) and equation.primitive.name != "stop_gradient":
        return None
    kind = str(equation.primitive.name).partition("_call")[0]
    name, source = origin_of(equation) if has_rule(equation) else ("", "")
    if not source:
        # JAX 0.4 names no function, but its first equation remembers where it was made.
        first = next(equations(body_of(equation)), None) if has_rule(equation) else None
        inner, caller = first and _users_frame(first), _users_frame(equation)
        if inner and caller and inner.function_name != caller.function_name:
            name, source = inner.function_name, f"{inner.file_name}:{inner.function_start_line}"
        elif caller:
            name, source = caller.function_name, f"{caller.file_name}:{caller.line_num}"
        else:
            return None
    return None if is_jaxs(source) else Rule(kind, name, source)


def rules_in(program: Any) -> list[Rule]:
    """In the order of their last use."""
    used = [rule for equation in equations(program) if (rule := rule_of(equation))]
    return [*dict.fromkeys(used[::-1])][::-1]


def call_of(rule: Rule, forward: Callable[[], object]) -> Call | None:
    """The last call of the function that has `rule`, as `forward` makes it."""
    if rule.kind == "stop_gradient":
        return None
    kind = getattr(jax, rule.kind)
    found: list[Call] = []
    call = kind.__call__

    def watched(function: Any, *args: Any, **kwargs: Any) -> Any:
        code = getattr(inspect.unwrap(function.fun), "__code__", None)
        is_ours = code and rule.source == f"{code.co_filename}:{code.co_firstlineno}"
        traced = (isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((args, kwargs)))
        if is_ours and not any(traced):
            found[:] = [Call(function, args, kwargs)]
        return call(function, *args, **kwargs)

    with (
        mock.patch.object(kind, "__call__", watched),
        jax.disable_jit(),
        contextlib.suppress(Exception),
    ):
        forward()
    return found[0] if found else None
