"""Calls of PyTorch's operators, as the checker's `Function` and as lines of a script."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils._pytree import tree_flatten_with_path, tree_map_only

from gradvet._flat import Flat
from gradvet._function import EAGER, Stack, compiles
from gradvet._libraries.calls import Chain
from gradvet._libraries.catalog import Library
from gradvet._native import Unsupported
from gradvet._script.program import Code
from gradvet._script.writer import Writer
from gradvet.torch._function import TorchFunction
from gradvet.torch._modes import SteadyDraws
from gradvet.torch._tensors import to_tensor

_DRAWN_IN = dict.fromkeys((torch.float64, torch.float16, torch.bfloat16), torch.float32)


class Operator(TorchFunction):
    """Draws the same random numbers in every call, if it `draws` any."""

    def __init__(self, flat: Flat, device: str | None, draws: bool = False) -> None:
        super().__init__(flat, device)
        self._draws = draws

    def run(self, stack: Stack, tensors: list[Tensor]) -> Sequence[Tensor]:
        if not self._draws:
            return super().run(stack, tensors)
        self.seed_generators()
        if compiles(stack):
            return super().run(stack, tensors)
        with SteadyDraws(_DRAWN_IN):
            return super().run(stack, tensors)

    def flat_at(self, stage: str) -> Flat:
        if stage == EAGER and self._draws:
            raise Unsupported("a compiler draws its own random numbers")
        if stage != EAGER and stage not in self._staged:
            # The calls of one operator share code, on which Dynamo would keep all their graphs.
            torch.compiler.reset()
        return super().flat_at(stage)


class RecordedLibrary(Library):
    """Its scripts hold the calls of PyTorch that a finding's input leads to."""

    def lines(self, writer: Writer, chain: Chain) -> list[str]:
        count = 1 + max((at for it in chain.operands for step, at in it if step < 0), default=-1)
        xs = [to_tensor(array, torch.device(self.device or "cpu")) for array in writer.arrays]
        for axes in (it.axes for it in reversed(writer.stack) if it.kind == "vmap"):
            xs = [x if at is None else x.select(at, 0) for x, at in zip(xs, axes, strict=False)]
        with _Recording() as recording:
            outputs = chain.flat(self.callee)(xs[:count])
        return ["torch.manual_seed(0)", *recording.lines(writer, xs, outputs)]


class _Recording(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[tuple[Any, Any, Any, Any]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self._calls.append((func, args, kwargs or {}, result))
        return result

    def lines(self, writer: Writer, xs: Sequence[Tensor], outputs: Sequence[Any]) -> Iterator[str]:
        program, names = writer.program, {id(x): Code(f"xs[{at}]") for at, x in enumerate(xs)}

        def coded(value: Any) -> Any:
            return tree_map_only(Tensor, lambda x: names.get(id(x), x), value)

        for number, (func, args, kwargs, result) in enumerate(self._calls):
            found = [it for it in tree_flatten_with_path(result)[0] if isinstance(it[1], Tensor)]
            if found or func.__name__ == "__setitem__":
                callee = resolve_name(func) or program.expression(func)
                yield f"t{number} = {program.call(callee, coded(args), coded(kwargs))}"
                names |= {id(y): Code(f"t{number}{''.join(map(str, at))}") for at, y in found}
        yield f"return {program.expression(coded(list(outputs)))}"
