"""What a worker does: it calls the function as it is asked to."""

import contextlib
import ctypes
import faulthandler
import os
import pickle
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from gradvet import _native
from gradvet._function import Function, describe
from gradvet._native import Array, Halt, Malformed, Raised, Unsupported

ERRORS = (Unsupported, Malformed, Halt, Raised)
"""The exceptions that mean something to the checker."""

# What an adapter learns of a function from its calls, and a report needs.
_LEARNED = ("skipped", "manner")

_PR_SET_PDEATHSIG = 1


class Answer(NamedTuple):
    """What comes back with the outputs of a call."""

    loops: list[str]
    """The operators that were batched by a loop."""
    error: tuple[int, str] | None
    """The position in `ERRORS` of what was raised, and its message."""
    has_effects: bool
    """Whether the call did something that the user would look for in the checking process."""
    imported: list[str]
    learned: dict[str, Any]
    """The subject's attributes that have changed."""


def detach() -> None:
    """Makes this process one whose death troubles nobody, and that ends with its parent."""
    import resource  # Windows has none, and no workers.

    # Ctrl-C goes to the parent alone, which then ends the worker.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    signal.set_wakeup_fd(-1)
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # If a call takes all the memory, the system is to kill this process first.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def serve(
    channel: "_native.Channel",
    functions: Sequence[Function],
    changed: Callable[[], bool] | None = None,
) -> NoReturn:
    """Answers requests until the channel closes. `changed` tells if the last call had effects."""
    known, told = set(sys.modules), learned(functions[0])
    while True:
        request, inputs = channel.receive()
        index, transforms = pickle.loads(request)
        outputs: list[Array] = []
        loops: list[str] = []
        error, escaped = None, False
        try:
            outputs, loops = functions[index].call(transforms, inputs)
        except SystemExit as leaving:
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        except ERRORS as raised:
            error = [isinstance(raised, kind) for kind in ERRORS].index(True), str(raised)
        except BaseException as raised:
            # One that is no `Exception`, such as a failed test's, is meant for the caller.
            error = ERRORS.index(Raised), describe(raised)
            escaped = not isinstance(raised, Exception)
        imported = []
        if len(sys.modules) != len(known):
            imported, known = [name for name in [*sys.modules] if name not in known], {*sys.modules}
        now = learned(functions[0])
        news, told = ({} if now == told else now), now
        has_effects = changed is not None and (changed() or escaped)
        answer = Answer(loops, error, has_effects, imported, news)
        channel.send(pickle.dumps(tuple(answer)), outputs)


def learned(subject: Function) -> dict[str, Any]:
    """What `subject` has learnt so far."""
    held = {name: getattr(subject, name) for name in _LEARNED if hasattr(subject, name)}
    return {name: [*value] if isinstance(value, list) else value for name, value in held.items()}
