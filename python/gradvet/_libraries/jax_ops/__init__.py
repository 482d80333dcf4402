"""How each operator of the catalog is called in JAX.

A row names JAX's own function and maps PyTorch's conventions to it. An operator that would have
to be written out of others is not covered: that would audit this table, and not JAX.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.catalog import Form, Implementation, Op, Variant
from gradvet._libraries.jax_ops import (
    claims,
    elementwise,
    indexing,
    layers,
    linalg,
    reductions,
    shape,
)
from gradvet._libraries.jax_ops.entry import Entry, Function, needs
from gradvet._libraries.outputs import as_list, without_free_phase
from gradvet._libraries.signs import SIGNS
from gradvet._native import Unsupported

_TABLE: dict[str, Entry] = {
    **elementwise.TABLE,
    **reductions.TABLE,
    **shape.TABLE,
    **indexing.TABLE,
    **linalg.TABLE,
    **layers.TABLE,
}

_REASONS = {
    "view": "JAX arrays have no strides",
    "contiguous": "JAX arrays have no strides",
    "stft": "jax.scipy.signal.stft frames, pads and scales as SciPy does",
}


def implementations(op: Op) -> Sequence[Implementation]:
    """JAX's implementations of `op`, the main one first."""
    entry = _entry(op)
    _find(entry.path)
    forward = claims.dtypes(op)
    backward = None if op.is_differentiable else ()
    forms = [_form(name) for name in entry.forms if _exists(name)]
    return [
        Implementation(f"jax.{entry.path}", forward, backward, forms),
        *(
            Implementation(f"jax.{path}", forward, backward)
            for path in filter(_exists, entry.others)
        ),
    ]


def function(op: Op, variant: Variant) -> Callable[[Mapping[str, Any]], Sequence[Array]]:
    """A function from the arguments, by name, to the outputs."""
    entry, form = _entry(op), variant.form
    if form is None:
        target = _find((variant.implementation or entry.path).removeprefix("jax."))
    else:
        target = _find(f".{form.name}" if form.kind == "method" else form.name.removeprefix("jax."))

    def call(args: Mapping[str, Any]) -> Sequence[Array]:
        if op.name != "unsqueeze" and getattr(args.get("input"), "ndim", None) == 0:
            needs(args.get("dim", args.get("dim0")) is None, "axis of a 0-d array")
        outputs = as_list(entry.call(target, *args.values()))
        return without_free_phase(op, [_promoted_as_in_pytorch(y, args) for y in outputs])

    return call


def _entry(op: Op) -> Entry:
    if op.name not in _TABLE:
        raise Unsupported(_REASONS.get(op.name, "JAX itself has no such function"))
    return _TABLE[op.name]


def _form(name: str) -> Form:
    if name in SIGNS:
        return Form("operator", name)
    return Form("method", name[1:]) if name[0] == "." else Form("function", f"jax.{name}")


def _find(name: str) -> Function:
    if name in SIGNS:
        return SIGNS[name]
    if name[0] == ".":
        return lambda x, *args, **kwargs: getattr(x, name[1:])(*args, **kwargs)
    home = ".".join(name.split(".")[:2]) if name.startswith("scipy.") else name.split(".")[0]
    try:
        import_module(f"jax.{home}" if home != "Array" else "jax")
        found: Function = operator.attrgetter(name)(import_module("jax"))
    except (ImportError, AttributeError):
        raise Unsupported(f"this release of JAX has no jax.{name}") from None
    return found


def _exists(name: str) -> bool:
    try:
        _find(name)
    except Unsupported:
        return False
    return True


def _promoted_as_in_pytorch(output: Array, args: Mapping[str, Any]) -> Array:
    """JAX turns 64-bit integers into 64-bit floats; PyTorch turns every integer into `f32`."""
    leaves = [leaf for arg in args.values() for leaf in as_list(arg)]
    arrays = [leaf for leaf in leaves if isinstance(leaf, Array)]
    if "dtype" in args or any(jnp.issubdtype(x.dtype, jnp.inexact) for x in arrays):
        return output
    if jnp.issubdtype(output.dtype, jnp.inexact):
        return output.astype(jnp.complex64 if jnp.iscomplexobj(output) else jnp.float32)
    return output
