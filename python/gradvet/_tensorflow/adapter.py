"""TensorFlow's adapter."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from gradvet._driver import Driver
from gradvet._tensorflow import modules
from gradvet._tensorflow.driver import TensorFlowDriver
from gradvet.adapter import Adapter, ArrayFunction

Mapped = ArrayFunction[Any]

_LACKING = re.compile(
    r"[Gg]radient registry has no entry|No gradient defined for operation"
    r"|Could not find device for node|not in the list of allowed values"
    r"|symbolic `?tf\.Tensor|'SymbolicTensor' object has no attribute|No converter defined"
)


def dense(gradient: Any, like: Any) -> Any:
    return tf.zeros_like(like) if gradient is None else tf.convert_to_tensor(gradient)


class TensorFlow(Adapter[Any]):
    """TensorFlow in eager mode, with `tf.Module` and Keras."""

    def is_array(self, value: object) -> bool:
        return isinstance(value, tf.Tensor | tf.Variable)

    def from_numpy(self, values: NDArray[Any], dtype: str) -> Any:
        return tf.constant(values.astype(tf.as_dtype(dtype).as_numpy_dtype))

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array.numpy(), np.float32 if array.dtype == tf.bfloat16 else None)

    def dtype(self, array: Any) -> str:
        return str(array.dtype.name)

    def vjp(self, f: Mapped, *primals: Any) -> tuple[Sequence[Any], Mapped]:
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(primals)
            outputs = f(*primals)

        def pullback(*seeds: Any) -> tuple[Any, ...]:
            return tuple(
                map(dense, tape.gradient(list(outputs), list(primals), list(seeds)), primals)
            )

        return outputs, pullback

    def jvp(self, f: Mapped, primals: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        with tf.autodiff.ForwardAccumulator(list(primals), list(tangents)) as accumulator:
            outputs = f(*primals)
        return tuple(dense(accumulator.jvp(y), y) for y in outputs)

    def vmap(self, f: Mapped, axes: Sequence[int | None]) -> Mapped:
        def mapped(*xs: Any) -> tuple[Any, ...]:
            moved = tf.experimental.numpy.moveaxis
            batch = {at: moved(xs[at], axis, 0) for at, axis in enumerate(axes) if axis is not None}
            return tuple(
                tf.vectorized_map(lambda it: f(*(it.get(*x) for x in enumerate(xs))), batch)
            )

        return mapped

    def compile(self, f: Mapped) -> Mapped:
        compiled: Mapped = tf.function(lambda *xs: f(*xs), autograph=False)
        return compiled

    @contextlib.contextmanager
    def uncompiled(self) -> Iterator[None]:
        was_eager = tf.config.functions_run_eagerly()
        tf.config.run_functions_eagerly(True)
        try:
            yield
        finally:
            tf.config.run_functions_eagerly(was_eager)

    def is_compiled(self, fn: object) -> bool:
        return isinstance(fn, tf.types.experimental.PolymorphicFunction)

    def parameters(self, value: object) -> Mapping[str, Any] | None:
        return modules.trainable(value)

    @contextlib.contextmanager
    def using(self, module: Any, parameters: Mapping[str, Any]) -> Iterator[None]:
        # A `tf.function` would keep the parameters of its first call.
        with self.uncompiled(), contextlib.ExitStack() as undo:
            modules.install(module, parameters, undo)
            yield

    def children(
        self, value: object
    ) -> tuple[Mapping[str, Any], Callable[[list[Any]], Any]] | None:
        if isinstance(value, tf.RaggedTensor):
            return {"flat_values": value.flat_values}, lambda it: value.with_flat_values(*it)
        if isinstance(value, tf.SparseTensor):
            return {"values": value.values}, lambda it: value.with_values(*it)
        return None

    def seed(self, seed: int) -> None:
        tf.random.set_seed(seed)

    def recipe(self, value: Any) -> tuple[Callable[..., Any], Sequence[Any]] | None:
        if self.is_compiled(value):
            return tf.function, [value.python_function]
        wrapper = getattr(value, "_tf_decorator", None)
        is_custom = getattr(wrapper, "decorator_name", None) == "custom_gradient"
        return (tf.custom_gradient, [value.__wrapped__]) if is_custom else None

    def is_unsupported(self, error: Exception) -> bool:
        is_missing = isinstance(error, NotImplementedError | tf.errors.UnimplementedError)
        return is_missing or bool(_LACKING.search(str(error)))

    def _driver(self, name: str) -> Driver:
        return TensorFlowDriver(self, "tensorflow", "TensorFlow")
