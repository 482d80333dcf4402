"""Sketches of gradients, and moves of parameters, each as one compiled program in f64."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._training.step import factor, folded


def _reals(x: jax.Array) -> jax.Array:
    """`x` as a real matrix in f64."""
    parts = jnp.stack([x.real, x.imag]) if jnp.iscomplexobj(x) else x
    return parts.astype(np.float64).reshape(folded(parts.size))


def _like(matrix: jax.Array, x: jax.Array) -> jax.Array:
    if not jnp.iscomplexobj(x):
        return matrix.reshape(x.shape)
    return jax.lax.complex(*matrix.reshape(2, *x.shape))


def factors(parameters: Sequence[jax.Array]) -> list[np.ndarray[Any, Any]]:
    """`A` and `B`, long enough for every parameter."""
    shapes = [folded(x.size * (1 + jnp.iscomplexobj(x))) for x in parameters]
    return [factor(side, max(shape[side] for shape in shapes)) for side in (0, 1)]


@jax.jit
def sketches(gradients: Sequence[jax.Array], a: jax.Array, b: jax.Array) -> jax.Array:
    """`Aᵀ G B` of each. JAX's gradient in a complex number is the conjugate of the real one."""
    matrices = [_reals(gradient.conj()) for gradient in gradients]
    return jnp.stack([a[: g.shape[0]].T @ g @ b[: g.shape[1]] for g in matrices])


@jax.jit
def magnitudes(parameters: Sequence[jax.Array]) -> jax.Array:
    """The root mean square of each."""
    return jnp.stack([jnp.sqrt(jnp.mean(_reals(x) ** 2)) for x in parameters])


@jax.jit
def shifted(
    parameters: Sequence[jax.Array], a: jax.Array, b: jax.Array, mix: jax.Array, lengths: jax.Array
) -> list[jax.Array]:
    """Each parameter plus its length times `A C Bᵀ`."""
    moved = []
    for length, x in zip(lengths, parameters, strict=True):
        matrix = _reals(x)
        direction = a[: matrix.shape[0]] @ (length * mix) @ b[: matrix.shape[1]].T
        moved.append(_like(matrix + direction, x))
    return moved


@jax.jit
def along(
    parameters: Sequence[jax.Array], gradients: Sequence[jax.Array], lengths: jax.Array
) -> list[jax.Array]:
    """Each parameter, moved by its length along its gradient."""
    moved = []
    for length, x, gradient in zip(lengths, parameters, gradients, strict=True):
        direction = _reals(gradient.conj())
        step = jnp.where(length == 0, 0, length / jnp.linalg.norm(direction) * direction)
        moved.append(_like(_reals(x) + step, x))
    return moved


@jax.jit
def products(
    moved: Sequence[jax.Array], parameters: Sequence[jax.Array], gradients: Sequence[jax.Array]
) -> jax.Array:
    """Each move times its gradient."""
    triples = zip(moved, parameters, gradients, strict=True)
    return jnp.stack([jnp.vdot(_reals(y) - _reals(x), _reals(g.conj())) for y, x, g in triples])
