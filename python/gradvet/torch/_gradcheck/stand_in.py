"""The user's call on copies of its tensors, and the cases in which copies will not do.

PyTorch perturbs and differentiates the caller's own tensors. gradvet works on copies, which lack
whatever ties a tensor to the rest of the program: its hooks, its identity, and other names for it.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._call import Call
from gradvet.torch._given import Given
from gradvet.torch._gradcheck.request import Request
from gradvet.torch._session import session
from gradvet.torch._subject import Subject
from gradvet.torch._tensors import is_inexact

Hooks = Sequence[Callable[[Tensor], Tensor | None]]


class Declined(Exception):
    """Why a call is for PyTorch's checker."""


class StandIn(Subject):
    """The function, with the outputs that PyTorch's checker would look at."""

    skipped_outputs: frozenset[int] = frozenset()

    def is_constant_output(self, index: int) -> bool:
        return index in self.skipped_outputs

    def leaves(self) -> list[Tensor]:
        """Fresh copies of the tensors in the arguments."""
        return self.given.copies(self.given.differentiable)

    def judged_outputs(self) -> list[Tensor]:
        """The values of the outputs whose derivatives are judged."""
        return [
            y for i, y in enumerate(self.outputs) if is_inexact(y) and i not in self.skipped_outputs
        ]


@contextlib.contextmanager
def stand_in(request: Request) -> Iterator[StandIn]:
    """The function to judge. Raises `Declined` if judging it would say nothing of the call."""
    tensors = request.tensors
    if not all(map(_is_plain, tensors)):
        raise Declined("an input is not a plain, dense tensor")
    tracked = [x for x in tensors if x.requires_grad]
    if not tracked:
        raise Declined("no input requires a gradient")
    if any(x.isnan().any() for x in tensors):
        raise Declined("an input holds NaN")
    call = _with_ties(request.call)
    with session() as undo:
        subject = StandIn(call, Given(call, parameters=False), undo)
        undo.enter_context(subject.without_recompiling())
        if _bypasses_arguments(subject, tracked):
            raise Declined("the function reaches an input other than through its arguments")
        subject.skipped_outputs = _skipped_outputs(subject, request)
        yield subject


def _is_plain(tensor: Any) -> bool:
    if type(tensor) not in (Tensor, torch.nn.Parameter):
        return False
    return tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)


def _skipped_outputs(subject: StandIn, request: Request) -> frozenset[int]:
    """PyTorch skips an output with no graph, unless there is no other or it takes a fast JVP."""
    untracked = subject.survey.untracked_outputs
    if len(untracked) == len(subject.outputs):
        return frozenset()
    if request.order == 1 and request.forward and request.flags["fast_mode"]:
        return subject.survey.constant_outputs
    return untracked


def _with_ties(call: Call) -> Call:
    """A call that gives its hooks back to each copy, and passes a repeated tensor as one."""
    first: dict[int, int] = {}
    sources = [
        first.setdefault(id(x), index) if torch.is_tensor(x) else index
        for index, x in enumerate(call.args)
    ]
    hooks = [list((getattr(x, "_backward_hooks", None) or {}).values()) for x in call.args]
    if not any(hooks) and len(set(sources)) == len(sources):
        return call
    bare = [x.detach().requires_grad_() if h else x for x, h in zip(call.args, hooks, strict=True)]
    return Call(functools.partial(_call_tied, call.fn, sources, hooks), bare, {})


def _call_tied(
    fn: Callable[..., Any], sources: Sequence[int], hooks: Sequence[Hooks], /, *args: Any
) -> Any:
    hooked = list(map(_hooked, args, hooks))
    return fn(*(hooked[source] for source in sources))


def _hooked(x: Any, hooks: Hooks) -> Any:
    if hooks and x.requires_grad:
        # A view, so that hooks do not pile up on a tensor that is passed again.
        x = x.view_as(x)
        for hook in hooks:
            x.register_hook(hook)
    return x


def _bypasses_arguments(subject: StandIn, originals: Sequence[Tensor]) -> bool:
    """Whether the graph or the values of the function depend on the caller's own tensors."""
    if any(leaf is x for leaf in subject.survey.captured_leaves for x in originals):
        return True

    def repeats() -> bool:
        pairs = zip(subject.flat(subject.leaves()), subject.outputs, strict=True)
        return all(_identical(y.detach().to_dense(), first.to_dense()) for y, first in pairs)

    with contextlib.ExitStack() as undo:
        for x in originals:
            # An expanded tensor can be written only through one of its repeats.
            memory = x.data[tuple(slice(None if step else 1) for step in x.stride())]
            undo.callback(memory.copy_, memory.clone())
            # This keeps a probability a probability, and a positive number positive.
            memory.mul_(0.75).add_(0.1)
        if repeats():
            return False
    # Values that change with no cause are noise, which is for the judge to measure.
    return repeats() and repeats()


def _identical(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
