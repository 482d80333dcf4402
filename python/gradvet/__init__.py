"""gradvet catches silently wrong gradients.

>>> report = gradvet.check(fn, x)  # doctest: +SKIP

PyTorch and JAX are imported only when a check needs them.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from gradvet import _native, special
from gradvet._check import assert_gradients, check
from gradvet._function import Skipped
from gradvet._report import Entry, Finding, Report, Result

__all__ = [
    "Entry",
    "Finding",
    "Report",
    "Result",
    "Skipped",
    "assert_gradients",
    "check",
    "special",
]
__version__: str = _native.VERSION

if TYPE_CHECKING:
    from gradvet import torch as torch
else:

    def __getattr__(name: str) -> object:
        if name == "torch":
            return _import_module("gradvet.torch")
        raise AttributeError(f"module 'gradvet' has no attribute {name!r}")
