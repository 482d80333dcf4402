"""The line that says how far a long check has come."""

import sys
import time
from typing import TextIO

_SILENT_SECONDS = 2.0
# Between two lines, where the one replaces the other, and in a log, where all of them stay.
_REDRAW_SECONDS, _LOG_SECONDS = 0.2, 10.0


class Progress:
    """Shows the running check and the count of calls. On leaving, it wipes its line."""

    def __init__(self, wanted: bool | None) -> None:
        notebook = type(sys.stdout).__module__.startswith(("ipykernel", "google.colab"))
        # A notebook paints standard error red.
        self._stream: TextIO | None = sys.stdout if notebook else sys.stderr
        self._redraws = notebook or _is_terminal(self._stream)
        if not (self._redraws if wanted is None else wanted):
            self._stream = None
        self._began = time.monotonic()
        self._due, self._width = self._began + _SILENT_SECONDS, 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._write(f"\r{'':{self._width}}\r")

    def show(self, check: str, calls: int) -> None:
        """What the checker calls before each call of the function."""
        if self._stream is None or (now := time.monotonic()) < self._due:
            return
        line = f"gradvet: {check}, {calls:,} calls, {now - self._began:.0f} s"
        if self._redraws:
            self._width = max(self._width, len(line))
            self._write(f"\r{line:{self._width}}")
        else:
            self._write(f"{line}\n")
        self._due = now + (_REDRAW_SECONDS if self._redraws else _LOG_SECONDS)

    def _write(self, text: str) -> None:
        try:
            if self._stream is not None:
                print(text, end="", file=self._stream, flush=True)
        except (OSError, ValueError):  # A closed stream is no reason to lose the report.
            self._stream = None


def _is_terminal(stream: TextIO | None) -> bool:
    try:
        return stream is not None and stream.isatty()
    except (AttributeError, ValueError):
        return False
