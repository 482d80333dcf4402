"""Chooses the leaves of a call that are the checker's inputs, and names what is left out."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._arrays import DTYPE_NAMES, is_differentiable
from gradvet._function import Input, Skipped
from gradvet._jax import floats
from gradvet._jax.function import to_array
from gradvet._jax.kinds import is_floating, is_number, is_ref, is_sparse
from gradvet._jax.leaves import Leaves
from gradvet._jax.results import IS_STATE, unknown_dtype


class Given:
    """Starts from every leaf that could be an input, and leaves some out as it learns more."""

    def __init__(self, leaves: Leaves) -> None:
        __tracebackhide__ = True
        self._leaves = leaves
        self._left_out: dict[int, Skipped] = {}
        self._twins = {i: i for i in range(len(leaves.values)) if self._may_be_input(i)}
        """For each leaf that is an input, that of the reference."""
        self._require_floating()

    def _may_be_input(self, index: int) -> bool:
        leaves = self._leaves
        value, is_state = leaves.values[index], index in leaves.state
        if is_sparse(value):
            self._note(index, "it is sparse, so it is held constant")
        elif not (is_floating(value) or is_number(value)):
            return not is_state and _is_integer_data(value)
        elif is_state:
            self._note(index, IS_STATE)
        elif is_ref(value) and index not in leaves.parameters:
            self._note(index, "it is a Ref, which `jax.grad` does not differentiate")
        elif unknown := unknown_dtype(leaves.paths[index], value):
            self._left_out[index] = unknown
        return index not in self._left_out

    def _note(self, index: int, reason: str, requires_gradient: bool = False) -> None:
        self._left_out[index] = Skipped(self._leaves.paths[index], reason, requires_gradient)

    def _floats(self) -> dict[int, Any]:
        values = self._leaves.values
        return {index: values[index] for index in self._twins if is_number(values[index])}

    def _has_floating_array(self) -> bool:
        values = [self._leaves.values[index] for index in self._twins]
        return any(is_floating(value) and not is_number(value) for value in values)

    def _require_floating(self) -> None:
        __tracebackhide__ = True
        if self._has_floating_array() or self._floats():
            return
        for path, value in zip(self._leaves.paths, self._leaves.values, strict=True):
            if is_sparse(value):
                advice = "pass `.todense()` of it, and convert inside the function"
                raise TypeError(f"`{path}` is sparse: {advice}")
        for path, reason, _ in self.skipped():
            raise ValueError(f"nothing to differentiate: `{path}` is left out, because {reason}")

    def share_with(self, reference: Leaves) -> None:
        """Finds each parameter in the reference, by its name or else as the same object."""
        __tracebackhide__ = True
        leaves = self._leaves
        named = {reference.paths[i]: i for i in reference.own}
        same = {id(reference.values[i]): i for i in reference.own}
        for index in self._twins.keys() & leaves.own:
            value = leaves.values[index]
            twin = named.get(leaves.paths[index], same.get(id(value)))
            if twin is not None and np.shape(reference.values[twin]) == np.shape(value):
                self._twins[index] = twin
                continue
            del self._twins[index]
            if is_floating(value) or is_number(value):
                reason = "`reference` lacks it: pass the module to both functions as an argument"
                self._note(index, reason, requires_gradient=not is_number(value))
        self._require_floating()

    def sort_floats(self, fn: floats.Outputs, reference: floats.Outputs | None) -> None:
        """Leaves out the Python floats that are settings."""
        beside_arrays = self._has_floating_array()
        settings: dict[int, str] = {}

        def open_floats() -> dict[int, Any]:
            return {i: value for i, value in self._floats().items() if i not in settings}

        for index, value in self._floats().items() if beside_arrays else ():
            if index in self._leaves.keywords:
                settings[index] = "it is a Python float in `kwargs`, where `jax.grad` takes none"
            elif not np.isfinite(value):
                settings[index] = "it is a Python float that is not finite"
        arrays = self.arrays()

        def outputs(xs: Mapping[int, jax.Array]) -> Sequence[jax.Array]:
            return fn({**arrays, **xs})

        for index, reason in floats.without_gradient(outputs, open_floats()).items():
            if beside_arrays or reason != floats.NO_GRADIENT:
                settings[index] = reason
        settings |= floats.only_whole(outputs, open_floats())
        if reference is not None:
            settings |= floats.refused(
                lambda xs: reference(self.for_reference({**arrays, **xs})), open_floats()
            )
        # With nothing else to differentiate, the report shows what goes wrong with these.
        for index, reason in settings.items() if beside_arrays or open_floats() else ():
            del self._twins[index]
            self._note(index, reason)

    def for_reference(self, inputs: Mapping[int, jax.Array]) -> dict[int, jax.Array]:
        """`inputs`, by the leaves of the reference."""
        return {self._twins[index]: x for index, x in inputs.items()}

    def arrays(self, with_floats: bool = False) -> dict[int, jax.Array]:
        """The inputs by leaf."""
        contents = self._leaves.contents
        chosen = [i for i in self._twins if with_floats or not is_number(contents[i])]
        return {index: jnp.asarray(contents[index]) for index in chosen}

    def positions(self, of_reference: bool = False) -> list[int]:
        """The leaf that each input replaces."""
        return list(self._twins.values() if of_reference else self._twins)

    def inputs(self) -> list[Input]:
        """What the checker varies."""
        leaves = self._leaves
        arrays = [(leaves.paths[i], to_array(jnp.asarray(leaves.contents[i]))) for i in self._twins]
        return [Input(path, array, is_differentiable(array.dtype)) for path, array in arrays]

    def skipped(self) -> list[Skipped]:
        """The floating leaves that are no inputs."""
        reason = "the object that holds it cannot be copied: pass the array as an argument"
        locked = [Skipped(path, reason, True) for path in self._leaves.locked_away()]
        return [self._left_out[index] for index in sorted(self._left_out)] + locked


def _is_integer_data(value: Any) -> bool:
    """Whether the checker can hold `value`. A random key passes through, and so stays the same."""
    if not isinstance(value, jax.Array | np.ndarray):
        return False
    raw_key = value.dtype == np.uint32 and value.shape[-1:] == (2,)
    return value.dtype.name in DTYPE_NAMES and not raw_key
