"""Calls for another process, and those at the given input by which that process is tried."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from gradvet._arrays import from_numpy, is_differentiable
from gradvet._function import Function
from gradvet._native import Array


class Request(NamedTuple):
    """One call."""

    function: int
    """0 for the function under check, and 1 for its reference."""
    transforms: str
    inputs: list[Array]


Outputs = tuple[list[Array], list[str]]


class _Relayed:
    def __init__(self, function: Function, call: Callable[[str, list[Array]], Outputs]) -> None:
        self._function, self.call = function, call

    def __getattr__(self, name: str) -> object:
        return getattr(self._function, name)


def relayed(subject: Any, send: Callable[[Request], Outputs]) -> tuple[Function, Function | None]:
    """`subject` and its reference, with their calls made by `send`."""

    def relay(index: int, function: Function) -> Function:
        return cast(Function, _Relayed(function, lambda *call: send(Request(index, *call))))

    return relay(0, subject), subject.reference and relay(1, subject.reference)


def respond(subject: Any, request: Request) -> Outputs:
    """Makes the call in this process."""
    function: Function = (subject, subject.reference)[request.function]
    return function.call(request.transforms, request.inputs)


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
