"""The `Library` trait of `gradvet-catalog`, in Python."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from gradvet import _versions
from gradvet._arrays import is_differentiable
from gradvet._driver import Driver
from gradvet._flat import Flat
from gradvet._function import Function, Input
from gradvet._libraries.calls import (
    Chain,
    Form,
    Implementation,
    Op,
    Sample,
    Step,
    Variant,
    read_chain,
    read_form,
    read_op,
    read_step,
)
from gradvet._libraries.supplying import Entry, Supplied
from gradvet._native import Array, Unsupported
from gradvet._script.program import Code
from gradvet._script.writer import Writer

_EVERY_COMPILER = "all"


class Library(ABC):
    """The native module calls the methods that end in `_json`."""

    def __init__(self, driver: Driver, version: str | None = None) -> None:
        self.driver, self.name = driver, driver.name
        self.version = _versions.of(driver.name) if version is None else version
        self.device: str | None = None
        self._compilers: Sequence[str] = ()

    @abstractmethod
    def implementations(self, op: Op) -> Sequence[Implementation]:
        """The implementations, the main one first. Raises `Unsupported` if there is none."""

    @abstractmethod
    def callee(self, step: Step) -> Flat:
        """The call, as a function of the sample's tensors."""

    def spelled(self, writer: Writer, step: Step, operands: Sequence[Code]) -> str:
        """Code that gives the outputs of `step` in a list."""
        raise Unsupported("the library writes no scripts")

    def function(self, chain: Chain) -> Function:
        """What the checker calls."""
        return self.driver.function(chain.flat(self.callee), self.device)

    def lines(self, writer: Writer, chain: Chain) -> list[str]:
        """The body of `f(xs)` in a script."""

        def codes(operands: Sequence[tuple[int, int]]) -> list[Code]:
            return [Code(f"xs[{at}]" if step < 0 else f"t{step}[{at}]") for step, at in operands]

        steps = enumerate(zip(chain.steps, chain.operands, strict=True))
        lines = [f"t{at} = {self.spelled(writer, it, codes(xs))}" for at, (it, xs) in steps]
        return [*lines, f"return [{', '.join(codes(chain.outputs)) or '*t0'}]"]

    def catalog(self, name: str) -> "Library":
        """One of the library's own catalogs."""
        raise Unsupported(f"{self.name} has no catalog `{name}`")

    def entries(self) -> Sequence[Entry] | None:
        """The operators, unless they are those of gradvet's catalog."""
        return None

    def samples(self, name: str, dtype: str, seed: int) -> Sequence[Supplied]:
        """The valid calls of one of the `entries`."""
        return ()

    def refusals(self, name: str, dtype: str, seed: int) -> Sequence[tuple[str, Supplied]]:
        """The invalid calls of one of the `entries`, each after what is wrong with it."""
        return ()

    def reference(self, step: Step) -> Function | None:
        """The trusted function for one of the `entries`."""
        return None

    def exemption(self, name: str, dtype: str, check: str) -> str | None:
        """Why the library's own tests leave this one out, if they do."""
        return None

    def own_checks(self) -> Sequence[str]:
        """The checks that run only for this library. Any but "compiled" needs `run_check`."""
        return ["compiled"] if self._compilers else []

    def run_check(
        self, check: str, step: Step, inputs: Sequence[Input], aliases: Sequence[Form], seed: int
    ) -> Mapping[str, Any]:
        """A `gradvet_catalog::OwnResult`, in its stored form. The `aliases` fit the sample."""
        raise Unsupported(f"the library has no check `{check}`")

    def decompositions(self) -> Sequence[str]:
        """The name of every decomposition that the library has."""
        return ()

    def configured(
        self, catalog: str | None, device: str | None, compiler: str | None
    ) -> "Library":
        """The library under a run's settings. Raises `Unsupported` if it cannot meet them."""
        known = [*self.driver.compilers()]
        if compiler not in (None, _EVERY_COMPILER, *known):
            listed = ", ".join(known) or "none"
            raise Unsupported(f"{self.name} has no compiler `{compiler}`; it has {listed}")
        library = copy.copy(self) if catalog is None else self.catalog(catalog)
        library.device = device
        library._compilers = [name for name in known if compiler in (name, _EVERY_COMPILER)]
        if device is not None:
            self.driver.require_device(device)
        for name in library._compilers:
            self.driver.require_compiler(name)
        return library

    def entries_json(self) -> str:
        entries = self.entries()
        return json.dumps(entries if entries is None else [entry._asdict() for entry in entries])

    def implementations_json(self, op: str) -> str:
        return json.dumps([_stored(found) for found in self.implementations(read_op(op))])

    def function_json(self, op: str, variant: str, sample: str) -> Function:
        step = read_step(op, variant, sample)
        function = self._compilable(Chain.of(step))
        function.constant_outputs = [*function.constant_outputs, *step.op.constant_outputs]
        return function

    def reference_json(self, op: str, variant: str, sample: str) -> Function | None:
        return self.reference(read_step(op, variant, sample))

    def program_json(self, program: str) -> Function:
        return self._compilable(read_chain(program))

    def _compilable(self, chain: Chain) -> Function:
        function, ways = self.function(chain), self.driver.compilers()
        function.compilers = [way for name in self._compilers for way in ways[name]]
        function.constant_inputs = chain.constant_inputs()
        return function

    def script_json(self, program: str, finding: Mapping[str, Any]) -> str:
        chain = read_chain(program)
        plain = [
            step._replace(variant=Variant(step.variant.implementation)) for step in chain.steps
        ]

        def body(writer: Writer, name: str) -> list[str] | None:
            if name == "f":
                return self.lines(writer, chain)
            is_form = finding["claim"] == "counterpart"
            return self.lines(writer, chain._replace(steps=plain)) if is_form else None

        return self.driver.writer(finding, body, self.device).text()

    def run_check_json(
        self,
        check: str,
        op: str,
        sample: str,
        inputs: list[tuple[str, Array, bool]],
        aliases: str,
        seed: int,
    ) -> str:
        given, forms = list(map(Input._make, inputs)), list(map(read_form, json.loads(aliases)))
        step = Step(read_op(op), Variant(), Sample(sample))
        return json.dumps(self.run_check(check, step, given, forms, seed))


def _stored(found: Implementation) -> dict[str, Any]:
    backward = found.backward_dtypes
    return {
        "name": found.name,
        "dtypes": list(found.dtypes),
        "backward_dtypes": list(
            filter(is_differentiable, found.dtypes) if backward is None else backward
        ),
        "forms": [{**form.stored, "kind": form.kind, "name": form.name} for form in found.forms],
    }
