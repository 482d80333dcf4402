"""The PyTorch zoo."""

import torch

from zoo import Case
from zoo import torch_operators as ops

F64, F32, BF16 = torch.float64, torch.float32, torch.bfloat16


def normal(*shapes, dtype=F64):
    return lambda: tuple(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes)


def classes():
    return *normal((4, 5))(), torch.randint(5, (4,))


def zeros_among():
    return (torch.tensor([-1.5, 0.0, 2.0], dtype=F64, requires_grad=True),)


def as_dict(x):
    return {"mean": x.mean(), "rows": [x.softmax(-1), x.argmax(-1)]}


QKV = normal((2, 4, 3), (2, 4, 3), (2, 4, 3))
MATRIX = normal((3, 4))

CASES = [
    Case("RMSNorm", ops.rms_norm(), normal((3, 8), (8,))),
    Case("RMSNorm in f32", ops.rms_norm(), normal((3, 8), (8,), dtype=F32)),
    Case("RMSNorm in bf16", ops.rms_norm(), normal((3, 8), (8,), dtype=BF16)),
    Case("attention", ops.attention(), QKV),
    Case("cross entropy", ops.cross_entropy(), classes),
    Case("NumPy backward", ops.numpy_sine(), MATRIX),
    Case("f32-only kernel", ops.narrow_silu(F32), normal((4, 8), dtype=F32)),
    Case("bf16-only kernel", ops.narrow_silu(BF16), normal((4, 8), dtype=BF16)),
    Case("tiny gradients", ops.cube(scale=1e-9), MATRIX),
    Case("complex cube", ops.cube(), normal((3,), dtype=torch.complex128)),
    Case("ReLU at its kink", ops.relu(), zeros_among),
    Case("row maximum", ops.row_max(), MATRIX),
    Case("own vmap rule", ops.running_sum(), MATRIX),
    Case("own jvp rule", ops.product(), normal((3, 4), (3, 4))),
    Case("torch.library operator", ops.softplus_operator(), MATRIX),
    Case("dropout", ops.dropout(), MATRIX),
    Case("dict of outputs", as_dict, MATRIX),
    Case(
        "RMSNorm: wrong axis, square input", ops.rms_norm("axis"), normal((4, 4), (4,)), "reverse"
    ),
    Case(
        "RMSNorm: one row's weight gradient",
        ops.rms_norm("last-row"),
        normal((3, 8), (8,), dtype=BF16),
        "reverse",
    ),
    Case(
        "RMSNorm: statistic saved as a constant",
        ops.rms_norm("unmarked"),
        normal((3, 8), (8,)),
        "second-order",
    ),
    Case("attention: mask left out", ops.attention("mask"), QKV, "reverse"),
    Case("attention: scale left out", ops.attention("scale"), QKV, "reverse"),
    Case("cross entropy: cotangent ignored", ops.cross_entropy("cotangent"), classes, "reverse"),
    Case("cross entropy: exp overflows", ops.cross_entropy("overflow"), classes, "reverse"),
    Case("NumPy backward: 2% off", ops.numpy_sine("factor"), MATRIX, "reverse"),
    Case("NumPy backward: strides ignored", ops.numpy_sine("strides"), MATRIX, "layout"),
    Case(
        "f32-only kernel: a term missing",
        ops.narrow_silu(F32, "term"),
        normal((4, 8), dtype=F32),
        "reverse",
    ),
    Case(
        "bf16-only kernel: a term missing",
        ops.narrow_silu(BF16, "term"),
        normal((4, 8), dtype=BF16),
        "reverse",
    ),
    Case("tiny gradients: wrong factor", ops.cube("factor", scale=1e-9), MATRIX, "reverse"),
    Case(
        "complex cube: no conjugate",
        ops.cube("conjugate"),
        normal((3,), dtype=torch.complex128),
        "reverse",
    ),
    Case("cube: saved input detached", ops.cube("detach"), MATRIX, "second-order"),
    Case("cube: cotangent overwritten", ops.cube("in-place"), MATRIX, "purity"),
    Case("row maximum: ties counted twice", ops.row_max("ties"), MATRIX, "reverse"),
    Case("own vmap rule: batch axis ignored", ops.running_sum("vmap"), MATRIX, "vmap"),
    Case("own jvp rule: a term missing", ops.product("jvp"), normal((3, 4), (3, 4)), "forward"),
    Case("torch.library operator: wrong sign", ops.softplus_operator("sign"), MATRIX, "reverse"),
    Case("dropout: mask drawn again", ops.dropout("redraw"), MATRIX, "reverse"),
]
