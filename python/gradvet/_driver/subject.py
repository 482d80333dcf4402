"""A user's function with its arguments, as the checker's `Function`."""

import contextlib
import dataclasses
import functools
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gradvet._arrays import is_differentiable
from gradvet._call import Call
from gradvet._driver import script
from gradvet._driver.function import AdapterFunction, to_array, to_library
from gradvet._driver.leaves import Leaves, Module
from gradvet._function import Input, Stack, compiles, first_sentence
from gradvet._native import Array, Raised, Unsupported
from gradvet._random_state import RandomState, host_sources
from gradvet._script.writer import Writer

if TYPE_CHECKING:
    from gradvet._driver import Driver


@contextlib.contextmanager
def subject(
    driver: "Driver", call: Call, reference: Callable[..., Any] | None
) -> Iterator["Subject"]:
    """The function to check. On leaving, all that it reaches is as it was."""
    __tracebackhide__ = True
    with contextlib.ExitStack() as undo:
        leaves = Leaves(call, driver.adapter)
        checked = Subject(driver, leaves, undo)
        if reference is not None:
            checked.reference = Subject(driver, _calling(leaves, reference), undo)
        yield checked


def _calling(leaves: Leaves, reference: Callable[..., Any]) -> Leaves:
    """The same leaves for `reference`, which must take the same parameters."""
    twin = Leaves(dataclasses.replace(leaves.call, fn=reference), leaves.adapter)
    modules = []
    for module, places in leaves.modules:
        same = [it.value for it in twin.modules if it.value is module]
        alike = [it.value for it in twin.modules if it.places.keys() == places.keys()]
        if not (same or alike):
            raise ValueError(
                f"`reference` lacks the parameters of the {type(module).__name__}: pass the "
                "module to both functions as an argument"
            )
        modules.append(Module((same or alike)[0], places))
    twin.paths, twin.values, twin.modules = leaves.paths, leaves.values, modules
    return twin


class Subject(AdapterFunction):
    """Calls the user's function on fresh arrays, with the same random state each time."""

    def __init__(self, driver: "Driver", leaves: Leaves, undo: contextlib.ExitStack) -> None:
        __tracebackhide__ = True
        super().__init__(driver, lambda xs: leaves.outputs(self.result(xs)).leaves)
        adapter = driver.adapter
        self.leaves, self.skipped = leaves, list(leaves.skipped)
        self.reference: Subject | None = None
        arrays = [to_array(adapter, x) for x in leaves.values]
        pairs = zip(leaves.paths, arrays, strict=True)
        self.inputs = [Input(path, array, is_differentiable(array.dtype)) for path, array in pairs]
        is_own = adapter.is_compiled(leaves.call.fn)
        ways = (way for ways in driver.compilers().values() for way in ways)
        self.compilers = [way._replace(is_own=is_own) for way in ways]
        self._random = RandomState(host_sources(leaves.call.reachable()))
        undo.callback(self._random.restore)
        self.draws = False
        """Whether the function draws from the library's global generator."""
        # The user's own exception comes through here.
        first, second = (
            leaves.outputs(self.result([to_library(adapter, it) for it in arrays])) for _ in "12"
        )
        self.output_paths = first.paths
        self.draws = driver.has("seed") and self._bits(first.leaves) != self._bits(second.leaves)
        if self.draws:
            undo.callback(adapter.seed, secrets.randbits(31))
        self._random.note_use()

    def _bits(self, ys: Sequence[Any]) -> list[bytes]:
        return [to_array(self.driver.adapter, y).memory().tobytes() for y in ys]

    def result(self, xs: Sequence[Any]) -> Any:
        """What the function returns for these inputs."""
        __tracebackhide__ = True
        self._random.rewind()
        if self.draws:
            self.driver.adapter.seed(0)
        return self.leaves.run(xs)

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        is_batched = any(transform.kind == "vmap" for transform in stack)
        if self.draws and (is_batched or compiles(stack)):
            raise Unsupported("the function draws other random numbers under this transform")
        pairs = zip(inputs, self.inputs, strict=False)
        if self.draws and any(array.dtype != given.array.dtype for array, given in pairs):
            raise Unsupported("the function draws other random numbers in another dtype")
        for at in () if is_batched else self.leaves.held:
            if inputs[at].shape != self.inputs[at].array.shape:
                raise Raised(f"`{self.inputs[at].name}` is a parameter, and keeps its shape")
        return super().evaluate(stack, inputs)

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        known = super().refusal(error, stack)
        # A function has never claimed to support batching, and a library's rules have gaps.
        if known is None and any(transform.batches for transform in stack):
            return f"{self.driver.title} cannot batch this function: {first_sentence(error)}"
        return known

    def output_name(self, index: int) -> str | None:
        return self.output_paths[index] if index < len(self.output_paths) else None

    def origin(self, finding: Mapping[str, Any]) -> str:
        """The script of a finding."""
        return Writer(finding, self.driver.adapter, functools.partial(script.body, self)).text()
