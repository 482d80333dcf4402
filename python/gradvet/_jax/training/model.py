"""A JAX model with its loss, as a function of a list of parameters."""

import contextlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._call import Call
from gradvet._function import Skipped
from gradvet._jax.kinds import is_floating, is_module, is_number
from gradvet._jax.leaves import Leaves
from gradvet._jax.results import Results
from gradvet._jax.surroundings import Surroundings
from gradvet._random_state import RandomState, host_sources
from gradvet._training.step import NO_OUTPUT, Loss, output_weights, own_loss, require_scalar


class Model:
    """A call with its loss. When `undo` unwinds, all that they reach is as it was."""

    def __init__(self, call: Call, loss: Loss | None, undo: contextlib.ExitStack) -> None:
        self._leaves, self._loss = Leaves(call), loss
        self._surroundings = Surroundings(self._leaves)
        undo.callback(self._surroundings.restore)
        self._random = RandomState(host_sources(call.reachable()))
        undo.callback(self._random.restore)
        self._positions = _trained(self._leaves)
        self.names = [self._leaves.paths[index] for index in self._positions]
        self.parameters = [jnp.asarray(self._leaves.contents[index]) for index in self._positions]
        self.skipped: list[Skipped] = list(self._surroundings.skipped)

    def __call__(self, parameters: Sequence[jax.Array]) -> jax.Array:
        """The loss."""
        __tracebackhide__ = True
        self._random.restore()
        with self._surroundings.kept():
            result = self._leaves.run(dict(zip(self._positions, parameters, strict=True)))
            loss = own_loss(result) if self._loss is None else self._loss(result)
        if loss is None and self._loss is None:
            return _weighted_sum(Results(result).arrays)
        is_real = is_floating(loss) and not jnp.iscomplexobj(loss)
        require_scalar(loss, is_real, "the loss" if self._loss else "the result's `loss`")
        return jnp.reshape(loss, ())


def _trained(leaves: Leaves) -> list[int]:
    """The leaves of the function and of modules among its arguments, or else of the first one."""
    call = leaves.call

    def is_array(index: int) -> bool:
        value = leaves.contents[index]
        is_weight = is_floating(value) and not is_number(value) and np.size(value) > 0
        return is_weight and index not in leaves.state

    def within(names: Sequence[str]) -> list[int]:
        paths = enumerate(leaves.paths[: leaves.own.start])
        starts = tuple(name + step for name in names for step in ".[")
        return [
            i for i, path in paths if (path in names or path.startswith(starts)) and is_array(i)
        ]

    arguments = call.named_arguments()
    modules = within([name for name, value in arguments if is_module(value)])
    held = sorted({*filter(is_array, [*leaves.own, *leaves.parameters]), *modules})
    return held or within([name for name, _ in arguments[:1]])


def _weighted_sum(outputs: Sequence[Any]) -> jax.Array:
    terms = []
    for index, y in enumerate(filter(is_floating, outputs)):
        y = jnp.stack([y.real, y.imag]) if jnp.iscomplexobj(y) else y
        weights = output_weights(index, y.size).reshape(y.shape)
        # The logit of a masked class is −inf, or the least number of its dtype.
        least = jnp.finfo(y.dtype).min  # type: ignore[no-untyped-call]
        terms.append(jnp.sum(jnp.where(y <= least / 2, 0, y) * weights))
    if not terms:
        raise ValueError(NO_OUTPUT)
    return jnp.sum(jnp.stack(terms))
