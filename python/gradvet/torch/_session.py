"""PyTorch's global settings during a check."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator

import torch

_turn = threading.RLock()


def _forget_turn() -> None:
    # The thread whose turn it was does not exist in a forked child.
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_turn)


@contextlib.contextmanager
def session() -> Iterator[contextlib.ExitStack]:
    """Turns autograd on, and gives a `Subject` the place to register what it must undo.

    Threads take turns, since they share the random state, the levels of forward mode, the
    compiler's stance and perhaps a module. Anomaly mode is off: exploring meets NaNs on purpose.
    """
    with (
        _turn,
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autograd.set_detect_anomaly(False),
        contextlib.ExitStack() as undo,
    ):
        _start_autograd()
        yield undo


@functools.cache
def _start_autograd() -> None:
    """Makes the first backward pass of the process come before anything is compiled.

    That pass starts a thread for each device, and with any such thread PyTorch refuses backward
    passes in a forked child. The compiler makes up a CUDA device where there is none.
    """
    torch.ones((), device="cpu", requires_grad=True).neg().backward()


class Autocast:
    """The autocast regions in which the check was called. They are meant for forward passes."""

    def __init__(self) -> None:
        self.regions = {device: torch.get_autocast_dtype(device) for device in autocast_devices()}

    def scope(self, enabled: bool) -> contextlib.AbstractContextManager[object]:
        """Enters those regions again, or suspends them."""
        if not self.regions:
            return contextlib.nullcontext()
        scopes = contextlib.ExitStack()
        for device, dtype in self.regions.items():
            # The cache would keep a cast of every call's weights until the user's region ends.
            scopes.enter_context(torch.autocast(device, dtype, enabled, cache_enabled=False))
        return scopes


def autocast_devices() -> list[str]:
    """The kinds of device for which autocast is on."""
    known = filter(torch.amp.autocast_mode.is_autocast_available, ("cpu", "cuda", "xpu", "mps"))
    return list(filter(torch.is_autocast_enabled, known))
