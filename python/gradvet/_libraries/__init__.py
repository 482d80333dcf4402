"""PyTorch and JAX as libraries that the suite can audit."""

from importlib import import_module
from importlib.util import find_spec

from gradvet._libraries.catalog import Library
from gradvet._native import Unsupported


def open_library(name: str) -> Library:
    """Imports "torch" or "jax", with the table of its operators."""
    if find_spec(name) is None:
        raise Unsupported(f"{name} is not installed in this environment: `pip install {name}`")
    library: Library = import_module(f"gradvet._libraries.{name}_library").LIBRARY
    return library
