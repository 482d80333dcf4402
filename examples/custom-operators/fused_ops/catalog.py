"""Run with `gradvet suite fused_ops.catalog:OPS`."""

import torch

import fused_ops
from gradvet.catalog import Alias, Catalog

OPS = Catalog("torch", version="0.1.0")

OPS.add(
    fused_ops.swish,
    samples=lambda make: [(make(3, 4), 1.5), {"x": make(5), "beta": 0.5}],
    aliases={"scaled_gate": Alias(fused_ops.scaled_gate, order=["beta", "x"])},
    reference=lambda x, beta: x * torch.sigmoid(beta * x),
)
OPS.add(
    fused_ops.entropy,
    samples=lambda make: [(make(2, 5, low=0.05, high=1),)],
    domain={"p": "positive"},
)
OPS.add(
    fused_ops.lookup,
    samples=lambda make: [(make(4, 3), make(6, low=0, high=4, dtype="int64"))],
    errors=lambda make: {"a row out of range": (make(4, 3), torch.tensor([4]))},
    without_batched_grad="its backward pass writes into a buffer of one size",
)
OPS.add(fused_ops.rms_norm, samples=lambda make: [(make(4, 4), make(4))])
OPS.implement("softmax", fused_ops.softmax)
