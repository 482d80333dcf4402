"""The short way through a call in fast mode, for a function that is smooth and right."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gradvet import _native
from gradvet._warnings import quiet
from gradvet.torch._function import TorchFunction
from gradvet.torch._given import Given
from gradvet.torch._gradcheck.request import Request
from gradvet.torch._results import tensors_of


def passes_at_a_glance(request: Request) -> bool:
    """Whether a few differences bound every entry's error, and PyTorch's checker passes too.

    The function is called as PyTorch calls it, with none of the care that the full judge takes
    of its state. So `False` says nothing of the gradient.
    """
    if request.order != 1 or not request.flags["fast_mode"]:
        return False
    try:
        with quiet():
            if not _differences_agree(request):
                return False
            request.run_pytorch()
    except Exception:
        return False
    return True


def _differences_agree(request: Request) -> bool:
    call = request.call
    given = Given(call, parameters=False)
    # A copy would lack these hooks, and be on the CPU.
    if any(x._backward_hooks or not x.is_cpu for x in given.tensors):
        return False
    if any(x.requires_grad and x.dtype.to_real() is not torch.float64 for x in given.tensors):
        return False

    def flat(xs: Sequence[Tensor]) -> list[Tensor]:
        return tensors_of(call.run(given.arguments.rebuild(xs)))

    return _native.glance(TorchFunction(flat), given.inputs, request.flags)
