"""PyTorch's `gradcheck` and `gradgradcheck`: its signatures and errors, and gradvet's judgement."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from gradvet.torch._gradcheck.decision import decide
from gradvet.torch._gradcheck.request import Request, as_tuple

Tensors = Tensor | Sequence[Tensor]


def gradcheck(
    func: Callable[..., Tensors],
    inputs: Tensors,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """`torch.autograd.gradcheck`: first derivatives, at the given point only.

    It takes any floating dtype, any size and kinks. Returns `True`, or raises `GradcheckError`
    with PyTorch's words and gradvet's report; with `raise_exception=False` it returns `False`
    instead. A call that gradvet cannot resolve goes to PyTorch's own checker.
    """
    __tracebackhide__ = True
    flags = {name: value for name, value in locals().items() if name in _FIRST_ORDER}
    _require_one(flags, "check_forward_ad", "check_backward_ad")
    _require(flags, "check_batched_grad", "check_backward_ad")
    _require(flags, "check_batched_forward_grad", "check_forward_ad")
    return decide(Request(func, as_tuple(inputs), 1, flags))


def gradgradcheck(
    func: Callable[..., Tensors],
    inputs: Tensors,
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`torch.autograd.gradgradcheck`: second derivatives, at the given point only.

    It takes any floating dtype, any size and kinks. Returns `True`, or raises `GradcheckError`
    with PyTorch's words and gradvet's report; with `raise_exception=False` it returns `False`
    instead. A call that gradvet cannot resolve goes to PyTorch's own checker.
    """
    __tracebackhide__ = True
    flags = {name: value for name, value in locals().items() if name in _SECOND_ORDER}
    _require_one(flags, "check_fwd_over_rev", "check_rev_over_rev")
    _require(flags, "check_undefined_grad", "check_rev_over_rev")
    _require(flags, "check_batched_grad", "check_rev_over_rev")
    return decide(Request(func, as_tuple(inputs), 2, flags))


_FIRST_ORDER = list(inspect.signature(gradcheck).parameters)[2:]
_SECOND_ORDER = list(inspect.signature(gradgradcheck).parameters)[2:]


def _require_one(flags: dict[str, Any], first: str, second: str) -> None:
    if not (flags[first] or flags[second]):
        raise AssertionError(f"Expected at least one of {first} or {second} to be True")


def _require(flags: dict[str, Any], flag: str, needed: str) -> None:
    if flags[flag] and not flags[needed]:
        raise AssertionError(f"Setting {flag}=True requires {needed} to be True")
