"""A worker that is a new interpreter. It takes seconds to start, and runs JAX and GPUs too."""

import contextlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

from gradvet import _native
from gradvet._call import Call
from gradvet._driver import Driver
from gradvet._function import describe
from gradvet._isolation.service import detach, serve
from gradvet._isolation.settings import Settings
from gradvet._isolation.worker import Worker, socket_pair, spawn
from gradvet._native import Crashed, Halt
from gradvet._warnings import quiet


class Parcel:
    """All that a new interpreter needs to make the same calls. It is packed before the first."""

    def __init__(self, driver: Driver, call: Call, reference: Callable[..., Any] | None) -> None:
        import cloudpickle

        self._settings = Settings(driver)
        self._pickled: tuple[bytes, bytes] | Exception
        try:
            with quiet():
                self._pickled = cloudpickle.dumps(driver), cloudpickle.dumps((call, reference))
        except Exception as error:  # It matters only if no fork will do.
            self._pickled = error

    def spawn(self) -> Worker:
        """A new worker that serves the function and the reference."""
        if isinstance(self._pickled, Exception):
            raise Halt(
                "`isolate=True` must send the function and its arguments to a new process, but "
                f"they cannot be pickled: {describe(self._pickled)}"
            ) from self._pickled
        ours, theirs = socket_pair()
        with theirs:
            worker = Worker(spawn(__name__, theirs.fileno()), ours)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(worker.stop)
            try:
                problem, _ = worker.ask((self._settings, *self._pickled))
            except Crashed as crash:
                problem = crash
            if problem:
                raise Halt(f"`isolate=True` cannot run the function in a new process: {problem}")
            on_failure.pop_all()
        return worker


def main() -> None:
    """The life of a spawned worker."""
    detach()
    channel = _native.Channel(int(sys.argv[1]))
    with contextlib.suppress(ConnectionError), quiet(), contextlib.ExitStack() as scope:
        settings, library, pickled = pickle.loads(channel.receive()[0])
        try:
            driver = pickle.loads(library)
            settings.apply(driver, scope)
            subject = scope.enter_context(driver.subject(*pickle.loads(pickled)))
        except Exception as error:
            channel.send(pickle.dumps(describe(error)), [])
            return
        channel.send(pickle.dumps(None), [])
        serve(channel, [subject, subject.reference])
