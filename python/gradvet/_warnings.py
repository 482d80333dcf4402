"""Silences warnings for a while, and leaves the filters as they were.

The filters belong to the process. If each thread saved and restored them for itself, the last to
finish would put back another's silence. So the first in saves them, and the last out restores.
"""

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterator

import numpy as np


class _Shared:
    """One context for all threads, which lasts as long as any of them is inside."""

    def __init__(self, make: Callable[[], contextlib.AbstractContextManager[object]]) -> None:
        self._make, self._users = make, 0
        self._lock, self._open = threading.Lock(), contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._open.enter_context(self._make())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._open.close()


@contextlib.contextmanager
def _ignoring() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


filters_kept = _Shared(warnings.catch_warnings)
"""Puts the filters back, whatever a function or its library does to them."""

_ignored = _Shared(_ignoring)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silences the warnings that explored inputs provoke by the hundred."""
    with filters_kept, _ignored, np.errstate(all="ignore"):
        yield
