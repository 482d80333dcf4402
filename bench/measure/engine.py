"""The engine beside PyTorch, JAX, candle and burn. bench/src has the same work in Rust."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
import torch.nn.functional as F

from .programs import program
from .row import Row
from .timing import median_seconds, require_agreement

Arrays = Sequence[np.ndarray]
Work = Callable[[], Sequence[Any]]

#: Sums of up to a million f32 terms, in each library's own order.
TOLERANCE = 1e-3
CHAIN_LINKS = 2500


def normal(*shapes: tuple[int, ...], scale: float = 1) -> Arrays:
    random = np.random.default_rng(0)
    return [np.asarray(scale * random.normal(size=shape), np.float32) for shape in shapes]


def in_rust(library: str, name: str, inputs: Arrays) -> tuple[float, Arrays]:
    with tempfile.TemporaryDirectory() as folder:
        for at, array in enumerate(inputs):
            np.save(Path(folder, f"{at}.npy"), array)
        output = subprocess.check_output([program("gradvet-bench"), library, name, folder])
        with np.load(Path(folder, "answers.npz")) as answers:
            arrays = [answers[str(at)] for at in range(len(answers))]
    return statistics.median(json.loads(output)), arrays


def measure(
    name: str, inputs: Arrays, python_peers: dict[str, Work], rust_peers: Sequence[str] = ()
) -> tuple[float, dict[str, float]]:
    own, expected = in_rust("gradvet", name, inputs)
    beside = {}
    for peer, work in python_peers.items():
        require_agreement(f"{name} in {peer}", work(), expected, TOLERANCE)
        beside[peer] = median_seconds(work)
    for peer in rust_peers:
        beside[peer], answers = in_rust(peer, name, inputs)
        require_agreement(f"{name} in {peer}", answers, expected, TOLERANCE)
    return own, beside


def both_passes(
    name: str, forward: Callable[..., torch.Tensor], inputs: Arrays
) -> tuple[float, dict[str, float]]:
    """Forward and backward. The last input is the cotangent."""
    *leaves, cotangent = (torch.from_numpy(array) for array in inputs)
    leaves = [leaf.requires_grad_() for leaf in leaves]

    def work() -> Sequence[torch.Tensor]:
        result = forward(*leaves)
        return result.detach(), *torch.autograd.grad(result, leaves, cotangent)

    return measure(name, inputs, {"PyTorch": work}, ["candle", "burn"])


def chain(x: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    y = x
    for _ in range(CHAIN_LINKS):
        y = (y * a + b).sin() + x
    return y


def long_chain() -> Row:
    # With |a| near 1 and a small y, the gradient neither explodes nor sinks to subnormal numbers.
    x, b, cotangent = normal((4,), (4,), (4,), scale=1e-9)
    own, beside = both_passes("chain", chain, [x, np.ones(4, np.float32), b, cotangent * 1e9])
    work = "10,000 operations on 4 f32, forward and backward"
    return Row(work, own, beside, {"PyTorch": 10, "candle": 1, "burn": 1})


def rosenbrock(x: Any) -> Any:
    head, tail = x[:-1], x[1:]
    return (100 * (tail - head**2) ** 2 + (1 - head) ** 2).sum()


def hessian() -> Row:
    x = np.random.default_rng(0).normal(size=100)
    tensor, array = torch.from_numpy(x), jax.numpy.asarray(x)
    jitted = jax.jit(jax.hessian(rosenbrock))
    peers: dict[str, Work] = {
        "PyTorch": lambda: [torch.func.hessian(rosenbrock)(tensor)],
        "jitted JAX": lambda: [jitted(array).block_until_ready()],
    }
    own, beside = measure("hessian", [x], peers)
    return Row("Hessian of Rosenbrock, n = 100, f64", own, beside, {"PyTorch": 5})


def loss(tanh: Callable[[Any], Any], parameters: Sequence[Any], x: Any, target: Any) -> Any:
    w1, b1, w2, b2 = parameters
    return ((w2 @ tanh(w1 @ x + b1) + b2 - target) ** 2).sum()


def per_sample_gradients() -> Row:
    inputs = normal((128, 64), (128,), (10, 128), (10,), (128, 64), (128, 10), scale=0.3)
    tensors = [torch.from_numpy(array) for array in inputs]
    arrays = [jax.numpy.asarray(array) for array in inputs]
    in_torch = torch.func.vmap(torch.func.grad(partial(loss, torch.tanh)), (None, 0, 0))
    in_jax = jax.jit(jax.vmap(jax.grad(partial(loss, jax.numpy.tanh)), (None, 0, 0)))
    peers: dict[str, Work] = {
        "PyTorch": lambda: in_torch(tensors[:4], *tensors[4:]),
        "jitted JAX": lambda: jax.block_until_ready(in_jax(arrays[:4], *arrays[4:])),
    }
    own, beside = measure("per-sample", inputs, peers)
    return Row("Per-sample gradients, 64-128-10, batch 128, f32", own, beside, {"PyTorch": 2})


def kernels() -> Iterator[Row]:
    grid, row, square, images = (1000, 1000), (1000,), (512, 512), (8, 32, 32, 32)
    works: dict[str, tuple[Callable[..., torch.Tensor], Arrays]] = {
        "exp": (torch.exp, normal(grid, grid)),
        "tanh": (torch.tanh, normal(grid, grid)),
        "sum": (torch.sum, normal(grid, ())),
        "softmax": (lambda x: x.softmax(-1), normal(grid, grid)),
        "layer-norm": (lambda x, w, b: F.layer_norm(x, row, w, b), normal(grid, row, row, grid)),
        "matmul": (torch.matmul, normal(square, square, square)),
        "conv2d": (partial(F.conv2d, padding=1), normal(images, (32, 32, 3, 3), images)),
    }
    measured = []
    for name, (forward, inputs) in works.items():
        own, beside = both_passes(name, forward, inputs)
        size = "×".join(map(str, inputs[0].shape))
        measured.append(Row(f"{name}, {size} f32, both passes", own, beside, {"PyTorch": 1 / 2}))
        yield measured[-1]
    mean = statistics.geometric_mean
    beside = {peer: mean(one.beside[peer] for one in measured) for peer in measured[0].beside}
    own = mean(one.own for one in measured)
    yield Row("Geometric mean of those seven", own, beside, {"PyTorch": 1})


def rows() -> Iterator[Row]:
    yield long_chain()
    yield hessian()
    yield per_sample_gradients()
    yield from kernels()
