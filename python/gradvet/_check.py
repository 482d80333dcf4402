"""`check` and `assert_gradients`."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gradvet import _native
from gradvet._adapters import adapter, library_of
from gradvet._call import Call
from gradvet._function import Options
from gradvet._report import Report, read_report
from gradvet._warnings import filters_kept
from gradvet._warnings import quiet as quiet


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

    Raises:
        ValueError: There is nothing to differentiate, an input holds a NaN, or an option is wrong.
        TypeError: The arguments mix libraries, or a tensor is sparse or quantised.
        Exception: Whatever `fn` raises on the given arguments.
    """
    __tracebackhide__ = True
    call = make_call(fn, args, kwargs)
    options = make_options(checks, order, explore, thorough, seed)
    if reference is not None and not callable(reference):
        raise TypeError(f"`reference` must be callable, but it is a {type(reference).__name__}")
    with filters_kept, adapter(library_of(call)).subject(call, reference) as subject, quiet():
        fields = _native.check(subject, subject.inputs, options, subject.reference)
    return read_report(fields, subject.origin, getattr(subject, "skipped", ()))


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
