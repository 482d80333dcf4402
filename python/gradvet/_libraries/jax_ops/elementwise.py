"""Elementwise operators: arithmetic, comparisons, activations and special functions."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from gradvet._libraries.rows import (
    Function,
    Row,
    along,
    clamped,
    divided,
    needs,
    scaled,
    soft_above,
)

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


def _rsqrt(f: Function, x: Array) -> Any:
    return f(x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(jnp.float32))


def _gelu(f: Function, x: Array, approximate: str) -> Any:
    needs(approximate in ("none", "tanh"), "approximations by name")
    return f(x, approximate=approximate == "tanh")


def _hardtanh(f: Function, x: Array, low: float, high: float) -> Any:
    needs((low, high) == (-1, 1), "hard_tanh with other bounds than ±1")
    return f(x)


def _logit(f: Function, x: Array, eps: float | None) -> Any:
    needs(eps is None, "logit that clamps")
    return f(x)


def _polygamma(f: Function, n: int, x: Array) -> Any:
    needs(n >= 0, "check of n, which may be a traced array")
    return f(n, x)


def _incomplete_gamma(at_zero: float) -> Function:
    """JAX asks for a positive `a`, and the catalog takes the limit at 0."""

    def call(f: Function, a: Array, x: Array) -> Any:
        return jnp.where((a == 0) & (x > 0), at_zero, f(a, x))

    return call


def _mvlgamma(f: Function, x: Array, p: int) -> Any:
    needs(p >= 1, "rule against a dimension below 1, and nor has SciPy")
    return f(x, p)


def _complex(f: Function, real: Array, imag: Array) -> Any:
    return f(*jnp.broadcast_arrays(real, imag))


TABLE: dict[str, Row] = {
    **{name: Row(f"numpy.{name}") for name in _IN_NUMPY.split()},
    **{f"a{name}": Row(f"numpy.arc{name}", forms=[f"numpy.a{name}"]) for name in _INVERSES.split()},
    **{name: Row(f"scipy.special.{name.split('.')[-1]}") for name in _IN_SPECIAL.split()},
    **{name: Row(f"nn.{name}") for name in _IN_NN.split()},
    **{name: Row(f"numpy.{path}", forms=[sign]) for name, (path, sign) in _COMPARISONS.items()},
    "abs": Row("numpy.abs", forms=["numpy.absolute"]),
    # The sign of a NaN is documented to be NaN, and in PyTorch it is 0.
    "sign": Row("numpy.sign", lambda f, x: f(jnp.where(x == x, x, jnp.zeros_like(x)))),
    "neg": Row("numpy.negative", forms=["-"]),
    "rsqrt": Row("lax.rsqrt", _rsqrt),
    "round": Row("numpy.round", forms=["numpy.around", ".round"]),
    "nan_to_num": Row("numpy.nan_to_num", lambda f, x, *values: f(x, True, *values)),
    "add": Row("numpy.add", scaled, ["+"]),
    "sub": Row("numpy.subtract", scaled, ["-"]),
    "mul": Row("numpy.multiply", forms=["*"]),
    "div": Row("numpy.divide", divided, ["numpy.true_divide", "/"]),
    "pow": Row("numpy.power", forms=["numpy.pow", "**"]),
    "remainder": Row("numpy.remainder", forms=["numpy.mod", "%"]),
    "floor_divide": Row("numpy.floor_divide", forms=["//"]),
    "clamp": Row("numpy.clip", clamped, [".clip"]),
    "sigmoid": Row("nn.sigmoid", forms=["scipy.special.expit"]),
    "softmax": Row("nn.softmax", others=["scipy.special.softmax"], call=along),
    "log_softmax": Row(
        "nn.log_softmax",
        others=["scipy.special.log_softmax"],
        call=along,
    ),
    "gelu": Row("nn.gelu", _gelu),
    "silu": Row("nn.silu", forms=["nn.swish"]),
    "softplus": Row("nn.softplus", soft_above),
    "logsigmoid": Row("nn.log_sigmoid"),
    "hardswish": Row("nn.hard_swish", forms=["nn.hard_silu"]),
    "hardtanh": Row("nn.hard_tanh", _hardtanh),
    "lgamma": Row("scipy.special.gammaln"),
    "igamma": Row("scipy.special.gammainc", _incomplete_gamma(1)),
    "igammac": Row("scipy.special.gammaincc", _incomplete_gamma(0)),
    "logit": Row("scipy.special.logit", _logit),
    "i0": Row("scipy.special.i0", others=["numpy.i0"]),
    "mvlgamma": Row("scipy.special.multigammaln", _mvlgamma),
    "polygamma": Row("scipy.special.polygamma", _polygamma),
    "complex": Row("lax.complex", _complex),
    "conj": Row("numpy.conj", forms=["numpy.conjugate", ".conj"]),
}
