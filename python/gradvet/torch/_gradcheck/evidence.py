"""Runs gradvet's judge and PyTorch's rules on a call, and collects what they say."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gradvet import _native
from gradvet._report import Report, read_report
from gradvet._warnings import quiet
from gradvet.torch._gradcheck.request import Request, as_tuple
from gradvet.torch._gradcheck.rules import Checked, Rules
from gradvet.torch._gradcheck.stand_in import Declined, StandIn, stand_in
from gradvet.torch._gradcheck.wording import headline
from gradvet.torch._tensors import is_inexact, to_strided_array

# PyTorch's checker makes two calls for each element of the inputs and outputs, and holds their
# whole Jacobian. Up to this many elements, that takes seconds and some 100 MB.
_SMALL = 4096
# A caller who asks for fast mode may have a function that is far dearer to call.
_SMALL_IN_FAST_MODE = 512


@dataclass
class Evidence:
    """What is known of a call before PyTorch's checker is asked."""

    elements: int
    """Of the inputs and outputs that require a gradient."""
    double: bool
    """Whether it is in double precision, for which PyTorch's step and tolerances are made."""
    nested: bool
    """Whether an input lies in a container, where PyTorch's checker does not perturb it."""
    broken_rule: Exception | None = None
    report: Report | None = None
    """`None` if the Jacobian has no entries."""
    fault: str | None = None
    """The headline of the first wrong derivative."""
    resolved: bool = True
    """Whether gradvet passed all that the rules leave to it."""

    @property
    def small(self) -> bool:
        """Whether PyTorch's checker can afford the call."""
        return self.elements <= _SMALL

    @property
    def tiny(self) -> bool:
        """Whether it may also take a whole Jacobian that was not asked for."""
        return self.elements <= _SMALL_IN_FAST_MODE


def gather(request: Request) -> Evidence:
    """Raises `Declined` for a call that is for PyTorch's checker."""
    with stand_in(request) as subject:
        leaves = subject.leaves()
        cotangents = _cotangents(request, subject) if request.order == 2 else []
        inputs = (*leaves, *cotangents)
        fn = _checked_function(subject, request.order, [x.requires_grad for x in inputs])
        outputs = fn(*inputs)
        varying = [t for t in (*inputs, *outputs) if t.requires_grad]
        direct = {id(x) for x in request.inputs}
        evidence = Evidence(
            elements=sum(t.numel() for t in varying),
            double=all(t.dtype.to_real() is torch.float64 for t in varying),
            nested=any(t.requires_grad and id(t) not in direct for t in request.tensors),
        )
        if evidence.double and (evidence.small or request.flags["fast_mode"]):
            _decline_if_pytorch_sees_more(subject, leaves, outputs)
        # A reentrant checkpoint refuses `torch.autograd.grad`, which the rules call.
        reverse = request.reverse and not subject.manner.reentrant
        # The rules go first because they keep the graph: a backward pass that was compiled
        # without that cannot be run twice.
        rules = Rules(request, fn, inputs, reverse, evidence.small, evidence.double)
        evidence.broken_rule = rules.first_broken()
        has_columns = any(x.requires_grad and x.numel() for x in leaves)
        if has_columns and any(y.numel() for y in subject.judged_outputs()):
            fields = _judge(request, subject, cotangents, any(y.requires_grad for y in outputs))
            evidence.report = read_report(fields, subject.origin)
            # The rules have the last word on repeating, and in f64 on batching too.
            settled = {"purity": reverse, "batched": reverse and evidence.double}
            results = [r for r in fields["results"] if not settled.get(r["check"])]
            evidence.resolved = bool(results) and all(r["verdict"] == "pass" for r in results)
            if faults := [f for r in results for f in r["findings"] if f["verdict"] == "fail"]:
                tracked = ([t.requires_grad for t in side] for side in (inputs, outputs))
                evidence.fault = headline(faults[0], *tracked)
    return evidence


def _judge(
    request: Request, subject: StandIn, cotangents: Sequence[Tensor], has_graph: bool
) -> dict[str, Any]:
    options = {name: value for name, value in request.flags.items() if name != "grad_outputs"}
    # PyTorch always pulls back one output at a time, which leaves the other cotangents undefined.
    options["check_undefined_grad"] = request.reverse
    if not has_graph:
        # PyTorch then demands that the function be constant, with no tolerance.
        options["atol"] = 0.0
    if cotangents:
        options["grad_outputs"] = [to_strided_array(v) for v in cotangents]
    with quiet():
        return dict(_native.gradcheck(subject, subject.inputs, request.order, options))


def _cotangents(request: Request, subject: StandIn) -> list[Tensor]:
    """The caller's `grad_outputs`, or random ones that are drawn as PyTorch draws them."""
    outputs, given = subject.judged_outputs(), request.flags["grad_outputs"]
    if given is None:
        spaced = request.flags["gen_non_contig_grad_outputs"]
        return [
            torch.testing.make_tensor(
                y.shape, dtype=y.dtype, device=y.device, low=-1, high=1, noncontiguous=spaced
            ).requires_grad_()
            for y in outputs
        ]
    return [
        torch.ones_like(y) if v is None else v.detach().to(y.dtype).requires_grad_(v.requires_grad)
        for v, y in zip(as_tuple(given), outputs, strict=True)
    ]


def _checked_function(subject: StandIn, order: int, tracked: Sequence[bool]) -> Checked:
    """The function, or its gradient as a function of the inputs and then the cotangents."""
    count = len(subject.inputs)

    def values(*xs: Tensor) -> tuple[Tensor, ...]:
        return tuple(y.to_dense() for y in subject.flat(xs))

    def gradients(*arguments: Tensor) -> tuple[Tensor, ...]:
        # Forward mode detaches its inputs.
        xs = [x.requires_grad_() if on else x for x, on in zip(arguments, tracked, strict=True)]
        ys = [y for y in values(*xs[:count]) if y.requires_grad]
        wrt = [x for x in xs[:count] if x.requires_grad]
        found = torch.autograd.grad(ys, wrt, xs[count:], create_graph=True, allow_unused=True)
        return tuple(gradient.to_dense() for gradient in found if gradient is not None)

    return values if order == 1 else gradients


def _decline_if_pytorch_sees_more(
    subject: StandIn, copies: Sequence[Tensor], outputs: Sequence[Tensor]
) -> None:
    """Raises `Declined` for what gradvet would leave out of a call that suits PyTorch."""
    finite = all(y.isfinite().all() for y in outputs if is_inexact(y))
    for x, copy in zip(subject.given.tensors, copies, strict=True):
        if finite and x.requires_grad and x.isinf().any():
            raise Declined("an input is infinite")
        moved = x.stride() != copy.stride() and not x.is_contiguous()
        if moved or x.is_conj() != copy.is_conj():
            raise Declined("a copy of an input would not have its layout")
