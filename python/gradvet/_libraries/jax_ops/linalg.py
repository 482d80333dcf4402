"""Products, linear algebra and Fourier transforms."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.rows import Function, Row, needs, normed, over_last_axes, solved


def _batched_alike(a: Array, b: Array) -> tuple[Array, Array]:
    """`jax.lax.linalg` does not broadcast batches."""
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return jnp.broadcast_to(a, batch + a.shape[-2:]), jnp.broadcast_to(b, batch + b.shape[-2:])


def _solve_triangular(f: Function, a: Array, b: Array, upper: bool, left: bool, unit: bool) -> Any:
    return f(*_batched_alike(a, b), left_side=left, lower=not upper, unit_diagonal=unit)


def _lstsq(f: Function, a: Array, b: Array) -> Any:
    needs(a.ndim == 2, "lstsq of a batch")
    return f(a, b)[0]


def _cholesky_solve(f: Function, b: Array, factor: Array, upper: bool) -> Any:
    factor, b = _batched_alike(factor, b)
    return f((factor, not upper), b)


def _cholesky_inverse(f: Function, factor: Array, upper: bool) -> Any:
    return _cholesky_solve(f, jnp.eye(factor.shape[-1], dtype=factor.dtype), factor, upper)


TABLE: dict[str, Row] = {
    "matmul": Row("numpy.matmul", forms=["numpy.linalg.matmul", "@"]),
    "mm": Row("numpy.dot", forms=[".dot"]),
    "bmm": Row("lax.batch_matmul"),
    "dot": Row("numpy.dot", forms=["numpy.inner"]),
    "outer": Row("numpy.outer", forms=["numpy.linalg.outer"]),
    "einsum": Row("numpy.einsum", lambda f, equation, operands: f(equation, *operands)),
    "linalg.cholesky": Row("numpy.linalg.cholesky", lambda f, a, upper: f(a, upper=upper)),
    "linalg.solve": Row("numpy.linalg.solve", solved),
    "linalg.solve_triangular": Row("lax.linalg.triangular_solve", _solve_triangular),
    "linalg.inv": Row("numpy.linalg.inv", forms=["scipy.linalg.inv"]),
    "linalg.det": Row("numpy.linalg.det", forms=["scipy.linalg.det"]),
    "linalg.slogdet": Row("numpy.linalg.slogdet"),
    "linalg.qr": Row("numpy.linalg.qr"),
    "linalg.svd": Row("numpy.linalg.svd", forms=["scipy.linalg.svd"]),
    "linalg.eigh": Row("numpy.linalg.eigh"),
    "linalg.lstsq": Row("numpy.linalg.lstsq", _lstsq),
    "linalg.pinv": Row("numpy.linalg.pinv", lambda f, a, hermitian: f(a, hermitian=hermitian)),
    "linalg.vector_norm": Row("numpy.linalg.vector_norm", normed),
    "linalg.cross": Row(
        "numpy.linalg.cross", lambda f, a, b, dim: f(a, b, axis=dim), ["numpy.cross"]
    ),
    "matrix_exp": Row("scipy.linalg.expm"),
    "cholesky_inverse": Row("scipy.linalg.cho_solve", _cholesky_inverse),
    "cholesky_solve": Row("scipy.linalg.cho_solve", _cholesky_solve),
    **{f"fft.{name}": Row(f"numpy.fft.{name}") for name in ("fft", "ifft", "rfft", "irfft")},
    "fft.fftn": Row("numpy.fft.fftn", over_last_axes),
}
