"""The oldest version of each library that gradvet supports."""

import importlib.metadata
import re

OLDEST = {"torch": "2.4", "jax": "0.4.38", "pytest": "7"}
"""pyproject.toml states the same, and scripts/test-oldest tests them."""


def of(library: str) -> str:
    """The version of the top-level module `library`."""
    known = getattr(importlib.import_module(library), "__version__", None)
    return str(known or importlib.metadata.version(library)).partition("+")[0]


def require(name: str, version: str) -> None:
    """Raises `ImportError` if `version` of the library `name` is too old."""
    if _release(version) < _release(OLDEST[name]):
        raise ImportError(
            f"gradvet needs {name} {OLDEST[name]} or later, but this is {name} {version}: "
            f"run `pip install --upgrade {name}`"
        )


def _release(version: str) -> list[int]:
    """The leading numbers, so that a nightly build counts as its release."""
    return [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
