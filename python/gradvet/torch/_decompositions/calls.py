"""One call of one operator, and how to catch every call that a function dispatches."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._function import Input
from gradvet._tree import Tree
from gradvet.torch._function import TorchFunction
from gradvet.torch._modes import Mode, tensors_in
from gradvet.torch._tensors import NAMES, is_inexact, to_strided_array
from gradvet.torch._transforms import Flat


@dataclasses.dataclass(frozen=True)
class OperatorCall:
    """An operator with arguments. Anything that takes the same arguments can be run on them."""

    op: Callable[..., Any]
    arguments: Tree
    keywords: Sequence[str]
    tensors: Sequence[Tensor]
    """Copies of the tensors in the arguments, which require a gradient if it is compared."""

    @property
    def name(self) -> str:
        return name_of(self.op)

    @functools.cached_property
    def inputs(self) -> list[Input]:
        pairs = zip(self.arguments.paths, self.tensors, strict=True)
        return [Input(path, to_strided_array(t), t.requires_grad) for path, t in pairs]

    def result(self, fn: Callable[..., Any], xs: Sequence[Tensor]) -> Any:
        """What `fn` returns on these arguments, with `xs` for the tensors."""
        if _is_mutable(self.op):
            xs = [x.clone() for x in xs]
        roots = self.arguments.rebuild(xs)
        count = len(roots) - len(self.keywords)
        return fn(*roots[:count], **dict(zip(self.keywords, roots[count:], strict=True)))

    def flat(self, fn: Callable[..., Any]) -> Flat:
        """`fn` as a function of the tensors alone."""
        return lambda xs: list(tensors_in(self.result(fn, xs)))

    def function(self, flat: Flat) -> TorchFunction:
        """`flat`, to be compared with the operator."""
        return Counterpart(flat, self.constant_outputs)

    @functools.cached_property
    def constant_outputs(self) -> frozenset[int]:
        """The outputs to which the operator gives no derivative, such as a norm's statistics."""
        return untracked_outputs(self.flat(self.op), self.tensors)

    def signature(self, size: Callable[[int], object] = int) -> str:
        """All of the call but its values. `size` says what matters of each size."""
        described = [(t.dtype, t.requires_grad, *map(size, t.shape)) for t in self.tensors]
        return repr((self.name, self.keywords, self.arguments.rebuild(described)))

    def options(self) -> str:
        """The arguments that are not tensors, for a finding."""
        return ", ".join(f"{path}={value!r}" for path, value in self.arguments.others)


class Counterpart(TorchFunction):
    """One side of a comparison."""

    def __init__(self, flat: Flat, constant_outputs: frozenset[int]) -> None:
        super().__init__(flat)
        self._constant_outputs = constant_outputs

    def is_constant_output(self, index: int) -> bool:
        return index in self._constant_outputs


def untracked_outputs(flat: Flat, tensors: Sequence[Tensor]) -> frozenset[int]:
    """The outputs of `flat` that have no graph."""
    with torch.enable_grad():
        return frozenset(index for index, y in enumerate(flat(tensors)) if not y.requires_grad)


def name_of(fn: object) -> str:
    """What findings call an operator or a function."""
    if isinstance(fn, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return str(fn)
    return str(getattr(fn, "__name__", None) or getattr(fn, "_qualname", None) or type(fn).__name__)


def _is_mutable(op: object) -> bool:
    return (
        op._schema.is_mutable if isinstance(op, torch._ops.OpOverload) else name_of(op)[-1] == "_"
    )


def dispatched_call(
    op: Any, args: Sequence[Any], kwargs: Mapping[str, Any], tracked: bool
) -> OperatorCall:
    """A copy of a call that reached the dispatcher."""
    names = (argument.name for argument in op._schema.arguments)
    tree = Tree([*zip(names, args, strict=False), *kwargs.items()], torch.is_tensor)
    copies = [t.detach().clone().requires_grad_(tracked and t.requires_grad) for t in tree.leaves]
    return OperatorCall(op, tree, list(kwargs), copies)


class _Recorder(Mode):
    def __init__(self, wanted: Callable[[Any], bool]) -> None:
        super().__init__()
        self._wanted = wanted
        self.calls: dict[str, OperatorCall] = {}
        self.others: set[str] = set()
        self.forward = True

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._wanted(op):
            self.others.add(str(op))
        elif all(
            t.layout is torch.strided and t.dtype in NAMES for t in tensors_in((args, kwargs))
        ):
            # A backward operator's own derivative assumes that its arguments belong together, so
            # only its values are compared. So are those of an in-place one, whose decomposition
            # overwrites what it would need.
            call = dispatched_call(op, args, kwargs, tracked=self.forward and not _is_mutable(op))
            self.calls.setdefault(call.signature(), call)
        return op(*args, **kwargs)


def record(
    flat: Flat, xs: Sequence[Tensor], wanted: Callable[[Any], bool], seed: int
) -> tuple[list[OperatorCall], set[str]]:
    """The `wanted` calls in the forward and backward passes of `flat`, and the other operators."""
    recorder = _Recorder(wanted)
    with torch.enable_grad():
        with recorder:
            ys = flat(xs)
        ys = [y for y in ys if y.requires_grad and is_inexact(y)]
        generator = torch.Generator().manual_seed(seed % 2**63)
        cotangents = [torch.randn(y.shape, dtype=y.dtype, generator=generator) for y in ys]
        recorder.forward = False
        # Whether there is a backward pass at all is for `reverse` to report. With nothing to
        # differentiate, some releases of PyTorch raise a `ValueError`.
        with contextlib.suppress(RuntimeError, ValueError), recorder:
            torch.autograd.grad(
                ys, [x for x in xs if x.requires_grad], cotangents, allow_unused=True
            )
    return list(recorder.calls.values()), recorder.others
