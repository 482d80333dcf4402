"""Writes tensors, modules and transforms of PyTorch into a script."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gradvet._function import EAGER, Stack
from gradvet._native import Array
from gradvet._script.program import Program
from gradvet._script.writer import Body, Writer
from gradvet.torch import _script_steps as torch_steps
from gradvet.torch._adapter import TORCH
from gradvet.torch._stages import OWN, stage_of
from gradvet.torch._stages import options as stage_options
from gradvet.torch._tensors import DTYPES, is_opaque, to_array
from gradvet.torch._transforms import Manner, plan


class TorchWriter(Writer):
    """Writes PyTorch's own values and transforms. `devices` are those of the first inputs."""

    def __init__(
        self,
        finding: Mapping[str, Any],
        body: Body,
        devices: Sequence[torch.device],
        manner: Manner | None = None,
    ) -> None:
        super().__init__(finding, TORCH, body)
        self._devices, self._manner = devices, manner or Manner()
        self.program.module("torch")
        self._modules: list[str] = []
        self._captured: list[str] = []

    def helper(self, name: str) -> str:
        return self.program.expression(getattr(torch_steps, name))

    def tensor(self, array: Array, dtype: str, index: int) -> str:
        return self._tensor(array, dtype, self._devices[index if index < len(self._devices) else 0])

    def _tensor(self, array: Array, dtype: str, device: torch.device) -> str:
        place = "" if device.type == "cpu" else f', device="{device}"'
        code = f"torch.tensor({self.values(array)}, dtype={DTYPES[dtype]}{place})"
        if array.view:
            return f"{code}.as_strided({array.shape}, {array.view[0]}, {array.view[1]})"
        return f"{code}.reshape({array.shape})" if 0 in array.shape else code

    def special(self, program: Program, value: Any, name: str) -> str | None:
        if isinstance(value, Tensor) and not is_opaque(value):
            array = to_array(value)
            code = self._tensor(array, array.dtype, value.device)
            if isinstance(value, nn.Parameter):
                code = f"torch.nn.Parameter({code}, {value.requires_grad})"
            own = program.claim(value, name or "tensor")
            program.add(f"{own} = {code}")
            self._captured += [own] * (value.is_floating_point() and bool(name))
            return own
        if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
            return str(value)
        if isinstance(value, torch.device):
            return f'torch.device("{value}")'
        if isinstance(value, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
            self._registered(program, value)
            return f"torch.ops.{value}"
        if type(value).__name__ == "CustomOpDef":
            return self._custom_op(program, value, name)
        if isinstance(value, nn.Module) and "_orig_mod" in value._modules:
            return program.call("torch.compile", [value._orig_mod])
        if hasattr(value, "_torchdynamo_orig_callable") and not isinstance(value, nn.Module):
            return program.call("torch.compile", [value._torchdynamo_orig_callable])
        return self._module(program, value, name) if isinstance(value, nn.Module) else None

    def _registered(self, program: Program, op: Any) -> None:
        """Defines the `custom_op` behind an operator, if there is one."""
        known = getattr(torch._library.custom_ops, "OPDEFS", {})
        qualified = "::".join(str(op).split(".")[:2])
        if qualified in known:
            program.expression(known[qualified])

    def _custom_op(self, program: Program, op: Any, name: str) -> str:
        own = program.claim(op, name or op._name)
        mutated = [a.name for a in op._opoverload._schema.arguments if a.alias_info]
        options = {"mutates_args": mutated, "schema": op._schema}
        define = program.call("torch.library.custom_op", [op._qualname, op._init_fn], options)
        program.add(f"{own} = {define}")
        if op._backward_fn:
            context = {"setup_context": op._setup_context_fn}
            program.add(program.call(f"{own}.register_autograd", [op._backward_fn], context))
        batching = getattr(op, "_vmap_fn", None)  # It came with PyTorch 2.5.
        for register, rule in (("register_fake", op._abstract_fn), ("register_vmap", batching)):
            if rule:
                program.add(program.call(f"{own}.{register}", [rule]))
        return own

    def _module(self, program: Program, module: nn.Module, name: str) -> str:
        blank = vars(nn.Module())
        state = {
            key: value
            for key, value in vars(module).items()
            if key not in blank or (bool(value) != bool(blank[key]))
        }
        own = program.rebuilt(module, name, state, prepare="torch.nn.Module.__init__")
        self._modules.append(own)
        return own

    def transformed(self, f: str, stack: Stack) -> str:
        stage, stack = stage_of(stack)
        if stage == EAGER:
            f = self.step(torch_steps.eager, f)
        elif stage not in (None, OWN):
            wrt = [at for at, (_, _, varies) in enumerate(self.finding["inputs"]) if varies]
            f = self.step(torch_steps.compiled, f, wrt=wrt, **stage_options(str(stage)))
        for way, transform, create_graph in plan(stack, self._manner):
            options: dict[str, Any] = {}
            if transform.tracks:
                options["wrt"] = transform.wrt
            if transform.differentiates:
                options["outputs"] = transform.outputs
            if transform.axes:
                options["axes"] = transform.axes
            if way == "accumulate":
                options["passes"] = 1 + (transform.backward == "twice")
            if way == "reverse":
                flags = {"create_graph": create_graph, "is_grads_batched": transform.batches}
                options |= {flag: True for flag, value in flags.items() if value}
            helper = getattr(torch_steps, way, None)
            f = self.step(helper, f, **options) if helper else super().transformed(f, (transform,))
        return f
