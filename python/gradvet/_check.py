"""`check` and `assert_gradients`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gradvet._checking import check_function
from gradvet._options import deadline_of, make_call, make_options, require_switches
from gradvet._report import Report
from gradvet._training.locations import located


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
    deadline = deadline_of(budget)
    require_switches(isolate=isolate, progress=progress)
    report = check_function(call, options, deadline, isolate, progress, reference)
    return located(report, call, options, deadline, isolate)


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
