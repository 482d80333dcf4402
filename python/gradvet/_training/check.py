"""`check_model` and `assert_model`."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gradvet import _native
from gradvet._adapters import driver_of
from gradvet._defaults import with_defaults
from gradvet._domains import Domain, confined
from gradvet._isolation import whole
from gradvet._options import (
    deadline_of,
    make_call,
    make_options,
    require_callables,
    require_switches,
    with_intent,
)
from gradvet._progress import Progress
from gradvet._report import Report
from gradvet._training.job import Job, Outcome
from gradvet._training.step import Loss
from gradvet._warnings import filters_kept
from gradvet.adapter import Adapter


def check_model(
    model: Callable[..., Any],
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    loss: Loss | None = None,
    seed: int = 0,
    budget: float | None = None,
    isolate: bool | None = None,
    progress: bool | None = None,
    wrt: str | Iterable[str] | None = None,
    domain: Mapping[str, Domain] | None = None,
    rtol: float | None = None,
    require: float | None = None,
    intended: str | Iterable[str] = (),
    adapter: Adapter[Any] | str | None = None,
) -> Report:
    """Checks the gradient that one training step of `model(*args, **kwargs)` would use.

    It judges reverse mode at this batch, in the model's own dtypes and mode, for every trainable
    parameter and every input that requires a gradient. A finding's `location` names the module
    whose backward pass is wrong. The model, its gradients and the random state are not changed.

    Args:
        model: A module of PyTorch, Flax nnx, equinox, MLX or Keras, or a function. Outside
            PyTorch, a function is differentiated in the modules among its arguments, or else in
            its first argument.
        *args: One ordinary batch.
        kwargs: Keyword arguments for `model`.
        loss: Maps the result to a scalar. By default that is the result's `loss` if it has one,
            and otherwise a random weighted sum of its floating outputs.
        seed: The seed of every random choice.
        budget: Seconds after which no further pass is made. The report is then `partial`.
        isolate: Runs the model in another process, so that a crash ends only that. With `None`,
            only the first f64 run of custom functions is tried there, for PyTorch on a Linux CPU.
        progress: Shows a line after two seconds. `None` does so on a terminal or in a notebook.
        wrt, domain, rtol, require, adapter: As for `check`.
        intended: In PyTorch, the paths of modules whose gradient is meant as it is, such as
            quantisers. The rest of the model is judged, given what those pass back.

    Raises:
        ValueError: There is nothing to differentiate, the loss is not finite, the model is not
            repeatable, or an option is wrong.
        MemoryError: The model does not fit in f64.
        KeyboardInterrupt: On Ctrl-C. The partial report is printed, and is its `report`.
        Exception: Whatever the forward pass raises on the given arguments.
    """
    __tracebackhide__ = True
    call, _ = confined(make_call(model, args, kwargs, adapter), domain)
    own = with_defaults(
        budget=budget, isolate=isolate, progress=progress, rtol=rtol, require=require
    )
    options = with_intent(
        make_options(None, 1, False, False, seed), wrt, own["rtol"], own["require"]
    )
    isolate, progress = own["isolate"], own["progress"]
    require_callables(loss=loss)
    require_switches(isolate=isolate, progress=progress)
    with filters_kept:
        driver = driver_of(call)
    paths = [intended] if isinstance(intended, str) else list(intended)
    if paths and not driver.has_taps:
        raise ValueError(
            "`intended` names modules of PyTorch; elsewhere, leave parameters out by `wrt`"
        )
    job = Job(driver, call, loss, options, deadline_of(own["budget"]), isolate is not False, paths)
    with Progress(progress) as line:
        if not isolate:
            outcome = job.run(line.show)
        else:
            try:
                outcome = whole.run(driver, job.run_portably, line.show)
            except _native.Crashed as crash:
                outcome = _crashed(str(crash))
    return outcome.report()


def assert_model(
    model: Callable[..., Any],
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    loss: Loss | None = None,
    seed: int = 0,
    budget: float | None = None,
    isolate: bool | None = None,
    progress: bool | None = None,
    wrt: str | Iterable[str] | None = None,
    domain: Mapping[str, Domain] | None = None,
    rtol: float | None = None,
    require: float | None = None,
    intended: str | Iterable[str] = (),
    adapter: Adapter[Any] | str | None = None,
) -> Report:
    """`check_model`, which raises `AssertionError` with the whole report unless it is ok."""
    __tracebackhide__ = True
    report = check_model(
        model,
        *args,
        kwargs=kwargs,
        loss=loss,
        seed=seed,
        budget=budget,
        isolate=isolate,
        progress=progress,
        wrt=wrt,
        domain=domain,
        rtol=rtol,
        require=require,
        intended=intended,
        adapter=adapter,
    )
    if not report.ok:
        raise AssertionError(f"\n{report}")
    return report


def _crashed(how: str) -> Outcome:
    finding = {"check": "reverse", "verdict": "error", "message": f"The step crashed: {how}"}
    result = {"check": "reverse", "verdict": "error", "findings": [finding]}
    return Outcome(json.dumps({"results": [result]}), [], {})
