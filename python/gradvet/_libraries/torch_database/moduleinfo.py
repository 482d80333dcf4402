"""The entries of `module_db`. A sample's tensors are the module's inputs and its parameters."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_utils import set_rng_seed

from gradvet._libraries.calls import Form
from gradvet._libraries.supplying import FREE, Structure
from gradvet._libraries.torch_database.source import DTYPES, Draw, Source
from gradvet._tree import Tree

_OWN = "self."


def sources() -> list[Source]:
    """Every module."""
    return [Module(info, info.name) for info in module_db]


class Module(Source):
    """A `ModuleInfo`."""

    flags: Mapping[str, Sequence[str]] = dict.fromkeys(
        ["second-order", "third-order"], ("supports_gradgrad",)
    )
    tests: Mapping[str, Sequence[str]] = {
        "reverse": ["TestModule.test_grad"],
        **dict.fromkeys(["second-order", "third-order"], ("TestModule.test_gradgrad",)),
        "layout": ["TestModule.test_non_contiguous_tensors"],
    }

    def dtypes(self, device: str) -> tuple[list[torch.dtype], list[torch.dtype]]:
        runs = [dtype for dtype in DTYPES if dtype in self.info.supported_dtypes(device)]
        return runs, runs

    def draws(self, device: str, dtype: torch.dtype, seed: int) -> Iterator[Draw]:
        set_rng_seed(seed % 2**32)
        for training in (True, False) if self.info.train_and_eval_differ else (True,):
            wanted = {"device": device, "dtype": dtype, "requires_grad": True, "training": training}
            for sample in self.info.module_inputs_func(self.info, **wanted):
                built, given = sample.constructor_input, sample.forward_input
                if given is not None:
                    module = self.info.module_cls(*built.args, **built.kwargs)
                    yield _draw(module.to(device, dtype).train(training), given)

    def structure(self, path: str, tensor: Tensor) -> Structure:
        return FREE

    def keeps_shape(self, path: str) -> bool:
        return path.startswith(_OWN)


def _draw(module: nn.Module, given: Any) -> Draw:
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        with torch.no_grad():
            module(*given.args, **given.kwargs)
    args = {
        "module": " ".join(repr(module).split()),
        "training": module.training,
        **{f"arg{at}": it for at, it in enumerate(given.args)},
        **given.kwargs,
        **{_OWN + name: it for name, it in module.named_parameters()},
    }
    return Draw(args, functools.partial(_call, module, len(given.args), [*given.kwargs]))


def _call(
    module: nn.Module, count: int, keywords: Sequence[str], _: Form | None, args: Mapping[str, Any]
) -> Any:
    state = {name.removeprefix(_OWN): it for name, it in args.items() if name.startswith(_OWN)}
    inputs = [args[f"arg{at}"] for at in range(count)]
    tensors = Tree([("", [*state.values(), *inputs])], torch.is_tensor).leaves
    dtype = next((it.dtype for it in tensors if it.is_floating_point()), None)
    # Running statistics are overwritten, and follow the parameters into a wider dtype.
    for name, buffer in module.named_buffers():
        state[name] = buffer.to(dtype if buffer.is_floating_point() else None, copy=True)
    named = {name: args[name] for name in keywords}
    return torch.func.functional_call(module, state, tuple(inputs), named)
