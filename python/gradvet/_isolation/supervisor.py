"""Decides where each call runs, and replaces a worker that has died."""

import contextlib
import dataclasses
import json
import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from gradvet import _last_words, _native
from gradvet._call import Call
from gradvet._driver import Driver
from gradvet._function import Function, Options, Skipped, compiles, parse_stack
from gradvet._isolation import forked, shortcut
from gradvet._isolation.patience import Patience
from gradvet._isolation.requests import (
    Outputs,
    Request,
    given_requests,
    plain_request,
    relayed,
    respond,
)
from gradvet._isolation.service import ERRORS, Answer
from gradvet._isolation.spawned import Parcel
from gradvet._isolation.worker import Hung, Worker
from gradvet._native import Array, Crashed, Halt, Raised, Unsupported

# A child gets this long, and twice what this process took, to show that it can run the function.
_REHEARSAL_SECONDS = 2.0

_COMPILING_SECONDS = 600.0


class Supervisor:
    """Stands between the checker and one subject. It is made before the function first runs."""

    def __init__(
        self,
        driver: Driver,
        call: Call,
        reference: Callable[..., Any] | None,
        options: Options,
        isolate: bool | None,
    ) -> None:
        if isolate and os.name != "posix":
            raise ValueError("`isolate=True` needs Linux or macOS")
        wanted = _worth_a_fork(options) if isolate is None else isolate
        self.forks = wanted and forked.can_fork(driver)
        self._parcel = Parcel(driver, call, reference) if isolate else None
        # On request, no made-up input ever runs here, so no effect is watched for.
        watched = [] if isolate else [call.fn, reference]
        self._watched = [dataclasses.replace(call, fn=fn) for fn in watched if fn is not None]
        self._driver, self._began = driver, time.monotonic()
        self._given_outputs: list[Array] | None = None
        self._patience: Patience | None = None
        self._worker: Worker | None = None
        self._cannot_batch: dict[tuple[int, str], str] = {}
        self.skipped: list[Skipped] = []

    def run(self, subject: Any, judge: shortcut.Judge, show: shortcut.Show) -> shortcut.Ended:
        """Has `judge` check `subject`, or what stands in for it and its reference."""
        if not (self.forks or self._parcel):
            return judge(subject, subject.reference, show, _last_words.descriptor())
        if not self._parcel:
            began = time.monotonic()
            if ended := shortcut.run(self._driver, subject, self._watched, judge, show):
                return ended
            self._began += time.monotonic() - began
        self._subject = subject
        self._functions: list[Function] = [subject, subject.reference]
        try:
            return judge(*relayed(subject, self.call), show, _last_words.descriptor())
        finally:
            self._stop()

    def call(self, request: Request) -> Outputs:
        if self._given_outputs is None:
            # The checker starts with a plain call at the given input.
            self._given_outputs, loops = self._here(request)
            return self._given_outputs, loops
        if self._patience is None:
            self._choose_worker(self._given_outputs)
        if not (self.forks or self._parcel):
            return self._here(request)
        if reason := self._cannot_batch.get(request[:2]):
            raise Unsupported(reason)
        try:
            return self._there(request)
        except Crashed as crash:
            if reason := self._blame_batching(request, crash):
                self._cannot_batch[request[:2]] = reason
                raise Unsupported(reason) from None
            raise

    def _here(self, request: Request) -> Outputs:
        return respond(self._subject, request)

    def _there(self, request: Request) -> Outputs:
        assert self._patience is not None
        self._worker = self._worker or self._start()
        kind = request.function, request.transforms, *[array.dtype for array in request.inputs]
        elements = sum([math.prod(array.shape) for array in request.inputs])
        may_compile = compiles(parse_stack(request.transforms))
        limit = self._patience.limit(kind, elements) + may_compile * _COMPILING_SECONDS
        began = time.monotonic()
        try:
            fields, outputs = self._worker.ask(request[:2], request.inputs, limit)
        except BaseException as error:
            # Whatever ended the wait, the answer to this call must not be taken for the next one's.
            self._stop()
            if isinstance(error, Hung):
                self._patience.hung()
            raise
        answer = Answer(*fields)
        seconds = 0 if answer.imported or may_compile else time.monotonic() - began
        self._patience.returned(kind, elements, seconds)
        if answer.imported and self.forks:
            forked.import_before_next_fork(answer.imported)
        if answer.has_effects:
            return self._here(request)
        for name, value in answer.learned.items():
            setattr(self._subject, name, value)
        if answer.error is None:
            return outputs, answer.loops
        raised, message = ERRORS[answer.error[0]], answer.error[1]
        if raised is not Halt:
            raise raised(message)
        # What would end a check in this process, such as a lost GPU, ends only the worker.
        self._stop()
        raise Crashed(message)

    def _start(self) -> Worker:
        if self._parcel and not self.forks:
            return self._parcel.spawn()
        try:
            return forked.fork(self._functions, self._watched)
        except OSError as error:
            raise Halt(f"no process could be started for the function: {error}") from error

    def _stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def _choose_worker(self, given_outputs: list[Array]) -> None:
        """Holds a worker to calls that work here, so that its own trouble is not the function's.

        A forked child lacks this process's threads, which the function may need. A spawned one
        lacks whatever state was not pickled.
        """
        began = time.monotonic()
        rehearsals = []
        for request in given_requests(self._subject, given_outputs):
            with contextlib.suppress(Raised, Unsupported, _native.Malformed):
                rehearsals.append((request, self._here(request)[0]))
        limit = _REHEARSAL_SECONDS + 2 * (time.monotonic() - began)
        self._patience = Patience(time.monotonic() - self._began)
        given = plain_request(self._subject), given_outputs
        if self.forks:
            # Reverse mode runs the forward pass too.
            has_gradient = any(request.function == 0 for request, _ in rehearsals)
            requests = [request for request, _ in rehearsals] + [given[0]] * (not has_gradient)
            self.forks = self._child_can_run(requests, limit)
        if self._parcel and not self.forks:
            self._compare_with_worker([given, *rehearsals])

    def _child_can_run(self, requests: Sequence[Request], limit: float) -> bool:
        assert self._patience is not None
        with contextlib.suppress(Crashed, Halt):
            self._worker = worker = self._start()
            began = time.monotonic()
            answers = [Answer(*worker.ask(r[:2], r.inputs, limit)[0]) for r in requests]
            if all(answer.error is None for answer in answers):
                elements = sum(math.prod(array.shape) for array in requests[0].inputs)
                self._patience.returned(None, elements, time.monotonic() - began)
                return True
        self._stop()
        return False

    def _compare_with_worker(self, rehearsals: Sequence[tuple[Request, list[Array]]]) -> None:
        with contextlib.suppress(Raised, Unsupported, _native.Malformed):
            if all(_bits(self._there(request)[0]) == _bits(ours) for request, ours in rehearsals):
                return
        # The gap may be rounding, which is for the checker to say.
        subject, options = self._subject, Options(explore=False)
        isolated, _ = relayed(subject, self.call)
        result = _native.compare(isolated, subject.inputs, options, subject, "value")
        if json.loads(result)["verdict"] in ("fail", "error"):
            reason = (
                "the isolated copy that was judged gives other results; the function may depend "
                "on state that is not pickled with it"
            )
            self.skipped.append(Skipped("this process", reason, True))

    def _blame_batching(self, request: Request, crash: Crashed) -> str | None:
        """What to tell the user, if the call batched the function by no rule of its own."""
        stack = parse_stack(request.transforms)
        if not any(transform.batches for transform in stack):
            return None
        stacked = any(transform.backward == "stacked" for transform in stack)
        if stacked or self._functions[request.function].refusal(RuntimeError(crash), stack):
            return f"the library cannot batch this function: {crash}"
        return None


def _worth_a_fork(options: Options) -> bool:
    """Whether to isolate a check unasked."""
    # These only step around the given input, as `gradcheck` does, in less time than a fork takes.
    if not options.explore and options.checks and {*options.checks} <= {"value", "reverse"}:
        return False
    return not _is_debugged()


def _is_debugged() -> bool:
    monitoring: Any = getattr(sys, "monitoring", None)
    if monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID):
        return True
    tracer = sys.gettrace()
    return tracer is not None and "coverage" not in repr(tracer).lower()


def _bits(arrays: Sequence[Array]) -> list[tuple[str, list[int], bytes]]:
    return [(array.dtype, array.shape, array.memory().tobytes()) for array in arrays]
