"""`gradvet.special` beside PyTorch, SciPy and jitted JAX, on a million f64 in (0.1, 50)."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import scipy.special
import torch

import gradvet

from .row import Row
from .timing import median_seconds, require_agreement

#: PyTorch's trigamma has nine correct digits.
TOLERANCE = 1e-8


def in_each_library(name: str, *leading: int) -> list[Callable[[Any], Any]]:
    libraries = [gradvet.special, torch.special, scipy.special, jax.scipy.special]
    return [partial(getattr(library, name), *leading) for library in libraries]


def measure(work: str, functions: list[Callable[[Any], Any]], target: float) -> Row:
    own, in_torch, in_scipy, in_jax = functions
    x = np.random.default_rng(0).uniform(0.1, 50, 1_000_000)
    tensor, array, jitted = torch.from_numpy(x), jax.numpy.asarray(x), jax.jit(in_jax)
    peers: dict[str, Callable[[], Any]] = {
        "PyTorch": lambda: in_torch(tensor),
        "SciPy": lambda: in_scipy(x),
        "JAX": lambda: jitted(array).block_until_ready(),
    }
    for name, peer in peers.items():
        require_agreement(f"{work} in {name}", [peer()], [own(x)], TOLERANCE)
    beside = {name: median_seconds(peer) for name, peer in peers.items()}
    fastest = min(beside, key=beside.__getitem__)
    return Row(work, median_seconds(lambda: own(x)), beside, {fastest: target})


def rows() -> Iterator[Row]:
    yield measure("polygamma, n = 2", in_each_library("polygamma", 2), 10)
    yield measure("polygamma, n = 5", in_each_library("polygamma", 5), 10)
    yield measure("digamma", in_each_library("digamma"), 2)
    yield measure("trigamma", in_each_library("polygamma", 1), 2)
    yield measure("lgamma", in_each_library("gammaln"), 2)
    yield measure("erf", in_each_library("erf"), 1)
