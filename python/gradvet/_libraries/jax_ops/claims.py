"""The dtypes in which JAX's functions run on the CPU."""

from gradvet._arrays import is_differentiable
from gradvet._libraries.catalog import Op


def dtypes(op: Op) -> tuple[list[str], list[str]]:
    """The dtypes of the forward pass, and of the backward pass."""
    forward = list(op.dtypes)
    return forward, [
        dtype for dtype in forward if op.is_differentiable and is_differentiable(dtype)
    ]
