"""MLX's adapter."""

import contextlib
import gc
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.nn.layers.base import Module
from mlx.utils import tree_flatten, tree_unflatten
from numpy.typing import NDArray

from gradvet._driver import Driver
from gradvet.adapter import Adapter, ArrayFunction

Mapped = ArrayFunction[mx.array]

_LACKING = re.compile(
    r"[Nn]ot (yet )?(implemented|supported)|NYI|[Uu]nsupported (data )?d?type"
    r"|Cannot calculate (VJP|JVP) with respect to|Cannot vmap over|Does not yet support"
    r"|Only inexact types are supported|Arrays must have type|Can only handle groups"
)


def with_rules(forward: Callable[..., Any], rules: Mapping[str, Any]) -> Any:
    custom = mx.custom_function(forward)
    for kind, rule in rules.items():
        getattr(custom, kind)(rule)
    return custom


def _kind_of(rule: Any) -> str:
    if len(inspect.signature(rule).parameters) == 3:
        return "vjp"
    return "vmap" if ".vmap" in inspect.getsource(rule).partition("def ")[0] else "jvp"


class Mlx(Adapter[mx.array]):
    """MLX on its default device. f64 exists on the CPU alone."""

    def is_array(self, value: object) -> bool:
        return isinstance(value, mx.array)

    def from_numpy(self, values: NDArray[Any], dtype: str) -> mx.array:
        if dtype == "complex128" or (dtype == "float64" and mx.default_device() != mx.cpu):
            raise NotImplementedError(f"MLX has no {dtype} on this device")
        # Without a dtype, it would narrow f64 in silence.
        return mx.array(values, getattr(mx, "bool_" if dtype == "bool" else dtype))

    def to_numpy(self, array: mx.array) -> NDArray[Any]:
        readable = array.astype(mx.float32) if array.dtype == mx.bfloat16 else array
        # An error in the buffer protocol would end the process.
        mx.eval(readable)
        return np.array(readable)

    def dtype(self, array: mx.array) -> str:
        return str(array.dtype).removeprefix("mlx.core.")

    def vjp(self, f: Mapped, *primals: mx.array) -> tuple[Sequence[mx.array], Mapped]:
        # `mx.vjp` mislays cotangents if outputs are one array, or come from `stop_gradient`.
        def apart(*xs: mx.array) -> list[mx.array]:
            return [y + 0 for y in f(*xs)]

        # MLX is lazy, so outputs that are not read cost nothing.
        return f(*primals), lambda *seeds: tuple(mx.vjp(apart, list(primals), list(seeds))[1])

    def jvp(self, f: Mapped, primals: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        return tuple(mx.jvp(f, list(primals), list(tangents))[1])

    def vmap(self, f: Mapped, axes: Sequence[int | None]) -> Mapped:
        mapped: Mapped = mx.vmap(f, tuple(axes))
        return mapped

    def compile(self, f: Mapped) -> Mapped:
        compiled: Mapped = mx.compile(f)
        return compiled

    @contextlib.contextmanager
    def uncompiled(self) -> Iterator[None]:
        # MLX does not tell whether it is on, but a compiled function is traced only once.
        calls: list[int] = []
        probe = mx.compile(lambda x: calls.append(1) or x)  # type: ignore[func-returns-value]
        probe(mx.array(0)), probe(mx.array(0))
        mx.disable_compile()
        try:
            yield
        finally:
            if len(calls) == 1:
                mx.enable_compile()

    def is_compiled(self, fn: object) -> bool:
        return type(fn) is type(mx.compile(abs))

    def parameters(self, value: object) -> Mapping[str, mx.array] | None:
        if not isinstance(value, Module):
            return None
        return dict(tree_flatten(value.trainable_parameters()))  # type: ignore[no-untyped-call]

    @contextlib.contextmanager
    def using(self, module: Any, parameters: Mapping[str, mx.array]) -> Iterator[None]:
        saved = module.parameters()
        module.update(tree_unflatten(list(parameters.items())) if parameters else {})
        try:
            yield
        finally:
            module.update(saved)

    def seed(self, seed: int) -> None:
        mx.random.seed(seed)

    def recipe(self, value: object) -> tuple[Callable[..., Any], Sequence[Any]] | None:
        if not isinstance(value, mx.custom_function):
            return None
        # MLX shows the functions that it holds to the collector alone.
        forward, *rules = [it for it in gc.get_referents(value) if not isinstance(it, type)]
        return with_rules, [forward, {_kind_of(rule): rule for rule in rules}]

    def is_unsupported(self, error: Exception) -> bool:
        return super().is_unsupported(error) or bool(_LACKING.search(str(error)))

    def _driver(self, name: str) -> Driver:
        return _MlxDriver(self, "mlx", "MLX")


class _MlxDriver(Driver):
    def library(self) -> Any:
        from gradvet._libraries.mlx_library import MlxLibrary

        return MlxLibrary(self)
