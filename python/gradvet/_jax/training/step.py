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
from gradvet._jax.training import sketches
from gradvet._jax.training.model import Model
from gradvet._jax.training.rewriting import Bypassing, Widening, body_of, equations, opened
from gradvet._jax.training.rules import Rule, call_of, rule_of, rules_in
from gradvet._native import Halt, Unsupported
from gradvet._report import Report
from gradvet._training.job import Job
from gradvet._training.step import NO_ROOM, Gradient, Place, Run, Spot, Step, Summary, coarsest

Arrays = list[jax.Array]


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


class JaxStep(Step):
    """Traces the loss once, and compiles each form of it when that is first needed."""

    def __init__(self, job: Job, model: Model) -> None:
        __tracebackhide__ = True
        super().__init__(model.names, model.skipped)
        self._job, self._model, self._parameters = job, model, model.parameters
        self._program: Any = None
        self._untraceable = ""
        try:
            self._program = jax.make_jaxpr(model)(self._parameters)
        except Exception as error:
            self._untraceable = first_sentence(error)
            # What the user's own call raises comes through.
            model(self._parameters)
        self._rules: list[Rule] = rules_in(self._program) if self._program else []
        self._order = _order_of_use(self._program, len(self.names))
        dtypes: set[object] = {x.dtype for x in self._parameters}
        for equation in equations(self._program) if self._program else ():
            dtypes |= {getattr(atom.aval, "dtype", None) for atom in equation.outvars}
        self._format = coarsest(DTYPE_NAMES.get(str(dtype)) for dtype in dtypes)
        self._gradients: Arrays = []
        self._compiled: dict[object, Callable[..., Any]] = {}

    @functools.cached_property
    def _factors(self) -> list[Any]:
        return sketches.factors(self._parameters)

    @functools.cached_property
    def _magnitudes(self) -> list[float]:
        with x64(True):
            return list(map(float, np.asarray(sketches.magnitudes(self._parameters))))

    def gradient(self, run: Run) -> Gradient:
        if run.tapped:
            raise Unsupported("a JAX program has no taps")
        loss, *gradients = self._evaluate(run, self._moved(run), backward=True)
        self._gradients = gradients if run == Run() else self._gradients
        with x64(True):
            found = np.asarray(sketches.sketches(gradients, *self._factors)) / (run.scale or 1.0)
        # JAX gives zeros where PyTorch gives no gradient at all.
        rows: list[list[float]] = [each.ravel().tolist() if each.any() else [] for each in found]
        summaries = [Summary(t, self._magnitudes[t], rows[t], t) for t in self._order]
        return float(loss), self._format, summaries

    def loss(self, run: Run) -> tuple[float, list[float]]:
        moved, taken = self._moved(run), []
        for lengths in (move.lengths for move in run.moves if move.mix is None):
            with x64(True):
                products = np.asarray(sketches.products(moved, self._parameters, self._gradients))
            taken = [float(products[target]) for target in sorted(lengths)]
        return float(self._evaluate(run, moved, backward=False)[0]), taken

    def _moved(self, run: Run) -> Arrays:
        """The parameters of `run`."""
        moved = self._parameters
        with x64(True):
            moved = list(map(Widening().value, moved)) if run.moves or run.is_wide else moved
            for mix, lengths in run.moves:
                each = np.array([lengths.get(target, 0.0) for target in range(len(moved))])
                if mix is None:
                    moved = sketches.along(moved, self._gradients, each)
                else:
                    moved = sketches.shifted(moved, *self._factors, mix, each)
            if run.moves and (run.follows or not run.is_wide):
                moved = [y.astype(x.dtype) for x, y in zip(self._parameters, moved, strict=True)]
            return list(map(Widening().value, moved)) if run.is_wide else moved

    def _evaluate(self, run: Run, parameters: Arrays, backward: bool) -> Arrays:
        """The loss, and then the gradients."""
        bypassed = frozenset(self._rules[site] for site in run.bypassed if backward)
        key = run.is_wide, backward, bypassed, *(run.rounding or {}).values()
        try:
            if key not in self._compiled:
                self._compiled[key] = self._compile(run, bypassed, backward)
            with x64(run.is_wide):
                results: Arrays = self._compiled[key](parameters, run.scale or 1.0)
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
            return [loss, *pull_back(jnp.asarray(scale, loss.dtype))[0]]

        if not run.is_wide:
            return jax.jit(step) if self._program else step
        if self._program is None:
            raise Unsupported(f"it cannot be traced: {self._untraceable}")
        traced = jax.make_jaxpr(step)(self._parameters, np.float32(1))
        rewriter = Widening(**run.rounding or {})
        return jax.jit(lambda xs, scale: rewriter.run(traced, [*xs, jnp.float64(scale)]))

    def traits(self) -> dict[str, Any]:
        constants = self._format if self._format in ("f16", "bf16") else None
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
        part = call_of(self._rules[call], lambda: self._model(self._parameters))
        if part is None:
            raise Unsupported("the rule is not called on concrete arrays")
        return self._job.alone(part, shrink, 0.0)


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
