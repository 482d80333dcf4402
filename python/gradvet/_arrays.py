"""The checker's arrays, to and from NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradvet._native import Array

DTYPE_NAMES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "complex128": "complex128",
    "complex64": "complex64",
    "int64": "i64",
    "int32": "i32",
    "int16": "i16",
    "int8": "i8",
    "uint32": "u32",
    "uint8": "u8",
    "bool": "bool",
}
"""The checker's name for each dtype that it has, by the name in NumPy, PyTorch and JAX."""

LIBRARY_NAMES = {ours: theirs for theirs, ours in DTYPE_NAMES.items()}

_CARRIERS: dict[str, Any] = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float32,
    "bf16": np.float32,
    "complex128": np.complex128,
    "complex64": np.complex128,
}


def is_differentiable(dtype: str) -> bool:
    """Whether the checker's `dtype` is floating or complex."""
    return dtype in _CARRIERS


def flat_memory(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    """`values` in row-major order, in the form that `Array` takes."""
    flat = np.ascontiguousarray(values, _CARRIERS.get(dtype, np.int64)).reshape(-1)
    return flat.view(np.float64) if flat.dtype.kind == "c" else flat


def from_numpy(values: NDArray[Any], dtype: str) -> Array:
    """A contiguous array of `values`."""
    return Array(dtype, values.shape, flat_memory(values, dtype))


def elements(array: Array) -> NDArray[Any]:
    """The whole buffer of `array`: flat, read-only, and in the widest dtype of its kind."""
    memory = array.memory()
    return memory.view(np.complex128) if array.dtype.startswith("complex") else memory


def to_numpy(array: Array) -> NDArray[Any]:
    """A contiguous copy of `array`. NumPy has no bf16, so that comes as `float32`."""
    dtype = "float32" if array.dtype == "bf16" else LIBRARY_NAMES[array.dtype]
    return elements(array.contiguous()).reshape(array.shape).astype(dtype)
