"""A `gradvet.catalog.Catalog`, as a library."""

import functools
import itertools
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gradvet._adapters import driver_for
from gradvet._arrays import DTYPE_NAMES, LIBRARY_NAMES, from_numpy, is_differentiable
from gradvet._call import Call
from gradvet._domains import meaning
from gradvet._flat import Flat
from gradvet._function import Function, describe
from gradvet._libraries.calls import Form, Implementation, Op, Step
from gradvet._libraries.catalog import Library
from gradvet._libraries.supplying import FIXED, FREE, Entry, Supplied, stored_arguments, supplied
from gradvet._native import Raised, Unsupported
from gradvet._script.program import Code
from gradvet._script.steps import leaves
from gradvet._script.writer import Writer
from gradvet._tree import Tree
from gradvet.catalog import Arguments, Catalog, Make


class Described(Library):
    """A project's own operators."""

    def __init__(self, name: str, catalog: Catalog) -> None:
        super().__init__(driver_for(catalog._adapter), catalog._version)
        self.name, self._described = name, catalog._descriptions
        if not self._described:
            raise Unsupported(f"the catalog `{name}` has no entry")

    def entries(self) -> Sequence[Entry]:
        return [
            Entry(
                name,
                it.samples is None,
                False,
                it.without_batched_grad,
                it.without_batched_gradgrad,
            )
            for name, it in self._described.items()
        ]

    def implementations(self, op: Op) -> Sequence[Implementation]:
        if op.name not in self._described:
            raise Unsupported("the catalog has no such entry")
        described = self._described[op.name]
        dtypes = [DTYPE_NAMES[name] for name in described.dtypes]
        forms = [Form("function", name) for name in described.aliases]
        return [Implementation(op.name, dtypes, None if op.is_differentiable else (), forms)]

    def samples(self, name: str, dtype: str, seed: int) -> Sequence[Supplied]:
        calls = self._drawn(name, "samples", dtype, seed, list)
        if not calls:
            raise Raised(f"`samples` of the entry `{name}` gives no call")
        return [self._supplied(name, call) for call in calls]

    def refusals(self, name: str, dtype: str, seed: int) -> Sequence[tuple[str, Supplied]]:
        if self._described[name].errors is None:
            return ()
        calls = self._drawn(name, "errors", dtype, seed, dict)
        return [(what, self._supplied(name, call)) for what, call in calls.items()]

    def _drawn(self, name: str, part: str, dtype: str, seed: int, kind: Callable[..., Any]) -> Any:
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        make: Make = functools.partial(self._make, rng, LIBRARY_NAMES[dtype])
        try:
            with self.driver.every_dtype():
                return kind(getattr(self._described[name], part)(make))
        except Exception as error:
            raise Raised(f"`{part}` of the entry `{name}` raises {describe(error)}") from error

    def _make(
        self,
        rng: np.random.Generator,
        tested: str,
        *shape: int,
        low: float = -2.0,
        high: float = 2.0,
        dtype: str | None = None,
    ) -> Any:
        dtype = dtype or tested
        values: Any = rng.uniform(low, high, shape)
        if dtype.startswith("complex"):
            values = values + 1j * rng.uniform(low, high, shape)
        elif "float" not in dtype:
            values = rng.random(shape) < 0.5 if dtype == "bool" else np.floor(values)
        carrier = "float32" if dtype == "bfloat16" else dtype
        return self.driver.adapter.from_numpy(np.asarray(values).astype(carrier), dtype)

    def _supplied(self, name: str, call: Arguments) -> Supplied:
        described, adapter = self._described[name], self.driver.adapter
        given = call if isinstance(call, tuple | list | Mapping) else [call]
        args, kwargs = ((), given) if isinstance(given, Mapping) else (given, {})
        named = dict(Call(described.function, args, kwargs).named_arguments())

        def refuse(parameter: str, value: object) -> None:
            raise Raised(
                f"a sample of the entry `{name}` has a {type(value).__name__} for `{parameter}`, "
                "which cannot be stored: fix it in the function with `functools.partial`"
            )

        def is_array(value: object) -> bool:
            return adapter.is_array(value) and not isinstance(value, float)

        tensors = []
        for parameter, value in named.items():
            wanted = described.domain.get(parameter)
            structure = (meaning(parameter, wanted)[0] if wanted else None) or FREE
            for x in Tree([("", value)], is_array).leaves:
                array = from_numpy(np.asarray(adapter.to_numpy(x)), DTYPE_NAMES[adapter.dtype(x)])
                varies = is_differentiable(array.dtype) and parameter not in described.constant
                tensors.append(
                    (array, varies, structure if is_differentiable(array.dtype) else FIXED)
                )
        return supplied(stored_arguments(named, is_array, refuse), tensors)

    def _call(self, step: Step, function: Any, args: dict[str, Any]) -> Call:
        """The call of the operator's `function`, or of the alias that `step` names."""
        described, form = self._described[step.op.name], step.variant.form
        names = (name for name, _ in Call(described.function, [*args], {}).named_arguments())
        leading = itertools.takewhile(lambda it: it[0] == it[1], zip(args, names, strict=True))
        order = step.op.positional or [name for name, _ in leading]
        if form is not None:
            alias = described.aliases[form.name]
            function = alias.function
            if alias.order is not None:
                # What it does not name, it cannot be given.
                if {*alias.order} != args.keys():
                    raise Unsupported(
                        f"the alias `{form.name}` takes other arguments than the sample"
                    )
                order = alias.order
        keywords = {name: it for name, it in args.items() if name not in order}
        return Call(function, [args[name] for name in order], keywords)

    def _projections(self, step: Step) -> dict[str, Any]:
        domain = self._described[step.op.name].domain
        return {
            name: it
            for name in domain
            if (it := meaning(name, domain[name])[1]) and name in step.sample.args
        }

    def _flat(self, step: Step, function: Callable[..., Any]) -> Flat:
        projections, adapter = self._projections(step), self.driver.adapter

        def dtype(name: str) -> Any:
            return adapter.from_numpy(np.zeros(()), LIBRARY_NAMES[name]).dtype

        def flat(xs: Sequence[Any]) -> list[Any]:
            args = step.sample.bind(xs, dtype)
            args |= {name: project(args[name]) for name, project in projections.items()}
            call = self._call(step, function, args)
            return Tree([("", call.fn(*call.args, **call.kwargs))], adapter.is_array).leaves

        return flat

    def callee(self, step: Step) -> Flat:
        return self._flat(step, self._described[step.op.name].function)

    def reference(self, step: Step) -> Function | None:
        trusted = self._described[step.op.name].reference
        return trusted and self.driver.function(self._flat(step, trusted), self.device)

    def spelled(self, writer: Writer, step: Step, operands: Sequence[Code]) -> str:
        program, args = writer.program, step.sample.bind(operands, LIBRARY_NAMES.__getitem__)
        for name, project in self._projections(step).items():
            args[name] = Code(program.call(program.expression(project), [args[name]]))
        call = self._call(step, self._described[step.op.name].function, args)
        result = Code(program.call(program.expression(call.fn), call.args, call.kwargs))
        return program.call(program.expression(leaves), [result])
