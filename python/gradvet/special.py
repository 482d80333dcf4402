"""Special functions on NumPy arrays and scalars, with PyTorch's names and argument order.

`float32` and `float16` keep their dtype; everything else real is computed in `float64`. A scalar
gives a NumPy scalar, two arguments broadcast, and the GIL is released while a function runs.
Large arrays use every core, or `RAYON_NUM_THREADS` of them.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gradvet import _native

__all__ = [
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfcx",
    "erfinv",
    "expit",
    "gammainc",
    "gammaincc",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "igamma",
    "igammac",
    "lgamma",
    "log_ndtr",
    "logit",
    "multigammaln",
    "mvlgamma",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "sinc",
    "trigamma",
    "xlog1py",
    "zeta",
]


def _dtypes(name: str, *arguments: ArrayLike) -> tuple[np.dtype[Any], type]:
    """The dtype of the result, and the one in which it is computed."""
    # A Python number takes the dtype of the array beside it.
    operands = [x if type(x) in (int, float) else np.asarray(x) for x in arguments]
    for operand in operands:
        if isinstance(operand, np.ndarray) and operand.dtype.kind not in "biuf":
            raise TypeError(f"{name} takes real numbers, but it was given {operand.dtype}")
    # NumPy 1 would go by the value of an array with no axes. Any dtype outranks `bool`.
    common = np.result_type(bool, *(x.dtype for x in operands if isinstance(x, np.ndarray)))
    if common in (np.float16, np.float32):
        return common, np.float32 if common == np.float32 else np.float64
    return np.dtype(np.float64), np.float64


def _flat(values: NDArray[Any]) -> NDArray[Any]:
    return np.require(values, requirements=["C", "A"]).reshape(-1)


def _apply(name: str, x: ArrayLike, order: int = 0) -> Any:
    result, working = _dtypes(name, x)
    values: NDArray[Any] = np.asarray(x, working)
    out: NDArray[Any] = np.empty(values.shape, working)
    _native.special_unary(name, _flat(values), out.reshape(-1), order)
    return out.astype(result, copy=False)[()]


def _combine(name: str, first: ArrayLike, second: ArrayLike) -> Any:
    result, working = _dtypes(name, first, second)
    pair: tuple[NDArray[Any], ...]
    pair = np.broadcast_arrays(np.asarray(first, working), np.asarray(second, working))
    out: NDArray[Any] = np.empty(pair[0].shape, working)
    _native.special_binary(name, _flat(pair[0]), _flat(pair[1]), out.reshape(-1))
    return out.astype(result, copy=False)[()]


def _by_order(name: str, argument: str, orders: ArrayLike, x: ArrayLike) -> Any:
    """Applies a function that also takes an integer, or an array of them."""
    given = np.asarray(orders)
    if given.dtype.kind not in "iu":
        raise TypeError(f"{name} takes a 64-bit integer `{argument}`, but it was given {orders!r}")
    if given.ndim == 0:
        return _apply(name, x, operator.index(given))
    given, values = np.broadcast_arrays(given, x)
    out = np.empty(values.shape, _dtypes(name, x)[0])
    for order in np.unique(given):
        chosen = given == order
        out[chosen] = _apply(name, values[chosen], int(order))
    return out


def _unary(name: str, doc: str) -> Callable[[ArrayLike], Any]:
    def function(x: ArrayLike) -> Any:
        return _apply(name, x)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


digamma = _unary("digamma", "ψ(x), the derivative of ln Γ(x).")
entr = _unary("entr", "−x·ln(x), which is 0 at 0 and −inf below it.")
erf = _unary("erf", "The error function.")
erfc = _unary("erfc", "1 − erf(x).")
erfcx = _unary("erfcx", "exp(x²)·erfc(x).")
erfinv = _unary("erfinv", "The inverse of erf.")
expit = _unary("expit", "The logistic function, 1 / (1 + exp(−x)).")
i0 = _unary("i0", "The modified Bessel function of the first kind, of order 0.")
i0e = _unary("i0e", "exp(−|x|)·i0(x).")
i1 = _unary("i1", "The modified Bessel function of the first kind, of order 1.")
i1e = _unary("i1e", "exp(−|x|)·i1(x).")
lgamma = _unary("lgamma", "ln |Γ(x)|.")
log_ndtr = _unary("log_ndtr", "ln(ndtr(x)).")
logit = _unary("logit", "ln(x / (1 − x)).")
ndtr = _unary("ndtr", "The distribution function of the standard normal.")
ndtri = _unary("ndtri", "The inverse of ndtr.")
sinc = _unary("sinc", "sin(πx) / (πx), which is 1 at 0.")
trigamma = _unary("trigamma", "ψ′(x), the derivative of digamma.")


def polygamma(n: ArrayLike, x: ArrayLike) -> Any:
    """The `n`-th derivative of digamma, for an integer `n` of 0 or more."""
    return _by_order("polygamma", "n", n, x)


def mvlgamma(x: ArrayLike, p: ArrayLike) -> Any:
    """The logarithm of the multivariate gamma function, for an integer dimension `p`."""
    return _by_order("mvlgamma", "p", p, x)


def igamma(a: ArrayLike, x: ArrayLike) -> Any:
    """The regularised lower incomplete gamma function, P(a, x)."""
    return _combine("igamma", a, x)


def igammac(a: ArrayLike, x: ArrayLike) -> Any:
    """The regularised upper incomplete gamma function, 1 − P(a, x)."""
    return _combine("igammac", a, x)


def zeta(s: ArrayLike, q: ArrayLike) -> Any:
    """The Hurwitz zeta function: the sum of (q + k)⁻ˢ over k from 0."""
    return _combine("zeta", s, q)


def xlog1py(x: ArrayLike, y: ArrayLike) -> Any:
    """x·ln(1 + y), which is 0 where x is 0."""
    return _combine("xlog1py", x, y)


gammainc = igamma
gammaincc = igammac
gammaln = lgamma
multigammaln = mvlgamma
psi = digamma
