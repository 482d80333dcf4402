"""Which of a user's tensors the checker varies, and what findings call them."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._function import Input
from gradvet.torch._tensors import NAMES, is_inexact, require_dense, to_strided_array, to_tensor


def _own_module(call: Call) -> nn.Module | None:
    fn = call.fn.func if isinstance(call.fn, functools.partial) else call.fn
    owner = getattr(fn, "__self__", fn)
    return owner if isinstance(owner, nn.Module) else None


class Given:
    """The user's tensors that become inputs: those in the arguments, then modules' parameters."""

    def __init__(self, call: Call, parameters: bool = True) -> None:
        every = call.arguments(torch.is_tensor)
        for path, tensor in zip(every.paths, every.leaves, strict=True):
            require_dense(path, tensor)
        self.arguments = call.arguments(lambda leaf: torch.is_tensor(leaf) and leaf.dtype in NAMES)
        self.names = list(self.arguments.paths)
        self.tensors: list[Tensor] = list(self.arguments.leaves)
        chosen = any(tensor.requires_grad for tensor in self.tensors)
        self.differentiable = [t.requires_grad if chosen else is_inexact(t) for t in self.tensors]
        self.own = _own_module(call)
        self.slots: list[tuple[int, nn.Module, str]] = []
        """Each place in a module that holds an input, after that input's index."""
        for path, module in [("", self.own), *self.arguments.others]:
            if parameters and isinstance(module, nn.Module):
                self._add_parameters(path, module)

    def _add_parameters(self, path: str, module: nn.Module) -> None:
        known = {id(tensor) for tensor in self.tensors}
        for name, parameter in module.named_parameters(prefix=path):
            if parameter.requires_grad and id(parameter) not in known:
                require_dense(name, parameter)
                self.names.append(f"self.{name}" if name in self.names else name)
                self.tensors.append(parameter)
                self.differentiable.append(True)
        places = {id(tensor): index for index, tensor in enumerate(self.tensors)}
        for owner in module.modules():
            held = owner._parameters.items()
            self.slots += [(places[id(p)], owner, key) for key, p in held if id(p) in places]

    @functools.cached_property
    def inputs(self) -> list[Input]:
        arrays = map(to_strided_array, self.tensors)
        return list(map(Input, self.names, arrays, self.differentiable))

    def copies(self, tracked: Sequence[bool]) -> list[Tensor]:
        """Fresh leaves with the given values."""
        triples = zip(self.inputs, self.tensors, tracked, strict=True)
        return [to_tensor(i.array, t.device).requires_grad_(track) for i, t, track in triples]

    def identities(self, call: Call) -> dict[int, int]:
        """Which input stands in for a module's tensor, by the tensor's `id`."""
        places = {id(tensor): index for index, tensor in reversed(list(enumerate(self.tensors)))}
        other = _own_module(call)
        if self.own is not None and other is not None:
            # A reference module shares the parameters that it has under the same names.
            ours = dict(self.own.named_parameters())
            for name, parameter in other.named_parameters():
                if (
                    name in ours
                    and id(ours[name]) in places
                    and parameter.shape == ours[name].shape
                ):
                    places.setdefault(id(parameter), places[id(ours[name])])
        return places
