"""Pieces of a script for JAX. They are copied into it."""

import copy
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._jax.flax_modules import merge_nnx, split_nnx
from gradvet._script.steps import Flat, restricted


def to_numpy(arrays: Sequence[Any]) -> list[Any]:
    return [np.asarray(a, complex if np.iscomplexobj(a) else float) for a in arrays]


def moved(xs: list[Any], wrt: list[int], direction: list[Any], step: float) -> list[Any]:
    for i, along in zip(wrt, direction, strict=True):
        xs[i] = (xs[i] + step * along).astype(xs[i].dtype)
    return xs


def weak(x: Any) -> Any:
    """`x`, made to take the dtype of the arrays that it meets, as a Python float does."""
    convert = jax.lax.convert_element_type_p
    return convert.bind(x, new_dtype=x.dtype, weak_type=True, sharding=None)


def tracked(f: Flat, wrt: list[int]) -> Flat:
    def outputs(xs: list[Any]) -> Any:
        every = list(range(len(f(xs))))
        return jax.vjp(restricted(f, xs, wrt, every), *[xs[i] for i in wrt])[0]

    return outputs


def reverse(f: Flat, wrt: list[int], outputs: list[int], backward: str = "once") -> Flat:
    """(inputs, cotangents) -> gradients, by jax.vjp. Complex ones are conjugated both ways."""

    def gradients(args: list[Any]) -> Sequence[Any]:
        xs = args[: -len(outputs)]
        pullback = jax.vjp(restricted(f, xs, wrt, outputs), *[xs[i] for i in wrt])[1]
        pull = jax.vmap(pullback) if backward == "stacked" else pullback
        seeds = tuple(map(jnp.conj, args[len(xs) :]))
        passes = [pull(seeds) for _ in range(2 if backward == "twice" else 1)]
        return [jnp.conj(sum(parts)) for parts in zip(*passes, strict=True)]

    return gradients


def forward(f: Flat, wrt: list[int], outputs: list[int]) -> Flat:
    """(inputs, tangents) -> tangents, by jax.jvp."""

    def tangents(args: list[Any]) -> Any:
        xs = args[: -len(wrt)]
        return jax.jvp(restricted(f, xs, wrt, outputs), [xs[i] for i in wrt], args[len(xs) :])[1]

    return tangents


def vmap(f: Flat, axes: list[int | None]) -> Flat:
    return lambda args: jax.vmap(lambda *xs: f(list(xs)), tuple(axes))(*args)


def with_children(tree: Any, new: Sequence[Any]) -> Any:
    """A pytree, with other values one level down."""
    return jax.tree.unflatten(jax.tree.structure(tree, lambda part: part is not tree), new)


def children(tree: Any) -> list[Any]:
    return jax.tree.leaves(tree, lambda part: part is not tree)


def with_parts(holder: Any, old: Sequence[Any], new: Sequence[Any]) -> Any:
    """A copy of an object, with some of what it holds replaced."""
    return copy.deepcopy(holder, {id(part): other for part, other in zip(old, new, strict=True)})


def with_variables(module: Any, new: Sequence[Any]) -> Any:
    """A copy of an nnx module, with other values for its parameters and then its state."""
    structure, states = split_nnx(module)
    return merge_nnx(structure, states, new)
