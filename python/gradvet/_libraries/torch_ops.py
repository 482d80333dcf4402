"""How each operator of the catalog is called in PyTorch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._libraries.catalog import Implementation, Op, Variant
from gradvet._native import Unsupported

_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "digamma": torch.digamma,
    "sin": torch.sin,
    "sinc": torch.sinc,
}


def implementations(op: Op) -> Sequence[Implementation]:
    """PyTorch's implementations of `op`, the main one first."""
    if op.name not in _UNARY:
        raise Unsupported("the table of PyTorch's operators lacks it")
    return [Implementation(f"torch.{op.name}", op.dtypes)]


def function(op: Op, variant: Variant) -> Callable[[Mapping[str, Any]], Sequence[Tensor]]:
    """A function from the arguments, by name, to the outputs."""
    return lambda args: [_UNARY[op.name](args["input"])]
