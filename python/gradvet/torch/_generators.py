"""The random generators from which a PyTorch function may draw."""

import contextlib
import functools
from collections.abc import Iterable

import torch
from torch import Tensor

from gradvet._random_state import Source


def generators(objects: Iterable[object], tensors: Iterable[Tensor]) -> list[Source]:
    """PyTorch's generators: the CPU's, those of the tensors' devices, and those in `objects`."""
    own = [torch.default_generator, *(g for g in objects if isinstance(g, torch.Generator))]
    sources = [Source(g.get_state, g.set_state, _state_bytes) for g in own]
    for device in {t.device for t in tensors if t.device.type not in ("cpu", "meta")}:
        read = functools.partial(torch.get_device_module(device).get_rng_state, device)
        sources.append(Source(read, functools.partial(_write_random_state, device), _state_bytes))
    return sources


def _state_bytes(state: Tensor) -> bytes:
    return state.numpy().tobytes()


def _write_random_state(device: torch.device, state: Tensor) -> None:
    """Puts back a device's generator. If the device is down, that must not hide the cause."""
    with contextlib.suppress(RuntimeError):
        torch.get_device_module(device).set_rng_state(state, device)
