"""Runs the whole checker in one forked child, if sending a call would cost as much as making it.

That serves only a function that neither crashes, hangs nor has effects. At the first sign of one,
the child is given up, and the check starts again with a worker, which can outlive such a call.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gradvet import _last_words, _native
from gradvet._call import Call
from gradvet._driver import Driver
from gradvet._function import Function
from gradvet._isolation import forked, whole
from gradvet._isolation.requests import (
    Outputs,
    Request,
    given_requests,
    plain_request,
    relayed,
    respond,
)
from gradvet._isolation.service import ERRORS, learned
from gradvet._native import Crashed

Show = Callable[[str, int], None]
Ended = tuple[dict[str, Any], KeyboardInterrupt | None]
"""The fields of a report, and the interrupt that cut it short."""
Judge = Callable[[Function, Function | None, Show, int], Ended]
"""Checks a function beside its reference. It also takes the descriptor for its last words."""

# Beside a call of this many seconds, a socket costs nothing.
_COSTLY = 0.005
# The child tells of its progress this often, and is given up after this long without any.
_BEAT, _SILENCE = 0.1, 2.0


class _Result(NamedTuple):
    report: str
    interrupt: KeyboardInterrupt | None
    learned: dict[str, Any]
    imported: list[str]


def run(
    driver: Driver, subject: Any, watched: Sequence[Call], judge: Judge, show: Show
) -> Ended | None:
    """What `judge` gives, unless the function needs a worker."""
    began = time.monotonic()
    try:
        outputs, _ = respond(subject, plain_request(subject))
    except ERRORS:
        return None
    if time.monotonic() - began > _COSTLY:
        return None
    rehearsals = [plain_request(subject), *given_requests(subject, outputs)]
    with open(os.memfd_create("last words"), "r+b") as words:

        def task(tell: Show) -> _Result:
            try:
                return _in_child(subject, watched, rehearsals, judge, tell, words.fileno())
            except BaseException:
                os._exit(1)

        try:
            result = whole.run(driver, task, show, _SILENCE)
        except (Crashed, OSError):
            return None
        if result.interrupt:
            words.seek(0)
            os.write(_last_words.descriptor(), words.read())
    forked.import_before_next_fork(result.imported)
    vars(subject).update(result.learned)
    return _native.read_report(result.report), result.interrupt


def _in_child(
    subject: Any,
    watched: Sequence[Call],
    rehearsals: Sequence[Request],
    judge: Judge,
    tell: Show,
    descriptor: int,
) -> _Result:
    # This imports PyTorch, which a check in JAX must not.
    from gradvet._isolation.effects import Effects

    known, changed = set(sys.modules), Effects(watched).changed

    def without_effects(request: Request) -> Outputs:
        try:
            return respond(subject, request)
        finally:
            # The parent must see an effect, so the check starts again with a worker.
            if changed():
                os._exit(1)

    with _telling(tell) as show:
        # What fails at the given input may only lack the parent's threads.
        for request in rehearsals:
            without_effects(request)
        fields, interrupt = judge(*relayed(subject, without_effects), show, descriptor)
    imported = [name for name in [*sys.modules] if name not in known]
    return _Result(fields["stored"].json(), interrupt, learned(subject), imported)


@contextlib.contextmanager
def _telling(tell: Show) -> Iterator[Show]:
    """Passes on the progress from time to time. An import is progress too, and may take seconds."""
    latest, done = ("value", 0), threading.Event()

    def show(check: str, calls: int) -> None:
        nonlocal latest
        latest = check, calls

    def beat() -> None:
        told = None
        while not done.wait(_BEAT):
            if told != (told := (latest, len(sys.modules))):
                tell(*latest)

    heart = threading.Thread(target=beat)
    heart.start()
    try:
        yield show
    finally:
        done.set()
        heart.join()
