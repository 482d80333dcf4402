"""PyTorch's `gradcheck` and `gradgradcheck`: its signatures and errors, and gradvet's judgement."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.gradcheck import GradcheckError
from torch.autograd.gradcheck import gradcheck as their_gradcheck
from torch.autograd.gradcheck import gradgradcheck as their_gradgradcheck

from gradvet import _native
from gradvet._call import Call
from gradvet._check import quiet
from gradvet._function import Stack, describe, parse_stack
from gradvet._native import Array, Raised, Unsupported
from gradvet._report import read_report
from gradvet.torch._given import Given
from gradvet.torch._subject import Subject, session
from gradvet.torch._tensors import is_inexact, to_strided_array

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
    with gradvet's report; with `raise_exception=False` it returns `False` instead.
    """
    __tracebackhide__ = True
    flags = {name: value for name, value in locals().items() if name in _FIRST_ORDER}
    _require_one(flags, "check_forward_ad", "check_backward_ad")
    _require(flags, "check_batched_grad", "check_backward_ad")
    _require(flags, "check_batched_forward_grad", "check_forward_ad")
    judged = _judge(func, inputs, 1, flags)
    return their_gradcheck(func, inputs, **flags) if judged is None else judged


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
    with gradvet's report; with `raise_exception=False` it returns `False` instead.
    """
    __tracebackhide__ = True
    flags = {name: value for name, value in locals().items() if name in _SECOND_ORDER}
    _require_one(flags, "check_fwd_over_rev", "check_rev_over_rev")
    _require(flags, "check_undefined_grad", "check_rev_over_rev")
    _require(flags, "check_batched_grad", "check_rev_over_rev")
    judged = _judge(func, inputs, 2, flags)
    return their_gradgradcheck(func, inputs, **flags) if judged is None else judged


_FIRST_ORDER = list(inspect.signature(gradcheck).parameters)[2:]
_SECOND_ORDER = list(inspect.signature(gradgradcheck).parameters)[2:]


def _require_one(flags: dict[str, Any], first: str, second: str) -> None:
    if not (flags[first] or flags[second]):
        raise AssertionError(f"Expected at least one of {first} or {second} to be True")


def _require(flags: dict[str, Any], flag: str, needed: str) -> None:
    if flags[flag] and not flags[needed]:
        raise AssertionError(f"Setting {flag}=True requires {needed} to be True")


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


class _Demanded(Subject):
    """A function of which each mode was asked for by name, so that lacking one is a failure."""

    def __init__(self, call: Call, given: Given, undo: contextlib.ExitStack) -> None:
        __tracebackhide__ = True
        super().__init__(call, given, undo)
        self._worked: set[tuple[str, ...]] = set()
        self._failures: dict[tuple[str, ...], Exception] = {}

    def call(self, transforms: str, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        mode = _mode(parse_stack(transforms))
        try:
            outputs = super().call(transforms, inputs)
        except (Unsupported, Raised) as error:
            self._failures.setdefault(mode, error)
            raise
        self._worked.add(mode)
        return outputs

    def is_constant_output(self, index: int) -> bool:
        # PyTorch skips an output with no graph, unless there is no other.
        untracked = self.survey.untracked_outputs
        return index in untracked and len(untracked) < len(self.outputs)

    def require_undefined_cotangents(self) -> None:
        """Runs the backward pass with every cotangent undefined, which only PyTorch can do."""
        __tracebackhide__ = True
        xs = self.given.copies(self.given.differentiable)
        undefined: Any = torch._C._functions.UndefinedGrad
        ys = [undefined()(y) for y in self.flat(xs) if y.requires_grad]
        try:
            wrt, seeds = [x for x in xs if x.requires_grad], [torch.zeros_like(y) for y in ys]
            if ys and not self.manner.reentrant:
                torch.autograd.grad(ys, wrt, seeds, allow_unused=True)
        except Exception as error:
            raise GradcheckError(_UNDEFINED.format(describe(error))) from error

    def raise_if_lacking(self) -> None:
        """Raises as PyTorch does, if a mode never gave a result."""
        __tracebackhide__ = True
        for mode, error in self._failures.items():
            # PyTorch's gradcheck never calls `torch.vmap` on a backward pass.
            if mode in self._worked or {"reverse", "vmap"} <= set(mode):
                continue
            batched = "stacked" in mode or "vmap" in mode
            if error.__cause__ is not None and not batched:
                raise error.__cause__ from None
            if isinstance(error, Unsupported):
                raise GradcheckError(_CANNOT_BATCH.format(error) if batched else str(error))


_UNDEFINED = (
    "Expected backward function to handle undefined output grads, but it raised {}\nHandle "
    "`None`, or turn this check off with `check_undefined_grad=False`."
)
_CANNOT_BATCH = (
    "While computing batched gradients, got: {}.\nThe plain gradient was right. Add a batching "
    "rule, avoid reading data in the backward pass, or turn this check off with "
    "`check_batched_grad=False` and `check_batched_forward_grad=False`."
)


def _mode(stack: Stack) -> tuple[str, ...]:
    return tuple("stacked" if t.backward == "stacked" else t.kind for t in stack)


def _judge(func: Callable[..., Any], inputs: Any, order: int, flags: dict[str, Any]) -> bool | None:
    """The answer, or `None` for a call that only PyTorch's own checker can make sense of."""
    __tracebackhide__ = True
    call = Call(func, _as_tuple(inputs), {})
    tensors = call.arguments(torch.is_tensor).leaves
    if not any(tensor.requires_grad for tensor in tensors):
        raise ValueError(
            "gradcheck expects at least one input tensor to require gradient, "
            "but none of them have requires_grad=True."
        )
    if not all(map(_is_plain, tensors)):
        return None
    with session() as undo:
        subject = _Demanded(call, Given(call, parameters=False), undo)
        # A function may ignore its arguments and close over the same tensors, which PyTorch
        # perturbs in place.
        if any(leaf is tensor for leaf in subject.survey.captured_leaves for tensor in tensors):
            return None
        try:
            _run(subject, order, flags)
        except GradcheckError:
            if flags["raise_exception"]:
                raise
            return False
    return True


def _is_plain(tensor: Tensor) -> bool:
    dense = tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)
    return dense and type(tensor) in (Tensor, torch.nn.Parameter)


def _run(subject: _Demanded, order: int, flags: dict[str, Any]) -> None:
    __tracebackhide__ = True
    outputs = [
        y
        for i, y in enumerate(subject.outputs)
        if is_inexact(y) and not subject.is_constant_output(i)
    ]
    wrt = [x for x in subject.given.tensors if x.requires_grad]
    if not (any(y.numel() for y in outputs) and any(x.numel() for x in wrt)):
        return
    options = {name: value for name, value in flags.items() if name != "grad_outputs"}
    if flags.get("grad_outputs") is not None:
        options["grad_outputs"] = _cotangents(_as_tuple(flags["grad_outputs"]), outputs)
    with quiet(), subject.without_recompiling():
        fields = _native.gradcheck(subject, subject.inputs, order, options)
    report = read_report(fields, subject.origin)
    if all(finding.verdict != "fail" for finding in report.findings):
        subject.raise_if_lacking()
    if not report.ok:
        raise GradcheckError(f"\n{report}")
    if order == 1 and flags["check_undefined_grad"] and flags["check_backward_ad"]:
        subject.require_undefined_cotangents()


def _cotangents(given: Sequence[Tensor | None], outputs: Sequence[Tensor]) -> list[Array]:
    if len(given) != len(outputs):
        raise ValueError(
            f"`grad_outputs` has {len(given)} tensors, but the function has {len(outputs)} "
            "outputs that require a gradient"
        )
    pairs = zip(given, outputs, strict=True)
    return [to_strided_array(torch.ones_like(y) if v is None else v.to(y.dtype)) for v, y in pairs]
