"""Runs a PyTorch model in each of its forms."""

import contextlib
import itertools
import mmap
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._call import Call
from gradvet._function import describe
from gradvet._isolation import forked, whole
from gradvet._isolation.worker import Hung
from gradvet._native import Crashed, Halt, Unsupported
from gradvet._random_state import RandomState
from gradvet._report import Report
from gradvet._training.job import Job
from gradvet._training.step import NO_ROOM, Gradient, Place, Run, Spot, Step, Summary, coarsest
from gradvet.torch import _compiler
from gradvet.torch._lazy import initialise, is_lazy
from gradvet.torch._session import session
from gradvet.torch._survey import Graph
from gradvet.torch._tensors import NAMES
from gradvet.torch._training import parts
from gradvet.torch._training.calls import Calls, Site
from gradvet.torch._training.cuts import Cuts
from gradvet.torch._training.interception import Alias, aliases_of, intercepting
from gradvet.torch._training.model import Model
from gradvet.torch._training.operators import Choices, Noting, Widening
from gradvet.torch._training.passage import Checkpoint, Passage
from gradvet.torch._training.sketches import Sketcher
from gradvet.torch._training.taps import Record, Taps
from gradvet.torch._training.weights import Weights
from gradvet.torch._traits import is_under_compiler

Scope = contextlib.AbstractContextManager[Any]

_RECORDING = Run("plain", tapped=True, records=True)
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")


@contextlib.contextmanager
def training_step(job: Job) -> Iterator[Step]:
    """The step to check. On leaving, modules, gradients and random state are as they were."""
    with session() as undo:
        if is_lazy(job.call):
            initialise(job.call, undo)
        model = Model(job.call, job.loss, undo)
        with model.autocast.scope(False):
            yield TorchStep(job, model)


class _Again(Exception):
    """The first plain pass has missed calls that the next one will see."""


class TorchStep(Step):
    """Keeps what one run leaves for the next: the order of use, the draws and the record."""

    def __init__(self, job: Job, model: Model) -> None:
        super().__init__(model.names, [])
        self.skipped = model.skipped
        self._job, self._model, self._sketcher = job, model, Sketcher()
        self._weights = Weights(model.parameters, self._sketcher)
        self._calls_met = Calls(model.modules, len(model.names))
        self._record, self._choices = Record(), Choices()
        self._order: list[int] = []
        self._dtypes = {p.dtype for p in model.parameters} | {*model.autocast.regions.values()}
        self._checkpoints: list[Checkpoint] = []
        self._narrow_calls: list[Site] = []
        self._compiled: Site | None = None
        self._draws: dict[tuple[str, bool], bool] = {}
        """Whether each form's forward pass draws, and whether its backward pass does."""
        self._plain_loss: float | None = None
        self._aliases: list[Alias] | None = None
        self._is_scouted = False
        self._seconds = 0.0
        self._latest: Passage | None = None
        self._announce: Callable[[Site], None] = lambda _: None

    def gradient(self, run: Run) -> Gradient:
        with _memory_explained(run):
            if run.is_wide and not self._is_scouted:
                return self._first_wide_gradient(run)
            with contextlib.suppress(_Again):
                return self._gradient(run)
            return self._gradient(run)

    def loss(self, run: Run) -> tuple[float, list[float]]:
        if not self._weights.gradients and any(move.mix is None for move in run.moves):
            leaves = self._weights.leaves(Run())[0]
            self._given_step(Run(), leaves)
            self._weights.gradients = [leaf.grad for leaf in leaves]
        with _memory_explained(run):
            leaves, taken = self._weights.leaves(run)
            if run.form == "given":
                return self._given_loss(run, leaves).item(), taken
            return self._pass(run, leaves, self._passage(run, backward=False))[0], taken

    def _given_loss(self, run: Run, leaves: Sequence[Tensor]) -> Tensor:
        arguments, _ = self._model.install(leaves, run)
        numbers = itertools.count()

        def region(*_: object) -> Scope | None:
            return contextlib.nullcontext() if next(numbers) in run.bypassed else None

        scope: Scope = contextlib.nullcontext()
        if run.bypassed:
            scope = _compiler.stance("force_eager") if self._compiled else intercepting(region)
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
        self._seconds = self._seconds or time.monotonic() - began
        return loss.item()

    @contextlib.contextmanager
    def _watching_draws(self, form: str, backward: bool) -> Iterator[None]:
        state = None if (form, backward) in self._draws else RandomState(self._model.sources)
        yield
        if state is not None:
            self._draws[form, backward] = bool(state.note_use())

    def _passage(self, run: Run, backward: bool) -> Passage:
        self._record = Record() if run.records else self._record
        taps = Taps(run, self._record, self._sketcher, backward)
        self._latest = Passage(run, self._calls_met, self._record, taps)
        self._latest.announce = self._announce
        return self._latest

    def _pass(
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
            mode = Widening(passage, self._choices, run.rounding)
        else:
            self._choices = choices = Choices() if is_kept else self._choices
            mode = Noting(passage, choices if is_kept else {}, self._meeting(passage, stand_ins))
        with _compiler.stance("force_eager"), mode:
            with (
                intercepting(passage.region, passage.through, self._aliases or ()),
                self._watching_draws(run.form, backward=False),
                watcher or contextlib.nullcontext(),
            ):
                own = self._model.forward(arguments)
            if self._aliases is None:
                unseen = Graph([own]).custom - {site.code for site in self._calls_met.sites}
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
            self._checkpoints, self._narrow_calls = passage.checkpoints, passage.narrow_calls
        return loss.item(), own.item()

    def _meeting(self, passage: Passage, stand_ins: Sequence[Tensor]) -> Callable[..., None]:
        """Notes which call takes each parameter, and whether any runs under the compiler."""
        targets, met = {id(x): target for target, x in enumerate(stand_ins)}, set()
        may_be_compiled = self._plain_loss is None and _compiler.is_loaded()
        calls = self._calls_met

        def meet(tensors: list[Tensor], site: Site | None = None) -> None:
            site = site or passage.site
            if may_be_compiled and self._compiled is None and is_under_compiler():
                self._compiled = site
            for target in (targets[id(x)] for x in tensors if id(x) in targets):
                if target not in met or site.code in calls.narrow:
                    calls.takers[target] = site
                met.add(target)
                passage.order.append(target)

        def watch(site: Site, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            # A parameter that is passed to a call is tapped there, before any operator takes it.
            meet([x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)], passage.site)

        passage.watch = passage.watch or watch
        return meet

    def _gradient(self, run: Run) -> Gradient:
        leaves = self._weights.leaves(run)[0]
        sketches = self._sketcher.of_gradients(leaves)
        drifts: dict[Site, float] = {}
        if run.form == "given":
            loss = self._given_step(run, leaves)
        else:
            passage = self._passage(run, backward=True)
            loss, own = self._pass(run, leaves, passage, backward=True)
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

    def _summary(
        self, target: int, sketch: Tensor | None, scale: float, drifts: dict[Site, float]
    ) -> Summary:
        site = self._calls_met.takers.get(target, self._calls_met.sites[0])
        magnitude = self._weights.magnitudes[target] if target < len(self.names) else 1.0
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

    def _first_wide_gradient(self, run: Run) -> Gradient:
        """Finds the code that cannot run wide, one kind after another."""
        self._is_scouted, calls = True, self._calls_met
        has_functions = any(site.is_function for site in calls.sites)
        while True:
            self._latest, culprit, reason = None, None, "the process died"
            try:
                if has_functions and (culprit := self._crash_in_child(run)) is None:
                    passage = self._passage(run, backward=False)
                    passage.is_scouting = True
                    self._pass(run, self._weights.leaves(run)[0], passage)
                if culprit is None:
                    return self._gradient(run)
            except Exception as error:
                if _is_out_of_memory(error) or self._latest is None:
                    raise
                culprit, reason = self._latest.failed or self._latest.site, describe(error)
            is_whole = culprit.parent is None or culprit.callee is self._job.call.owner
            if is_whole or culprit.code in calls.narrow:
                raise Unsupported(reason)
            calls.narrow.add(culprit.code)
            self._gradient(_RECORDING)

    def _crash_in_child(self, run: Run) -> Site | None:
        """The call that takes a child process down in f64, as a kernel for f32 pointers may."""
        if not (self._job.may_fork and forked.can_fork("torch")):
            return None
        with mmap.mmap(-1, 8) as shared:

            def rehearse(_: object) -> None:
                self._announce = lambda site: struct.pack_into("q", shared, 0, site.number)
                with contextlib.suppress(Exception):
                    self._gradient(run)

            try:
                whole.run("torch", rehearse, print, limit=10 + 100 * self._seconds)
            except Hung:  # It may only lack this process's threads.
                return None
            except Crashed:
                return self._calls_met.sites[struct.unpack_from("q", shared)[0]]
        return None

    def traits(self) -> dict[str, Any]:
        is_compiled = self._compiled is not None
        return {
            "shortcuts": 1 if is_compiled else len(self._checkpoints),
            "compiled": is_compiled,
            "other_draws": is_compiled and self._draws.get(("plain", False), False),
            "narrow_calls": [site.number for site in self._narrow_calls],
        }

    def places(self, spots: Sequence[Spot]) -> list[Place]:
        calls, cuts = self._calls_met, {}
        if any(spot.kind == "target" for spot in spots):
            run = Run("plain", tapped=True)
            leaves, passage = self._weights.leaves(run)[0], self._passage(run, backward=True)
            watcher = Cuts(passage, {id(leaf): target for target, leaf in enumerate(leaves)})
            with contextlib.suppress(Exception):
                self._pass(run, leaves, passage, watcher=watcher)
            cuts = watcher.found
            passage.taps.nodes.clear()

        def place(kind: str, number: int) -> Place:
            if kind == "site":
                draws = self._draws["given", True] and not self._draws["plain", True]
                return parts.of_shortcut(self._compiled or self._checkpoints[number], draws)
            if kind == "target" and number in cuts:
                return parts.of_cut(cuts[number])
            site = {"target": calls.takers.get, "call": calls.sites.__getitem__}.get(
                kind, lambda _: self._failing_call()
            )(number)
            on_host = self._draws.get(("plain", True), False)
            return Place() if site is None else parts.of_call(site, self._choices, on_host)

        return [place(*spot) for spot in spots]

    def _failing_call(self) -> Site | None:
        """The custom function whose backward pass raises, if it is one."""
        try:
            self.gradient(Run("plain"))
        except Exception:
            return self._latest.site if self._latest and self._latest.site.is_function else None
        return None

    def alone(self, call: int, shrink: bool) -> Report:
        run, site = Run("plain"), self._calls_met.sites[call]
        passage = self._passage(run, backward=False)
        passage.watch = parts.stopping_at(site)
        try:
            self._pass(run, self._weights.leaves(run)[0], passage)
        except parts.Reached as reached:
            part: Call = reached.call
            autocast = reached.autocast
        else:
            raise Unsupported("the call was not made again")
        finally:
            self._model.restore()
        with autocast.scope(True):
            return self._job.alone(part, shrink, self._seconds)


def _backward(loss: Tensor, run: Run) -> None:
    if loss.requires_grad:
        loss.backward(torch.full_like(loss, run.scale or 1.0))


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(it in str(error) for it in _OUT_OF_MEMORY)


@contextlib.contextmanager
def _memory_explained(run: Run) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if run.is_wide and _is_out_of_memory(error):
            raise Halt(NO_ROOM) from MemoryError(f"{NO_ROOM} ({describe(error)})")
        raise
