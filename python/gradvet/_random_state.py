"""Lets a function that uses randomness draw the same numbers on every call."""

import pickle
import random
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np


class Source(NamedTuple):
    """A random generator, as the two ways to reach its state."""

    read: Callable[[], Any]
    write: Callable[[Any], object]
    digest: Callable[[Any], bytes] = pickle.dumps


def host_sources(objects: Iterable[object]) -> list[Source]:
    """The global generators of Python and NumPy, and those of theirs among `objects`."""
    sources = [
        Source(random.getstate, random.setstate),
        Source(lambda: np.random.get_state(legacy=False), np.random.set_state),
    ]
    for value in objects:
        if isinstance(value, np.random.Generator):
            sources.append(_bit_source(value.bit_generator))
        elif isinstance(value, np.random.RandomState):
            sources.append(Source(value.get_state, value.set_state))
        elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            sources.append(Source(value.getstate, value.setstate))
    return sources


def _bit_source(bits: Any) -> Source:
    return Source(lambda: bits.state, lambda state: setattr(bits, "state", state))


class RandomState:
    """The states that some generators had when this was made."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._saved = [(source, source.read()) for source in sources]
        self._used = self._saved

    def note_use(self) -> list[Source]:
        """Narrows `rewind` to the generators that have moved, and returns them.

        Called after a forward pass. Randomness in a backward pass alone is then noise, which the
        checker measures.
        """
        self._used = [
            (source, state)
            for source, state in self._saved
            if source.digest(source.read()) != source.digest(state)
        ]
        return [source for source, _ in self._used]

    def rewind(self) -> None:
        """Puts back the generators that the function uses."""
        for source, state in self._used:
            source.write(state)

    def restore(self) -> None:
        """Puts every generator back."""
        for source, state in self._saved:
            source.write(state)
