"""The checker's arrays, to and from PyTorch's tensors."""

import torch
from torch import Tensor

from gradvet._arrays import DTYPE_NAMES, elements, flat_memory, from_numpy
from gradvet._native import Array, Malformed

DTYPES: dict[str, torch.dtype] = {
    ours: getattr(torch, theirs) for theirs, ours in DTYPE_NAMES.items() if hasattr(torch, theirs)
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

# An accelerator's kernels, PyTorch's attention among them, take their device down on a pointer
# that is not aligned. Offsets there are multiples of this many elements.
_ALIGNED = 64


def is_inexact(tensor: Tensor) -> bool:
    """Whether `tensor` is floating or complex."""
    return tensor.is_floating_point() or tensor.is_complex()


def to_tensor(array: Array, device: torch.device) -> Tensor:
    """A tensor with the strides of `array` and memory of its own."""
    dtype, view = DTYPES[array.dtype], array.view
    if view is None:
        return torch.tensor(elements(array).reshape(array.shape), dtype=dtype, device=device)
    memory, (strides, offset) = torch.tensor(elements(array), dtype=dtype, device=device), view
    if device.type != "cpu" and (short := -offset % _ALIGNED):
        memory, offset = torch.cat([memory[:1].expand(short), memory]), offset + short
    return memory.as_strided(array.shape, strides, offset).detach()


def to_array(tensor: Tensor) -> Array:
    """The values of a result."""
    if tensor.is_meta or tensor.is_nested:
        raise Malformed(f"a result is a {'meta' if tensor.is_meta else 'nested'} tensor")
    if tensor.layout is not torch.strided:
        tensor = tensor.detach().to_dense()
    if tensor.dtype not in NAMES:
        wide = torch.complex64 if tensor.is_complex() else torch.float32
        tensor = tensor.detach().to(wide if is_inexact(tensor) else torch.int64)
    name = NAMES[tensor.dtype]
    if tensor._is_zerotensor():
        tensor = torch.zeros(tensor.shape, dtype=tensor.dtype)
    return from_numpy(_readable(tensor).numpy(force=True), name)


def to_strided_array(tensor: Tensor) -> Array:
    """The values of an input, with its strides unless it is a small view of a large storage."""
    span = 1 + sum(
        (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    )
    if tensor.is_contiguous() or span > 4 * tensor.numel():
        return to_array(tensor)
    name = NAMES[tensor.dtype]
    memory = _readable(tensor.detach().as_strided([span], [1])).numpy(force=True)
    return Array(name, tensor.shape, flat_memory(memory, name), tensor.stride())


def _readable(tensor: Tensor) -> Tensor:
    return tensor.detach().float() if tensor.dtype is torch.bfloat16 else tensor


def require_dense(path: str, tensor: Tensor) -> None:
    """Refuses an input that has no plain values to perturb."""
    if torch.nn.parameter.is_lazy(tensor):
        problem = "is not initialised yet: call the module once first"
    elif tensor.is_quantized:
        problem = "is quantised: pass `.dequantize()` of it, and quantise inside the function"
    elif tensor.is_nested:
        problem = "is a nested tensor: pass its parts in a list, and nest them inside the function"
    elif tensor.layout is not torch.strided:
        kind = "an MKL-DNN tensor" if tensor.is_mkldnn else f"sparse ({tensor.layout})"
        problem = f"is {kind}: pass `.to_dense()` of it, and convert inside the function"
    elif tensor.is_meta:
        problem = "is on the meta device, so it has no values"
    elif tensor.dtype not in NAMES and tensor.requires_grad:
        problem = f"has dtype {tensor.dtype}: pass a wider one, and cast inside the function"
    else:
        return
    raise TypeError(f"`{path}` {problem}")
