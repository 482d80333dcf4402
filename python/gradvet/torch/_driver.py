"""What gradvet knows of PyTorch beyond its adapter."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import nn

from gradvet._call import Call
from gradvet._driver import Driver
from gradvet._flat import Flat
from gradvet._function import Compiler, describe
from gradvet._native import Unsupported
from gradvet._script.writer import Body, Writer
from gradvet.torch import _settings, _stages
from gradvet.torch._script import TorchWriter
from gradvet.torch._subject import subject
from gradvet.torch._surveyed import Surveyed


class TorchDriver(Driver):
    """Knows strides, devices, modules and their state, and every kind of custom function."""

    has_taps = True

    def own_array(self, call: Call) -> str | None:
        leaves = [
            *call.arguments(lambda _: False).others,
            ("fn", getattr(call.fn, "__self__", call.fn)),
        ]
        return next((path for path, it in leaves if isinstance(it, torch.Tensor | nn.Module)), None)

    def takes(self, call: Call) -> bool:
        return any(torch.is_tensor(value) for _, value in call.contents())

    def is_model(self, call: Call) -> bool:
        return isinstance(call.owner, nn.Module)

    def parameter_sizes(self, call: Call) -> list[int]:
        parameters = call.owner.parameters() if isinstance(call.owner, nn.Module) else ()
        return [p.numel() for p in parameters if p.requires_grad and not nn.parameter.is_lazy(p)]

    def subject(
        self, call: Call, reference: Callable[..., Any] | None
    ) -> AbstractContextManager[Any]:
        return subject(call, reference)

    def training_step(self, job: Any) -> AbstractContextManager[Any]:
        from gradvet.torch._training.step import training_step

        return training_step(job)

    def experiments(self) -> ModuleType:
        return import_module("gradvet.torch._experiments")

    def compilers(self) -> Mapping[str, Sequence[Compiler]]:
        return _stages.COMPILERS

    def require_compiler(self, name: str) -> None:
        _stages.require(name)

    def require_device(self, device: str) -> None:
        try:
            torch.ones(1, device=device).sum().item()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise Unsupported(
                f"PyTorch has no device `{device}` here: {describe(error)}"
            ) from error

    def function(self, flat: Flat, device: str | None) -> Surveyed:
        return Surveyed(flat, device)

    def writer(self, finding: Mapping[str, Any], body: Body, device: str | None) -> Writer:
        return TorchWriter(finding, body, [torch.device(device or "cpu")])

    def library(self) -> Any:
        from gradvet._libraries.torch_library import TorchLibrary

        return TorchLibrary(self)

    def survives_fork(self) -> bool:
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        return not (torch.cuda.is_initialized() or torch.xpu.is_initialized() or distributed)

    def settings(self) -> _settings.Settings:
        return _settings.read()

    def take_on(self, settings: Any, scope: contextlib.ExitStack) -> None:
        _settings.apply(settings, scope)
