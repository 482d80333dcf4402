"""Gives a module the parameters that it makes in its first call, for the length of a check."""

import contextlib

import torch
from torch import nn

from gradvet._call import Call
from gradvet._random_state import RandomState, host_sources
from gradvet.torch import _compiler
from gradvet.torch._generators import generators
from gradvet.torch._holdings import Holdings, tensors_among
from gradvet.torch._state import State


def is_lazy(call: Call) -> bool:
    """Whether a module that the function can reach has an uninitialised parameter or buffer."""
    return any(nn.parameter.is_lazy(t) for _, t in tensors_among(Holdings(call).owned))


def initialise(call: Call, undo: contextlib.ExitStack) -> None:
    """Calls the function once on copies, and leaves its objects so until `undo` unwinds."""
    __tracebackhide__ = True
    holdings, arguments = Holdings(call), call.arguments(torch.is_tensor)
    state = State(holdings, arguments=set(map(id, arguments.leaves)))
    state.protect(undo)
    objects = holdings.objects()
    random = RandomState([*host_sources(objects), *generators(objects, arguments.leaves)])
    undo.callback(random.restore)
    state.install({})
    with _compiler.stance("force_eager"):
        call.run(arguments.rebuild([tensor.clone() for tensor in arguments.leaves]))
