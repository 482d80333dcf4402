"""Notices kernels that Triton's interpreter runs in a dtype in which its arithmetic is wrong."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from gradvet._function import Skipped

_GARBLED = (
    "Triton's interpreter computes wrongly in bf16 and fp8, so no verdict on it means anything. "
    "Pass f16 or f32, or use a GPU"
)


def _is_garbled(argument: object) -> bool:
    if not (isinstance(argument, torch.Tensor) and argument.is_floating_point()):
        return False
    return argument.dtype == torch.bfloat16 or argument.element_size() == 1


@contextlib.contextmanager
def watching_interpreter(skipped: list[Skipped]) -> Iterator[None]:
    """Adds to `skipped` each such kernel that is launched meanwhile."""
    executor = getattr(sys.modules.get("triton.runtime.interpreter"), "GridExecutor", None)
    if executor is None:
        yield
        return
    launch = executor.__call__

    def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        if any(map(_is_garbled, (*args, *kwargs.values()))):
            skipped.append(Skipped(self.fn.__name__, _GARBLED, True))
        return launch(self, *args, **kwargs)

    with mock.patch.object(executor, "__call__", watched):
        yield
