"""Keeps a check from changing the user's modules and objects.

What a module or an argument holds is put back before every call, with copies for its tensors. What
a function merely captures is put back when the check ends: a stale cache there is a fault that
the user meets too.
"""

import contextlib
import threading
import weakref
from collections.abc import Collection, Iterator, Mapping
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._reach import Walk
from gradvet._tables import Elements, Snapshot, Table, is_among
from gradvet.torch._holdings import Holdings, hooks_of, tensors_among, torch_tables
from gradvet.torch._script_steps import dressed
from gradvet.torch._tensors import NAMES, is_opaque, obstacle, plain

# A larger tensor that is neither a parameter nor a buffer is a data set, and is not copied.
_MOST_ELEMENTS = 1 << 24


class State:
    """The `holdings` as they are now.

    Inputs stand in for the tensors whose `id`s are in `replaced`. Other tensors among the
    `arguments` are left where they are.
    """

    def __init__(
        self, holdings: Holdings, replaced: Collection[int] = (), arguments: Collection[int] = ()
    ) -> None:
        self._holdings = holdings
        self._known = set(map(id, holdings.objects()))
        registered = {id(t) for m in holdings.modules() for t in m._buffers.values()}
        self._constants = [
            tensor
            for _, tensor in tensors_among(holdings.owned)
            if id(tensor) not in replaced
            and id(tensor) not in arguments
            and (id(tensor) in registered or _is_worth_copying(tensor))
        ]
        swapped = {*replaced, *map(id, self._constants)}
        tables = [table for found in holdings.owned for table in found.tables]
        for found in holdings.captured:
            tables += [t for t in found.tables if any(is_among(v, swapped) for v in t.read())]
        self.snapshot = Snapshot(tables, swapped)
        self.captured = [t for _, t in tensors_among(holdings.captured) if id(t) not in swapped]
        """The tensors that the function gets as they are."""
        self.originals: dict[Tensor, Tensor] = {}
        """The user's tensor for each copy in the latest call."""

    def is_empty(self) -> bool:
        """Whether `install` has nothing to do."""
        return not self._constants and self.snapshot.is_empty()

    def install(self, stand_ins: Mapping[int, Tensor], widest: torch.dtype | None = None) -> None:
        """Prepares for one call, and for the backward passes that follow it.

        `stand_ins` replaces tensors by their `id`, so tied weights stay tied. Every other tensor
        is copied, and widened to `widest` if it is narrower.
        """
        self.originals = {_copy(t, widest): t for t in self._constants if id(t) not in stand_ins}
        self.snapshot.restore({id(t): copy for copy, t in self.originals.items()} | dict(stand_ins))
        for copy, original in self.originals.items():
            if not is_opaque(original):
                vars(copy).update(vars(original))

    def protect(self, undo: contextlib.ExitStack) -> None:
        """Has `undo` leave everything as it is now."""
        captured = Snapshot(table for found in self._holdings.captured for table in found.tables)
        undo.callback(_empty_caches, captured)
        undo.callback(self.snapshot.restore)
        for tensor in self.captured:
            protect_gradient(tensor, undo)
            if not obstacle(tensor) and not tensor.is_inference() and _is_worth_copying(tensor):
                undo.enter_context(_keeping_values(tensor))
        for value in self._holdings.objects():
            if type(value) is np.ndarray and value.flags.writeable and value.size <= _MOST_ELEMENTS:
                undo.callback(np.copyto, value, value.copy())

    @contextlib.contextmanager
    def meeting_modules(self) -> Iterator[Collection[nn.Module]]:
        """Collects the modules that are called and are not known, and undoes what they do."""
        met: weakref.WeakSet[nn.Module] = weakref.WeakSet()
        running: list[tuple[nn.Module, State, contextlib.ExitStack]] = []
        thread = threading.get_ident()

        def enter(module: nn.Module, _: object) -> None:
            states = (self, *(state for _, state, _ in running))
            if thread == threading.get_ident() and all(id(module) not in s._known for s in states):
                met.add(module)
                state, undo = State(Holdings(Call(module, (), {}))), contextlib.ExitStack()
                running.append((module, state, undo))
                state.protect(undo)
                # These may be the function's own, as under `torch.func.functional_call`.
                tracked = (t for t in state._constants if t.requires_grad)
                state.install({id(t): t for t in tracked if not nn.parameter.is_lazy(t)})

        def leave(module: nn.Module, *_: object) -> None:
            if thread == threading.get_ident() and running and running[-1][0] is module:
                running.pop()[2].close()

        hooks = nn.modules.module
        try:
            with (
                hooks.register_module_forward_pre_hook(enter),
                hooks.register_module_forward_hook(leave, always_call=True),
            ):
                yield met
        finally:
            while running:
                leave(running[-1][0])


def _is_worth_copying(tensor: Tensor) -> bool:
    is_model = isinstance(tensor, nn.Parameter) or nn.parameter.is_lazy(tensor)
    return is_model or tensor.requires_grad or tensor.numel() <= _MOST_ELEMENTS


def _copy(tensor: Tensor, widest: torch.dtype | None) -> Tensor:
    dtype, tracked = tensor.dtype, tensor.requires_grad
    if widest is not None and dtype in NAMES and (dtype.is_floating_point or dtype.is_complex):
        dtype = torch.promote_types(dtype, widest)
    if nn.parameter.is_lazy(tensor):
        make: Any = type(tensor)
        fresh: Tensor = make(tracked, tensor.device, dtype)
        return fresh
    # `torch.func` refuses to make a leaf, and to change a tensor that was made outside it.
    with torch._C._DisableFuncTorch() if tracked else contextlib.nullcontext():
        if is_opaque(tensor) or tensor.is_nested:
            return tensor.detach().clone().requires_grad_(tracked)
        copy = dressed(plain(tensor).detach().to(dtype, copy=True), type(tensor), {}, [])
        if tracked:
            copy.requires_grad_()
            for hook in hooks_of(tensor):
                copy.register_hook(hook)
    return cast(Tensor, copy)


def protect_gradient(tensor: Tensor, undo: contextlib.ExitStack) -> None:
    """Keeps a plain `.backward()` from adding to the `.grad` of a user's tensor."""
    if not nn.parameter.is_lazy(tensor) and tensor.is_leaf and tensor.requires_grad:
        undo.callback(setattr, tensor, "grad", tensor.grad)
        tensor.grad = None if tensor.grad is None else tensor.grad.detach().clone()


@contextlib.contextmanager
def _keeping_values(tensor: Tensor) -> Iterator[None]:
    """Undoes changes in place, so that a graph that has saved `tensor` still works."""
    before, tracked = plain(tensor).detach().clone(), tensor.requires_grad
    with torch.autograd.grad_mode._unsafe_preserve_version_counter(tensor):
        try:
            yield
        finally:
            # If a kernel took the device down, that is the error to show.
            with contextlib.suppress(RuntimeError):
                now = plain(tensor).data
                if (now.shape, now.dtype) != (before.shape, before.dtype):
                    tensor.data = before
                elif not ((now == before) | (now.isnan() & before.isnan())).all():
                    now.copy_(before)
                if tensor.requires_grad and not tracked:
                    tensor.detach_()


def _empty_caches(captured: Snapshot) -> None:
    """Puts back each captured table in which a tensor was stored. Counters and logs stay."""
    for table, before in captured.changes():
        if not _is_log(table, before):
            kept = set(map(id, before))
            added = [("", value) for value in table.read() if id(value) not in kept]
            if tensors_among(Walk(torch_tables).contents(added)):
                table.write(before)


def _is_log(table: Table, before: list[Any]) -> bool:
    """Whether `table` is a list that has only grown."""
    pairs = zip(table.read(), before, strict=False)
    return isinstance(table, Elements) and all(now is then for now, then in pairs)
