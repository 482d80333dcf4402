"""The interface through which gradvet reaches a library of arrays.

An adapter converts arrays and gives reverse mode; all else is optional. A package offers one as
an entry point that is named after the library's top-level module:

    [project.entry-points."gradvet.adapters"]
    autograd = "gradvet_autograd:Autograd"
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    from gradvet._driver import Driver

__all__ = ["Adapter", "ArrayFunction", "assert_conforms"]

T = TypeVar("T")

ArrayFunction = Callable[..., Sequence[T]]
"""Takes arrays by position, and returns a tuple of arrays."""


class Adapter(ABC, Generic[T]):
    """A library whose arrays are `T`. It converts and calls; it never judges.

    Dtypes have NumPy's names, and "bfloat16". The functions that an adapter is given may
    themselves use its transforms. Raise `NotImplementedError` for a dtype or a mode that the
    library lacks: that is then "unsupported", and no finding.
    """

    @abstractmethod
    def is_array(self, value: object) -> bool:
        """Whether `value` is one of the library's arrays, also while it is being traced."""

    @abstractmethod
    def from_numpy(self, values: NDArray[Any], dtype: str) -> T:
        """An array of exactly this `dtype`. The `values` of "bfloat16" come as `float32`."""

    @abstractmethod
    def to_numpy(self, array: T) -> NDArray[Any]:
        """The values of `array`, in any dtype that holds them exactly."""

    @abstractmethod
    def vjp(self, f: ArrayFunction[T], *primals: T) -> tuple[Sequence[T], ArrayFunction[T]]:
        """Reverse mode: `f(*primals)`, and its pullback.

        The pullback takes a cotangent for each output, and returns a gradient for each primal, of
        zeros if it is unused. It may be called twice. If an output is not floating, it is never
        called. A complex gradient is `∂/∂re + i ∂/∂im`.
        """

    def dtype(self, array: T) -> str:
        """The name of the dtype of `array`. Override it if the library has "bfloat16"."""
        return self.to_numpy(array).dtype.name

    def jvp(self, f: ArrayFunction[T], primals: Sequence[T], tangents: Sequence[T]) -> Sequence[T]:
        """Forward mode: a tangent for each output of `f`."""
        raise NotImplementedError("the adapter has no forward mode")

    def vmap(self, f: ArrayFunction[T], axes: Sequence[int | None]) -> ArrayFunction[T]:
        """`f` mapped over these axes of its inputs. Each output has the batch first."""
        raise NotImplementedError("the adapter has no `vmap`")

    def compile(self, f: ArrayFunction[T]) -> ArrayFunction[T]:
        """`f` under the library's compiler."""
        raise NotImplementedError("the adapter has no compiler")

    def uncompiled(self) -> AbstractContextManager[object]:
        """A scope in which compiled functions run eagerly."""
        return contextlib.nullcontext()

    def is_compiled(self, fn: object) -> bool:
        """Whether `fn` came from the compiler. The check `compiled` then runs by default."""
        return False

    def parameters(self, value: object) -> Mapping[str, T] | None:
        """The trainable parameters by name, if `value` is a module."""
        return None

    def using(self, module: Any, parameters: Mapping[str, T]) -> AbstractContextManager[object]:
        """A scope in which `module` has these parameters, which may be of a wider dtype.

        On leaving it, the module and all its state are as they were.
        """
        raise NotImplementedError("the adapter has `parameters`, but lacks `using`")

    def children(
        self, value: object
    ) -> tuple[Mapping[str, Any], Callable[[list[Any]], Any]] | None:
        """One level of a pytree of the library's own: its parts by name, and how to build another.

        Tuples, lists, dicts and dataclasses are opened without this.
        """
        return None

    def seed(self, seed: int) -> None:
        """Seeds the global generator, so that a function draws the same numbers in each call."""
        raise NotImplementedError("the adapter lacks `seed`")

    def recipe(self, value: object) -> tuple[Callable[..., Any], Sequence[Any]] | None:
        """For scripts: a function and its arguments that make a custom or compiled `value`."""
        return None

    def is_unsupported(self, error: Exception) -> bool:
        """Whether `error` is the library's way to say that it lacks a dtype or a mode."""
        return isinstance(error, NotImplementedError)

    def _driver(self, name: str) -> "Driver":
        from gradvet._driver import Driver

        return Driver(self, name)


def assert_conforms(adapter: Adapter[Any] | str, module: tuple[Any, ...] = ()) -> list[str]:
    """Tests every part of an adapter, and returns the names of those that it has.

    Args:
        adapter: An adapter, or the name of its entry point.
        module: A module with an input for it, to test `parameters` and `using`.

    Raises:
        AssertionError: With each part that is wrong, and how.
    """
    from gradvet._adapters import driver_for
    from gradvet._conformance import conforming_parts

    __tracebackhide__ = True
    return conforming_parts(driver_for(adapter), module)
