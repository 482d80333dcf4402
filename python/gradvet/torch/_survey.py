"""Looks at a function's autograd graph once, to learn which modes PyTorch has for it.

PyTorch does not always raise when it lacks a mode. It may give zeros, which must not be blamed
on a function that never claimed that mode.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx

from gradvet._function import Stack, first_sentence
from gradvet.torch._modes import Descendants
from gradvet.torch._tensors import is_inexact
from gradvet.torch._transforms import Flat, Manner, is_plain_gradient

_ONCE = "the backward pass is marked `once_differentiable`"
_OUTSIDE = (
    "the backward pass runs outside PyTorch, which refuses to differentiate it; mark it "
    "`once_differentiable`, or a second derivative through a larger graph will be silently wrong"
)
_COMPILED = "`torch.compile` gives only first derivatives in reverse mode; check the eager function"
_REENTRANT = "a reentrant checkpoint works only under a plain `.backward()`"
_NO_TANGENTS = (
    "a `torch.library` operator has no forward mode: PyTorch drops its tangent without an error"
)


class Graph:
    """The nodes from which some tensors were computed."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        pending: list[Any] = [tensor.grad_fn for tensor in tensors]
        self.nodes: set[Any] = set()
        while pending:
            node = pending.pop()
            if node is not None and node not in self.nodes:
                self.nodes.add(node)
                pending += [parent for parent, _ in node.next_functions]
        self.custom = {node._forward_cls for node in self.nodes if hasattr(node, "_forward_cls")}

    def leaves(self) -> list[Tensor]:
        """The tensors in whose `.grad` a plain `.backward()` would accumulate."""
        return [node.variable for node in self.nodes if node.name().endswith("::AccumulateGrad")]

    def uses(self, prefix: str) -> bool:
        """Whether a custom function's name starts with `prefix`."""
        return any(function.__name__.startswith(prefix) for function in self.custom)

    def ends_in_error(self) -> bool:
        """Whether a `once_differentiable` backward pass computed any of the tensors."""
        return any(node.name() == "torch::autograd::Error" for node in self.nodes)


@dataclass
class Survey:
    """What one tracked call, and its backward passes, show of a function."""

    graphs: list[Graph] = field(default_factory=list)
    """The graph of the outputs, then those of the first and second gradients, if they exist."""
    limit: tuple[int, str] | None = None
    """The highest order that the function claims, and why there is no higher one."""
    constant_outputs: frozenset[int] = frozenset()
    """The outputs that are declared to carry no derivative."""
    untracked_outputs: frozenset[int] = frozenset()
    """The outputs that have no graph, declared or not."""
    captured_leaves: list[Tensor] = field(default_factory=list)
    """The leaves of the outputs' graph that are no inputs."""
    reentrant: bool = False
    """Whether a backward pass runs one of its own, which accumulates in `.grad`."""

    def uses(self, prefix: str, depth: int = 0) -> bool:
        """Whether such a custom function runs in the first `depth` backward passes, or before."""
        return any(graph.uses(prefix) for graph in self.graphs[: depth + 1])

    def is_custom(self, depth: int) -> bool:
        """Whether the graph at `depth` holds a custom function that the one before it lacks."""
        known = self.graphs[depth - 1].nodes if 0 < depth <= len(self.graphs) else set()
        fresh = (node for graph in self.graphs[depth : depth + 1] for node in graph.nodes - known)
        return any(hasattr(node, "_forward_cls") for node in fresh)

    def has_vmap_rule(self) -> bool:
        """Whether a custom function or operator may bring its own rule for `vmap`."""
        plain = torch.autograd.Function.vmap
        custom = (function for graph in self.graphs for function in graph.custom)
        return self.uses("GeneratedBackwardFor_", 2) or any(f.vmap is not plain for f in custom)

    def cannot_batch(self, error: Exception, stack: Stack) -> str | None:
        """A function with no rule of its own for `vmap` has never claimed to support it."""
        if self.has_vmap_rule() or all(transform.kind != "vmap" for transform in stack):
            return None
        return f"PyTorch cannot batch this function: {first_sentence(error)}"

    def manner(self) -> Manner:
        plain = torch.autograd.Function.setup_context
        custom = (function for graph in self.graphs for function in graph.custom)
        old_style = any(function.setup_context is plain for function in custom)
        # A compiled backward pass may refuse to keep its graph.
        retains = self.reentrant and not self.uses("CompiledFunction")
        return Manner(reentrant=self.reentrant, retains_graph=retains, old_style=old_style)

    def lacking(self, stack: Stack) -> str | None:
        """Why PyTorch cannot apply `stack` to the function, if it cannot."""
        kinds = [transform.kind for transform in stack if transform.differentiates]
        if self.uses("CompiledFunction") and not is_plain_gradient(stack):
            return _COMPILED
        if self.reentrant and "reverse" in kinds and not is_plain_gradient(stack):
            return _REENTRANT
        if self.limit and len(kinds) > self.limit[0]:
            return self.limit[1]
        for position, kind in enumerate(kinds):
            depth = kinds[:position].count("reverse")
            if kind == "forward" and self.uses("GeneratedBackwardFor_", depth):
                return _NO_TANGENTS
        return None


def survey(flat: Flat, xs: Sequence[Tensor], meet: Callable[[list[Tensor]], None]) -> Survey:
    """Runs `flat` on the leaves `xs`. `meet` gets the other leaves before any backward pass."""
    found = Survey()
    # What raises here raises again in a check, which reports it.
    with contextlib.suppress(Exception):
        ys = flat(xs)
        graph = Graph(ys)
        found.graphs.append(graph)
        found.captured_leaves = [t for t in graph.leaves() if not any(t is x for x in xs)]
        meet(found.captured_leaves)
        found.reentrant = graph.uses("CheckpointFunction")
        found.untracked_outputs = frozenset(i for i, y in enumerate(ys) if not y.requires_grad)
        if any(is_inexact(ys[index]) for index in found.untracked_outputs):
            found.constant_outputs = _declared_constant(flat, xs)
        if graph.custom and not graph.uses("CompiledFunction"):
            _descend(found, ys, [x for x in xs if x.requires_grad])
    return found


def _descend(found: Survey, ys: Sequence[Tensor], wrt: list[Tensor]) -> None:
    """Differentiates up to twice, and notes where the graph declares its end."""
    for order in (1, 2):
        ys = [y for y in ys if y.requires_grad]
        # `once_differentiable` shows only if a cotangent requires a gradient.
        cotangents = [_uneven(y).requires_grad_() for y in ys]
        for x in wrt:
            x.grad = None
        gradients = _gradients(ys, wrt, cotangents)
        if any(x.grad is not None for x in wrt):
            found.reentrant = True
            return
        found.graphs.append(Graph(gradients))
        if found.graphs[-1].ends_in_error():
            found.limit = order, _ONCE
            return
        if _left_pytorch(ys, wrt, gradients):
            found.limit = order, _OUTSIDE
            return
        ys, wrt = gradients, wrt + cotangents


def _uneven(like: Tensor) -> Tensor:
    ramp = torch.linspace(0.5, 1, like.numel(), dtype=torch.float32, device=like.device)
    return ramp.to(like.dtype).reshape(like.shape).clone()


def _gradients(ys: Sequence[Tensor], wrt: Sequence[Tensor], seeds: list[Tensor]) -> list[Tensor]:
    found = torch.autograd.grad(ys, wrt, seeds, create_graph=True, allow_unused=True)
    return [gradient for gradient in found if gradient is not None]


def _left_pytorch(ys: Sequence[Tensor], wrt: Sequence[Tensor], tracked: list[Tensor]) -> bool:
    """Whether PyTorch refuses to differentiate gradients that NumPy or a kernel computed whole.

    It refuses only if no gradient has a graph. A gradient in which PyTorch's own operators had a
    part, as in `grad * from_numpy(slope)`, does not count either: it is judged as PyTorch gives it.
    """
    cotangents = [_uneven(y) for y in ys]
    with Descendants(cotangents) as descendants:
        gradients = _gradients(ys, wrt, cotangents)
    if any(gradient.requires_grad for gradient in gradients):
        return False
    return any(
        gradient not in descendants and not other.requires_grad and bool(gradient.to_dense().any())
        for gradient, other in zip(gradients, tracked, strict=True)
    )


def _declared_constant(flat: Flat, xs: Sequence[Tensor]) -> frozenset[int]:
    """The outputs with no graph that come from a tensor given to `mark_non_differentiable`."""
    descendants = Descendants()
    with _watching_marks(descendants), descendants:
        ys = flat(xs)
    return frozenset(i for i, y in enumerate(ys) if not y.requires_grad and y in descendants)


@contextlib.contextmanager
def _watching_marks(descendants: Descendants) -> Iterator[None]:
    # PyTorch forgets the marks as soon as `apply` returns.
    original = FunctionCtx.mark_non_differentiable

    def mark(self: FunctionCtx, *args: Tensor) -> None:
        descendants.mark(args)
        original(self, *args)

    FunctionCtx.mark_non_differentiable = mark  # type: ignore[method-assign]
    try:
        yield
    finally:
        FunctionCtx.mark_non_differentiable = original  # type: ignore[method-assign]
