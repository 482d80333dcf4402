"""The call that a user wants checked: a function, its arguments, and what it can reach."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType
from typing import Any

from gradvet._tree import Opener, Tree, open_container


@dataclass(frozen=True)
class Call:
    """`fn(*args, **kwargs)`."""

    fn: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def arguments(self, wanted: Callable[[Any], bool], opener: Opener = open_container) -> Tree:
        """The wanted leaves of the arguments, named as the function's signature names them."""
        names = _positional_names(self.fn, len(self.args))
        return Tree([*zip(names, self.args, strict=True), *self.kwargs.items()], wanted, opener)

    def run(self, roots: Sequence[Any]) -> Any:
        """Calls the function on arguments from `Tree.rebuild`."""
        count = len(self.args)
        return self.fn(*roots[:count], **dict(zip(self.kwargs, roots[count:], strict=True)))

    def reachable(self) -> Iterator[Any]:
        """The arguments, and the objects that the function closes over or names as globals."""
        pending, seen = [self.fn, *self.args, *self.kwargs.values()], {}
        home = getattr(self.fn, "__module__", None)
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                yield value
                pending.extend(_referents(value, home))


def global_names(code: CodeType) -> Iterator[str]:
    """The names that `code` and the functions within it may look up as globals."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)


def captured(function: FunctionType) -> dict[str, Any]:
    """The globals and the variables of enclosing functions that `function` uses, by name."""
    scope = function.__globals__
    found = {name: scope[name] for name in global_names(function.__code__) if name in scope}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # The variable has no value yet.
            continue
    return found


def custom_function(fn: object) -> type | None:
    """The `autograd.Function` whose `apply` this is."""
    owner = getattr(fn, "__self__", None)
    return owner if isinstance(owner, type) and hasattr(owner, "setup_context") else None


# A container of more items holds data, not models or generators.
_MOST_ITEMS = 1000


def _referents(value: Any, home: str | None) -> list[Any]:
    kind = type(value)
    if kind in (tuple, list, dict):
        items = value.values() if kind is dict else value
        return list(items) if len(items) <= _MOST_ITEMS else []
    if kind is functools.partial:
        return [value.func, *value.args, *value.keywords.values()]
    if kind is MethodType:
        return [value.__self__, value.__func__]
    if kind is FunctionType:
        ours = value.__module__ == home
        return [*captured(value).values(), *(value.__defaults__ or ())] if ours else []
    if kind.__module__ == home:
        return list(getattr(value, "__dict__", {}).values())
    return []


def _positional_names(fn: Callable[..., Any], count: int) -> list[str]:
    names: list[str] = []
    for parameter in _parameters(fn):
        if parameter.kind is parameter.VAR_POSITIONAL:
            names += [f"{parameter.name}[{i}]" for i in range(count - len(names))]
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            names.append(parameter.name)
    return names[:count] + [f"args[{i}]" for i in range(len(names), count)]


def _parameters(fn: Any) -> list[inspect.Parameter]:
    owner: Any = custom_function(fn)
    if owner is not None:
        takes_context = "setup_context" not in {
            name for base in owner.__mro__ if base.__module__[:6] != "torch." for name in vars(base)
        }
        return _parameters(owner.forward)[takes_context:]
    # A module's signature is that of its `forward`, and a `custom_op`'s that of its body.
    target = getattr(fn, "forward", None) or getattr(fn, "_init_fn", None) or fn
    try:
        return list(inspect.signature(target).parameters.values())
    except (TypeError, ValueError):
        return []
