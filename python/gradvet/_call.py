"""The call that a user wants checked: a function, its arguments, and what it can reach."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from gradvet._reach import MOST_ITEMS, Root, Walk, tables_of, variables
from gradvet._tree import Opener, Tree, open_container

if TYPE_CHECKING:
    from gradvet._driver import Driver

Around = Callable[..., Any]
"""Takes a function and its arguments, and calls it in some changed way."""


@dataclass(frozen=True)
class Call:
    """`fn(*args, **kwargs)`."""

    fn: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    projections: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    """What is applied to some arguments first, by their paths."""
    around: Around | None = None
    """For an experiment: what makes the call, and may watch it or change it."""
    driver: "Driver | None" = None
    """That of the adapter which the user has chosen."""

    def arguments(self, wanted: Callable[[Any], bool], opener: Opener = open_container) -> Tree:
        """The wanted leaves of the arguments, named as the function's signature names them."""
        return Tree(self.named_arguments(), wanted, opener)

    def named_arguments(self) -> list[Root]:
        """Each argument, after its name."""
        return [*zip(self._names, self.args, strict=True), *self.kwargs.items()]

    @functools.cached_property
    def _names(self) -> list[str]:
        return _positional_names(self.fn, len(self.args))

    @property
    def owner(self) -> object:
        """The object that is called, or whose method is; `None` for a plain function."""
        fn: Any = self.fn
        while isinstance(fn, functools.partial | FunctionType):
            fn = fn.func if isinstance(fn, functools.partial) else getattr(fn, "__wrapped__", None)
        owner = fn.__self__ if isinstance(fn, MethodType) else fn
        return None if isinstance(owner, type) else owner

    def roots(self) -> list[Root]:
        """What the user passed in: the owner and the arguments."""
        return [("self", self.owner), *self.named_arguments()]

    def contents(self) -> list[Root]:
        """The roots, and all that their items and attributes lead to."""
        found = Walk(tables_of).contents(self.roots())
        return [(path, value) for path, value, _ in found]

    def run(self, roots: Sequence[Any]) -> Any:
        """Calls the function on arguments from `Tree.rebuild`."""
        count = len(self.args)
        if self.projections:
            roots = self._projected(roots)
        args, kwargs = roots[:count], dict(zip(self.kwargs, roots[count:], strict=True))
        if self.around is None:
            return self.fn(*args, **kwargs)
        return self.around(self.fn, *args, **kwargs)

    def _projected(self, roots: Sequence[Any]) -> Sequence[Any]:
        names = [name for name, _ in self.named_arguments()]
        tree, given = Tree(list(zip(names, roots, strict=True)), is_array), self.arguments(is_array)
        leaves = dict(zip(tree.paths, tree.leaves, strict=True))
        for path, project in self.projections.items():
            # A simplex of another length is another set, and labels may index it unchecked.
            if leaves[path].shape[-1:] != given.leaves[given.paths.index(path)].shape[-1:]:
                raise ValueError(f"`{path}` keeps the length of its last axis, for its `domain`")
            leaves[path] = project(leaves[path])
        return tree.rebuild(list(leaves.values()))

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


def is_array(value: object) -> bool:
    """Whether `value` is a tensor of any library."""
    return hasattr(type(value), "shape") and hasattr(type(value), "dtype")


def captured(function: FunctionType) -> dict[str, Any]:
    """The globals and the variables of enclosing functions that `function` uses, by name."""
    return dict(variables(function).items())


def custom_function(fn: object) -> type | None:
    """The `autograd.Function` whose `apply` this is."""
    owner = getattr(fn, "__self__", None)
    return owner if isinstance(owner, type) and hasattr(owner, "setup_context") else None


def _referents(value: Any, home: str | None) -> list[Any]:
    kind = type(value)
    if kind in (tuple, list, dict):
        items = value.values() if kind is dict else value
        return list(items) if len(items) <= MOST_ITEMS else []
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
