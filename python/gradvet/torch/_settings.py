"""The state of PyTorch that changes what a function computes, for a spawned worker to take on."""

import contextlib
from typing import Any

import torch

Settings = dict[str, Any]


def read() -> Settings:
    """The settings of this thread, and the states of the generators."""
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


def apply(settings: Settings, scope: contextlib.ExitStack) -> None:
    """Takes on what `read` gave, for as long as `scope` lasts."""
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
