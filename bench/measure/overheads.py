"""What a default check costs where it could be too slow to leave on."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.test_util
import numpy as np
import torch

import gradvet
import gradvet.torch

from .checker import seconds_to_pass, softmax, square
from .row import Row
from .timing import median_seconds


def network(layers: list[tuple[jax.Array, jax.Array]], x: jax.Array) -> jax.Array:
    for weight, bias in layers:
        x = jnp.tanh(x @ weight + bias)
    return x


def cold_seconds(checker: str) -> float:
    """The time of one check of a three-layer network, in a process that has compiled nothing."""
    jax.config.update("jax_enable_x64", True)
    normal = np.random.default_rng(0).standard_normal
    sizes = [(8, 16), (16, 16), (16, 4)]
    layers = [(jnp.array(normal(size) / 4), jnp.array(normal(size[1]))) for size in sizes]
    x = jnp.array(normal((4, 8)))
    start = time.perf_counter()
    if checker == "check_grads":
        jax.test_util.check_grads(network, (layers, x), order=2)  # type: ignore[no-untyped-call]
    elif not gradvet.check(network, layers, x).ok:
        raise SystemExit("gradvet failed a network that is right")
    return time.perf_counter() - start


def jax_network() -> Row:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as processes:
        own, peer = (
            statistics.median(processes.map(cold_seconds, [checker] * 3))
            for checker in ("gradvet", "check_grads")
        )
    work = "`check`, a three-layer JAX network, cold"
    return Row(work, own, {"`check_grads`": peer}, {"`check_grads`": 1 / 2})


def fast_mode() -> Row:
    x = square(64)
    own, peer = (
        seconds_to_pass(partial(gradcheck, softmax, x, fast_mode=True))
        for gradcheck in (gradvet.torch.gradcheck, torch.autograd.gradcheck)
    )
    work = "The drop-in, 64×64, `fast_mode=True`"
    return Row(work, own, {"PyTorch's": peer}, {"PyTorch's": 1 / 2})


def many_inputs() -> Row:
    def total(*xs: torch.Tensor) -> torch.Tensor:
        return torch.stack(xs).sin().sum(0)

    def seconds(count: int) -> float:
        xs = [row.clone() for row in square(100).detach()[:count, :3]]
        return seconds_to_pass(lambda: gradvet.check(total, *xs).ok, runs=3)

    return Row("`check`, 100 small inputs", seconds(100), {"10": seconds(10)}, {"10": 1 / 5})


class Attention(torch.autograd.Function):
    """Takes bf16 alone. `slip` scales the gradient of the keys."""

    @staticmethod
    def forward(ctx: Any, slip: float, *qkv: torch.Tensor) -> torch.Tensor:
        if any(x.dtype != torch.bfloat16 for x in qkv):
            raise TypeError("the kernel takes bf16")
        q, k, v = (x.float() for x in qkv)
        ctx.slip, ctx.scale = slip, q.shape[-1] ** -0.5
        weights = (q @ k.mT * ctx.scale).softmax(-1)
        ctx.save_for_backward(q, k, v, weights)
        return (weights @ v).bfloat16()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        q, k, v, weights = ctx.saved_tensors
        weighted = grad.float() @ v.mT * weights
        scores = (weighted - weights * weighted.sum(-1, keepdim=True)) * ctx.scale
        gradients = scores @ k, scores.mT @ q * ctx.slip, weights.mT @ grad.float()
        return None, *(it.bfloat16() for it in gradients)


def time_to_finding() -> Row:
    generator = torch.Generator().manual_seed(0)
    qkv = torch.randn(3, 2, 32, 16, generator=generator).bfloat16().unbind()

    def printed(slip: float, start: str) -> Callable[[], None]:
        def work() -> None:
            text = str(gradvet.check(partial(Attention.apply, slip), *qkv))
            if text.startswith("FAIL") != (start == "FAIL"):
                raise SystemExit(f"expected {start} on attention, but got:\n{text}")

        return work

    own = median_seconds(printed(2.0, "FAIL"), runs=3)
    twin = {"its mended twin": median_seconds(printed(1.0, "ok"), runs=3)}
    return Row("A printed finding in bf16 attention", own, twin, {"its mended twin": 1 / 3})


def rows() -> Iterator[Row]:
    for row in (jax_network, fast_mode, many_inputs, time_to_finding):
        yield row()
