"""HIPS autograd for gradvet. Once this is installed, `gradvet.check` takes its functions."""

from collections.abc import Sequence
from typing import Any

import autograd
import autograd.numpy
import numpy as np
from autograd.builtins import tuple as traced_tuple
from autograd.tracer import getval

from gradvet.adapter import Adapter, ArrayFunction


def conjugates(arrays: Sequence[Any]) -> Any:
    return traced_tuple([autograd.numpy.conj(array) for array in arrays])


def packed(f: ArrayFunction[Any], count: int) -> Any:
    """`f` from one tuple to one tuple, which is what autograd differentiates."""
    return lambda xs: traced_tuple(f(*(xs[at] for at in range(count))))


class Autograd(Adapter[Any]):
    """Its arrays are NumPy's, and boxes around them while it differentiates."""

    def is_array(self, value: object) -> bool:
        return isinstance(getval(value), np.ndarray | np.generic | float)

    def from_numpy(self, values: Any, dtype: str) -> Any:
        if dtype == "bfloat16":
            raise NotImplementedError("NumPy has no bfloat16")
        return np.array(values, dtype)

    def to_numpy(self, array: Any) -> Any:
        return np.asarray(getval(array))

    def vjp(self, f: ArrayFunction[Any], *primals: Any) -> tuple[Any, ArrayFunction[Any]]:
        transpose, outputs = autograd.make_vjp(packed(f, len(primals)))(traced_tuple(primals))

        def pullback(*cotangents: Any) -> tuple[Any, ...]:
            # autograd gives the transpose, and lets a gradient have a wider dtype than its input.
            return like(conjugates(transpose(conjugates(cotangents))), primals)

        return tuple(outputs), pullback

    def jvp(self, f: ArrayFunction[Any], primals: Any, tangents: Any) -> tuple[Any, ...]:
        push = autograd.make_jvp(packed(f, len(primals)))(traced_tuple(primals))
        outputs, pushed = push(traced_tuple(tangents))
        return like(pushed, outputs)


def like(derivatives: Sequence[Any], arrays: Sequence[Any]) -> tuple[Any, ...]:
    pairs = zip(derivatives, arrays, strict=True)
    return tuple(autograd.numpy.array(it, np.result_type(getval(x))) for it, x in pairs)
