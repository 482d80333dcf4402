"""Calls a user's model on stand-ins for its parameters, and makes a loss of its result."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._function import Skipped
from gradvet._random_state import RandomState, host_sources
from gradvet._training.step import NO_OUTPUT, Loss, Run, output_weights, own_loss, require_scalar
from gradvet.torch._generators import generators
from gradvet.torch._given import Given
from gradvet.torch._holdings import Holdings, hooks_of, tensors_among
from gradvet.torch._results import Results
from gradvet.torch._script_steps import dressed
from gradvet.torch._session import Autocast
from gradvet.torch._state import State
from gradvet.torch._tensors import is_inexact, obstacle, plain
from gradvet.torch._training.sketches import widest
from gradvet.torch._training.weights import copy_for

_CONSTANT = "it does not require a gradient, so it is no part of the loss"


class Model:
    """A call with its loss. When `undo` unwinds, all that they reach is as it was."""

    def __init__(self, call: Call, loss: Loss | None, undo: contextlib.ExitStack) -> None:
        self._call, self._loss = call, loss
        self._given = given = Given(call)
        self.skipped = [each for each in given.skipped if each.requires_gradient]
        holdings = Holdings(Call(_both(call.fn, loss), [call.owner, *call.args], call.kwargs))
        self._identities = given.identities(call, holdings.modules())
        self._tensors, self._names = list(given.tensors), list(given.names)
        self._add_captured(holdings)
        self._targets = [i for i, t in enumerate(self._tensors) if t.requires_grad and t.numel()]
        self.names = [self._names[index] for index in self._targets]
        self.parameters = [self._tensors[index] for index in self._targets]
        self.modules = [*_named_modules(call, holdings)]
        self._state = State(holdings, self._identities, set(map(id, self._tensors)))
        self._state.protect(undo)
        objects = holdings.objects()
        self.generators = generators(objects, self._tensors)
        self.sources = [*host_sources(objects), *self.generators]
        self._random = RandomState(self.sources)
        undo.callback(self._random.restore)
        self.autocast = Autocast()
        self._outputs: list[int] | None = None
        self._weights: dict[tuple[int, torch.Size], Tensor] = {}

    def _add_captured(self, holdings: Holdings) -> None:
        """Adds the parameters that the loss has, or that a function closes over."""
        known = {*map(id, self._tensors), *self._given.unchecked}
        for path, tensor in tensors_among([*holdings.owned, *holdings.captured]):
            if tensor.requires_grad and tensor.is_leaf and id(tensor) not in known:
                is_trained = isinstance(tensor, nn.Parameter) and not obstacle(tensor)
                if is_trained:
                    self._identities[id(tensor)] = len(self._tensors)
                    self._tensors.append(tensor)
                    self._names.append(path)

    def restore(self) -> None:
        """Gives the user's objects their own tensors back."""
        self._state.snapshot.restore()
        self._random.restore()

    def install(self, leaves: Sequence[Tensor], run: Run) -> tuple[list[Any], list[Tensor]]:
        """Puts `leaves` in place of the parameters. Gives the arguments, and the stand-ins."""
        values, held = dict(zip(self._targets, leaves, strict=True)), {*self._identities.values()}
        stand_ins = []
        for index, given in enumerate(self._tensors):
            x = values[index] if index in values else copy_for(given, run)
            x = x if index in held or given.is_leaf else x.clone()
            stand_ins.append(dressed(x, type(given), {}, hooks_of(given)))
        replaced = {identity: stand_ins[index] for identity, index in self._identities.items()}
        self._state.install(replaced, torch.float64 if run.is_wide else None)
        for x, given in zip(stand_ins, self._tensors, strict=True):
            vars(x).update(vars(given))
        self._random.restore()
        return self._given.arguments.rebuild(stand_ins), [stand_ins[i] for i in self._targets]

    def forward(self, arguments: list[Any]) -> Tensor:
        """The loss."""
        __tracebackhide__ = True
        try:
            with self.autocast.scope(True):
                result = self._call.run(arguments)
                loss = own_loss(result) if self._loss is None else self._loss(result)
        finally:
            torch.set_anomaly_enabled(False)
        if loss is None and self._loss is None:
            return self._weighted_sum(Results(result))
        is_floating = isinstance(loss, Tensor) and loss.is_floating_point()
        require_scalar(loss, is_floating, "the loss" if self._loss else "the result's `loss`")
        return plain(loss).reshape(())

    def _weighted_sum(self, results: Results) -> Tensor:
        outputs = results.tensors
        if self._outputs is None:
            floating = [i for i, y in enumerate(outputs) if is_inexact(y) and y.numel()]
            self._outputs = [i for i in floating if outputs[i].requires_grad] or floating
            left_out = (results.paths[i] for i in floating if i not in self._outputs)
            self.skipped += [Skipped(path, _CONSTANT, False) for path in left_out]
            self.skipped += results.skipped()
        if not self._outputs:
            raise ValueError(NO_OUTPUT)
        terms = [self._weighted(index, outputs[index].to_dense()) for index in self._outputs]
        return torch.stack([term.to(terms[0].device) for term in terms]).sum()

    def _weighted(self, index: int, y: Tensor) -> Tensor:
        y = torch.view_as_real(y.resolve_conj()) if y.is_complex() else y
        if (index, y.shape) not in self._weights:
            weights = torch.from_numpy(output_weights(index, y.numel()))
            self._weights[index, y.shape] = weights.view(y.shape).to(y.device)
        # The logit of a masked class is −inf, or the least number of its dtype.
        masked = y <= torch.finfo(y.dtype).min / 2
        return (y.masked_fill(masked, 0).to(widest(y)) * self._weights[index, y.shape]).sum()


def _both(fn: Any, loss: Loss | None) -> Any:
    """A function that reaches all that `fn` and `loss` do."""
    return lambda: (fn, loss)


def _named_modules(call: Call, holdings: Holdings) -> Iterator[tuple[str, nn.Module]]:
    """Each module after its path. The first path that one has is the one to print."""
    if isinstance(call.owner, nn.Module):
        yield from call.owner.named_modules()
    reached = [(found.path, found.value) for found in holdings.owned]
    for path, value in [*call.arguments(lambda _: False).others, *reached]:
        if issubclass(type(value), nn.Module):
            yield from value.named_modules(prefix=path)
