"""Puts made-up inputs on the devices that hold the given ones."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec


def _mesh_sharding(value: Any) -> NamedSharding | None:
    """How `value` is split over a mesh of devices, if it is."""
    sharding = value.sharding if isinstance(value, jax.Array) else None
    return sharding if isinstance(sharding, NamedSharding) else None


def home(given: Iterable[Any]) -> Any:
    """Where every input and seed goes first: whole onto the mesh, or onto the user's device."""
    arrays = [value for value in given if isinstance(value, jax.Array)]
    for sharding in filter(None, map(_mesh_sharding, arrays)):
        return NamedSharding(sharding.mesh, PartitionSpec())
    placed = [x.sharding for x in arrays if x.committed and len(x.sharding.device_set) == 1]
    return placed[0] if placed else None


def is_explicit(value: Any) -> bool:
    """Whether `value` is an array with a sharding in its type. Older versions of JAX have none."""
    typed = isinstance(value, jax.Array) and hasattr(jax, "typeof")
    return typed and any(jax.typeof(value).sharding.spec)


def constraint(given: Any) -> tuple[Callable[..., jax.Array], NamedSharding] | None:
    """The function that splits an array as `given` is split, and its second argument."""
    sharding = _mesh_sharding(given)
    if sharding is None:
        return None
    if is_explicit(given):
        return jax.sharding.reshard, NamedSharding(sharding.mesh, jax.typeof(given).sharding.spec)
    return None if sharding.is_fully_replicated else (jax.lax.with_sharding_constraint, sharding)


def sharded_like(given: Any, x: jax.Array) -> jax.Array:
    """`x`, split over the mesh as `given` is. Inside the function, this follows every transform."""
    how = constraint(given)
    return x if how is None else how[0](x, how[1])


def gathered(y: jax.Array, home: Any) -> jax.Array:
    """An output with no sharding in its type, so that a cotangent needs none."""
    return jax.sharding.reshard(y, home) if home is not None and is_explicit(y) else y
