"""A training step of any library that has an adapter."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gradvet._arrays import DTYPE_NAMES, LIBRARY_NAMES, is_differentiable, to_numpy
from gradvet._driver.leaves import Leaves
from gradvet._driver.subject import Subject
from gradvet._flat import replace
from gradvet._native import Unsupported
from gradvet._report import Report
from gradvet._training.job import Job
from gradvet._training.sketches import Arrays
from gradvet._training.step import (
    NO_OUTPUT,
    Place,
    Run,
    Spot,
    Step,
    coarsest,
    output_weights,
    own_loss,
    require_scalar,
)
from gradvet._training.untapped import UntappedStep


@contextlib.contextmanager
def training_step(job: Job) -> Iterator[Step]:
    """The step to check. On leaving, all that it reaches is as it was."""
    __tracebackhide__ = True
    with contextlib.ExitStack() as undo:
        yield AdapterStep(job, Subject(job.driver, Leaves(job.call, job.driver.adapter), undo))


class AdapterStep(UntappedStep):
    """Keeps the parameters on the host. Its wide form has f64 inputs, and keeps every cast."""

    def __init__(self, job: Job, subject: Subject) -> None:
        __tracebackhide__ = True
        self._job, self._subject, self._adapter = job, subject, job.driver.adapter
        self._values = [to_numpy(it.array) for it in subject.inputs]
        self._dtypes = [it.array.dtype for it in subject.inputs]
        self._trained = _trained(subject)
        names = [subject.inputs[at].name for at in self._trained]
        super().__init__(names, subject.skipped, [self._values[at] for at in self._trained])
        self.order = range(len(names))
        ys = self._outputs(self._inputs(self.parameters, wide=False))
        dtypes = [DTYPE_NAMES.get(self._adapter.dtype(y)) for y in ys]
        self.format = coarsest([*dtypes, *(self._dtypes[at] for at in self._trained)])

    def _inputs(self, parameters: Arrays, wide: bool) -> list[Any]:
        pairs = zip(replace(self._values, self._trained, parameters), self._dtypes, strict=True)
        return [self._array(x, _widest(dtype) if wide else dtype) for x, dtype in pairs]

    def _array(self, values: Any, dtype: str) -> Any:
        name = LIBRARY_NAMES[dtype]
        return self._adapter.from_numpy(np.array(values, "f4" if dtype == "bf16" else name), name)

    def _is_floating(self, y: Any) -> bool:
        return self._adapter.is_array(y) and "float" in str(getattr(y, "dtype", "float"))

    def _outputs(self, xs: Sequence[Any]) -> tuple[Any, ...]:
        """The loss, or the floating outputs of which it is a weighted sum."""
        __tracebackhide__ = True
        result, given = self._subject.result(xs), self._job.loss
        loss = own_loss(result) if given is None else given(result)
        if loss is None and given is None:
            ys = tuple(filter(self._is_floating, self._subject.leaves.outputs(result).leaves))
            if not ys:
                raise ValueError(NO_OUTPUT)
            return ys
        require_scalar(
            loss, self._is_floating(loss), "the loss" if given else "the result's `loss`"
        )
        return (loss,)

    def evaluate(self, run: Run, parameters: Arrays, backward: bool) -> Arrays:
        if run.rounding:
            raise Unsupported("an adapter cannot round the result of each operator")
        adapter, xs = self._adapter, self._inputs(parameters, run.is_wide)

        def outputs(*trained: Any) -> tuple[Any, ...]:
            return self._outputs(replace(xs, self._trained, trained))

        trained = [xs[at] for at in self._trained]
        with contextlib.nullcontext() if run.form == "given" else adapter.uncompiled():
            ys, pullback = adapter.vjp(outputs, *trained) if backward else (outputs(*trained), None)
            values = [np.asarray(adapter.to_numpy(y), np.float64) for y in ys]
            weights = [_weights(index, y) for index, y in enumerate(values)]
            loss = sum(np.vdot(w[w != 0], y[w != 0]) for w, y in zip(weights, values, strict=True))
            if pullback is None:
                return [loss]
            pairs = zip(weights, map(adapter.dtype, ys), strict=True)
            seeds = [self._array(w * (run.scale or 1.0), DTYPE_NAMES[name]) for w, name in pairs]
            return [loss, *(np.asarray(adapter.to_numpy(g)) for g in pullback(*seeds))]

    def compute(self, function: Callable[..., Any], *args: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(np, *args)

    def cast(self, parameters: Arrays, wide: bool) -> Arrays:
        if wide:
            return [x.astype(np.result_type(x, np.float64)) for x in parameters]
        pairs = zip(parameters, self._trained, strict=True)
        return [self._adapter.to_numpy(self._array(x, self._dtypes[at])) for x, at in pairs]

    def traits(self) -> dict[str, Any]:
        constants = self.format if self.format in ("f16", "bf16") else None
        return {"constants": constants, "keeps_casts": True}

    def places(self, spots: Sequence[Spot]) -> list[Place]:
        return [Place() for _ in spots]

    def alone(self, call: int, shrink: bool) -> Report:
        raise Unsupported("no part can be run alone")


def _trained(subject: Subject) -> list[int]:
    """The parameters of the modules, or else the arrays in the first argument."""
    names = [name for name, _ in subject.leaves.call.named_arguments()[:1]]
    starts = tuple(name + step for name in names for step in ".[")
    paths = enumerate(subject.leaves.paths)
    first = [at for at, path in paths if path in names or path.startswith(starts)]
    inputs = ((at, subject.inputs[at]) for at in subject.leaves.held or first)
    return [at for at, it in inputs if it.differentiable and 0 not in it.array.shape]


def _widest(dtype: str) -> str:
    return dtype if not is_differentiable(dtype) else "complex128" if "complex" in dtype else "f64"


def _weights(index: int, y: Any) -> Any:
    """A lone number is the loss itself. The logit of a masked class, −inf, gets no weight."""
    if y.size == 1 and index == 0:
        return np.ones(y.shape)
    return np.where(y > -np.inf, output_weights(index, y.size).reshape(y.shape), 0.0)
