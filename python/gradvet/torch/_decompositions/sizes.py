"""`dynamic-shapes`: a decomposition reads no concrete size.

It is traced with symbolic sizes. PyTorch adds a guard whenever code needs a size's value, and
each guard is caught here with the line that caused it. A guard is a fault if it shuts out sizes
that the operator takes; one that only restates what the operator demands is not.
"""

import functools
import inspect
import itertools
import os
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from gradvet._function import describe, first_sentence
from gradvet.torch._decompositions.calls import OperatorCall
from gradvet.torch._decompositions.outcome import Outcome
from gradvet.torch._decompositions.tracing import READS_DATA
from gradvet.torch._decompositions.values import heading

_TORCH = os.path.dirname(torch.__file__) + os.sep
_GRADVET = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_DECOMPOSITIONS = (_TORCH + "_decomp" + os.sep + "decompositions", _TORCH + "_refs")
_SYMBOLS = (_TORCH + "__init__.py", os.path.join(_TORCH, "fx", "experimental", "sym"))

# No trial makes a tensor larger than this.
_MOST_ELEMENTS = 1 << 22

Sizes = Mapping[int, int]
"""New sizes by old ones. Equal sizes share a symbol, so they change together."""


class _Guard(NamedTuple):
    condition: Any
    line: traceback.FrameSummary
    """The innermost line of the decomposition."""
    direct: bool
    """Whether that line itself asked, and not an operator or an assertion that it called."""

    @property
    def pins(self) -> bool:
        """Whether it allows one size only."""
        return bool(self.condition.is_Equality and self.condition.rhs.is_number)

    @property
    def where(self) -> str:
        return f"{self.line.filename.replace(_TORCH, 'torch/')}:{self.line.lineno}"


class _Guards(list[Any]):
    """A `ShapeEnv`'s list of guards, which notes where each came from."""

    def __init__(self) -> None:
        super().__init__()
        self.caught: list[_Guard] = []

    def append(self, guard: Any) -> None:
        super().append(guard)
        frames = traceback.walk_stack(inspect.currentframe())
        stack = list(traceback.StackSummary.extract(frames, lookup_lines=False))[1:]
        stack = list(itertools.takewhile(lambda f: not f.filename.startswith(_GRADVET), stack))
        # What runs below the outermost dispatch belongs to an operator that was called.
        below = [i + 1 for i, frame in enumerate(stack) if frame.name.startswith("__torch_")]
        ours = (i for i in range(max(below, default=0), len(stack)) if _is_decomposition(stack[i]))
        place = next(ours, None)
        if place is not None:
            self.caught.append(
                _Guard(guard.expr, stack[place], all(map(_is_symbolic, stack[:place])))
            )


def _is_decomposition(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(_DECOMPOSITIONS) or not frame.filename.startswith(_TORCH)


def _is_symbolic(frame: traceback.FrameSummary) -> bool:
    machinery = frame.filename.startswith(_SYMBOLS) or frame.filename.endswith("recording.py")
    return machinery and not frame.name.startswith(("_check", "expect_true", "guard_or_"))


class _Trace:
    """A decomposition's graph with symbolic sizes."""

    def __init__(self, call: OperatorCall, decomposition: Callable[..., Any]) -> None:
        self.environment = ShapeEnv()
        self.guards = self.environment.guards = _Guards()
        mode = FakeTensorMode(shape_env=self.environment, allow_non_fake_inputs=True)
        examples = _resized(call.tensors, {})
        self._fakes = [mode.from_tensor(x, static_shapes=False) for x in examples]
        self.sizes = {
            symbolic.node.expr: size
            for fake, x in zip(self._fakes, examples, strict=True)
            for symbolic, size in zip(fake.shape, x.shape, strict=True)
            if isinstance(symbolic, torch.SymInt)
        }
        """The size that each symbol stands for."""
        flat = call.flat(decomposition)
        trace = make_fx(lambda xs: flat(xs), tracing_mode="symbolic", _allow_non_fake_inputs=True)
        self._graph = trace(self._fakes)

    def admits(self, xs: Sequence[Tensor]) -> bool:
        """Whether the graph's guards let `xs` through."""
        try:
            return bool(self.environment.evaluate_guards_expression(self._condition, xs))
        except (ArithmeticError, AssertionError):
            return False

    @functools.cached_property
    def _condition(self) -> str:
        code = self.environment.produce_guards_expression(self._fakes, ignore_static=False)
        return code or "True"

    def __call__(self, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        return list(self._graph(list(xs)))


def _resized(tensors: Sequence[Tensor], sizes: Sizes) -> list[Tensor]:
    """Contiguous tensors of other sizes, whose values are the old ones, cut short or repeated."""

    def resized(x: Tensor) -> Tensor:
        for axis, size in enumerate(x.shape):
            positions = torch.arange(sizes.get(size, size), device=x.device)
            x = x.index_select(axis, positions % max(size, 1))
        return x.clone(memory_format=torch.contiguous_format)

    return [resized(tensor.detach()) for tensor in tensors]


def _valid_call(
    call: OperatorCall, decomposition: Callable[..., Any], sizes: Sizes
) -> OperatorCall | None:
    """The call at other sizes, if it is a valid one."""
    counts = (torch.Size(sizes.get(n, n) for n in t.shape).numel() for t in call.tensors)
    if max(counts, default=0) > _MOST_ELEMENTS:
        return None
    xs = _resized(call.tensors, sizes)
    try:
        # The decomposition goes first, since some backward kernels trust their sizes blindly.
        call.result(decomposition, xs)
        call.result(call.op, xs)
    except Exception:
        return None
    return OperatorCall(call.op, call.arguments, call.keywords, xs)


def _violations(trace: _Trace, guard: _Guard) -> Iterator[Sizes]:
    """Sizes, from 2 up, that differ from the traced ones in one symbol and break `guard`."""
    bounds = {abs(int(atom)) for atom in guard.condition.atoms() if atom.is_Integer}
    for symbol in sorted(guard.condition.free_symbols & trace.sizes.keys(), key=str):
        size = trace.sizes[symbol]
        near = {bound + step for bound in bounds for step in (-1, 0, 1)}
        for other in sorted({size - 1, size + 1, 2 * size, *near, *trace.sizes.values()}):
            if other >= 2 and _breaks(guard, {**trace.sizes, symbol: other}):
                yield {size: other}


def _breaks(guard: _Guard, values: Mapping[Any, int]) -> bool:
    try:
        return bool(guard.condition.subs(values) == False)  # noqa: E712
    except (ArithmeticError, AssertionError):
        # A size that it computes is 0 or negative, so the call is no valid one.
        return False


def _pins_again(
    call: OperatorCall, decomposition: Callable[..., Any], guard: _Guard, sizes: Sizes
) -> bool:
    """Whether the line pins a larger size too. If not, an operator only met a size of 1 there."""
    larger = _valid_call(call, decomposition, {size: 3 * size for size in sizes})
    try:
        again = _Trace(larger or call, decomposition).guards.caught
    except Exception:
        return True
    return any(other.pins and other.where == guard.where for other in again)


def _dimension(call: OperatorCall, size: int) -> str:
    pairs = zip(call.arguments.paths, call.tensors, strict=True)
    places = [f"{path}.shape[{i}]" for path, t in pairs for i, n in enumerate(t.shape) if n == size]
    return " = ".join([*places[:3], str(size)])


def _report_guards(
    outcome: Outcome, call: OperatorCall, decomposition: Callable[..., Any], trace: _Trace
) -> None:
    lines = set()
    for guard in trace.guards.caught:
        pins, where = guard.pins, guard.where
        if where in lines or not (pins or guard.direct):
            continue
        trials = _violations(trace, guard)
        shut_out = next((s for s in trials if _valid_call(call, decomposition, s)), None)
        if shut_out is not None and (
            guard.direct or _pins_again(call, decomposition, guard, shut_out)
        ):
            lines.add(where)
            ((size, other),) = shut_out.items()
            verb = "reads the concrete size" if pins else "branches on the size"
            outcome.fault(
                "fail",
                f"{heading(call, f'{verb} {_dimension(call, size)}')}\n{where}: {guard.line.line}",
                f"The operator also takes {other} there, but the traced graph does not.",
                "Keep sizes symbolic: use arithmetic, `torch.sym_max` and `torch.sym_float` in "
                "place of `int`, `len`, `range` and `if`.",
            )


def _replay_at_other_sizes(
    outcome: Outcome,
    call: OperatorCall,
    decomposition: Callable[..., Any],
    right: Callable[..., Any],
    trace: _Trace,
) -> None:
    """The graph must be right wherever its guards let it run. They refuse sizes 0 and 1."""
    known = sorted(set(trace.sizes.values()))
    together = {size: size + max(known) for size in known}
    for sizes in [together, *({size: new} for size in known for new in (together[size], 1, 0))]:
        if not trace.admits(_resized(call.tensors, sizes)):
            continue
        other = _valid_call(call, decomposition, sizes)
        if other is not None:
            changed = ", ".join(f"{_dimension(call, old)} is {new}" for old, new in sizes.items())
            fault = heading(call, f"has a size baked in: its graph is wrong when {changed}")
            graph, eager = other.function(trace), other.function(other.flat(right))
            if outcome.compare(fault, graph, eager, other.inputs) == "fail":
                return


def check_sizes(
    outcome: Outcome,
    call: OperatorCall,
    decomposition: Callable[..., Any],
    right: Callable[..., Any],
) -> None:
    """Traces the decomposition once, reports its guards, and holds it to `right` at other sizes."""
    try:
        trace = _Trace(call, decomposition)
    except Exception as error:
        if READS_DATA.search(describe(error)) or "Dynamic" in type(error).__name__:
            outcome.note(f"The sizes in {call.name} depend on its data: {first_sentence(error)}.")
        else:
            fault = heading(call, "cannot be traced with symbolic sizes")
            outcome.fault("error", f"{fault}\n{describe(error)}")
        return
    outcome.weigh("pass")
    _report_guards(outcome, call, decomposition, trace)
    _replay_at_other_sizes(outcome, call, decomposition, right, trace)
