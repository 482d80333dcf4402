"""Calls for another process, and those at the given input by which that process is tried."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gradvet._arrays import from_numpy, is_differentiable
from gradvet._native import Array


class Request(NamedTuple):
    """One call."""

    function: int
    """0 for the function under check, and 1 for its reference."""
    transforms: str
    inputs: list[Array]


def plain_request(subject: Any, function: int = 0) -> Request:
    """The call at the given input."""
    return Request(function, "[]", [each.array for each in subject.inputs])


def given_requests(subject: Any, outputs: Sequence[Array]) -> Iterator[Request]:
    """Reverse mode and the reference, at the given input."""
    wrt = [index for index, each in enumerate(subject.inputs) if each.differentiable]
    varying = [
        index
        for index, output in enumerate(outputs)
        if is_differentiable(output.dtype) and not subject.is_constant_output(index)
    ]
    if wrt and varying:
        reverse = json.dumps([{"kind": "reverse", "wrt": wrt, "outputs": varying}])
        cotangents = [_ramp(outputs[index]) for index in varying]
        yield Request(0, reverse, plain_request(subject).inputs + cotangents)
    if subject.reference is not None:
        yield plain_request(subject, 1)


def _ramp(like: Array) -> Array:
    return from_numpy(np.linspace(0.5, 1, math.prod(like.shape)).reshape(like.shape), like.dtype)
