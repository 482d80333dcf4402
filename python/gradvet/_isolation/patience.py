"""How long a call may take before it counts as an endless loop."""

from collections.abc import Hashable

# The first call of a kind may import a part of the library, or compile a kernel.
_FIRST_SECONDS = 10.0
# Once the function has hung it is likely to again, so the wait halves, from the one to the other.
_LATER_SECONDS, _LEAST_SECONDS = 1.0, 0.25
# A higher derivative, or an iteration at a harder input, may cost this many ordinary calls.
_SLOWDOWN = 20


class Patience:
    """Sets each call's limit from the calls that have returned."""

    def __init__(self, preparation: float) -> None:
        """`preparation` is how long the first calls took, with their imports and compiling."""
        self._first = _FIRST_SECONDS + 2 * preparation
        self._later: float | None = None
        self._kinds: set[Hashable] = set()
        self._slowest, self._largest = 0.0, 1

    def limit(self, kind: Hashable, elements: int) -> float:
        """The seconds for a call of `kind` on so many `elements`."""
        fixed = self._later if self._later and kind in self._kinds else self._first
        return fixed + _SLOWDOWN * self._slowest * max(1.0, elements / self._largest)

    def returned(self, kind: Hashable, elements: int, seconds: float) -> None:
        self._kinds.add(kind)
        self._slowest, self._largest = max(self._slowest, seconds), max(self._largest, elements)

    def hung(self) -> None:
        self._later = max(self._later / 2, _LEAST_SECONDS) if self._later else _LATER_SECONDS
