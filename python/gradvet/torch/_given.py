"""Which of a user's tensors the checker varies, and what findings call them."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._function import Input, Skipped
from gradvet._reach import Walk
from gradvet.torch._holdings import tensors_among, torch_tables
from gradvet.torch._tensors import (
    is_inexact,
    is_opaque,
    obstacle,
    to_strided_array,
    to_tensor,
)

_IN_AN_OBJECT = "it is inside an object and requires no gradient, so it was held constant"
_LATE_HOOK = "its hook runs after `.grad` is accumulated; the gradient before it was judged"


class Given:
    """The user's tensors that become inputs.

    First come those in the arguments' containers. If `parameters`, then come modules' parameters,
    and the tensors that the arguments and the called object hold in any other way.
    """

    def __init__(self, call: Call, parameters: bool = True) -> None:
        self.skipped: list[Skipped] = []
        self.unchecked: set[int] = set()
        """The `id`s of the tensors that cannot be inputs, and are in `skipped`."""
        every = call.arguments(torch.is_tensor)
        for path, tensor in zip(every.paths, every.leaves, strict=True):
            self._admit(path, tensor)
        self.arguments = call.arguments(lambda leaf: torch.is_tensor(leaf) and not obstacle(leaf))
        self.names = list(self.arguments.paths)
        self.tensors: list[Tensor] = list(self.arguments.leaves)
        chosen = any(tensor.requires_grad for tensor in self.tensors)
        self.differentiable = [t.requires_grad if chosen else is_inexact(t) for t in self.tensors]
        self.own = call.owner if isinstance(call.owner, nn.Module) else None
        self.held: set[int] = set()
        """The inputs that the called object, or an object among the arguments, holds."""
        if parameters:
            self._add_parameters()
            self._add_held(call)
            self._require_an_input()
        hooked = (n for n, t in self._named() if getattr(t, "_post_accumulate_grad_hooks", None))
        self.skipped += [Skipped(name, _LATE_HOOK, False) for name in hooked]

    def _named(self) -> list[tuple[str, Tensor]]:
        return list(zip(self.names, self.tensors, strict=True))

    def _admit(self, path: str, tensor: Tensor) -> bool:
        """Whether an argument or a parameter can be an input. One that cannot even pass raises."""
        problem = obstacle(tensor)
        if problem is None:
            return True
        only_dtype = problem.startswith("has dtype") and not tensor.requires_grad
        if not (is_opaque(tensor) or only_dtype):
            raise TypeError(f"`{path}` {problem}")
        if is_inexact(tensor):
            self._skip(path, tensor)
        return False

    def _skip(self, path: str, tensor: Tensor) -> None:
        self.unchecked.add(id(tensor))
        self.skipped.append(Skipped(path, f"it {obstacle(tensor)}", tensor.requires_grad))

    def _add(self, name: str, tensor: Tensor) -> None:
        self.held.add(len(self.tensors))
        self.names.append(f"self.{name}" if name in self.names else name)
        self.tensors.append(tensor)
        self.differentiable.append(True)

    def _add_parameters(self) -> None:
        for path, module in [("", self.own), *self.arguments.others]:
            known = set(map(id, self.tensors))
            named = module.named_parameters(path) if isinstance(module, nn.Module) else ()
            for name, tensor in named:
                if tensor.requires_grad and id(tensor) not in known and self._admit(name, tensor):
                    self._add(name, tensor)

    def _add_held(self, call: Call) -> None:
        """Adds what is in objects, such as a module's plain list or a distribution's scale."""
        objects = [value for _, value in self.arguments.others if not torch.is_tensor(value)]
        passed = Walk(torch_tables).contents(call.roots())
        modules = [found.value for found in passed if isinstance(found.value, nn.Module)]
        in_modules = _ids_within(modules)
        in_objects = _ids_within([call.owner, *objects])
        places = {id(tensor): index for index, tensor in enumerate(self.tensors)}
        constants = []
        for path, tensor in tensors_among(passed):
            name = path.removeprefix("self.") if self.own is not None else path
            if id(tensor) in places:
                if tensor.requires_grad and id(tensor) in in_objects:
                    self.held.add(places[id(tensor)])
            elif id(tensor) in self.unchecked:
                continue
            elif not tensor.requires_grad:
                if is_inexact(tensor) and id(tensor) not in in_modules and not obstacle(tensor):
                    constants.append((name, tensor))
            elif obstacle(tensor):
                self._skip(name, tensor)
            # In a module, a tensor with a history is mostly what an earlier call left there.
            elif tensor.is_leaf or id(tensor) not in in_modules:
                self._add(name, tensor)
        if any(self.differentiable):
            self.skipped += [Skipped(name, _IN_AN_OBJECT, False) for name, _ in constants]
        else:
            for name, tensor in constants:
                self._add(name, tensor)

    def _require_an_input(self) -> None:
        if self.skipped and not any(self.differentiable):
            name, reason, _ = self.skipped[0]
            raise TypeError(f"nothing to differentiate: `{name}` {reason.removeprefix('it ')}")

    @functools.cached_property
    def inputs(self) -> list[Input]:
        arrays = map(to_strided_array, self.tensors)
        return list(map(Input, self.names, arrays, self.differentiable))

    def copies(self, tracked: Sequence[bool]) -> list[Tensor]:
        """Fresh leaves with the given values."""
        triples = zip(self.inputs, self.tensors, tracked, strict=True)
        return [to_tensor(i.array, t.device).requires_grad_(track) for i, t, track in triples]

    def identities(self, call: Call, modules: Sequence[nn.Module]) -> dict[int, int]:
        """Which input stands in for a tensor wherever that is held, by the tensor's `id`.

        An argument that is no part of an object or of these `modules` stands in for nothing:
        in `lambda x: x - x0` at `x0`, the second `x0` stays where it is.
        """
        tables = (table for m in modules for table in (m._parameters, m._buffers))
        registered = {id(tensor) for table in tables for tensor in table.values()}
        places = {id(tensor): index for index, tensor in reversed(list(enumerate(self.tensors)))}
        held = {id(self.tensors[index]) for index in self.held} | registered
        found = {identity: index for identity, index in places.items() if identity in held}
        if self.own is not None and isinstance(call.owner, nn.Module):
            # A reference module shares the parameters that it has under the same names.
            ours = dict(self.own.named_parameters())
            for name, parameter in call.owner.named_parameters():
                same = name in ours and id(ours[name]) in places and not obstacle(parameter)
                if same and parameter.shape == ours[name].shape:
                    found.setdefault(id(parameter), places[id(ours[name])])
        return found


def _ids_within(objects: Sequence[object]) -> set[int]:
    return {id(found.value) for found in Walk(torch_tables).contents(("", o) for o in objects)}
