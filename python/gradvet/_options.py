"""Looks at the arguments of `check` and `check_model`."""

import math
import numbers
import operator
import time
from collections.abc import Iterable, Mapping
from typing import Any

from gradvet._adapters import driver_for
from gradvet._call import Call
from gradvet._function import Options


def make_call(
    fn: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any] | None, adapter: Any = None
) -> Call:
    """The call, if its parts are of the right kinds."""
    if isinstance(fn, type) and hasattr(fn, "setup_context"):
        fn = fn.apply  # type: ignore[attr-defined]
    if not callable(fn):
        raise TypeError(f"the first argument must be callable, but it is a {type(fn).__name__}")
    if kwargs is not None and not isinstance(kwargs, Mapping):
        raise TypeError(f"`kwargs` must be a dict, but it is a {type(kwargs).__name__}")
    return Call(
        fn, args, dict(kwargs or {}), driver=None if adapter is None else driver_for(adapter)
    )


def make_options(
    checks: Iterable[str] | None, order: int, explore: bool, thorough: bool, seed: int
) -> Options:
    """The options, if they are of the right kinds. The checker looks at what they mean."""
    if order not in (1, 2, 3):
        raise ValueError(f"`order` must be 1, 2 or 3, but it is {order!r}")
    if not hasattr(seed, "__index__") or not 0 <= seed < 2**64:
        raise ValueError(f"`seed` must be an integer from 0 to 2**64 - 1, but it is {seed!r}")
    names = None if checks is None else [checks] if isinstance(checks, str) else list(checks)
    if names is not None and not (names and all(isinstance(name, str) for name in names)):
        raise ValueError(f'`checks` must list names, such as ["reverse"], but it is {checks!r}')
    return Options(names, int(order), bool(explore), bool(thorough), operator.index(seed))


def deadline_of(budget: object) -> float | None:
    """When the budget ends, on the clock of `time.monotonic`."""
    if budget is None or budget == math.inf:
        return None
    if isinstance(budget, bool) or not isinstance(budget, numbers.Real) or not float(budget) > 0:
        raise ValueError(f"`budget` must be a positive number of seconds, but it is {budget!r}")
    return time.monotonic() + float(budget)


def require_switches(**switches: object) -> None:
    """An error unless each is True, False or None."""
    for name, switch in switches.items():
        if switch not in (None, True, False):
            raise ValueError(f"`{name}` must be True, False or None, but it is {switch!r}")


def seconds_until(deadline: float | None) -> float | None:
    """What is left of a budget."""
    return None if deadline is None else max(deadline - time.monotonic(), 0.0)


def with_intent(options: Options, wrt: object, rtol: object, require: object) -> Options:
    """`options`, with those that say what is meant. The checker looks at their ranges."""
    names: Any = [wrt] if isinstance(wrt, str) else list(wrt) if isinstance(wrt, Iterable) else wrt
    if names is not None and not (
        isinstance(names, list) and all(isinstance(n, str) for n in names)
    ):
        raise ValueError(f'`wrt` must list names, such as ["x"], but it is {wrt!r}')
    limits = {"rtol": rtol, "require": require}
    for name, value in limits.items():
        if isinstance(value, bool) or not isinstance(value, numbers.Real | None):
            raise ValueError(f"`{name}` must be a number, but it is {value!r}")
    given: dict[str, Any] = {name: it for name, it in limits.items() if it is not None}
    return options._replace(wrt=names, **given)


def notes_library_faults(library_faults: object) -> bool:
    """Whether the option of that name asks for notes."""
    if library_faults not in (None, "fail", "note"):
        raise ValueError(f'`library_faults` must be "fail" or "note", but it is {library_faults!r}')
    return library_faults == "note"


def require_callables(**functions: object) -> None:
    """An error unless each is callable or None."""
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise TypeError(f"`{name}` must be callable, but it is a {type(function).__name__}")
