"""Where a process that is ended during a check names the input that was running."""

import contextlib
import os
from collections.abc import Iterator

_STANDARD_ERROR = 2
_descriptors = [_STANDARD_ERROR]


def descriptor() -> int:
    """The file descriptor to write to."""
    return _descriptors[-1]


@contextlib.contextmanager
def uncaptured() -> Iterator[None]:
    """Keeps to the present standard error. What pytest captures later dies with the process."""
    _descriptors.append(os.dup(_STANDARD_ERROR))
    try:
        yield
    finally:
        os.close(_descriptors.pop())
