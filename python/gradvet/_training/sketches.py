"""Sketches of gradients, and moves of parameters, in f64. `xp` is NumPy or its like."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradvet._training.step import factor, folded

Arrays = Sequence[Any]


def _reals(xp: Any, x: Any) -> Any:
    """`x` as a real matrix in f64."""
    parts = xp.stack([x.real, x.imag]) if xp.iscomplexobj(x) else x
    return parts.astype(np.float64).reshape(folded(parts.size))


def _like(xp: Any, matrix: Any, x: Any) -> Any:
    if not xp.iscomplexobj(x):
        return matrix.reshape(x.shape)
    real, imaginary = matrix.reshape(2, *x.shape)
    return real + 1j * imaginary


def factors(parameters: Arrays) -> list[Any]:
    """`A` and `B`, long enough for every parameter."""
    shapes = [folded(x.size * (1 + np.iscomplexobj(x))) for x in parameters]
    return [factor(side, max(shape[side] for shape in shapes)) for side in (0, 1)]


def sketches(xp: Any, gradients: Arrays, a: Any, b: Any) -> Any:
    """`Aᵀ G B` of each."""
    matrices = [_reals(xp, gradient) for gradient in gradients]
    return xp.stack([a[: g.shape[0]].T @ g @ b[: g.shape[1]] for g in matrices])


def magnitudes(xp: Any, parameters: Arrays) -> Any:
    """The root mean square of each."""
    return xp.stack([xp.sqrt(xp.mean(_reals(xp, x) ** 2)) for x in parameters])


def shifted(xp: Any, parameters: Arrays, a: Any, b: Any, mix: Any, lengths: Any) -> Arrays:
    """Each parameter plus its length times `A C Bᵀ`."""
    moved = []
    for length, x in zip(lengths, parameters, strict=True):
        matrix = _reals(xp, x)
        direction = a[: matrix.shape[0]] @ (length * mix) @ b[: matrix.shape[1]].T
        moved.append(_like(xp, matrix + direction, x))
    return moved


def along(xp: Any, parameters: Arrays, gradients: Arrays, lengths: Any) -> Arrays:
    """Each parameter, moved by its length along its gradient."""
    moved = []
    for length, x, gradient in zip(lengths, parameters, gradients, strict=True):
        direction = _reals(xp, gradient)
        step = xp.where(length == 0, 0, length / xp.linalg.norm(direction) * direction)
        moved.append(_like(xp, _reals(xp, x) + step, x))
    return moved


def products(xp: Any, moved: Arrays, parameters: Arrays, gradients: Arrays) -> Any:
    """Each move times its gradient."""
    triples = (
        [_reals(xp, it) for it in triple]
        for triple in zip(moved, parameters, gradients, strict=True)
    )
    return xp.stack([xp.vdot(y - x, gradient) for y, x, gradient in triples])
