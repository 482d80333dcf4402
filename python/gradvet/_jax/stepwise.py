"""Runs a traced JAX program one primitive at a time.

XLA takes a tenth of a second to compile a derivative, and the checker calls most of them a few
times on a few numbers. Single primitives compile sooner, and recur from one program to the next.
"""

import enum
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Literal

from gradvet._jax import control_flow, host_indexing, host_primitives, host_windows, xla_primitives
from gradvet._jax.host_limits import Limits, knows_parameters
from gradvet._jax.host_primitives import Kernel
from gradvet._jax.xla_primitives import is_numeric, on_host

_CALLS = {"jit", "pjit", "closed_call", "remat2", "custom_jvp_call", "custom_vjp_call"}


class InXla(enum.Enum):
    """What XLA runs, beside the primitives that NumPy lacks."""

    NO_MORE = enum.auto()
    CONVOLUTIONS = enum.auto()
    ARITHMETIC = enum.auto()
    """All that does more than move data."""


class _Step(NamedTuple):
    equation: Any
    inputs: list[int]
    outputs: list[int]

    def uses(self) -> Iterator[tuple[str, int, Any]]:
        atoms = [*self.equation.invars, *self.equation.outvars]
        for slot, atom in zip(self.inputs + self.outputs, atoms, strict=True):
            yield self.equation.primitive.name, slot, atom.aval.dtype


class Stepwise:
    """A closed jaxpr that `is_divisible`, as a function of NumPy arrays.

    NumPy moves the data. It also indexes, adds, multiplies and compares, which any machine does
    alike, unless that is wanted `in_xla`. If it is `bounded`, XLA's reads out of bounds raise.
    """

    def __init__(self, closed: Any, in_xla: InXla, bounded: bool = False) -> None:
        self._values: list[Any] = [None] * len(getattr(closed, "jaxpr", closed).invars)
        steps: list[_Step] = []
        self._results = self._inline(closed, range(len(self._values)), steps)
        self._steps = _needed(steps, self._results)
        computed = [_computed(step.equation, in_xla) for step in self._steps]
        self._kernels = [
            kernel or _exact(step.equation, in_xla, bounded)
            for step, kernel in zip(self._steps, computed, strict=True)
        ]
        self._on_host = [at for at, kernel in enumerate(computed) if kernel]
        self._limits = Limits(use for at in self._on_host for use in self._steps[at].uses())

    def _slot(self, value: Any = None) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def _inline(self, closed: Any, arguments: Sequence[int], steps: list[_Step]) -> list[int]:
        """Appends the steps of `closed` and of what it calls, and returns its results' slots."""
        jaxpr = getattr(closed, "jaxpr", closed)
        slots = dict(zip(jaxpr.invars, arguments, strict=True))
        for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            slots[variable] = self._slot(on_host(value, variable.aval))

        def read(atom: Any) -> int:
            is_literal = isinstance(atom, Literal)
            return self._slot(on_host(atom.val, atom.aval)) if is_literal else slots[atom]

        for equation in jaxpr.eqns:
            inputs, params = list(map(read, equation.invars)), equation.params
            if equation.primitive.name in _CALLS:
                outputs = self._inline(params.get("jaxpr") or params["call_jaxpr"], inputs, steps)
            else:
                outputs = [self._slot() for _ in equation.outvars]
                steps.append(_Step(equation, inputs, outputs))
            slots.update(zip(equation.outvars, outputs, strict=True))
        return list(map(read, jaxpr.outvars))

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        with np.errstate(all="ignore"):
            values = self._run(arguments, self._kernels)
            if self._limits.are_exceeded(values):
                values = self._run(arguments, self._guarded_kernels)
        return [values[slot] for slot in self._results]

    def _run(self, arguments: Sequence[Any], kernels: Sequence[Kernel]) -> list[Any]:
        values = [*arguments, *self._values[len(arguments) :]]
        for kernel, (equation, inputs, outputs) in zip(kernels, self._steps, strict=True):
            result = kernel(*[values[slot] for slot in inputs])
            if equation.primitive.multiple_results:
                for slot, value in zip(outputs, result, strict=True):
                    values[slot] = value
            else:
                values[outputs[0]] = result
        return values

    @functools.cached_property
    def _guarded_kernels(self) -> list[Kernel]:
        kernels = list(self._kernels)
        for at in self._on_host:
            kernels[at] = _guarded(self._steps[at], kernels[at])
        return kernels


def _needed(steps: Sequence[_Step], results: Sequence[int]) -> list[_Step]:
    live, kept = set(results), []
    for step in reversed(steps):
        if step.equation.effects or not live.isdisjoint(step.outputs):
            live.update(step.inputs)
            kept.append(step)
    return kept[::-1]


def _is_known(equation: Any) -> bool:
    """Whether a kernel on the host could stand in, given the types and the parameters."""
    atoms, name = [*equation.invars, *equation.outvars], equation.primitive.name
    return all(is_numeric(it.aval) for it in atoms) and knows_parameters(name, equation.params)


def _computed(equation: Any, in_xla: InXla) -> Kernel | None:
    """A kernel that is XLA's only within the `Limits`."""
    if in_xla is InXla.ARITHMETIC or not _is_known(equation):
        return None
    name, params = equation.primitive.name, equation.params
    inputs, outputs = ([it.aval for it in atoms] for atoms in (equation.invars, equation.outvars))
    found = host_primitives.arithmetic(name, params, inputs, outputs)
    if in_xla is not InXla.CONVOLUTIONS:
        found = found or host_windows.kernel(name, params, inputs, outputs)
    return found or host_indexing.kernel(name, params, inputs)


def _exact(equation: Any, in_xla: InXla, bounded: bool) -> Kernel:
    """A kernel that gives XLA's result at any values."""
    found = None
    if _is_known(equation):
        outputs = [it.aval for it in equation.outvars]
        nested = functools.partial(Stepwise, in_xla=in_xla, bounded=bounded)
        found = host_primitives.movement(equation.primitive.name, equation.params, outputs)
        found = found or control_flow.kernel(equation, nested)
    return found or xla_primitives.kernel(equation, bounded)


def _guarded(step: _Step, computed: Kernel) -> Kernel:
    """`computed` within its limits, and XLA's kernel beyond."""
    limits = Limits((name, at, dtype) for at, (name, _, dtype) in enumerate(step.uses()))
    in_xla = functools.cache(lambda: xla_primitives.kernel(step.equation, bounded=False))

    def kernel(*xs: Any) -> Any:
        values = (*xs, computed(*xs))
        return in_xla()(*xs) if limits.are_exceeded(values) else values[-1]

    return kernel
