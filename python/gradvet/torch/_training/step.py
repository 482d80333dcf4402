"""A PyTorch model as a `Step`: what cannot run wide, and where each part is."""

import contextlib
import itertools
import mmap
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from gradvet._call import Call
from gradvet._function import describe
from gradvet._isolation import forked, whole
from gradvet._isolation.worker import Hung
from gradvet._native import Crashed, Halt, Unsupported, select
from gradvet._report import Report
from gradvet._training.job import Job
from gradvet._training.step import NO_ROOM, Gradient, Place, Run, Spot, Step
from gradvet.torch._lazy import initialise, is_lazy
from gradvet.torch._session import session
from gradvet.torch._training import parts
from gradvet.torch._training.calls import Site
from gradvet.torch._training.cuts import Cuts
from gradvet.torch._training.model import Model
from gradvet.torch._training.runs import Runs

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


class TorchStep(Step):
    """Answers the checker from the runs of one model."""

    def __init__(self, job: Job, model: Model) -> None:
        super().__init__(model.names, model.skipped)
        self._job, self._model, self._runs = job, model, Runs(model)
        self._is_scouted = False
        if job.intended:
            picked = select("intended", job.intended, [path for path, _ in model.modules])
            modules = itertools.compress(model.modules, picked)
            self._runs.calls.intended = {id(module) for _, module in modules}

    def failure(self) -> Exception | None:
        return self._runs.failure

    def gradient(self, run: Run) -> Gradient:
        with _memory_explained(run):
            if run.is_wide and not self._is_scouted:
                return self._first_wide_gradient(run)
            return self._runs.gradient(run)

    def loss(self, run: Run) -> tuple[float, list[float]]:
        with _memory_explained(run):
            return self._runs.loss(run)

    def _first_wide_gradient(self, run: Run) -> Gradient:
        """Finds the code that cannot run wide, one kind after another."""
        self._is_scouted, calls = True, self._runs.calls
        if calls.intended:
            self._runs.gradient(_RECORDING)
        has_functions = any(site.is_function for site in calls.sites)
        while True:
            culprit, reason = None, "the process died"
            try:
                if has_functions and (culprit := self._crash_in_child(run)) is None:
                    passage = self._runs.passage(run, backward=False)
                    passage.is_scouting = True
                    self._runs.run(run, self._runs.weights.leaves(run)[0], passage)
                if culprit is None:
                    return self._runs.gradient(run)
            except Exception as error:
                if _is_out_of_memory(error) or self._runs.latest is None:
                    raise
                culprit, reason = (
                    self._runs.latest.failed or self._runs.latest.site,
                    describe(error),
                )
            is_whole = culprit.parent is None or culprit.callee is self._job.call.owner
            if is_whole or culprit.code in calls.narrow:
                raise Unsupported(reason)
            calls.narrow.add(culprit.code)
            self._runs.gradient(_RECORDING)

    def _crash_in_child(self, run: Run) -> Site | None:
        """The call that takes a child process down in f64, as a kernel for f32 pointers may."""
        if not (self._job.may_fork and forked.can_fork(self._job.driver)):
            return None
        with mmap.mmap(-1, 8) as shared:

            def rehearse(_: object) -> None:
                self._runs.announce = lambda site: struct.pack_into("q", shared, 0, site.number)
                with contextlib.suppress(Exception):
                    self._runs.gradient(run)

            try:
                whole.run(self._job.driver, rehearse, print, limit=10 + 100 * self._runs.seconds)
            except Hung:  # It may only lack this process's threads.
                return None
            except Crashed:
                return self._runs.calls.sites[int(struct.unpack_from("q", shared)[0])]
        return None

    def traits(self) -> dict[str, Any]:
        is_compiled = self._runs.compiled is not None
        return {
            "shortcuts": 1 if is_compiled else len(self._runs.checkpoints),
            "compiled": is_compiled,
            "other_draws": is_compiled and self._runs.draws.get(("plain", False), False),
            "intended_calls": [
                site.number
                for site in self._runs.narrow_calls
                if id(site.callee) in self._runs.calls.intended
            ],
            "narrow_calls": [site.number for site in self._runs.narrow_calls],
        }

    def places(self, spots: Sequence[Spot]) -> list[Place]:
        calls, cuts = self._runs.calls, {}
        if any(spot.kind == "target" for spot in spots):
            run = Run("plain", tapped=True)
            leaves, passage = (
                self._runs.weights.leaves(run)[0],
                self._runs.passage(run, backward=True),
            )
            watcher = Cuts(passage, {id(leaf): target for target, leaf in enumerate(leaves)})
            with contextlib.suppress(Exception):
                self._runs.run(run, leaves, passage, watcher=watcher)
            cuts = watcher.found
            passage.taps.nodes.clear()

        def place(kind: str, number: int) -> Place:
            if kind == "site":
                draws = self._runs.draws["given", True] and not self._runs.draws["plain", True]
                return parts.of_shortcut(
                    self._runs.compiled or self._runs.checkpoints[number], draws
                )
            if kind == "target" and number in cuts:
                return parts.of_cut(cuts[number])
            if kind == "failure":
                site = self._failing_call()
            else:
                site = calls.takers.get(number) if kind == "target" else calls.sites[number]
            on_host = self._runs.draws.get(("plain", True), False)
            return Place() if site is None else parts.of_call(site, self._runs.choices, on_host)

        return [place(*spot) for spot in spots]

    def _failing_call(self) -> Site | None:
        """The custom function whose backward pass raises, if it is one."""
        try:
            self._runs.gradient(Run("plain"))
        except Exception:
            latest = self._runs.latest
            return latest.site if latest and latest.site.is_function else None
        return None

    def alone(self, call: int, shrink: bool) -> Report:
        run, site = Run("plain"), self._runs.calls.sites[call]
        passage = self._runs.passage(run, backward=False)
        passage.watch = parts.stopping_at(site)
        try:
            self._runs.run(run, self._runs.weights.leaves(run)[0], passage)
        except parts.Reached as reached:
            part: Call = reached.call
            autocast = reached.autocast
        else:
            raise Unsupported("the call was not made again")
        finally:
            self._model.restore()
        with autocast.scope(True):
            return self._job.alone(part, shrink, self._runs.seconds)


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
