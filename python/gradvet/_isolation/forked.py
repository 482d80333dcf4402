"""A worker that is a copy of this process. It starts in milliseconds, for PyTorch on a CPU."""

import contextlib
import ctypes
import gc
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence

from gradvet import _native
from gradvet._call import Call
from gradvet._driver import Driver
from gradvet._function import Function
from gradvet._isolation.service import detach, serve
from gradvet._isolation.worker import Process, Worker, socket_pair

_OMP_PAUSE_SOFT = 1

# What children have imported, and this process has not yet.
_to_import: list[str] = []


def can_fork(driver: Driver) -> bool:
    """Whether a child of this process could use the library."""
    return sys.platform == "linux" and driver.survives_fork()


def import_before_next_fork(names: Iterable[str]) -> None:
    """PyTorch imports for seconds when a mode is first used. Not every child should pay that."""
    _to_import.extend(names)


def fork(functions: Sequence[Function], watched: Sequence[Call]) -> Worker:
    """A child that serves `functions`, and tells of the effects of the `watched` calls."""
    # This imports PyTorch, which a check in JAX must not.
    from gradvet._isolation.effects import Effects

    ours, theirs = socket_pair()

    def live() -> None:
        ours.close()
        effects = Effects(watched).changed if watched else None
        serve(_native.Channel(theirs.detach()), functions, effects)

    with theirs:
        return Worker(start(live), ours)


def start(live: Callable[[], object]) -> Process:
    """A child that calls `live`, and then ends."""
    _catch_up_on_imports()
    # Otherwise the child would hold a copy of what is buffered, and might write it too.
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    keeps_threads = _release_threads()
    pid = os.fork()
    if pid == 0:
        try:
            _settle(keeps_threads)
            live()
        finally:
            os._exit(1)
    return _Child(pid)


def _catch_up_on_imports() -> None:
    names, _to_import[:] = [*_to_import], []
    for name in names:
        # Some modules were put there by another, and cannot be imported by name.
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def _release_threads() -> bool:
    """Ends OpenMP's idle threads, for which a child would wait for ever. They restart on demand."""
    try:
        native = ctypes.CDLL(sys.modules["torch._C"].__file__)
        return bool(native.omp_pause_resource_all(_OMP_PAUSE_SOFT) == 0)
    except (AttributeError, OSError):  # The runtime is older than OpenMP 5.
        return False


def _settle(keeps_threads: bool) -> None:
    """Prepares a new child."""
    # The parent's garbage is the parent's to finalise, and walking it would copy its pages.
    gc.freeze()
    if not keeps_threads:
        sys.modules["torch"].set_num_threads(1)
    # The compiler would hand work to a pool whose threads are not here.
    if config := sys.modules.get("torch._inductor.config"):
        config.compile_threads = 1  # type: ignore[attr-defined]
    detach()


class _Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int:
        return self._reap(0) or 0

    def _reap(self, options: int) -> int | None:
        if self._code is None:
            try:
                pid, status = os.waitpid(self.pid, options)
            except ChildProcessError:  # The program reaps its children itself.
                pid, status = self.pid, 0
            if pid:
                self._code = os.waitstatus_to_exitcode(status)
        return self._code
