"""PyTorch's adapter, in terms of `torch.func`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from gradvet.adapter import Adapter, ArrayFunction

if TYPE_CHECKING:
    from gradvet._driver import Driver

Mapped = ArrayFunction[Tensor]


class Torch(Adapter[Tensor]):
    """Its driver prefers `torch.autograd`, and knows modules and the stages of the compiler."""

    def is_array(self, value: object) -> bool:
        return isinstance(value, Tensor)

    def from_numpy(self, values: NDArray[Any], dtype: str) -> Tensor:
        return torch.tensor(values, dtype=getattr(torch, dtype), device="cpu")

    def to_numpy(self, array: Tensor) -> NDArray[Any]:
        return (array.float() if array.dtype is torch.bfloat16 else array).numpy(force=True)

    def dtype(self, array: Tensor) -> str:
        return str(array.dtype).removeprefix("torch.")

    def vjp(self, f: Mapped, *primals: Tensor) -> tuple[Sequence[Tensor], Mapped]:
        outputs, pullback = torch.func.vjp(f, *primals)[:2]
        return outputs, lambda *seeds: tuple(pullback(seeds))

    def jvp(self, f: Mapped, primals: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        # A tangent is copied into its primal's layout, so that must not overlap itself.
        whole = tuple(x.contiguous() if 0 in x.stride() else x for x in primals)
        return tuple(torch.func.jvp(f, whole, tuple(tangents))[1])

    def vmap(self, f: Mapped, axes: Sequence[int | None]) -> Mapped:
        mapped: Mapped = torch.vmap(f, tuple(axes))
        return mapped

    def _driver(self, name: str) -> "Driver":
        from gradvet.torch._driver import TorchDriver

        return TorchDriver(self, "torch", "PyTorch")


TORCH = Torch()
