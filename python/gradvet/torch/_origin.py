"""Writes a finding on a user's PyTorch function as a standalone script."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._script import steps
from gradvet._script.program import Code
from gradvet._tables import Snapshot
from gradvet.torch._given import Given
from gradvet.torch._holdings import Holdings, hooks_of
from gradvet.torch._script import TorchWriter
from gradvet.torch._session import session
from gradvet.torch._tensors import DTYPES
from gradvet.torch._transforms import Manner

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
            return _CallWriter(finding, self).text()


class _CallWriter(TorchWriter):
    def __init__(self, finding: Mapping[str, Any], origin: Origin) -> None:
        devices = [tensor.device for tensor in origin.given.tensors]
        super().__init__(finding, lambda _, name: self._lines(name), devices, origin.manner)
        self._origin = origin
        self.seeds = _SEEDS if origin.draws else 0
        self.program.shared = {id(origin.given.tensors[index]) for index in origin.given.held}

    def _lines(self, name: str) -> list[str] | None:
        origin = self._origin
        fn = origin.call.fn if name == "f" else origin.reference
        if fn is None:
            return None
        call = dataclasses.replace(origin.call, fn=fn)
        stand_ins = list(map(self._stand_in, range(len(origin.given.tensors))))
        as_they_are = all(code == f"xs[{index}]" for index, code in enumerate(stand_ins))
        body = [] if as_they_are else [f"xs = [{', '.join(stand_ins)}]"]
        body += [*self._registering(call), *self._calling(call)]
        leaves = f"{self.program.expression(steps.leaves)}(output)"
        outputs = f"[*{leaves}, {', '.join(origin.in_objects)}]" if origin.in_objects else leaves
        seeding = ["torch.manual_seed(seed)"] * bool(self.seeds)
        return [*seeding, *self._widening(), *body, f"return {outputs}"]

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
