"""The state of a library that changes what a function computes, for a spawned worker to take on."""

import contextlib
import random
import sys
from typing import Any

import numpy as np

Settings = dict[str, Any]


def read(library: str) -> Settings:
    """The settings of this thread, and the states of the global random generators."""
    own = _read_torch() if library == "torch" else _read_jax()
    return {"own": own, "random": random.getstate(), "numpy": np.random.get_state(legacy=False)}


def apply(library: str, settings: Settings, scope: contextlib.ExitStack) -> None:
    """Takes on what `read` gave, for as long as `scope` lasts."""
    if library == "torch":
        _apply_torch(settings["own"], scope)
    else:
        _apply_jax(settings["own"])
    random.setstate(settings["random"])
    np.random.set_state(settings["numpy"])


def _read_torch() -> Settings:
    torch = sys.modules["torch"]
    cuda = torch.cuda.is_initialized()
    settings = {
        "dtype": torch.get_default_dtype(),
        "device": torch.get_default_device(),
        "threads": torch.get_num_threads(),
        "deterministic": torch.get_deterministic_debug_mode(),
        "generator": torch.get_rng_state(),
        "cuda": (torch.cuda.current_device(), torch.cuda.get_rng_state_all()) if cuda else None,
        "autocast": {
            device: torch.get_autocast_dtype(device)
            for device in ("cpu", "cuda", "xpu")
            if torch.is_autocast_enabled(device)
        },
    }
    # PyTorch refuses to say, if the precision was set for one backend alone.
    with contextlib.suppress(RuntimeError):
        settings["tf32"] = torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    return settings


def _apply_torch(settings: Settings, scope: contextlib.ExitStack) -> None:
    import torch

    torch.set_default_dtype(settings["dtype"])
    if settings["device"].type != "cpu":
        torch.set_default_device(settings["device"])
    torch.set_num_threads(settings["threads"])
    torch.set_deterministic_debug_mode(settings["deterministic"])
    torch.set_rng_state(settings["generator"])
    if settings["cuda"]:
        torch.cuda.set_device(settings["cuda"][0])
        torch.cuda.set_rng_state_all(settings["cuda"][1])
    if "tf32" in settings:
        torch.set_float32_matmul_precision(settings["tf32"][0])
        torch.backends.cudnn.allow_tf32 = settings["tf32"][1]
    for device, dtype in settings["autocast"].items():
        scope.enter_context(torch.autocast(device, dtype))


def _read_jax() -> Settings:
    values = sys.modules["jax"].config.values.items()
    return {name: value for name, value in values if isinstance(value, bool | int | float | str)}


def _apply_jax(settings: Settings) -> None:
    import jax

    for name, value in jax.config.values.items():
        if settings.get(name, value) != value:
            jax.config.update(name, settings[name])
