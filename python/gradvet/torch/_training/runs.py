"""Runs a PyTorch model in each of its forms."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._native import Unsupported
from gradvet._random_state import RandomState
from gradvet._training.step import Gradient, Run, Summary, coarsest
from gradvet.torch import _compiler
from gradvet.torch._survey import Graph
from gradvet.torch._tensors import NAMES
from gradvet.torch._training.calls import Calls, Site
from gradvet.torch._training.interception import Alias, aliases_of, intercepting
from gradvet.torch._training.model import Model
from gradvet.torch._training.operators import Choices, Noting, Widening
from gradvet.torch._training.passage import Checkpoint, Passage
from gradvet.torch._training.sketches import Sketcher
from gradvet.torch._training.taps import Record, Taps
from gradvet.torch._training.weights import Weights
from gradvet.torch._traits import is_under_compiler

Scope = contextlib.AbstractContextManager[Any]


class _Again(Exception):
    """The first plain pass has missed calls that the next one will see."""


class Runs:
    """Keeps what one run leaves for the next: the order of use, the draws and the record."""

    def __init__(self, model: Model) -> None:
        self._model, self._sketcher = model, Sketcher()
        self.failure: Exception | None = None
        self.weights = Weights(model.parameters, self._sketcher)
        self.calls = Calls(model.modules, len(model.names))
        self._record, self.choices = Record(), Choices()
        self._order: list[int] = []
        self._dtypes = {p.dtype for p in model.parameters} | {*model.autocast.regions.values()}
        self.checkpoints: list[Checkpoint] = []
        self.narrow_calls: list[Site] = []
        self.compiled: Site | None = None
        self.draws: dict[tuple[str, bool], bool] = {}
        """Whether each form's forward pass draws, and whether its backward pass does."""
        self._plain_loss: float | None = None
        self._aliases: list[Alias] | None = None
        self.seconds = 0.0
        self.latest: Passage | None = None
        self.announce: Callable[[Site], None] = lambda _: None

    def loss(self, run: Run) -> tuple[float, list[float]]:
        """A forward pass."""
        if not self.weights.gradients and any(move.mix is None for move in run.moves):
            leaves = self.weights.leaves(Run())[0]
            self._given_step(Run(), leaves)
            self.weights.gradients = [leaf.grad for leaf in leaves]
        leaves, taken = self.weights.leaves(run)
        if run.form == "given":
            return self._given_loss(run, leaves).item(), taken
        return self.run(run, leaves, self.passage(run, backward=False))[0], taken

    def gradient(self, run: Run) -> Gradient:
        """A forward and a backward pass."""
        with contextlib.suppress(_Again):
            return self._gradient(run)
        return self._gradient(run)

    def _gradient(self, run: Run) -> Gradient:
        leaves = self.weights.leaves(run)[0]
        sketches = self._sketcher.of_gradients(leaves)
        drifts: dict[Site, float] = {}
        if run.form == "given":
            loss = self._given_step(run, leaves)
        else:
            passage = self.passage(run, backward=True)
            loss, own = self.run(run, leaves, passage, backward=True)
            self._require_same_loss(run, own)
            sketches.update(passage.taps.sketches)
            for target, drift in passage.taps.drifts.items():
                maker = passage.makers.get(target, passage.site)
                drifts[maker] = max(drift, drifts.get(maker, 0.0))
            passage.taps.nodes.clear()
        # A fused kernel may write to `.grad` itself.
        for target in (t for t, leaf in enumerate(leaves) if leaf.grad is not None):
            self._sketcher.take(sketches, target, leaves[target])
        order = [target for target in self._order if target in sketches]
        order = list(dict.fromkeys([*order, *sketches]))
        summaries = [self._summary(t, sketches[t], run.scale or 1.0, drifts) for t in order]
        return loss, coarsest(map(NAMES.get, self._dtypes)), summaries

    def _given_loss(self, run: Run, leaves: Sequence[Tensor]) -> Tensor:
        arguments, _ = self._model.install(leaves, run)
        numbers = itertools.count()

        def region(*_: object) -> Scope | None:
            return contextlib.nullcontext() if next(numbers) in run.bypassed else None

        scope: Scope = contextlib.nullcontext()
        if run.bypassed:
            scope = _compiler.stance("force_eager") if self.compiled else intercepting(region)
        try:
            with scope:
                return self._model.forward(arguments)
        except Exception as error:
            self.failure = error if run == Run() else None
            raise

    def _given_step(self, run: Run, leaves: Sequence[Tensor]) -> float:
        began = time.monotonic()
        loss = self._given_loss(run, leaves)
        with self._watching_draws("given", backward=True):
            _backward(loss, run)
        self.seconds = self.seconds or time.monotonic() - began
        return loss.item()

    @contextlib.contextmanager
    def _watching_draws(self, form: str, backward: bool) -> Iterator[None]:
        state = None if (form, backward) in self.draws else RandomState(self._model.sources)
        yield
        if state is not None:
            self.draws[form, backward] = bool(state.note_use())

    def passage(self, run: Run, backward: bool) -> Passage:
        """A fresh one for `run`, which becomes the `latest`."""
        self._record = Record() if run.records else self._record
        taps = Taps(run, self._record, self._sketcher, backward)
        self.latest = Passage(run, self.calls, self._record, taps)
        self.latest.announce = self.announce
        return self.latest

    def run(
        self,
        run: Run,
        leaves: Sequence[Tensor],
        passage: Passage,
        backward: bool = False,
        watcher: Scope | None = None,
    ) -> tuple[float, float]:
        """Runs the plain or the wide form. Gives the loss with and without its added terms."""
        arguments, stand_ins = self._model.install(leaves, run)
        is_kept = backward and (run.records or self._plain_loss is None)
        mode: Noting | Widening
        if run.is_wide:
            mode = Widening(passage, self.choices, run.rounding)
        else:
            self.choices = choices = Choices() if is_kept else self.choices
            mode = Noting(passage, choices if is_kept else {}, self._meeting(passage, stand_ins))
        with _compiler.stance("force_eager"), mode:
            with (
                intercepting(passage.region, passage.through, self._aliases or ()),
                self._watching_draws(run.form, backward=False),
                watcher or contextlib.nullcontext(),
            ):
                own = self._model.forward(arguments)
            if self._aliases is None:
                unseen = Graph([own]).custom - {site.code for site in self.calls.sites}
                self._aliases = aliases_of(unseen) if unseen else []
                if self._aliases:
                    raise _Again
            loss = sum((term.to(own.device) for term in passage.taps.terms), own)
            # The graph's hooks lead back here, and the collector cannot see through a graph.
            passage.taps.terms.clear()
            if backward:
                passage.taps.forget_values()
                with self._watching_draws(run.form, backward=True):
                    _backward(loss, run)
        if is_kept and isinstance(mode, Noting):
            self._dtypes |= mode.dtypes
            self._order = list(dict.fromkeys(passage.order))
            self.checkpoints, self.narrow_calls = passage.checkpoints, passage.narrow_calls
        return loss.item(), own.item()

    def _meeting(self, passage: Passage, stand_ins: Sequence[Tensor]) -> Callable[..., None]:
        """Notes which call takes each parameter, and whether any runs under the compiler."""
        targets, met = {id(x): target for target, x in enumerate(stand_ins)}, set()
        may_be_compiled = self._plain_loss is None and _compiler.is_loaded()
        calls = self.calls

        def meet(tensors: list[Tensor], site: Site | None = None) -> None:
            site = site or passage.site
            if may_be_compiled and self.compiled is None and is_under_compiler():
                self.compiled = site
            for target in (targets[id(x)] for x in tensors if id(x) in targets):
                if target not in met or calls.is_narrow(site):
                    calls.takers[target] = site
                met.add(target)
                passage.order.append(target)

        def watch(site: Site, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            # A parameter that is passed to a call is tapped there, before any operator takes it.
            meet([x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)], passage.site)

        passage.watch = passage.watch or watch
        return meet

    def _summary(
        self, target: int, sketch: Tensor | None, scale: float, drifts: dict[Site, float]
    ) -> Summary:
        site = self.calls.takers.get(target, self.calls.sites[0])
        magnitude = self.weights.magnitudes[target] if target < len(self._model.names) else 1.0
        values = [] if sketch is None else (sketch / scale).flatten().tolist()
        return Summary(target, magnitude, values, site.number, id(site.code), drifts.get(site, 0.0))

    def _require_same_loss(self, run: Run, loss: float) -> None:
        """A tap is a copy, and a model that counts on two tensors' shared memory would notice."""
        if run.form != "plain" or run.moves:
            return
        self._plain_loss = first = loss if self._plain_loss is None else self._plain_loss
        epsilon = max(torch.finfo(dtype).eps for dtype in self._dtypes if dtype.is_floating_point)
        if abs(loss - first) > 8 * epsilon * max(abs(first), 1.0):
            raise Unsupported("the model computes another loss when its tensors are copied")


def _backward(loss: Tensor, run: Run) -> None:
    if loss.requires_grad:
        loss.backward(torch.full_like(loss, run.scale or 1.0))
