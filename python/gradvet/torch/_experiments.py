"""Ways to watch a PyTorch function, and to run it without some of its operators or cuts."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Hashable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils._pytree import tree_leaves, tree_map_only

from gradvet._call import Around, Call
from gradvet._function import Transform
from gradvet._report import Finding
from gradvet.torch import _compiler
from gradvet.torch._modes import tensors_in
from gradvet.torch._subject import subject
from gradvet.torch._training.cuts import caller, name_of

# These run backward passes, or only change what autograd records.
_PLUMBING = ("grad", "backward", "requires_grad_", "register_hook", "retain_grad", "__get__")


class _Around(TorchFunctionMode):
    def __call__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with self:
            return fn(*args, **kwargs)


class _Eagerly(_Around):
    """Spares compiled code a compilation for the mode."""

    def __call__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with _compiler.stance("force_eager"):
            return super().__call__(fn, *args, **kwargs)


def _operator(func: Any, arguments: object) -> str | None:
    """What users call `func`, if it is PyTorch's own and is given no code of theirs."""
    is_foreign = isinstance(func, torch._ops.OpOverload) and func.namespace != "aten"
    if is_foreign or getattr(func, "__name__", "") in _PLUMBING:
        return None
    for leaf in tree_leaves(arguments):
        if callable(leaf) or (torch.is_tensor(leaf) and type(leaf) not in (Tensor, nn.Parameter)):
            return None
    name: str | None = resolve_name(func)
    return name if name and name.startswith(("torch.", "aten.")) else None


def _cut(func: Any, args: tuple[Any, ...]) -> str | None:
    """The place, if `func` cuts the graph in a way that can be undone."""
    name = name_of(func)
    if not torch.is_grad_enabled():
        return None
    if name == "_set_grad_enabled" and not args[0]:
        return f"no_grad at {caller()}"
    return f"{name} at {caller()}" if name in ("detach", "data") else None


class _Recording(_Eagerly):
    """Keeps what the last call ran."""

    def __init__(self) -> None:
        super().__init__()
        self.operators: dict[Hashable, tuple[str, Call]] = {}
        self.cuts: dict[str | None, None] = {}

    def __call__(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.operators, self.cuts = {}, {}
        return super().__call__(fn, *args, **kwargs)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.cuts[_cut(func, args)] = None
        tensors = list(tensors_in((args, kwargs)))
        is_tracked = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
        name = _operator(func, (args, kwargs)) if is_tracked else None
        if name is None:
            return func(*args, **(kwargs or {}))
        copies = tree_map_only(Tensor, _leaf, (args, kwargs or {}))
        result = func(*args, **(kwargs or {}))
        if any(y.requires_grad for y in tensors_in(result)):
            key = name, *(tuple(x.shape) for x in tensors)
            self.operators.setdefault(key, (name, Call(functools.partial(_apply, func), *copies)))
        return result


def _leaf(x: Tensor) -> Tensor:
    return x.detach().clone().requires_grad_(x.requires_grad)


def _apply(func: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`func`, whose first argument is no leaf, in case it works in place."""
    return func(*tree_map_only(Tensor, Tensor.clone, args[:1]), *args[1:], **kwargs)


def _recorded(call: Call, finding: Finding) -> _Recording:
    recording = _Recording()
    # The inputs of a batched call may not fit the function itself.
    with contextlib.suppress(Exception), subject(dataclasses.replace(call, around=recording)) as fn:
        wrt = tuple(index for index, each in enumerate(fn.inputs) if each.differentiable)
        arrays = [array for _, array, _ in finding._fields["inputs"]]
        fn.evaluate((Transform("tracked", wrt),), arrays[: len(fn.inputs)])
    return recording


def operators(call: Call, finding: Finding) -> list[tuple[str, Call]]:
    """Each differentiated operator that runs at the inputs of `finding`, with its arguments."""
    return list(_recorded(call, finding).operators.values())


def cuts(call: Call, finding: Finding) -> list[str]:
    """The places where the graph is cut at the inputs of `finding`."""
    return list(filter(None, _recorded(call, finding).cuts))


class _Uncut(_Eagerly):
    def __init__(self, places: Collection[str]) -> None:
        super().__init__()
        self._places = places

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _cut(func, args) not in self._places:
            return func(*args, **(kwargs or {}))
        return args[0].clone() if torch.is_tensor(args[0]) else None


class _Without(_Around):
    def __init__(self, names: Collection[str]) -> None:
        super().__init__()
        self._names = names

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if _operator(func, (args, kwargs)) not in self._names:
            return result
        xs = [x for x in tensors_in((args, kwargs)) if x.is_floating_point() and x.numel()]

        def stand_in(y: Tensor) -> Tensor:
            if not y.is_floating_point():
                return y
            terms = (x.reshape(y.shape) if x.numel() == y.numel() else x.mean() for x in xs)
            zeros = torch.zeros(y.shape, dtype=y.dtype, device=y.device)
            return sum((term.sigmoid().to(y.dtype) for term in terms), zeros)

        return tree_map_only(Tensor, stand_in, result)


def uncut(places: Collection[str]) -> Around:
    """Lets the gradient through at these places."""
    return _Uncut(places)


def without(names: Collection[str]) -> Around:
    """Puts a simple smooth function of the same inputs in the place of these operators."""
    return _Without(names)
