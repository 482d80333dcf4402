"""JAX's adapter."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gradvet.adapter import Adapter, ArrayFunction

if TYPE_CHECKING:
    from gradvet._driver import Driver

Mapped = ArrayFunction[jax.Array]


def conjugates(values: Sequence[jax.Array]) -> tuple[jax.Array, ...]:
    return tuple(jnp.conj(value) if jnp.iscomplexobj(value) else value for value in values)


class Jax(Adapter[jax.Array]):
    """Its driver finds the modules and the pytrees, whose parameters are values like any other."""

    def is_array(self, value: object) -> bool:
        return isinstance(value, jax.Array)

    def from_numpy(self, values: NDArray[Any], dtype: str) -> jax.Array:
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise NotImplementedError(f"JAX has {dtype} only with jax_enable_x64")
        return jnp.array(values, dtype)

    def to_numpy(self, array: jax.Array) -> NDArray[Any]:
        return np.asarray(array, np.float32 if array.dtype == jnp.bfloat16 else None)

    def dtype(self, array: jax.Array) -> str:
        return str(array.dtype)

    def vjp(self, f: Mapped, *primals: jax.Array) -> tuple[Sequence[jax.Array], Mapped]:
        # JAX's pullback is the transpose, and the adjoint is wanted.
        outputs, pullback = jax.vjp(f, *primals)
        return outputs, lambda *seeds: conjugates(pullback(conjugates(seeds)))

    def jvp(self, f: Mapped, primals: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        return tuple(jax.jvp(f, primals, tangents)[1])

    def vmap(self, f: Mapped, axes: Sequence[int | None]) -> Mapped:
        return jax.vmap(f, tuple(axes))

    def compile(self, f: Mapped) -> Mapped:
        return jax.jit(f)

    def uncompiled(self) -> AbstractContextManager[object]:
        return jax.disable_jit()

    def is_compiled(self, fn: object) -> bool:
        return isinstance(fn, jax.stages.Wrapped)

    def _driver(self, name: str) -> "Driver":
        from gradvet._jax.driver import JaxDriver

        return JaxDriver(self, "jax", "JAX")


JAX = Jax()
