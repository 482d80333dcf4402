"""Keeps exploring from taking down an accelerator's context.

The checker leaves it to a function to refuse a point outside its domain. On the CPU that is an
exception. A CUDA kernel asserts instead, after which no call in the process works again.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from gradvet._function import Input, first_sentence
from gradvet._native import Array, Halt
from gradvet.torch._modes import Mode, tensors_in
from gradvet.torch._tensors import is_inexact

# Besides those that take positions, these operators assert on the values of their arguments.
_ASSERT_ON_VALUES = frozenset(
    """_assert_async bernoulli bernoulli_ binary_cross_entropy masked_scatter masked_scatter_
    multinomial poisson""".split()  # noqa: SIM905
)


class Rehearsal(Mode):
    """Runs an operator on the CPU first, if its kernel on an accelerator may assert."""

    def __init__(self) -> None:
        super().__init__()
        self.needed = False
        """Whether such an operator has run."""
        self.on_valid_input = True
        """While this holds, an operator that the CPU refuses is one that it cannot rehearse."""
        self._unrehearsed: set[Any] = set()

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op not in self._unrehearsed and _may_assert(op, list(tensors_in((args, kwargs)))):
            self.needed = True
            self._rehearse(op, args, kwargs)
        return op(*args, **kwargs)

    def _rehearse(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        def stand_in(tensor: Tensor) -> Tensor:
            if is_inexact(tensor) and op.overloadpacket.__name__ not in _ASSERT_ON_VALUES:
                return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
            return tensor.detach().to("cpu", copy=True)

        args, kwargs = tree_map_only(Tensor, stand_in, (args, kwargs))
        try:
            with torch.random.fork_rng(devices=[]):
                op(*args, **kwargs)
        except Exception as error:
            if not (self.on_valid_input or isinstance(error, NotImplementedError)):
                raise
            self._unrehearsed.add(op)


def _may_assert(op: Any, tensors: Sequence[Tensor]) -> bool:
    name = op.overloadpacket.__name__
    if op.namespace != "aten" or all(tensor.is_cpu for tensor in tensors):
        return False
    # A backward operator gets the positions that its forward one has already taken.
    takes_positions = (
        torch.Tag.pointwise not in op.tags
        and "backward" not in name
        and not op.is_view
        and any(tensor.dtype in (torch.int64, torch.int32) for tensor in tensors)
    )
    return takes_positions or name in _ASSERT_ON_VALUES


def require_alive(
    devices: Iterable[torch.device], given: Sequence[Input], inputs: Sequence[Array]
) -> None:
    """Ends the check if the call on `inputs` has left a device unusable."""
    for device in devices:
        try:
            # There is one MPS device, so its `synchronize` takes none.
            arguments = () if device.type == "mps" else (device,)
            torch.get_device_module(device).synchronize(*arguments)
        except RuntimeError as error:
            pairs = zip(given, inputs, strict=False)
            point = ", ".join(f"{own.name} of {_layout(array)}" for own, array in pairs)
            raise Halt(
                f"a kernel took {device} down ({first_sentence(error)}), so this process cannot "
                f"use it again. The function was called with {point}. Have it raise on inputs "
                "that its kernels do not take; or pass `explore=False`, and `checks` without "
                "`layout`."
            ) from error


def _layout(array: Array) -> str:
    strides = f" and strides {tuple(array.view[0])}" if array.view else ""
    return f"shape {tuple(array.shape)}{strides}"
