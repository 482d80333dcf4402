"""Products, linear algebra and Fourier transforms."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.jax_ops.entry import Entry, Function, needs


def _batched_alike(a: Array, b: Array) -> tuple[Array, Array]:
    """`jax.lax.linalg` does not broadcast batches."""
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return jnp.broadcast_to(a, batch + a.shape[-2:]), jnp.broadcast_to(b, batch + b.shape[-2:])


def _solve(f: Function, a: Array, b: Array, left: bool) -> Any:
    return f(a, b) if left else f(a.mT, b.mT).mT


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


def _vector_norm(f: Function, x: Array, order: float, dim: Any, keepdim: bool) -> Any:
    return f(x, ord=order, axis=dim, keepdims=keepdim)


def _fftn(f: Function, x: Array, sizes: Any, dims: Any, norm: str) -> Any:
    """Sizes without axes are those of the last axes."""
    if sizes is not None and dims is None:
        dims = tuple(range(-len(sizes), 0))
    return f(x, sizes, dims, norm)


TABLE: dict[str, Entry] = {
    "matmul": Entry("numpy.matmul", forms=["numpy.linalg.matmul", "@"]),
    "mm": Entry("numpy.dot", forms=[".dot"]),
    "bmm": Entry("lax.batch_matmul"),
    "dot": Entry("numpy.dot", forms=["numpy.inner"]),
    "outer": Entry("numpy.outer", forms=["numpy.linalg.outer"]),
    "einsum": Entry("numpy.einsum", lambda f, equation, operands: f(equation, *operands)),
    "linalg.cholesky": Entry("numpy.linalg.cholesky", lambda f, a, upper: f(a, upper=upper)),
    "linalg.solve": Entry("numpy.linalg.solve", _solve),
    "linalg.solve_triangular": Entry("lax.linalg.triangular_solve", _solve_triangular),
    "linalg.inv": Entry("numpy.linalg.inv", forms=["scipy.linalg.inv"]),
    "linalg.det": Entry("numpy.linalg.det", forms=["scipy.linalg.det"]),
    "linalg.slogdet": Entry("numpy.linalg.slogdet"),
    "linalg.qr": Entry("numpy.linalg.qr"),
    "linalg.svd": Entry("numpy.linalg.svd", forms=["scipy.linalg.svd"]),
    "linalg.eigh": Entry("numpy.linalg.eigh"),
    "linalg.lstsq": Entry("numpy.linalg.lstsq", _lstsq),
    "linalg.pinv": Entry("numpy.linalg.pinv", lambda f, a, hermitian: f(a, hermitian=hermitian)),
    "linalg.vector_norm": Entry("numpy.linalg.vector_norm", _vector_norm),
    "linalg.cross": Entry(
        "numpy.linalg.cross", lambda f, a, b, dim: f(a, b, axis=dim), ["numpy.cross"]
    ),
    "matrix_exp": Entry("scipy.linalg.expm"),
    "cholesky_inverse": Entry("scipy.linalg.cho_solve", _cholesky_inverse),
    "cholesky_solve": Entry("scipy.linalg.cho_solve", _cholesky_solve),
    **{f"fft.{name}": Entry(f"numpy.fft.{name}") for name in ("fft", "ifft", "rfft", "irfft")},
    "fft.fftn": Entry("numpy.fft.fftn", _fftn),
}
