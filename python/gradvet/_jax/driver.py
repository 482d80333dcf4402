"""What gradvet knows of JAX beyond its adapter."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from types import ModuleType
from typing import Any

import jax

from gradvet._call import Call
from gradvet._driver import Driver
from gradvet._flat import Flat
from gradvet._function import Compiler, describe
from gradvet._jax.function import JIT, JaxFunction, device_named, x64
from gradvet._jax.kinds import is_floating, is_module, is_number
from gradvet._jax.leaves import Leaves
from gradvet._jax.script import JaxWriter
from gradvet._jax.subject import subject
from gradvet._native import Unsupported
from gradvet._script.writer import Body, Writer


class JaxDriver(Driver):
    """Traces each function once, and knows Flax, equinox and sharding."""

    survives_bad_indices = True
    compiles_each_shape = True

    def own_array(self, call: Call) -> str | None:
        leaves = call.arguments(lambda _: False).others
        own = (path for path, it in leaves if any(map(self.adapter.is_array, jax.tree.leaves(it))))
        return next(own, None)

    def takes(self, call: Call) -> bool:
        leaves = Leaves(call)
        found = any(is_floating(value) or is_number(value) for value in leaves.values)
        return found or bool(leaves.locked_away())

    def takes_floats(self) -> bool:
        return True

    def is_model(self, call: Call) -> bool:
        return is_module(call.fn)

    def parameter_sizes(self, call: Call) -> list[int]:
        if not is_module(call.fn):
            return []
        leaves = Leaves(call)
        own = (leaves.values[index] for index in leaves.own if index not in leaves.state)
        return [value.size for value in own if is_floating(value)]

    def subject(
        self, call: Call, reference: Callable[..., Any] | None
    ) -> AbstractContextManager[Any]:
        return subject(call, reference)

    def training_step(self, job: Any) -> AbstractContextManager[Any]:
        from gradvet._jax.training.step import training_step

        return training_step(job)

    def experiments(self) -> ModuleType:
        return import_module("gradvet._jax.experiments")

    def compilers(self) -> Mapping[str, Sequence[Compiler]]:
        return {"jit": [JIT]}

    def require_device(self, device: str) -> None:
        try:
            device_named(device)
        except (RuntimeError, IndexError, ValueError) as error:
            raise Unsupported(f"JAX has no device `{device}` here: {describe(error)}") from error

    def every_dtype(self) -> AbstractContextManager[object]:
        return x64(True)

    def function(self, flat: Flat, device: str | None) -> JaxFunction:
        return JaxFunction(flat, device_named(device))

    def writer(self, finding: Mapping[str, Any], body: Body, device: str | None) -> Writer:
        writer = JaxWriter(finding, body)
        platform = device_named(device).platform
        writer.program.add(f'jax.config.update("jax_platform_name", "{platform}")')
        return writer

    def library(self) -> Any:
        from gradvet._libraries.jax_library import JaxLibrary

        return JaxLibrary(self)

    def settings(self) -> dict[str, Any]:
        values = jax.config.values.items()
        return {name: it for name, it in values if isinstance(it, bool | int | float | str)}

    def take_on(self, settings: Any, scope: contextlib.ExitStack) -> None:
        for name, value in jax.config.values.items():
            if settings.get(name, value) != value:
                jax.config.update(name, settings[name])
