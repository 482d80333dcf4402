"""Right functions, each with the shapes of its inputs for some `rows` and `columns`."""

import torch
from torch.nn import functional


def _unary(fn):
    return fn, lambda rows, columns: [(rows, columns)]


def _binary(fn):
    return fn, lambda rows, columns: [(rows, columns), (columns,)]


def _matrices(fn):
    return fn, lambda rows, columns: [(rows, columns), (columns, rows)]


def _uneven(x):
    """Slopes from 1 to 10,000, so that a small entry of the Jacobian lies beside large ones."""
    return (x.flatten() * torch.logspace(0, 4, x.numel(), dtype=x.dtype)).sum()


def _solve(a, b):
    gram = a @ a.mT
    return torch.linalg.solve(gram + (1 + gram.trace()) * torch.eye(len(a), dtype=a.dtype), b.mT)


HOLOMORPHIC = {
    "affine": _unary(lambda x: 3 * x + 1),
    "cube": _unary(lambda x: x * x * x),
    "cumsum": _unary(lambda x: x.cumsum(-1) * x),
    "product": _binary(torch.mul),
    "matmul": _matrices(torch.matmul),
}
FUNCTIONS = HOLOMORPHIC | {
    "sin": _unary(torch.sin),
    "tanh": _unary(torch.tanh),
    "sigmoid": _unary(torch.sigmoid),
    "reciprocal": _unary(torch.reciprocal),
    "log": _unary(lambda x: x.abs().log()),
    "relu": _unary(torch.relu),
    "clamp": _unary(lambda x: x.clamp(-1, 1)),
    "floor": _unary(torch.floor),
    "gelu": _unary(functional.gelu),
    "softmax": _unary(lambda x: x.softmax(-1)),
    "logsumexp": _unary(lambda x: x.logsumexp(-1)),
    "norm": _unary(torch.linalg.vector_norm),
    "nansum": _unary(lambda x: x.nansum(-1)),
    "prod": _unary(lambda x: x.prod(-1)),
    "sort": _unary(lambda x: tuple(x.sort(-1))),
    "amax": _unary(lambda x: x.amax(-1)),
    "uneven": _unary(_uneven),
    "far from zero": _unary(lambda x: x.sin() + 1000),
    "through f32": _unary(lambda x: x.float().sin().to(x.dtype)),
    "fft": _unary(lambda x: torch.fft.fft(x if x.itemsize > 2 else x.float())),
    "with a constant": _unary(lambda x: (x.square(), torch.ones_like(x))),
    "two outputs": _binary(lambda x, w: (x.cos() * w, x.sum(0) + w.square())),
    "quotient": _binary(lambda x, w: x / (1 + w * w)),
    "unused input": _binary(lambda x, w: x.atan()),
    "rms norm": _binary(lambda x, w: x * (x.square().mean(-1, True) + 1e-5).rsqrt() * w),
    "attention": _matrices(lambda q, k: (q @ k).softmax(-1) @ q),
    "solve": _matrices(_solve),
}
