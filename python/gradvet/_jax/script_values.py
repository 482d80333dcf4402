"""Writes the objects of JAX and Flax as code."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gradvet._jax.flax_modules import (
    is_bound_linen,
    is_linen,
    is_nnx,
    is_nnx_variable,
    is_opaque_variable,
)
from gradvet._jax.function import to_array
from gradvet._jax.kinds import is_key, is_ref
from gradvet._native import Array
from gradvet._script.program import Code, Program


def write_value(
    program: Program, value: Any, name: str, write_array: Callable[[Array], str]
) -> str | None:
    """Code that gives `value`, if it is JAX's or Flax's. `write_array` spells out an array."""
    if is_key(value):
        return program.call("jax.random.wrap_key_data", [jax.random.key_data(value)])
    if isinstance(value, jax.Array):
        return write_array(to_array(value))
    if is_ref(value):
        own = program.claim(value, name or "ref")
        program.add(f"{own} = {program.call('jax.new_ref', [value[...]])}")
        return own
    if isinstance(value, Mesh | NamedSharding | PartitionSpec):
        return _sharding(program, value)
    if isinstance(value, jax.custom_vjp):
        return _custom(program, value, name, "defvjp", [value.fwd, value.bwd])
    if isinstance(value, jax.custom_jvp):
        return _custom(program, value, name, "defjvp", [value.jvp])
    if isinstance(value, jax.custom_batching.custom_vmap):
        return _custom(program, value, name, "def_vmap", [value.vmap_rule])
    if hasattr(value, "lower") and hasattr(value, "__wrapped__"):
        return _jitted(program, value, name)
    return _flax(program, value, name)


def _custom(program: Program, value: Any, name: str, define: str, rules: list[Any]) -> str:
    own = program.claim(value, name or getattr(value, "__name__", "custom"))
    kind = type(value).__name__
    wrap = "jax.custom_batching.custom_vmap" if kind == "custom_vmap" else f"jax.{kind}"
    static = getattr(value, "nondiff_argnums", ())
    body = Code(program.expression(value.fun, f"{own}_body"))
    program.add(f"{own} = {program.call(wrap, [body, *[tuple(static)] * bool(static)])}")
    zeros = {"symbolic_zeros": True} if getattr(value, "symbolic_zeros", False) else {}
    program.add(program.call(f"{own}.{define}", rules, zeros))
    return own


def _flax(program: Program, value: Any, name: str) -> str | None:
    if is_nnx(value):
        return program.rebuilt(value, name, vars(value))
    if is_opaque_variable(value):
        make = f"{program.expression(value.var_type)}.from_metadata"
        return program.call(make, [value.get_raw_value(), dict(value.get_metadata())])
    if is_nnx_variable(value):
        own = program.claim(value, name or "variable")
        state = program.expression(value.__getstate__())
        program.add(f"{own} = object.__new__({program.expression(type(value))})")
        program.add(f"{own}.__setstate__({state})")
        return own
    if is_bound_linen(value):
        module, variables = value.unbind()
        return program.call(f"{program.expression(module)}.bind", [variables])
    if is_linen(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        fields = {name: getattr(value, name) for name in names if name != "parent"}
        return program.call(program.expression(type(value)), [], fields)
    return None


def _jitted(program: Program, value: Any, name: str) -> str:
    """A function under `jax.jit` stays compiled. One under another library's stands for itself."""
    inner = program.expression(value.__wrapped__, name)
    if type(value) is not type(jax.jit(id)):
        return inner
    state: Any = value.__getstate__()
    static = {key: list(state[key]) for key in ("static_argnums", "static_argnames") if state[key]}
    return program.call("jax.jit", [Code(inner)], static)


def _sharding(program: Program, value: Mesh | NamedSharding | PartitionSpec) -> str:
    if isinstance(value, NamedSharding):
        return program.call("jax.sharding.NamedSharding", [value.mesh, value.spec])
    if isinstance(value, PartitionSpec):
        return program.call("jax.sharding.PartitionSpec", list(value))
    reshape = f"{program.module('numpy')}.reshape"
    devices = Code(f"{reshape}(jax.devices()[:{value.size}], {value.devices.shape})")
    arguments = [devices, value.axis_names]
    if isinstance(types := getattr(value, "axis_types", None), tuple):
        arguments.append(tuple(Code(f"jax.sharding.AxisType.{kind.name}") for kind in types))
    return program.call("jax.sharding.Mesh", arguments)
