"""Puts each call and its mutant through both checkers, and counts where they part."""

import contextlib
import logging
import logging.handlers
import sys
import warnings
from collections import Counter
from dataclasses import dataclass, field

import torch

import gradvet.torch
from differential.calls import draw


@dataclass
class Tally:
    """What a run found."""

    weaker: list = field(default_factory=list)
    """Mutants that the drop-in passes, though PyTorch fails them and passes their right twins."""
    stricter: list = field(default_factory=list)
    """Right calls that PyTorch passes, and that the drop-in fails or refuses."""
    counts: Counter = field(default_factory=Counter)
    routes: Counter = field(default_factory=Counter)
    """Why PyTorch's checker decided a call of the drop-in."""


def compare(seed, pairs):
    """Runs the right calls with the numbers in `pairs`, and the mutant of each."""
    tally = Tally()
    with _logged() as records, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for number in pairs:
            _compare_pair(draw(f"{seed}:{number}"), tally)
        for record in records:
            route, _, reason = record.getMessage().partition(": ")
            tally.routes[route, reason.split(" for output")[0][:90]] += 1
    return tally


def _compare_pair(call, tally):
    right, mutant = (
        [_objection(call, library, mutated) for library in (torch.autograd, gradvet.torch)]
        for mutated in (False, True)
    )
    for kind, (theirs, ours) in [("right calls", right), ("mutants", mutant)]:
        tally.counts[kind, theirs is None, ours is None] += 1
    if right[0] is None and right[1] is not None:
        tally.stricter.append(f"{call}\n  the drop-in: {right[1]}")
    if right[0] is None and mutant[0] is not None and mutant[1] is None:
        tally.weaker.append(f"{call}\n  PyTorch: {mutant[0]}")


def _objection(call, library, mutated):
    """The first line of what the checker raises, or `None` if it passes."""
    try:
        return None if call.run(library, mutated) is True else "it did not return True"
    except Exception as error:
        return f"{type(error).__name__}: {error}".splitlines()[0]


@contextlib.contextmanager
def _logged():
    logger = logging.getLogger("gradvet.gradcheck")
    handler, level = logging.handlers.BufferingHandler(sys.maxsize), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
