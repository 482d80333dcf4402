"""`check` and `assert_gradients`."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gradvet._causes import explained
from gradvet._causes.inquiry import Inquiry
from gradvet._checking import check_function
from gradvet._defaults import with_defaults
from gradvet._domains import Domain, confined, unheld
from gradvet._options import (
    deadline_of,
    make_call,
    make_options,
    notes_library_faults,
    require_callables,
    require_switches,
    with_intent,
)
from gradvet._report import Report
from gradvet._scalars import scalars_of, varied
from gradvet.adapter import Adapter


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
    wrt: str | Iterable[str] | None = None,
    domain: Mapping[str, Domain] | None = None,
    rtol: float | None = None,
    require: float | None = None,
    gradient_reference: Callable[..., Any] | None = None,
    library_faults: str | None = None,
    adapter: Adapter[Any] | str | None = None,
) -> Report:
    """Checks the derivatives of `fn(*args, **kwargs)`, in any library that has an adapter.

    The arguments and the result may be nested in tuples, lists, dicts and dataclasses. Tensors
    that require a gradient are checked; if none does, all floating ones are. So are the
    parameters of an `nn.Module`. Nothing that is passed in is changed.

    Args:
        fn: A function, the `apply` of an `autograd.Function`, an operator or a module.
        *args: One ordinary input.
        kwargs: Keyword arguments for `fn`.
        checks: Runs exactly these, whatever the `order`: any of "value", "reverse", "forward",
            "second-order", "third-order", "batched", "vmap", "layout", "purity" and "compiled".
        order: The highest order of derivative that is checked: 1, 2 or 3.
        explore: Also tries other values, sizes, layouts, indices, masks, numbers and flags.
        thorough: Explores more points, and the whole range of the dtype.
        reference: A trusted function with the same arguments and results. Values are compared
            with it, and it supplies the differences if `fn` runs in a narrow dtype only.
        seed: The seed of every random choice.
        budget: Seconds after which no further call is made. Reverse mode at the given input comes
            first. The report is then `partial`, and lists what was not run in `skipped`.
        isolate: Runs the function in another process, so that a crash or an endless loop at a
            made-up input ends only that. `None` does so where it is cheap: PyTorch on a Linux CPU.
        progress: Shows a line after two seconds. `None` does so on a terminal or in a notebook.
        wrt: Differentiates only the inputs and parameters with these names, as findings print
            them. A `*` stands for any text, and a module's path for all within it.
        domain: Maps such names to the sets in which inputs must stay: "positive", "simplex",
            "log-simplex", "unit", "symmetric", "spd", "lower", "upper", "fixed", bounds
            `(low, high)`, or a differentiable function that projects. "fixed" also holds an
            index, a mask, a number or a flag as it is given.
        rtol: The relative error that the derivative is meant to have, as a solver's does.
        require: The report is not ok unless reverse mode was judged to this relative error.
        gradient_reference: A function whose gradient is the intended one. No differences are taken.
        library_faults: "note" makes notes of the faults in the library's own operators, which
            "fail" the check by default.
        adapter: The library's adapter or its name, if the arguments do not tell.

    Raises:
        ValueError: There is nothing to differentiate, an input holds a NaN, or an option is wrong.
        TypeError: The arguments mix libraries, or a tensor is sparse or quantised.
        ImportError: The library is older than gradvet supports.
        KeyboardInterrupt: On Ctrl-C. The partial report is printed, and is its `report`.
        Exception: Whatever `fn` raises on the given arguments.
    """
    __tracebackhide__ = True
    call = make_call(fn, args, kwargs, adapter)
    scalars, domain = unheld(scalars_of(call), domain)
    call, structures = confined(call, domain)
    require_callables(reference=reference, gradient_reference=gradient_reference)
    if reference is not None and gradient_reference is not None:
        raise ValueError("give a `reference` or a `gradient_reference`, and not both in one check")
    own = with_defaults(
        budget=budget,
        isolate=isolate,
        progress=progress,
        rtol=rtol,
        require=require,
        library_faults=library_faults,
    )
    options = make_options(checks, order, explore, thorough, seed)
    options = with_intent(options, wrt, own["rtol"], own["require"])
    options = options._replace(domains=structures, follows_reference=gradient_reference is not None)
    deadline, isolate = deadline_of(own["budget"]), own["isolate"]
    require_switches(isolate=isolate, progress=own["progress"])
    as_notes = notes_library_faults(own["library_faults"])
    trusted = gradient_reference if reference is None else reference
    report = check_function(call, options, deadline, isolate, own["progress"], trusted)
    inquiry = Inquiry(report, call, options, deadline, isolate, as_notes)
    if report.findings:
        inquiry = dataclasses.replace(inquiry, report=explained(inquiry))
    return varied(inquiry, scalars)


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
    wrt: str | Iterable[str] | None = None,
    domain: Mapping[str, Domain] | None = None,
    rtol: float | None = None,
    require: float | None = None,
    gradient_reference: Callable[..., Any] | None = None,
    library_faults: str | None = None,
    adapter: Adapter[Any] | str | None = None,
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
        wrt=wrt,
        domain=domain,
        rtol=rtol,
        require=require,
        gradient_reference=gradient_reference,
        library_faults=library_faults,
        adapter=adapter,
    )
    if not report.ok:
        raise AssertionError(f"\n{report}")
    return report
