"""Elementwise operators: arithmetic, comparisons and activations."""

from typing import Any

import mlx.core as mx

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

_IN_CORE = """abs reciprocal square sqrt rsqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh
    tanh floor ceil trunc maximum minimum logaddexp where isnan isinf isfinite logical_and
    logical_or logical_not real imag erf erfinv nan_to_num"""
_METHODS = "abs reciprocal square sqrt rsqrt exp log log2 log10 log1p sin cos"
_INVERSES = "sin cos tan tan2 sinh cosh tanh"
_IN_NN = "relu silu elu mish selu celu glu hardswish"
_SIGNED = {
    "eq": ("equal", "=="),
    "ne": ("not_equal", "!="),
    "lt": ("less", "<"),
    "le": ("less_equal", "<="),
    "gt": ("greater", ">"),
    "ge": ("greater_equal", ">="),
    "neg": ("negative", "-"),
    "mul": ("multiply", "*"),
    "pow": ("power", "**"),
    "remainder": ("remainder", "%"),
    "floor_divide": ("floor_divide", "//"),
}


def _gelu(f: Function, x: mx.array, approximate: str) -> Any:
    needs(approximate == "none", "approximations by name")
    return f(x)


def _leaky_relu(f: Function, x: mx.array, slope: float) -> Any:
    needs(slope <= 1, "slope above 1: it documents the larger of the two lines")
    return f(x, slope)


TABLE: dict[str, Row] = {
    **{
        name: Row(f"core.{name}", forms=[f".{name}"] * (name in _METHODS.split()))
        for name in _IN_CORE.split()
    },
    **{f"a{name}": Row(f"core.arc{name}", forms=[f"core.a{name}"]) for name in _INVERSES.split()},
    **{name: Row(f"nn.{name}") for name in _IN_NN.split()},
    **{name: Row(f"core.{path}", forms=[sign]) for name, (path, sign) in _SIGNED.items()},
    "sign": Row("core.sign"),
    "round": Row("core.round", forms=[".round"]),
    "add": Row("core.add", scaled, ["+"]),
    "sub": Row("core.subtract", scaled, ["-"]),
    "div": Row("core.divide", divided, ["/"]),
    "clamp": Row("core.clip", clamped),
    "conj": Row("core.conj", forms=["core.conjugate", ".conj"]),
    "sigmoid": Row("core.sigmoid", others=["nn.sigmoid"]),
    "softmax": Row("core.softmax", along, others=["nn.softmax"]),
    "log_softmax": Row("nn.log_softmax", along),
    "leaky_relu": Row("nn.leaky_relu", _leaky_relu),
    "gelu": Row("nn.gelu", _gelu),
    "softplus": Row("nn.softplus", soft_above),
    "logsigmoid": Row("nn.log_sigmoid"),
    "hardtanh": Row("nn.hard_tanh"),
}
