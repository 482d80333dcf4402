"""A worker, as the checking process sees it."""

import contextlib
import math
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from gradvet import _native
from gradvet._native import Array, Crashed

# The seconds between two looks at a silent worker.
_TICK = 0.1


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The ends for this process and for a worker."""
    ends = socket.socketpair()
    for end in ends:
        # Large arrays pass in few turns, if the system allows this much.
        with contextlib.suppress(OSError):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
    return ends


class Hung(Crashed):
    """A call ran out of time."""


class Process(Protocol):
    """As much of `subprocess.Popen` as a forked child has too."""

    pid: int

    def poll(self) -> int | None: ...
    def wait(self) -> int: ...


class Worker:
    """A process that answers one request at a time."""

    def __init__(self, process: Process, end: socket.socket) -> None:
        self._process = process
        self._channel = _native.Channel(end.detach(), _TICK)
        self._limit, self._spent = math.inf, 0.0
        self._processor_time: float | None = None

    def ask(
        self, request: object, arrays: Sequence[Array] = (), limit: float = math.inf
    ) -> tuple[Any, list[Array]]:
        """The answer. It raises `Crashed` if the worker dies, or takes over `limit` seconds."""
        self._limit, self._spent, self._processor_time = limit, 0.0, None
        try:
            self._channel.send(pickle.dumps(request), arrays, self._waiting)
            answer, outputs = self._channel.receive(self._waiting)
        except ConnectionError:
            raise Crashed(cause_of_death(self.stop())) from None
        return pickle.loads(answer), outputs

    def stop(self) -> int:
        """Ends the worker and whatever it started, and gives its exit code."""
        return stop(self._process)

    def _waiting(self) -> None:
        # Another child of this process may hold the worker's socket open after its death.
        if self._process.poll() is not None:
            raise ConnectionResetError("the worker has died")
        self._spent += self._share_of_tick()
        if self._spent > self._limit:
            raise Hung(f"the call did not return within {self._limit:.2g} s, and was stopped")

    def _share_of_tick(self) -> float:
        """How much of the last tick counts. On a busy machine, waiting for a core does not."""
        try:
            fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return _TICK
        # The state, and the time in user and in kernel mode: see proc_pid_stat(5).
        state, used = fields[0], (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        before, self._processor_time = self._processor_time, used
        if state != "R":
            return _TICK
        return 0.0 if before is None else min(used - before, _TICK)


def stop(process: Process) -> int:
    """Ends a process and whatever it started, and gives its exit code."""
    if process.poll() is None:
        # It leads a group of its own, unless it has only just started.
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(process.pid, signal.SIGKILL)
    return process.wait()


def spawn(module: str, descriptor: int) -> Process:
    """A new interpreter that calls `main` of `module`, with `descriptor` as its first argument."""
    program = f"import sys; sys.path[:] = sys.argv[2:]; import {module} as worker; worker.main()"
    # JAX would otherwise claim most of a GPU's memory, which this process has already.
    environment = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    command = [sys.executable, "-u", "-c", program, str(descriptor), *map(str, sys.path)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, pass_fds=[descriptor], env=environment
    )


def cause_of_death(code: int) -> str:
    """An exit code in words."""
    if code >= 0:
        return f"the process exited with code {code}"
    try:
        return f"the process died of {signal.Signals(-code).name}"
    except ValueError:
        return f"the process died of signal {-code}"
