"""Runs a JAX model in each of its forms. It has no taps: its faults are found among its rules."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from gradvet._arrays import DTYPE_NAMES
from gradvet._function import first_sentence
from gradvet._jax.function import x64
from gradvet._jax.training.model import Model
from gradvet._jax.training.rewriting import Bypassing, Widening, body_of, equations, opened
from gradvet._jax.training.rules import Rule, call_of, rule_of, rules_in
from gradvet._native import Halt, Unsupported
from gradvet._report import Report
from gradvet._training.job import Job
from gradvet._training.sketches import Arrays
from gradvet._training.step import NO_ROOM, Place, Run, Spot, Step, coarsest
from gradvet._training.untapped import UntappedStep


@contextlib.contextmanager
def training_step(job: Job) -> Iterator[Step]:
    """The step to check. On leaving, all that it reaches is as it was."""
    with (
        contextlib.ExitStack() as undo,
        jax.debug_key_reuse(False),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
    ):
        yield JaxStep(job, Model(job.call, job.loss, undo))


class JaxStep(UntappedStep):
    """Traces the loss once, and compiles each form of it when that is first needed."""

    def __init__(self, job: Job, model: Model) -> None:
        __tracebackhide__ = True
        super().__init__(model.names, model.skipped, model.parameters)
        self._job, self._model = job, model
        self._program: Any = None
        self._untraceable = ""
        try:
            self._program = jax.make_jaxpr(model)(self.parameters)
        except Exception as error:
            self._untraceable = first_sentence(error)
            # What the user's own call raises comes through.
            model(self.parameters)
        self._rules: list[Rule] = rules_in(self._program) if self._program else []
        self.order = _order_of_use(self._program, len(self.names))
        dtypes: set[object] = {x.dtype for x in self.parameters}
        for equation in equations(self._program) if self._program else ():
            dtypes |= {getattr(atom.aval, "dtype", None) for atom in equation.outvars}
        self.format = coarsest(DTYPE_NAMES.get(str(dtype)) for dtype in dtypes)
        self._compiled: dict[object, Callable[..., Any]] = {}

    def compute(self, function: Callable[..., Any], *args: Any) -> Any:
        with x64(True):
            return _jitted(function)(*args)

    def cast(self, parameters: Arrays, wide: bool) -> Arrays:
        with x64(True):
            if wide:
                return list(map(Widening().value, parameters))
            return [y.astype(x.dtype) for x, y in zip(self.parameters, parameters, strict=True)]

    def evaluate(self, run: Run, parameters: Arrays, backward: bool) -> Arrays:
        """The loss, and then the gradients."""
        bypassed = frozenset(self._rules[site] for site in run.bypassed if backward)
        key = run.is_wide, backward, bypassed, *(run.rounding or {}).values()
        try:
            if key not in self._compiled:
                self._compiled[key] = self._compile(run, bypassed, backward)
            with x64(run.is_wide):
                results: Arrays = self._compiled[key](list(parameters), run.scale or 1.0)
                return jax.block_until_ready(results)  # type: ignore[no-any-return]
        except Exception as error:
            if run.is_wide and "RESOURCE_EXHAUSTED" in str(error):
                raise Halt(NO_ROOM) from MemoryError(NO_ROOM)
            raise

    def _compile(self, run: Run, bypassed: frozenset[Rule], backward: bool) -> Callable[..., Any]:
        def mended(parameters: Arrays) -> Any:
            rewriter = Bypassing(lambda equation: rule_of(equation) in bypassed)
            return rewriter.run(self._program, parameters)[0]

        def step(parameters: Arrays, scale: Any) -> Arrays:
            if not backward:
                return [self._model(parameters)]
            loss, pull_back = jax.vjp(mended if bypassed else self._model, parameters)
            # JAX's gradient in a complex number is the conjugate of the real one.
            return [loss, *(g.conj() for g in pull_back(jnp.asarray(scale, loss.dtype))[0])]

        if not run.is_wide:
            return jax.jit(step) if self._program else step
        if self._program is None:
            raise Unsupported(f"it cannot be traced: {self._untraceable}")
        traced = jax.make_jaxpr(step)(self.parameters, np.float32(1))
        rewriter = Widening(**run.rounding or {})
        return jax.jit(lambda xs, scale: rewriter.run(traced, [*xs, jnp.float64(scale)]))

    def traits(self) -> dict[str, Any]:
        constants = self.format if self.format in ("f16", "bf16") else None
        return {"rules": len(self._rules), "constants": constants}

    def places(self, spots: Sequence[Spot]) -> list[Place]:
        def place(kind: str, number: int) -> Place:
            if kind != "site":
                return Place()
            rule = self._rules[number]
            cut = "`stop_gradient`" if rule.kind == "stop_gradient" else None
            return Place(rule.location, number, cut)

        return [place(*spot) for spot in spots]

    def alone(self, call: int, shrink: bool) -> Report:
        part = call_of(self._rules[call], lambda: self._model(self.parameters))
        if part is None:
            raise Unsupported("the rule is not called on concrete arrays")
        return self._job.alone(part, shrink, 0.0)


@functools.cache
def _jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(functools.partial(function, jnp))


def _order_of_use(program: Any, count: int) -> list[int]:
    """The parameters, in the order in which the forward pass first takes them."""

    def uses(inner: Any, targets: dict[Any, int]) -> Iterator[int]:
        for equation in opened(inner).eqns:
            taken = [None if isinstance(x, Literal) else targets.get(x) for x in equation.invars]
            if (body := body_of(equation)) is not None:
                pairs = zip(opened(body).invars, taken, strict=True)
                yield from uses(body, {x: target for x, target in pairs if target is not None})
            elif equation.primitive.name in ("convert_element_type", "copy", "copy_p"):
                # Modules cast all their parameters before they use any.
                targets.update((equation.outvars[0], it) for it in taken if it is not None)
            else:
                yield from (target for target in taken if target is not None)

    used = uses(program, {x: i for i, x in enumerate(opened(program).invars)}) if program else ()
    return list(dict.fromkeys([*used, *range(count)]))
