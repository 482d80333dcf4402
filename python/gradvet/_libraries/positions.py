"""Keeps positions that are out of range from a library which documents that it never raises."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gradvet._libraries.conventions import Convention
from gradvet._libraries.rows import needs

# For each operator, the argument that holds positions and the one that they point into.
_POSITIONS = {
    **dict.fromkeys(("gather", "scatter", "scatter_add", "scatter_reduce"), ("index", "input")),
    **dict.fromkeys(("index_select", "index_add"), ("index", "input")),
    "embedding": ("input", "weight"),
}


def _require_in_range(name: str, args: Mapping[str, Any]) -> None:
    """`args` are those of the operator `name`, with NumPy arrays."""
    if name in _POSITIONS:
        positions, target = (args[key] for key in _POSITIONS[name])
        pairs = [(positions, (target.shape or (1,))[args.get("dim", 0)])]
    elif name == "index":
        pairs = list(zip(args["indices"], args["input"].shape, strict=False))
    elif name == "one_hot" and args["num_classes"] >= 0:
        pairs = [(args["input"], args["num_classes"])]
    else:
        return
    for positions, size in pairs:
        if isinstance(positions, np.ndarray) and positions.dtype != bool:
            needs(bool((positions < size).all()), "check of positions: it documents what it does")


IN_RANGE: Mapping[str, Convention] = {
    name: functools.partial(_require_in_range, name) for name in (*_POSITIONS, "index", "one_hot")
}
"""For a library that never refuses a position out of range. A program has none such."""
