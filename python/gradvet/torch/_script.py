"""Writes a finding on a PyTorch function as a standalone script."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._function import Stack
from gradvet._native import Array
from gradvet._script import steps
from gradvet._script.program import Code, Program
from gradvet._script.writer import Writer
from gradvet._tables import Snapshot
from gradvet.torch import _script_steps as torch_steps
from gradvet.torch._given import Given
from gradvet.torch._holdings import Holdings, hooks_of
from gradvet.torch._session import session
from gradvet.torch._tensors import DTYPES, is_opaque, to_array
from gradvet.torch._transforms import Manner, plan

_SEEDS = 32


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a script needs besides the finding."""

    call: Call
    given: Given
    reference: Callable[..., Any] | None = None
    manner: Manner = dataclasses.field(default_factory=Manner)
    copied: frozenset[int] = frozenset()
    """The inputs of which the function gets a copy."""
    draws: bool = False
    """Whether the function draws random numbers, so that a fault may need some and not others."""
    in_objects: Sequence[str] = ()
    """The paths of the outputs that are inside objects."""
    autocast: Mapping[str, torch.dtype] = dataclasses.field(default_factory=dict)
    """The autocast regions in which the check was called."""
    snapshot: Snapshot = dataclasses.field(default_factory=lambda: Snapshot(()))
    """The user's objects as they were checked, with the parameters of a lazy module."""

    def __call__(self, finding: Mapping[str, Any]) -> str:
        with session(), self.snapshot.revisited():
            return _TorchWriter(finding, self).text()


class _TorchWriter(Writer):
    def __init__(self, finding: Mapping[str, Any], origin: Origin) -> None:
        super().__init__(finding)
        self._origin = origin
        self.program.module("torch")
        self._modules: list[str] = []
        self._captured: list[str] = []
        self.seeds = _SEEDS if origin.draws else 0
        self.program.shared = {id(origin.given.tensors[index]) for index in origin.given.held}

    def helper(self, name: str) -> str:
        return self.program.expression(getattr(torch_steps, name))

    def tensor(self, array: Array, dtype: str, index: int) -> str:
        tensors = self._origin.given.tensors
        return self._tensor(array, dtype, tensors[index if index < len(tensors) else 0].device)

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

    def define(self, name: str) -> bool:
        origin = self._origin
        fn = origin.call.fn if name == "f" else origin.reference
        if fn is None:
            return False
        call = dataclasses.replace(origin.call, fn=fn)
        stand_ins = list(map(self._stand_in, range(len(origin.given.tensors))))
        as_they_are = all(code == f"xs[{index}]" for index, code in enumerate(stand_ins))
        body = [] if as_they_are else [f"xs = [{', '.join(stand_ins)}]"]
        body += [*self._registering(call), *self._calling(call)]
        leaves = f"{self.program.expression(steps.leaves)}(output)"
        outputs = f"[*{leaves}, {', '.join(origin.in_objects)}]" if origin.in_objects else leaves
        seeding = ["torch.manual_seed(seed)"] * bool(self.seeds)
        lines = [f"def {name}(xs):", *seeding, *self._widening(), *body, f"return {outputs}"]
        self.program.add("\n    ".join(lines))
        return True

    def _registering(self, call: Call) -> Iterator[str]:
        """Lines that make inputs the parameters of modules, also of those that are captured."""
        places = {id(tensor): index for index, tensor in enumerate(self._origin.given.tensors)}
        for module in Holdings(call).modules():
            for key, parameter in module._parameters.items():
                if id(parameter) in places:
                    owner = self.program.expression(module)
                    yield f"{owner}._parameters[{key!r}] = xs[{places[id(parameter)]}]"

    def _calling(self, call: Call) -> Iterator[str]:
        """Lines that give `output`."""
        given, program = self._origin.given, self.program
        xs = [Code(f"xs[{index}]") for index in range(len(given.tensors))]
        roots, count = given.arguments.rebuild(xs), len(call.args)
        args, kwargs = roots[:count], dict(zip(call.kwargs, roots[count:], strict=True))
        if given.held:
            swaps = [(given.tensors[index], xs[index]) for index in sorted(given.held)]
            parts = [(call.fn, args, kwargs), Code("xs"), swaps]
            yield f"fn, args, kwargs = {program.call(self.helper('holding'), parts)}"
            result = "fn(*args, **kwargs)"
        else:
            result = program.call(program.expression(call.fn), args, kwargs)
        scopes = [f'torch.autocast("{d}", {dtype})' for d, dtype in self._origin.autocast.items()]
        yield f"with {', '.join(scopes)}: output = {result}" if scopes else f"output = {result}"

    def _stand_in(self, index: int) -> str:
        """Code that gives an input as the function gets it."""
        given = self._origin.given.tensors[index]
        x = Code(f"xs[{index}]{'.clone()' * (index in self._origin.copied)}")
        hooks = hooks_of(given)
        if type(given) in (Tensor, nn.Parameter) and not (hooks or vars(given)):
            return x
        return self.program.call(self.helper("dressed"), [x, type(given), vars(given), hooks])

    def _widening(self) -> list[str]:
        """Lines that give modules and captured tensors the dtype of a widened input."""
        pairs = enumerate(zip(self.arrays, self._origin.given.tensors, strict=False))
        floating = ((i, DTYPES[a.dtype] != t.dtype) for i, (a, t) in pairs if t.is_floating_point())
        wide = (i for i, differs in floating if differs or self.widens)
        index = next(wide, None)
        if index is None:
            return []
        modules = [f"{module}.to(xs[{index}].dtype)" for module in self._modules]
        return modules + [f"{t}.data = {t}.data.to(xs[{index}].dtype)" for t in self._captured]

    def transformed(self, f: str, stack: Stack) -> str:
        for way, transform, create_graph in plan(stack, self._origin.manner):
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
            f = self.step(helper, f, **options) if helper else self.rewired(f, transform)
        return f
