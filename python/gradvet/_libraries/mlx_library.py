"""MLX under audit."""

from collections.abc import Collection, Mapping
from typing import Any

import mlx.core as mx

from gradvet._arrays import LIBRARY_NAMES
from gradvet._driver.function import AdapterFunction
from gradvet._function import Stack
from gradvet._libraries import mlx_ops
from gradvet._libraries.calls import Chain, Op
from gradvet._libraries.conventions import require_usual, unchecked_label
from gradvet._libraries.mlx_ops.claims import LACKS
from gradvet._libraries.positions import IN_RANGE
from gradvet._libraries.table import TableLibrary
from gradvet._native import Array
from gradvet._script.program import Code
from gradvet._script.writer import Writer

_CONVENTIONS = {**IN_RANGE, "cross_entropy": unchecked_label, "nll_loss": unchecked_label}


class Operator(AdapterFunction):
    """Calls of operators."""

    def __init__(self, library: "MlxLibrary", chain: Chain) -> None:
        super().__init__(library.driver, chain.flat(library.callee))
        self._chain = chain

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        if not stack:
            require_usual(self._chain, inputs, _CONVENTIONS)
        return super().evaluate(stack, inputs)


class MlxLibrary(TableLibrary):
    """MLX's own functions and layers."""

    rows = mlx_ops.TABLE
    reasons: Mapping[str, str] = {
        "view": "MLX's `view` changes the dtype",
        "median": "MLX's median is the mean of the two middle values",
        "topk": "MLX's `topk` gives its values in any order, and no positions",
        "unique": "MLX's `unique` needs the size of its result",
    }

    def lacks(self, op: Op) -> Collection[str]:
        return ("complex128", *LACKS.get(op.name, ()))

    def dtype(self, name: str) -> Any:
        if name == "complex128":
            raise NotImplementedError("MLX has no complex128")
        return getattr(mx, _name(name))

    def spelled_dtype(self, writer: Writer, name: str) -> Code:
        return Code(f"{writer.program.module('mlx.core')}.{_name(name)}")

    def function(self, chain: Chain) -> Operator:
        return Operator(self, chain)


def _name(dtype: str) -> str:
    return "bool_" if dtype == "bool" else LIBRARY_NAMES[dtype]
