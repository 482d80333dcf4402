"""Runs one whole task in another process, where a worker would run single calls."""

import contextlib
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

from gradvet._driver import Driver
from gradvet._function import describe
from gradvet._isolation import forked
from gradvet._isolation.service import detach
from gradvet._isolation.settings import Settings
from gradvet._isolation.worker import Hung, Process, cause_of_death, spawn, stop
from gradvet._native import Crashed, Halt

T = TypeVar("T")
Tell = Callable[..., None]

# The seconds between two looks at a silent child.
_TICK = 0.1


def run(driver: Driver, task: Callable[[Tell], T], tell: Tell, limit: float | None = None) -> T:
    """What `task(tell)` returns or raises. It raises `Crashed` if the process dies first.

    Ctrl-C is passed on. After `limit` seconds without a `tell`, the process is stopped.
    """
    if os.name != "posix":
        raise ValueError("`isolate=True` needs Linux or macOS")
    ours, theirs = Pipe()
    with ours:
        with theirs:
            forks = forked.can_fork(driver)
            if forks:
                process = forked.start(lambda: _serve(theirs, task))
            else:
                process = spawn(__name__, theirs.fileno())
        try:
            if not forks:
                ours.send((Settings(driver), _pickled(driver), _pickled(task)))
            result: T = _wait(process, ours, tell, limit)
            return result
        except (EOFError, ConnectionError):
            raise Crashed(cause_of_death(process.wait())) from None
        finally:
            stop(process)


def _pickled(task: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(task))
    except Exception as error:
        raise Halt(
            "`isolate=True` must send the model and its arguments to a new process, but they "
            f"cannot be pickled: {describe(error)}"
        ) from error


def _wait(process: Process, ours: Connection, tell: Tell, limit: float | None) -> Any:
    began, interrupted = time.monotonic(), False
    while limit is None or time.monotonic() - began < limit:
        try:
            # Another child of this process may hold the pipe open after this one's death.
            has_died = process.poll() is not None
            if not ours.poll(_TICK):
                if has_died:
                    raise EOFError
                continue
        except KeyboardInterrupt:
            if interrupted:
                raise
            interrupted = True
            os.kill(process.pid, signal.SIGINT)
            continue
        kind, value = ours.recv()
        if kind == "raised":
            raise value
        if kind == "returned":
            return value
        tell(*value)
        began = time.monotonic()
    if interrupted:
        raise KeyboardInterrupt
    raise Hung(f"it did not return within {limit:.2g} s, and was stopped")


def _serve(theirs: Connection, task: Callable[[Tell], object]) -> None:
    try:
        theirs.send(("returned", task(lambda *news: theirs.send(("told", news)))))
    except BaseException as error:
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            error = RuntimeError("".join(traceback.format_exception(error)))
        theirs.send(("raised", error))


def main() -> NoReturn:
    """The life of a spawned process."""
    detach()
    theirs = Connection(int(sys.argv[1]))
    settings, driver, pickled = theirs.recv()

    def task(tell: Tell) -> object:
        with contextlib.ExitStack() as scope:
            settings.apply(pickle.loads(driver), scope)
            return pickle.loads(pickled)(tell)

    _serve(theirs, task)
    os._exit(0)
