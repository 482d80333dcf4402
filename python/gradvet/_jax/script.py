"""Writes a finding on a JAX function as a standalone script."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax

from gradvet._arrays import LIBRARY_NAMES
from gradvet._call import Call
from gradvet._function import Stack
from gradvet._jax import script_steps as jax_steps
from gradvet._jax.function import WIDE, is_key, to_array
from gradvet._native import Array
from gradvet._script import steps
from gradvet._script.program import Code, Program
from gradvet._script.writer import Writer
from gradvet._tree import Tree


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a script needs besides the finding."""

    call: Call
    arguments: Tree
    reference: Callable[..., Any] | None = None

    def __call__(self, finding: Mapping[str, Any]) -> str:
        return _JaxWriter(finding, self).text()


class _JaxWriter(Writer):
    def __init__(self, finding: Mapping[str, Any], origin: Origin) -> None:
        super().__init__(finding)
        self._origin = origin
        self.program.module("jax")
        wide = any(array.dtype in WIDE for array in self.arrays)
        if wide or self.widens:
            self.program.add('jax.config.update("jax_enable_x64", True)')

    def helper(self, name: str) -> str:
        return self.program.expression(getattr(jax_steps, name))

    def tensor(self, array: Array, dtype: str, index: int) -> str:
        code = f'jax.numpy.array({self.values(array.contiguous())}, "{LIBRARY_NAMES[dtype]}")'
        return f"{code}.reshape({array.shape})" if 0 in array.shape else code

    def special(self, program: Program, value: Any, name: str) -> str | None:
        if is_key(value):
            return program.call("jax.random.wrap_key_data", [jax.random.key_data(value)])
        if isinstance(value, jax.Array):
            array = to_array(value)
            return self.tensor(array, array.dtype, 0)
        if isinstance(value, jax.custom_vjp):
            return self._custom(program, value, name, "defvjp", [value.fwd, value.bwd])
        if isinstance(value, jax.custom_jvp):
            return self._custom(program, value, name, "defjvp", [value.jvp])
        if isinstance(value, jax.custom_batching.custom_vmap):
            return self._custom(program, value, name, "def_vmap", [value.vmap_rule])
        # The script runs eagerly, so a jitted function stands for itself.
        jitted = hasattr(value, "lower") and hasattr(value, "__wrapped__")
        return program.expression(value.__wrapped__, name) if jitted else None

    def _custom(
        self, program: Program, value: Any, name: str, define: str, rules: list[Any]
    ) -> str:
        own = program.claim(value, name or getattr(value, "__name__", "custom"))
        kind = type(value).__name__
        wrap = "jax.custom_batching.custom_vmap" if kind == "custom_vmap" else f"jax.{kind}"
        static = getattr(value, "nondiff_argnums", ())
        body = Code(program.expression(value.fun, f"{own}_body"))
        program.add(f"{own} = {program.call(wrap, [body, *[tuple(static)] * bool(static)])}")
        zeros = {"symbolic_zeros": True} if getattr(value, "symbolic_zeros", False) else {}
        program.add(program.call(f"{own}.{define}", rules, zeros))
        return own

    def define(self, name: str) -> bool:
        call, arguments, program = self._origin.call, self._origin.arguments, self.program
        fn = call.fn if name == "f" else self._origin.reference
        if fn is None:
            return False
        roots = arguments.rebuild([Code(f"xs[{i}]") for i in range(len(arguments.leaves))])
        kwargs = dict(zip(call.kwargs, roots[len(call.args) :], strict=True))
        result = program.call(program.expression(fn), roots[: len(call.args)], kwargs)
        program.add(f"def {name}(xs):\n    return {program.expression(steps.leaves)}({result})")
        return True

    def transformed(self, f: str, stack: Stack) -> str:
        for transform in stack:
            options = transform._asdict()
            del options["kind"]
            chosen = {key: value for key, value in options.items() if value not in ((), "once", 0)}
            helper = getattr(jax_steps, transform.kind, None)
            f = self.step(helper, f, **chosen) if helper else self.rewired(f, transform)
        return f
