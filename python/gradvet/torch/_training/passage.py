"""One pass through a model in the plain or the wide form, call by call."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from gradvet._training.step import Run
from gradvet._tree import Node, Tree, open_container
from gradvet.torch._tensors import is_inexact
from gradvet.torch._training.calls import Calls, Site
from gradvet.torch._training.taps import Record, Taps, attached, is_tappable
from gradvet.torch._training.weights import copy_for

Watch = Callable[[Site, tuple[Any, ...], dict[str, Any]], None]
"""Sees each call before it is made."""


class RoundsInside(Exception):
    """A custom function took f64, and gave numbers of f32."""


@dataclass
class Checkpoint:
    """A checkpoint that was bypassed."""

    site: Site
    is_cut: bool
    """Whether it is reentrant with no input that requires a gradient, and so passes none back."""
    called: list[Site] = field(default_factory=list)


class Passage:
    """Follows the calls, and puts taps around them."""

    def __init__(self, run: Run, calls: Calls, record: Record, taps: Taps) -> None:
        self._run, self._calls, self._record, self.taps = run, calls, record, taps
        self.site = calls.sites[0]
        self.is_inside = False
        self.failed: Site | None = None
        """The innermost call that raised."""
        self.order: list[int] = []
        self.makers: dict[int, Site] = {}
        """The call whose own code computed each tap."""
        self.checkpoints: list[Checkpoint] = []
        self.narrow_calls: list[Site] = []
        self.watch: Watch | None = None
        self.announce: Callable[[Site], None] = lambda _: None
        """Is told whenever another call's code begins to run."""
        self.is_scouting = False
        self._open: list[Checkpoint] = []
        self._counts: Counter[tuple[int, int]] = Counter()

    @property
    def is_backward(self) -> bool:
        return self.taps.is_backward

    def region(self, is_reentrant: bool, args: tuple[Any, ...]) -> Any:
        """Bypasses a checkpoint."""
        is_cut = is_reentrant and not any(torch.is_tensor(a) and a.requires_grad for a in args)
        return self._within(Checkpoint(self.site, is_cut))

    @contextlib.contextmanager
    def _within(self, checkpoint: Checkpoint) -> Iterator[None]:
        self.checkpoints.append(checkpoint)
        self._open.append(checkpoint)
        try:
            yield
        finally:
            self._open.pop()

    def through(
        self, callee: Any, call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Makes one call of a module or of a custom function."""
        is_known = isinstance(callee, type) or id(callee) in self._calls.paths
        if self.is_inside or not is_known or torch._C._are_functorch_transforms_active():
            return call(*args, **kwargs)
        parent, key = self.site, (self.site.number, id(callee))
        self._counts[key] += 1
        site = self._calls.site(parent, callee, self._counts[key])
        for checkpoint in self._open:
            checkpoint.called += [site] * (checkpoint.site is parent)
        if self.watch is not None:
            self.watch(site, args, kwargs)
        is_narrow = self._calls.is_narrow(site)
        self.narrow_calls += [site] * is_narrow
        self._move_to(site, site.is_function or is_narrow)
        try:
            if is_narrow and self._run.is_wide:
                result = self._replayed(site, args, kwargs)
            else:
                result = self._called(site, call, args, kwargs)
        except Exception:
            self.failed = self.failed or site
            raise
        finally:
            self._move_to(parent, False)
        if not self._is_tapping():
            return result
        outputs = Tree([("", result)], is_tappable)
        return outputs.rebuild(self._tapped(site, outputs.leaves, is_input=False))[0]

    def _move_to(self, site: Site, is_inside: bool) -> None:
        self.site, self.is_inside = site, is_inside
        self.announce(site)

    def _is_tapping(self) -> bool:
        return self._run.tapped and torch.is_grad_enabled()

    def _inputs(self, site: Site, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tree:
        # A call may add to a list or a dictionary, so it gets the caller's own.
        opener = open_container if self._calls.is_narrow(site) else _open_tuple
        return Tree([("", value) for value in (*args, *kwargs.values())], is_tappable, opener)

    def _called(
        self, site: Site, call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        pairs: list[tuple[Tensor, Tensor, int]] = []
        is_scouted = self.is_scouting and site.is_function
        if self._is_tapping() or is_scouted:
            inputs = self._inputs(site, args, kwargs)
            if is_scouted:
                copies = [x * (1 + 2.0**-40) for x in inputs.leaves]
            else:
                copies = self._tapped(site, inputs.leaves, is_input=True)
            pairs = [(x, y, y._version) for x, y in zip(inputs.leaves, copies, strict=True)]
            values = inputs.rebuild(copies)
            named = dict(zip(kwargs, values[len(args) :], strict=True))
            args, kwargs = tuple(values[: len(args)]), named
        result = call(*args, **kwargs)
        with _disable_current_modes():
            # The caller sees what was done in place, as it would with no tap between.
            for x, y, version in pairs:
                if y._version != version and not x.is_leaf:
                    x.copy_(y)
            if site.is_function or self._calls.is_narrow(site):
                self._attend(site, result, is_scouted and bool(pairs))
        return result

    def _attend(self, site: Site, result: Any, is_scouted: bool) -> None:
        """Does what the result of a custom function, or of a narrow call, needs."""
        outputs = Tree([("", result)], torch.is_tensor)
        tracked = [y for y in outputs.leaves if is_tappable(y)]
        if is_scouted and any(y.any() and _fits_f32(y.detach()) for y in tracked):
            raise RoundsInside(f"{site.code.__name__} rounds to f32 or below")
        if self._run.records and self._calls.is_narrow(site):
            kept = [y.detach().clone().requires_grad_(y.requires_grad) for y in outputs.leaves]
            self._record.results[site.number] = outputs.rebuild(kept)[0]
        node = next((y.grad_fn for y in tracked if y.grad_fn is not None), None)
        if node is not None and site.is_function:
            root = self._calls.sites[0]
            node.register_prehook(lambda _: self._move_to(site, True))
            node.register_hook(lambda *_: self._move_to(root, False))

    def _replayed(self, site: Site, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The recorded result of a call that cannot run wide. Its inputs get their gradients."""
        outputs = Tree([("", self._record.results[site.number])], torch.is_tensor)
        with _disable_current_modes():
            for slot, x in enumerate(_distinct(self._inputs(site, args, kwargs).leaves)):
                self.taps.pin(self._calls.tap(site, True, slot), x)
            copies = [(copy_for(y, self._run), y.requires_grad) for y in outputs.leaves]
            return outputs.rebuild([attached(y) if tracked else y for y, tracked in copies])[0]

    def _tapped(self, site: Site, tensors: list[Tensor], is_input: bool) -> list[Tensor]:
        """One tap for each tensor, however often that is passed."""
        copies = {}
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            for slot, x in enumerate(_distinct(tensors)):
                target = self._calls.tap(site, is_input, slot)
                self.makers[target] = (site.parent or site) if is_input else site
                self.order.append(target)
                copies[id(x)] = self.taps.tap(target, x, is_input)
        return [copies[id(x)] for x in tensors]


def _open_tuple(value: Any) -> Node | None:
    return open_container(value) if isinstance(value, tuple) else None


def _distinct(tensors: list[Tensor]) -> list[Tensor]:
    return list({id(tensor): tensor for tensor in tensors}.values())


def _fits_f32(y: Tensor) -> bool:
    narrow = torch.complex64 if y.is_complex() else torch.float32
    return is_inexact(y) and torch.equal(y.to(narrow).to(y.dtype), y)
