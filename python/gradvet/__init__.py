"""gradvet catches silently wrong gradients.

>>> report = gradvet.check(fn, x)  # doctest: +SKIP

Each part is imported when it is first used, since pytest loads this package in every run. A library
is imported only when a check needs it.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

__all__ = [
    "Entry",
    "Finding",
    "InputResult",
    "Report",
    "Result",
    "Skipped",
    "assert_gradients",
    "assert_model",
    "check",
    "check_model",
    "check_numpy",
    "special",
]

if TYPE_CHECKING:
    from gradvet import _native, special
    from gradvet import adapter as adapter
    from gradvet import catalog as catalog
    from gradvet import torch as torch
    from gradvet._by_hand import check_numpy
    from gradvet._check import assert_gradients, check
    from gradvet._function import Skipped
    from gradvet._report import Entry, Finding, InputResult, Report, Result
    from gradvet._training.check import assert_model, check_model

    __version__: str = _native.VERSION
else:
    _HOMES = {
        **dict.fromkeys(["assert_gradients", "check"], "_check"),
        **dict.fromkeys(["Entry", "Finding", "InputResult", "Report", "Result"], "_report"),
        **dict.fromkeys(["assert_model", "check_model"], "_training.check"),
        "check_numpy": "_by_hand",
        "Skipped": "_function",
    }

    def __getattr__(name: str) -> object:
        if name in ("adapter", "catalog", "special", "torch"):
            return _import_module(f"gradvet.{name}")
        if name == "__version__":
            return _import_module("gradvet._native").VERSION
        if name in _HOMES:
            return getattr(_import_module(f"gradvet.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'gradvet' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "__version__"})
