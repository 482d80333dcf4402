"""What gradvet knows of TensorFlow beyond its adapter.

Users write no rule for forward mode or for batching: TensorFlow derives both, and traces a graph
for each operator and shape to do so. So those keep the given sizes. Forward mode is nested only
where TensorFlow wrote all the rules, since it loses terms there behind `tf.identity` and sums.
"""

import contextlib
import functools
import logging
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from gradvet._call import Call
from gradvet._driver import Driver
from gradvet._driver.function import to_library
from gradvet._driver.subject import Subject
from gradvet._function import Stack
from gradvet._native import Array

_DERIVED = "TensorFlow derives forward mode from the same rules as reverse over reverse"
_RESIZED = "forward mode and batching keep the given sizes, as each other size is traced again"


class TensorFlowDriver(Driver):
    """Keeps the modes that TensorFlow traces to what they can show."""

    survives_bad_indices = True

    @contextlib.contextmanager
    def subject(self, call: Call, reference: Callable[..., Any] | None) -> Iterator[Subject]:
        __tracebackhide__ = True
        logger = logging.getLogger("tensorflow")
        level = logger.level
        with contextlib.ExitStack() as scope:
            checked = scope.enter_context(super().subject(call, reference))
            # It warns of every graph that the checker makes it trace again.
            scope.callback(logger.setLevel, level)
            logger.setLevel(logging.ERROR)
            has_own_rules = bool(checked.leaves.modules) or self._has_custom_gradient(checked)
            checked.lacking = functools.partial(_lacking, checked, has_own_rules)
            yield checked

    def _has_custom_gradient(self, checked: Subject) -> bool:
        modules = set()

        def note(frame: FrameType, *_: object) -> None:
            modules.add(frame.f_globals.get("__name__"))

        xs, profiler = (
            [to_library(self.adapter, it.array) for it in checked.inputs],
            sys.getprofile(),
        )
        with self.adapter.uncompiled():
            sys.setprofile(note)
            try:
                checked.result(xs)
            finally:
                sys.setprofile(profiler)
        return "tensorflow.python.ops.custom_gradient" in modules

    def library_part(self, stack: Stack) -> str | None:
        is_nested = sum(transform.kind == "forward" for transform in stack) > 1
        return "tf.autodiff.ForwardAccumulator" if is_nested else None


def _lacking(checked: Subject, has_own_rules: bool, stack: Stack, xs: list[Array]) -> str | None:
    modes = [transform.kind for transform in stack if transform.differentiates]
    if has_own_rules and len(modes) > 1 and "forward" in modes:
        return _DERIVED
    if "forward" not in modes and not any(transform.batches for transform in stack):
        return None
    shapes = [x.shape for x in xs]
    for axes in (transform.axes for transform in reversed(stack) if transform.kind == "vmap"):
        pairs = zip(shapes, axes, strict=False)
        shapes = [[n for at, n in enumerate(shape) if at != axis] for shape, axis in pairs]
    is_sized = all(
        it.array.shape == shape for it, shape in zip(checked.inputs, shapes, strict=False)
    )
    return None if is_sized else _RESIZED
