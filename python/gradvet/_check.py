"""`check` and `assert_gradients`."""

import math
import numbers
import operator
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gradvet import _last_words, _native
from gradvet._adapters import adapter, library_of
from gradvet._call import Call
from gradvet._function import Options
from gradvet._isolation.supervisor import Supervisor
from gradvet._progress import Progress
from gradvet._report import Report, read_report
from gradvet._warnings import filters_kept, quiet


def check(
    fn: Callable[..., Any],
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    checks: Iterable[str] | None = None,
    order: int = 2,
    explore: bool = True,
    thorough: bool = False,
    reference: Callable[..., Any] | None = None,
    seed: int = 0,
    budget: float | None = None,
    isolate: bool | None = None,
    progress: bool | None = None,
) -> Report:
    """Checks the derivatives of `fn(*args, **kwargs)`, in PyTorch or JAX.

    The arguments and the result may be nested in tuples, lists, dicts and dataclasses. Tensors
    that require a gradient are checked; if none does, all floating ones are. So are the
    parameters of an `nn.Module`. Nothing that is passed in is changed.

    Args:
        fn: A function, the `apply` of an `autograd.Function`, an operator or a module.
        *args: One ordinary input.
        kwargs: Keyword arguments for `fn`.
        checks: Runs exactly these, whatever the `order`: any of "value", "reverse", "forward",
            "second-order", "third-order", "batched", "vmap", "layout" and "purity".
        order: The highest order of derivative that is checked: 1, 2 or 3.
        explore: Also tries other values, sizes and layouts than the given ones.
        thorough: Explores more points, and the whole range of the dtype.
        reference: A trusted function with the same arguments and results. Values are compared
            with it, and it supplies the differences if `fn` runs in a narrow dtype only.
        seed: The seed of every random choice.
        budget: Seconds after which no further call is made. Reverse mode at the given input comes
            first. The report is then `partial`, and lists what was not run in `skipped`.
        isolate: Runs the function in another process, so that a crash or an endless loop at a
            made-up input ends only that. `None` does so where it is cheap: PyTorch on a Linux CPU.
        progress: Shows a line after two seconds. `None` does so on a terminal or in a notebook.

    Raises:
        ValueError: There is nothing to differentiate, an input holds a NaN, or an option is wrong.
        TypeError: The arguments mix libraries, or a tensor is sparse or quantised.
        ImportError: The library is older than gradvet supports.
        KeyboardInterrupt: On Ctrl-C. The partial report is printed, and is its `report`.
        Exception: Whatever `fn` raises on the given arguments.
    """
    __tracebackhide__ = True
    call = make_call(fn, args, kwargs)
    options = make_options(checks, order, explore, thorough, seed)
    if reference is not None and not callable(reference):
        raise TypeError(f"`reference` must be callable, but it is a {type(reference).__name__}")
    deadline = _deadline(budget)
    for name, switch in [("isolate", isolate), ("progress", progress)]:
        if switch not in (None, True, False):
            raise ValueError(f"`{name}` must be True, False or None, but it is {switch!r}")
    # An adapter imports parts of its library, and some of those add filters.
    with filters_kept:
        library = library_of(call)
        make_subject = adapter(library).subject
    supervisor = Supervisor(library, call, reference, options, isolate)
    with (
        Progress(progress) as line,
        filters_kept,
        make_subject(call, reference) as subject,
        quiet(),
        supervisor.guarding(subject) as (function, trusted),
    ):
        if deadline is not None:
            options = options._replace(budget=max(deadline - time.monotonic(), 0.0))
        fields, interrupt = _native.check(
            function, subject.inputs, options, trusted, line.show, _last_words.descriptor()
        )
    skipped = [*subject.skipped, *supervisor.skipped]
    report = read_report(fields, subject.origin, skipped)
    if interrupt is not None:
        print(report, file=sys.stderr)
        interrupt.report = report  # type: ignore[attr-defined]
        raise interrupt
    return report


def assert_gradients(
    fn: Callable[..., Any],
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    checks: Iterable[str] | None = None,
    order: int = 2,
    explore: bool = True,
    thorough: bool = False,
    reference: Callable[..., Any] | None = None,
    seed: int = 0,
    budget: float | None = None,
    isolate: bool | None = None,
    progress: bool | None = None,
) -> Report:
    """`check`, which raises `AssertionError` with the whole report unless it is ok."""
    __tracebackhide__ = True
    report = check(
        fn,
        *args,
        kwargs=kwargs,
        checks=checks,
        order=order,
        explore=explore,
        thorough=thorough,
        reference=reference,
        seed=seed,
        budget=budget,
        isolate=isolate,
        progress=progress,
    )
    if not report.ok:
        raise AssertionError(f"\n{report}")
    return report


def make_call(fn: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any] | None) -> Call:
    """The call, if its parts are of the right kinds."""
    if isinstance(fn, type) and hasattr(fn, "setup_context"):
        fn = fn.apply  # type: ignore[attr-defined]
    if not callable(fn):
        raise TypeError(f"the first argument must be callable, but it is a {type(fn).__name__}")
    if kwargs is not None and not isinstance(kwargs, Mapping):
        raise TypeError(f"`kwargs` must be a dict, but it is a {type(kwargs).__name__}")
    return Call(fn, args, dict(kwargs or {}))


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


def _deadline(budget: object) -> float | None:
    """When the budget ends, on the clock of `time.monotonic`."""
    if budget is None or budget == math.inf:
        return None
    if isinstance(budget, bool) or not isinstance(budget, numbers.Real) or not float(budget) > 0:
        raise ValueError(f"`budget` must be a positive number of seconds, but it is {budget!r}")
    return time.monotonic() + float(budget)
