"""Writes a finding on a JAX function as a standalone script."""

import dataclasses
import functools
import operator
import re
from collections.abc import Mapping, Sequence
from types import MethodType
from typing import Any, NamedTuple

from gradvet._arrays import LIBRARY_NAMES
from gradvet._call import Call
from gradvet._jax import script_steps as jax_steps
from gradvet._jax.adapter import JAX
from gradvet._jax.flax_modules import (
    is_bound_linen,
    is_nnx,
)
from gradvet._jax.function import WIDE
from gradvet._jax.kinds import is_ref, is_structured
from gradvet._jax.leaves import Leaves, is_weak, open_argument
from gradvet._jax.nodes import open_node
from gradvet._jax.placement import constraint, home, is_explicit
from gradvet._jax.results import Results
from gradvet._jax.script_values import write_value
from gradvet._native import Array
from gradvet._script import steps
from gradvet._script.program import Code, Program
from gradvet._script.writer import Body, Writer
from gradvet._tree import Node


class Side(NamedTuple):
    """The function or its reference."""

    call: Call
    positions: Sequence[int]
    """The leaf that each input replaces."""
    results: Results


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a script needs besides the finding."""

    f: Side
    reference: Side | None

    def __call__(self, finding: Mapping[str, Any]) -> str:
        return _CallWriter(finding, self).text()


class JaxWriter(Writer):
    """Writes JAX's own values."""

    def __init__(self, finding: Mapping[str, Any], body: Body) -> None:
        super().__init__(finding, JAX, body)
        self.program.module("jax")
        wide = any(array.dtype in WIDE for array in self.arrays)
        if wide or self.widens:
            self.program.add('jax.config.update("jax_enable_x64", True)')

    def tensor(self, array: Array, dtype: str, index: int) -> str:
        code = f'jax.numpy.array({self.values(array.contiguous())}, "{LIBRARY_NAMES[dtype]}")'
        return f"{code}.reshape({array.shape})" if 0 in array.shape else code

    def special(self, program: Program, value: Any, name: str) -> str | None:
        return write_value(program, value, name, lambda array: self.tensor(array, array.dtype, 0))


class _CallWriter(JaxWriter):
    def __init__(self, finding: Mapping[str, Any], origin: Origin) -> None:
        super().__init__(finding, lambda _, name: self._lines(name))
        self._origin = origin

    def _piece(self, name: str) -> str:
        return self.program.expression(getattr(jax_steps, name))

    def _lines(self, name: str) -> list[str] | None:
        side = self._origin.f if name == "f" else self._origin.reference
        if side is None:
            return None
        program, leaves = self.program, Leaves(side.call, self._open)
        values = list(leaves.contents)
        arrays = [*values, *side.results.arrays]
        if any(map(is_explicit, arrays)):
            program.add(program.call("jax.set_mesh", [home(arrays).mesh]))
        for index, position in enumerate(side.positions):
            values[position] = self._standing_for(values[position], Code(f"xs[{index}]"))
        for position in (i for i, value in enumerate(leaves.values) if is_ref(value)):
            values[position] = Code(program.call("jax.new_ref", [values[position]]))
        fn, roots = leaves.rebuild(values)
        count = len(side.call.args)
        kwargs = dict(zip(side.call.kwargs, roots[count:], strict=True))
        result = program.call(program.expression(fn), roots[:count], kwargs)
        outputs = self._outputs(side.results)
        if any(map(is_explicit, side.results.arrays)):
            outputs = f"[jax.sharding.reshard(y, jax.sharding.PartitionSpec()) for y in {outputs}]"
        return [f"output = {result}", f"return {outputs}"]

    def _standing_for(self, given: Any, x: Code) -> Code:
        if is_weak(given):
            x = Code(self.program.call(self._piece("weak"), [x]))
        how = constraint(given)
        if how is None:
            return x
        return Code(self.program.call(self.program.expression(how[0]), [x, how[1]]))

    def _open(self, value: Any) -> Node | None:
        """Opens as the check did, but assembles code, unless `Program` can write the result."""
        node = open_argument(value)
        if node is None or isinstance(value, tuple | list | dict):
            return node
        if dataclasses.is_dataclass(value) and not (is_nnx(value) or is_bound_linen(value)):
            return node
        return node._replace(assemble=functools.partial(self._assembled, value, node))

    def _assembled(self, value: Any, node: Node, children: list[Any]) -> Any:
        program = self.program
        if is_bound_linen(value):
            return Code(program.call(f"{program.expression(value.unbind()[0])}.bind", children))
        if isinstance(value, MethodType):
            return Code(f"{program.expression(children[0])}.{value.__name__}")
        if isinstance(value, functools.partial) and not is_structured(value):
            partial = f"{program.module('functools')}.partial"
            return Code(program.call(partial, [*children, *value.args], value.keywords))
        if is_structured(value):
            helper = self._piece("with_variables" if is_nnx(value) else "with_children")
            return Code(program.call(helper, [value, children]))
        if open_node(value) is not None:
            return node.assemble(children)
        holder = program.expression(value)
        if not holder.isidentifier():
            code, holder = holder, program.claim(value, "holder")
            program.add(f"{holder} = {code}")
        old = [Code(holder + step) for step in node.steps]
        return Code(program.call(self._piece("with_parts"), [Code(holder), old, children]))

    def _outputs(self, results: Results) -> str:
        """Code that lists the arrays in `output`. How many there are may depend on the sizes."""
        found = steps.leaves(results.result)
        if len(found) == len(results.arrays) and all(map(operator.is_, found, results.arrays)):
            return f"{self.program.expression(steps.leaves)}(output)"
        arrays = (f"jax.numpy.asarray({self._reading(path)}[...])" for path in results.paths)
        return f"[{', '.join(arrays)}]"

    def _reading(self, path: str) -> str:
        """A path is code already, except where a pytree has no names for its children."""
        unnamed = re.fullmatch(r"(.*)\[<flat index (\d+)>\](.*)", path)
        if unnamed is None:
            return path
        return f"{self._piece('children')}({self._reading(unnamed[1])})[{unnamed[2]}]{unnamed[3]}"
