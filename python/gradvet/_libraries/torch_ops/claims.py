"""The dtypes in which PyTorch's CPU kernels run."""

from gradvet._arrays import is_differentiable
from gradvet._libraries.catalog import Op


def dtypes(op: Op) -> tuple[list[str], list[str]]:
    """The dtypes of the forward pass, and of the backward pass."""
    forward = [dtype for dtype in op.dtypes if dtype != "u32"]
    return forward, [
        dtype for dtype in forward if op.is_differentiable and is_differentiable(dtype)
    ]
