"""Finds the adapters, and the one that takes a call."""

import contextlib
import difflib
import functools
import importlib.metadata
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gradvet import _versions
from gradvet._call import Call
from gradvet._function import describe
from gradvet.adapter import Adapter

if TYPE_CHECKING:
    from gradvet._driver import Driver

GROUP = "gradvet.adapters"

# These are entry points too. A checkout that is not installed has none.
_SHIPPED = {
    "torch": "gradvet.torch._adapter:Torch",
    "jax": "gradvet._jax.adapter:Jax",
    "mlx": "gradvet._mlx.adapter:Mlx",
    "tensorflow": "gradvet._tensorflow.adapter:TensorFlow",
}


@functools.cache
def registered() -> dict[str, str]:
    """Where each adapter is, by the name of its library."""
    return _SHIPPED | {it.name: it.value for it in importlib.metadata.entry_points(group=GROUP)}


def driver_for(adapter: Adapter[Any] | str) -> "Driver":
    """The driver of an adapter that is given, or named."""
    if isinstance(adapter, Adapter):
        return adapter._driver(type(adapter).__name__)
    if not isinstance(adapter, str):
        raise TypeError(f"`adapter` must be a name or an Adapter instance, but it is {adapter!r}")
    if adapter not in registered():
        (nearest,) = difflib.get_close_matches(adapter, registered(), 1, 0)
        raise ValueError(f"unknown adapter `{adapter}`; did you mean `{nearest}`?")
    if adapter in _versions.OLDEST:
        _versions.require(adapter, importlib.import_module(adapter).__version__)
    return _loaded(adapter)


@functools.cache
def _loaded(name: str) -> "Driver":
    which = f"the adapter `{name}` ({registered()[name]})"
    try:
        kind = pkgutil.resolve_name(registered()[name])
    except Exception as error:
        raise ImportError(f"{which} fails to import: {describe(error)}") from error
    if not (isinstance(kind, type) and issubclass(kind, Adapter)):
        raise ImportError(f"{which} is no subclass of gradvet.adapter.Adapter")
    if inspect.isabstract(kind):
        raise ImportError(f"{which} lacks `{'`, `'.join(sorted(kind.__abstractmethods__))}`")
    adapter: Adapter[Any] = kind()
    return adapter._driver(name)


def driver_of(call: Call) -> "Driver":
    """The driver of the library whose arrays are among the arguments."""
    if call.driver is not None:
        return call.driver
    drivers, broken = [], {}
    for name in filter(sys.modules.get, registered()):
        try:
            drivers.append(driver_for(name))
        except ImportError as error:
            broken[name] = error
    owners = [(it, path) for it in drivers if (path := it.own_array(call)) is not None]
    if len(owners) > 1:
        (one, first), (other, second) = owners[:2]
        raise TypeError(
            f"the arguments mix libraries: `{first}` is from {one.title} and `{second}` is from "
            f"{other.title}"
        )
    if owners:
        return owners[0][0]
    # NumPy's arrays are of no one library, so the function's code has to tell.
    mentioned = set(_libraries_in(call))
    for name in broken.keys() & mentioned:
        raise broken[name]
    for driver in sorted(drivers, key=lambda it: it.name not in mentioned):
        if driver.takes(call):
            return driver
    raise ValueError(
        "nothing to differentiate: no argument is a PyTorch tensor or a JAX array, or an array of "
        "another library with an adapter. For a NumPy function with a hand-written gradient, use "
        "`gradvet.check_numpy`" + "".join(f". Note that {error}" for error in broken.values())
    )


def _libraries_in(call: Call) -> Iterator[str]:
    """The top-level modules that the function names, and those of its arguments' classes."""
    for value in call.reachable():
        with contextlib.suppress(Exception):
            home = value.__name__ if isinstance(value, ModuleType) else value.__module__
            yield home.partition(".")[0]
