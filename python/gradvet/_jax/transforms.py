"""Applies the checker's transforms with JAX."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from gradvet._flat import partial, pick, rewired, split
from gradvet._function import Transform

Flat = Callable[[Sequence[Array]], Sequence[Array]]
"""A function from arrays to arrays."""


def apply(f: Flat, transform: Transform) -> Flat:
    """`f` under one transform."""
    wrt = transform.wrt
    match transform.kind:
        case "reverse":
            return _reverse(f, transform)
        case "forward":
            return _forward(f, transform)
        case "tracked":
            return lambda xs: jax.vjp(partial(f, xs, wrt), *pick(xs, wrt))[0]
        case "vmap":
            mapped: Callable[..., Sequence[Array]] = jax.vmap(
                lambda *xs: tuple(f(xs)), in_axes=transform.axes
            )
            return lambda xs: mapped(*xs)
    return rewired(f, transform)


def _conjugates(values: Sequence[Array]) -> tuple[Array, ...]:
    return tuple(jnp.conj(value) if jnp.iscomplexobj(value) else value for value in values)


def _reverse(f: Flat, transform: Transform) -> Flat:
    def gradients(arguments: Sequence[Array]) -> Sequence[Array]:
        xs, cotangents = split(arguments, transform)
        part = partial(f, xs, transform.wrt, transform.outputs)
        pullback = jax.vjp(part, *pick(xs, transform.wrt))[1]

        def pull(*seeds: Array) -> Sequence[Array]:
            # JAX's pullback is the transpose; the checker, like PyTorch, wants the adjoint.
            return _conjugates(pullback(_conjugates(seeds)))

        if transform.backward == "twice":
            return [a + b for a, b in zip(pull(*cotangents), pull(*cotangents), strict=True)]
        return (jax.vmap(pull) if transform.backward == "stacked" else pull)(*cotangents)

    return gradients


def _forward(f: Flat, transform: Transform) -> Flat:
    def tangents(arguments: Sequence[Array]) -> Sequence[Array]:
        xs, seeds = split(arguments, transform)
        part = partial(f, xs, transform.wrt, transform.outputs)
        return tuple(jax.jvp(part, pick(xs, transform.wrt), tuple(seeds))[1])

    return tangents
