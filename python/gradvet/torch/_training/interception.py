"""Takes over, for one forward pass, how PyTorch calls modules, custom functions and checkpoints.

Hooks would not do: they cannot skip a call, and custom functions have none.
"""

import contextlib
import functools
import gc
import inspect
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from types import CellType
from typing import Any, NamedTuple
from unittest import mock

from torch import nn
from torch.autograd import Function
from torch.nn.modules._functions import BackwardHookFunction
from torch.utils import checkpoint

Through = Callable[[Any, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
"""Gets a module or a function's class, what calls it, and the arguments."""

Region = Callable[[bool, tuple[Any, ...]], contextlib.AbstractContextManager[Any] | None]
"""Gets whether a checkpoint is reentrant, and its arguments. Gives the scope in which its function
is simply called, or `None` to keep the checkpoint."""

# Whichever of these a release has, it sets a checkpoint up and yields while the function runs.
_GENERATORS = (
    "_checkpoint_without_reentrant_generator_impl",
    "_checkpoint_without_reentrant_generator",
)


_APPLY = vars(Function)["apply"]


class Alias(NamedTuple):
    """A variable that holds `apply`, as in `gelu = Gelu.apply`."""

    write: Callable[[Any], object]
    bound: Any


@contextlib.contextmanager
def intercepting(
    region: Region, through: Through | None = None, aliases: Iterable[Alias] = ()
) -> Iterator[None]:
    """Sends this thread's checkpoints to `region`, and its calls to `through`."""
    thread = threading.get_ident()
    name = next(name for name in _GENERATORS if hasattr(checkpoint, name))
    call_module, set_up = nn.Module.__call__, getattr(checkpoint, name)

    def is_ours() -> bool:
        return threading.get_ident() == thread

    def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if through is None or not is_ours():
            return call_module(module, *args, **kwargs)
        return through(module, functools.partial(call_module, module), args, kwargs)

    def apply(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        real = _APPLY.__get__(None, cls)
        if is_ours() and cls is checkpoint.CheckpointFunction:
            scope = region(True, args[2:])
            with scope or contextlib.nullcontext():
                return args[0](*args[2:]) if scope else real(*args)
        # A module's backward hooks run in a function of PyTorch's, and are that module's code.
        if through is None or not is_ours() or cls is BackwardHookFunction:
            return real(*args, **kwargs)
        return through(cls, real, args, kwargs)

    def generator(*args: Any, **kwargs: Any) -> Iterator[None]:
        scope = region(False, ()) if is_ours() else None
        if scope is None:
            yield from set_up(*args, **kwargs)
            return
        with scope:
            yield

    with (
        mock.patch.object(nn.Module, "__call__", call),
        mock.patch.object(Function, "apply", classmethod(apply)),
        mock.patch.object(checkpoint, name, generator),
        contextlib.ExitStack() as undo,
    ):
        for write, bound in aliases:
            undo.callback(write, bound)
            write(bound.__self__.apply)
        yield


def aliases_of(functions: Collection[type]) -> list[Alias]:
    """The variables and attributes that were given `apply` of one of `functions` long ago.

    Only the collector knows them. A call through one that it misses counts as its module's code.
    """
    methods = [held for held in gc.get_referrers(*functions) if inspect.isroutine(held)]
    originals = [_APPLY.__get__(None, function) for function in functions]
    bound = {id(method): method for method in methods if method in originals}
    aliases = []
    for holder in gc.get_referrers(*bound.values()) if bound else ():
        if isinstance(holder, CellType):
            write = functools.partial(setattr, holder, "cell_contents")
            aliases.append(Alias(write, holder.cell_contents))
        table = (
            holder
            if type(holder) is dict
            else vars(holder)
            if isinstance(holder, nn.Module)
            else {}
        )
        # Python caches what it finds in a class's dictionary.
        if table is not bound and ("__module__" not in table or "__name__" in table):
            held = ((key, value) for key, value in table.items() if id(value) in bound)
            aliases += [Alias(functools.partial(table.__setitem__, k), v) for k, v in held]
    return aliases
