"""Functions that end or hang their process at some inputs. Tests run them in another process."""

import ctypes
import os

import torch


def segfault():
    ctypes.string_at(0)


def spin():
    while True:
        pass


def exp(disaster=os.abort, forward=None, backward=None, factor=1):
    """A custom `exp` that meets `disaster` in a pass, on an input for which its test is true."""

    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            if forward and forward(x):
                disaster()
            ctx.save_for_backward(x)
            return x.exp()

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            if backward and backward(x):
                disaster()
            return factor * grad * x.exp()

    return Exp.apply


def is_long(x):
    return x.numel() > 32


def is_single(x):
    """Few explored points are such, and none can be shrunk. It suits a disaster that takes time."""
    return x.numel() == 1
