"""Inputs at which a library means to differ from the reference, and so is not held to it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gradvet._arrays import to_numpy
from gradvet._libraries.calls import Chain
from gradvet._native import Array, Unsupported

Convention = Callable[[Mapping[str, Any]], str | None]
"""From an operator's arguments, with NumPy arrays, what the library intends there, if anything."""


def require_usual(chain: Chain, inputs: Sequence[Array], own: Mapping[str, Convention]) -> None:
    """Raises `Unsupported` if a lone operator is called where its convention holds."""
    step = chain.steps[0]
    if len(chain.steps) == 1 and step.op.name in own:
        operands = [to_numpy(inputs[at]) for _, at in chain.operands[0]]
        with np.errstate(all="ignore"):
            intent = own[step.op.name](step.sample.bind(operands, str))
        if intent:
            raise Unsupported(intent)


def hidden_clamp(args: Mapping[str, Any]) -> str | None:
    """For PyTorch's `cosine_similarity`."""
    pair = np.broadcast_arrays(np.atleast_1d(args["x1"]), args["x2"])
    norms = (np.linalg.norm(x.astype(float), axis=args["dim"]) for x in pair)
    is_clamped = any((it <= args["eps"]).any() for it in norms)
    return "PyTorch hides from autograd that it clamps a norm to eps" if is_clamped else None


def unused_source(args: Mapping[str, Any]) -> str | None:
    """For PyTorch's scatters."""
    is_larger = np.size(args["src"]) > max(np.size(args["index"]), 1)
    return "PyTorch differentiates only a `src` in the shape of `index`" if is_larger else None


def flushed_remainder(args: Mapping[str, Any]) -> str | None:
    """For JAX's `floor_divide`. It computes half precision in f32."""
    x, y = args["input"], np.asarray(args["other"])
    if x.dtype.kind != "f":
        return None
    rest, least = np.abs(np.fmod(x, y)), np.finfo(np.result_type(x, np.float32)).tiny
    is_flushed = ((rest > 0) & (rest < least)).any()
    return "XLA flushes a subnormal remainder to zero" if is_flushed else None


def unchecked_label(args: Mapping[str, Any]) -> str | None:
    """For MLX's losses over classes."""
    x, labels = np.atleast_1d(args["input"]), args["target"]
    is_outside = ((labels < 0) | (labels >= x.shape[int(x.ndim > 1)])).any()
    return "MLX neither checks nor ignores a label" if is_outside else None
