"""A function on an adapter's arrays, as the checker's `Function`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from gradvet._arrays import DTYPE_NAMES, LIBRARY_NAMES, from_numpy, to_numpy
from gradvet._flat import Flat, apply
from gradvet._function import Function, Stack, first_sentence
from gradvet._native import Array, Malformed, Unsupported
from gradvet.adapter import Adapter

if TYPE_CHECKING:
    from gradvet._driver import Driver


def to_library(adapter: Adapter[Any], array: Array) -> Any:
    """A new array of the library's."""
    if array.view is not None:
        raise Unsupported("the adapter makes no arrays with strides")
    return adapter.from_numpy(to_numpy(array), LIBRARY_NAMES[array.dtype])


def to_array(adapter: Adapter[Any], x: Any) -> Array:
    """The values of `x`. A dtype that the checker lacks is widened."""
    if not adapter.is_array(x):
        raise Malformed(f"a result is a {type(x).__name__}, and no array")
    values = np.asarray(adapter.to_numpy(x))
    wider = "i64" if values.dtype.kind in "iu" else "f32"
    return from_numpy(values, DTYPE_NAMES.get(adapter.dtype(x), wider))


class AdapterFunction(Function):
    """Runs `flat` under the adapter's transforms."""

    def __init__(self, driver: "Driver", flat: Flat) -> None:
        self.flat, self.driver = flat, driver
        self.lacking: Callable[[Stack, list[Array]], str | None] = lambda *_: None
        """Why a call cannot be judged, if that is so."""
        self._transformed: dict[Stack, Flat] = {}

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        adapter = self.driver.adapter
        if lacking := self.lacking(stack, inputs):
            raise Unsupported(lacking)
        if stack not in self._transformed:
            self._transformed[stack] = apply(self.flat, stack, adapter)
        outputs = self._transformed[stack]([to_library(adapter, array) for array in inputs])
        return [to_array(adapter, y) for y in outputs], []

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        return first_sentence(error) if self.driver.adapter.is_unsupported(error) else None
