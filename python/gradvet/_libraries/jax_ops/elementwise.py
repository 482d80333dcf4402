"""Elementwise operators: arithmetic, comparisons, activations and special functions."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.jax_ops.entry import Entry, Function, needs

_IN_NUMPY = """reciprocal square sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh
    tanh floor ceil trunc fmod maximum minimum hypot logaddexp ldexp where isnan isinf isfinite
    logical_and logical_or logical_not real imag angle sinc"""
_INVERSES = "sin cos tan tan2 sinh cosh tanh"
_IN_SPECIAL = """erf erfc erfinv digamma xlogy special.zeta special.erfcx special.ndtr
    special.ndtri special.log_ndtr special.i0e special.i1e special.i1 special.xlog1py
    special.entr"""
_IN_NN = "relu leaky_relu elu mish selu celu glu"
_COMPARISONS = {
    "eq": ("equal", "=="),
    "ne": ("not_equal", "!="),
    "lt": ("less", "<"),
    "le": ("less_equal", "<="),
    "gt": ("greater", ">"),
    "ge": ("greater_equal", ">="),
}


def _scaled(f: Function, x: Array, other: Any, alpha: float) -> Any:
    return f(x, other if alpha == 1 else alpha * other)


def _divide(f: Function, x: Array, other: Any, rounding_mode: str | None) -> Any:
    needs(rounding_mode is None, "rounding mode in a division")
    return f(x, other)


def _clamp(f: Function, x: Array, low: Any, high: Any) -> Any:
    needs(low is not None or high is not None, "rule against a clip without bounds")
    return f(x, low, high)


def _rsqrt(f: Function, x: Array) -> Any:
    return f(x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(jnp.float32))


def _gelu(f: Function, x: Array, approximate: str) -> Any:
    needs(approximate in ("none", "tanh"), "approximations by name")
    return f(x, approximate=approximate == "tanh")


def _softplus(f: Function, x: Array, beta: float, threshold: float) -> Any:
    return jnp.where(beta * x > threshold, x, f(beta * x) / beta)


def _hardtanh(f: Function, x: Array, low: float, high: float) -> Any:
    needs((low, high) == (-1, 1), "hard_tanh with other bounds than ±1")
    return f(x)


def _logit(f: Function, x: Array, eps: float | None) -> Any:
    needs(eps is None, "logit that clamps")
    return f(x)


def _polygamma(f: Function, n: int, x: Array) -> Any:
    needs(n >= 0, "check of n, which may be a traced array")
    return f(n, x)


def _mvlgamma(f: Function, x: Array, p: int) -> Any:
    needs(p >= 1, "rule against a dimension below 1, and nor has SciPy")
    return f(x, p)


def _complex(f: Function, real: Array, imag: Array) -> Any:
    return f(*jnp.broadcast_arrays(real, imag))


TABLE: dict[str, Entry] = {
    **{name: Entry(f"numpy.{name}") for name in _IN_NUMPY.split()},
    **{
        f"a{name}": Entry(f"numpy.arc{name}", forms=[f"numpy.a{name}"])
        for name in _INVERSES.split()
    },
    **{name: Entry(f"scipy.special.{name.split('.')[-1]}") for name in _IN_SPECIAL.split()},
    **{name: Entry(f"nn.{name}") for name in _IN_NN.split()},
    **{name: Entry(f"numpy.{path}", forms=[sign]) for name, (path, sign) in _COMPARISONS.items()},
    "abs": Entry("numpy.abs", forms=["numpy.absolute"]),
    # The sign of a NaN is documented to be NaN, and in PyTorch it is 0.
    "sign": Entry("numpy.sign", lambda f, x: f(jnp.where(x == x, x, jnp.zeros_like(x)))),
    "neg": Entry("numpy.negative", forms=["-"]),
    "rsqrt": Entry("lax.rsqrt", _rsqrt),
    "round": Entry("numpy.round", forms=["numpy.around", ".round"]),
    "nan_to_num": Entry("numpy.nan_to_num", lambda f, x, *values: f(x, True, *values)),
    "add": Entry("numpy.add", _scaled, ["+"]),
    "sub": Entry("numpy.subtract", _scaled, ["-"]),
    "mul": Entry("numpy.multiply", forms=["*"]),
    "div": Entry("numpy.divide", _divide, ["numpy.true_divide", "/"]),
    "pow": Entry("numpy.power", forms=["numpy.pow", "**"]),
    "remainder": Entry("numpy.remainder", forms=["numpy.mod", "%"]),
    "floor_divide": Entry("numpy.floor_divide", forms=["//"]),
    "clamp": Entry("numpy.clip", _clamp, [".clip"]),
    "sigmoid": Entry("nn.sigmoid", forms=["scipy.special.expit"]),
    "softmax": Entry(
        "nn.softmax", others=["scipy.special.softmax"], call=lambda f, x, dim: f(x, axis=dim)
    ),
    "log_softmax": Entry(
        "nn.log_softmax",
        others=["scipy.special.log_softmax"],
        call=lambda f, x, dim: f(x, axis=dim),
    ),
    "gelu": Entry("nn.gelu", _gelu),
    "silu": Entry("nn.silu", forms=["nn.swish"]),
    "softplus": Entry("nn.softplus", _softplus),
    "logsigmoid": Entry("nn.log_sigmoid"),
    "hardswish": Entry("nn.hard_swish", forms=["nn.hard_silu"]),
    "hardtanh": Entry("nn.hard_tanh", _hardtanh),
    "lgamma": Entry("scipy.special.gammaln"),
    "igamma": Entry("scipy.special.gammainc"),
    "igammac": Entry("scipy.special.gammaincc"),
    "logit": Entry("scipy.special.logit", _logit),
    "i0": Entry("scipy.special.i0", others=["numpy.i0"]),
    "mvlgamma": Entry("scipy.special.multigammaln", _mvlgamma),
    "polygamma": Entry("scipy.special.polygamma", _polygamma),
    "complex": Entry("lax.complex", _complex),
    "conj": Entry("numpy.conj", forms=["numpy.conjugate", ".conj"]),
}
