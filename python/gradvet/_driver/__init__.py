"""All that gradvet does with a library, built from the parts of its adapter.

PyTorch and JAX refine this driver: gradvet knows their compilers, state and operators.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from gradvet._call import Call
from gradvet._conformance import require_sound
from gradvet._driver.function import AdapterFunction
from gradvet._driver.leaves import Leaves
from gradvet._driver.subject import subject
from gradvet._flat import Flat
from gradvet._function import Compiler, Function, Stack
from gradvet._native import Unsupported
from gradvet._script.writer import Body, Writer
from gradvet.adapter import Adapter

if TYPE_CHECKING:
    from gradvet._libraries.catalog import Library
    from gradvet._training.job import Job
    from gradvet._training.step import Step


class Driver:
    """One library."""

    survives_bad_indices = False
    """Whether an index out of bounds never ends the process."""
    compiles_each_shape = False
    has_taps = False
    """Whether a training step sees the tensors between modules."""

    def __init__(self, adapter: Adapter[Any], name: str, title: str | None = None) -> None:
        self.adapter, self.name, self.title = adapter, name, title or name

    def has(self, part: str) -> bool:
        """Whether the adapter gives this optional part."""
        return getattr(type(self.adapter), part) is not getattr(Adapter, part)

    def own_array(self, call: Call) -> str | None:
        """The path of an array or a module in `call` that can only be of this library."""
        leaves = Leaves(call, self.adapter)
        pairs = zip(leaves.paths, leaves.values, strict=True)
        own = (path for path, x in pairs if not isinstance(x, np.ndarray | np.generic | float))
        return next(own, None)

    def takes(self, call: Call) -> bool:
        """Whether it finds anything to differentiate in a call that no library owns."""
        return bool(Leaves(call, self.adapter).paths)

    def takes_floats(self) -> bool:
        """Whether a Python float is an input like any other."""
        return self.adapter.is_array(0.5)

    def is_model(self, call: Call) -> bool:
        """Whether a module is called."""
        return self.adapter.parameters(call.owner) is not None

    def parameter_sizes(self, call: Call) -> list[int]:
        """The number of elements of each trainable parameter, if a module is called."""
        parameters = self.adapter.parameters(call.owner) or {}
        return [self.adapter.to_numpy(x).size for x in parameters.values()]

    def subject(
        self, call: Call, reference: Callable[..., Any] | None
    ) -> AbstractContextManager[Any]:
        """The function to check. On leaving, all that it reaches is as it was."""
        require_sound(self)
        return subject(self, call, reference)

    def training_step(self, job: "Job") -> AbstractContextManager["Step"]:
        """The step to check. On leaving, all that it reaches is as it was."""
        from gradvet._driver.step import training_step

        require_sound(self)
        return training_step(job)

    def library_part(self, stack: Stack) -> str | None:
        """What of the library is at fault, if a function is wrong under `stack` and no other."""
        return None

    def experiments(self) -> ModuleType | None:
        """The ways to watch and to change a call, which tell where a fault lies."""
        return None

    def compilers(self) -> Mapping[str, Sequence[Compiler]]:
        """The ways to compile, by the names that `--compiler` takes."""
        whole = Compiler(["compile"], takes_gradients=True)
        return {"compile": [whole]} if self.has("compile") else {}

    def require_compiler(self, name: str) -> None:
        """Raises `Unsupported`, with what to install, if that compiler cannot run here."""

    def require_device(self, device: str) -> None:
        """Raises `Unsupported` unless `function` can run on `device`."""
        raise Unsupported(f"the adapter of {self.title} has no device `{device}`")

    def every_dtype(self) -> AbstractContextManager[object]:
        """A scope in which the adapter makes arrays of all the dtypes that the library has."""
        return contextlib.nullcontext()

    def function(self, flat: Flat, device: str | None) -> Function:
        """A function without state, such as an operator."""
        return AdapterFunction(self, flat)

    def writer(self, finding: Mapping[str, Any], body: Body, device: str | None) -> Writer:
        """What writes the script of a finding on such a function."""
        return Writer(finding, self.adapter, body)

    def library(self) -> "Library":
        """The library's own operators, for the suite."""
        raise Unsupported(
            f"gradvet has no table of the operators of {self.title}. Describe them with "
            "`gradvet.catalog`, and run `gradvet suite MODULE:NAME`"
        )

    def survives_fork(self) -> bool:
        """Whether a child of this process could use the library."""
        return False

    def settings(self) -> Any:
        """The state of the library that changes what a function computes."""
        return None

    def take_on(self, settings: Any, scope: contextlib.ExitStack) -> None:
        """Applies `settings` in a new process, for as long as `scope` lasts."""
