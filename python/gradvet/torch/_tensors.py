"""The checker's arrays, to and from PyTorch's tensors."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from gradvet._arrays import DTYPE_NAMES, elements, flat_memory, from_numpy
from gradvet._native import Array, Malformed, Unsupported

DTYPES: dict[str, torch.dtype] = {
    ours: getattr(torch, theirs) for theirs, ours in DTYPE_NAMES.items() if hasattr(torch, theirs)
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

_CPU = torch.device("cpu")

# An accelerator's kernels, PyTorch's attention among them, take their device down on a pointer
# that is not aligned. Offsets there are multiples of this many elements.
_ALIGNED = 64


def is_inexact(tensor: Tensor) -> bool:
    """Whether `tensor` is floating or complex."""
    return tensor.is_floating_point() or tensor.is_complex()


def to_tensor(array: Array, device: torch.device) -> Tensor:
    """A tensor with the strides of `array` and memory of its own."""
    dtype, view, values = DTYPES[array.dtype], array.view, elements(array)
    # The values come in f64, so they are narrowed before they reach a device that lacks it.
    memory = torch.tensor(values if view else values.reshape(array.shape), dtype=dtype, device=_CPU)
    if device != _CPU:
        if device.type == "mps" and dtype in (torch.float64, torch.complex128):
            raise Unsupported(f"MPS has no {array.dtype}")
        memory = memory.to(device)
    if view is None:
        return memory
    strides, offset = view
    if device.type != "cpu" and (short := -offset % _ALIGNED):
        memory, offset = torch.cat([memory[:1].expand(short), memory]), offset + short
    return memory.as_strided(array.shape, strides, offset).detach()


def to_array(tensor: Tensor) -> Array:
    """The values of a result."""
    if tensor.is_meta or tensor.is_nested:
        raise Malformed(f"a result is a {'meta' if tensor.is_meta else 'nested'} tensor")
    tensor = plain(tensor)
    if tensor.layout is not torch.strided:
        tensor = tensor.detach().to_dense()
    if tensor.dtype not in NAMES:
        wide = torch.complex64 if tensor.is_complex() else torch.float32
        tensor = tensor.detach().to(wide if is_inexact(tensor) else torch.int64)
    name = NAMES[tensor.dtype]
    if tensor._is_zerotensor():
        tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")
    return from_numpy(_to_numpy(tensor), name)


def to_strided_array(tensor: Tensor) -> Array:
    """The values of an input, with its strides unless it is a small view of a large storage."""
    tensor = plain(tensor)
    span = 1 + sum(
        (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    )
    if tensor.is_contiguous() or span > 4 * tensor.numel():
        return to_array(tensor)
    name = NAMES[tensor.dtype]
    memory = _to_numpy(tensor.detach().as_strided([span], [1]))
    return Array(name, tensor.shape, flat_memory(memory, name), tensor.stride())


def _to_numpy(tensor: Tensor) -> NDArray[Any]:
    readable = tensor.detach().float() if tensor.dtype is torch.bfloat16 else tensor
    values = readable.numpy(force=True)
    # A tensor that is mapped from a file, as safetensors does, may start at any byte.
    return values if values.flags.aligned else values.copy()


def plain(tensor: Tensor) -> Tensor:
    """`tensor` without the behaviour of its subclass."""
    if type(tensor) in (Tensor, torch.nn.Parameter) or tensor.layout is not torch.strided:
        return tensor
    return tensor.as_subclass(Tensor)


def is_opaque(tensor: Tensor) -> bool:
    """Whether `tensor` is of a subclass with its own kernels, which alone knows its values."""
    own_kernels = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    return own_kernels and not tensor.is_nested


def obstacle(tensor: Tensor) -> str | None:
    """Why `tensor` has no plain values to perturb, and what to do about it."""
    if torch.nn.parameter.is_lazy(tensor):
        return "is not initialised yet: call the module once first"
    if is_opaque(tensor):
        kind = type(tensor).__name__
        return f"is a {kind}, with its own `__torch_dispatch__`: make it inside the function"
    if tensor.is_quantized:
        return "is quantised: pass `.dequantize()` of it, and quantise inside the function"
    if tensor.is_nested:
        return "is a nested tensor: pass its parts in a list, and nest them inside the function"
    if tensor.layout is not torch.strided:
        kind = "an MKL-DNN tensor" if tensor.is_mkldnn else f"sparse ({tensor.layout})"
        return f"is {kind}: pass `.to_dense()` of it, and convert inside the function"
    if tensor.is_meta:
        return "is on the meta device, so it has no values"
    if tensor.dtype not in NAMES:
        return f"has dtype {tensor.dtype}: pass a wider one, and cast inside the function"
    return None
