"""The dispatch modes of the plain and the wide form.

The plain form notes its random draws and its choices, such as the experts that `topk` picks. The
wide form repeats them, so that it computes the same smooth function.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol

import torch
from torch import Tensor

from gradvet.torch._modes import Mode
from gradvet.torch._training.calls import Site
from gradvet.torch._training.weights import widened

_NARROW = {torch.float32, torch.float16, torch.bfloat16, torch.complex64, torch.complex32}

_DRAWS = {"bernoulli", "bernoulli_", "uniform_", "normal_", "exponential_", "log_normal_"}
_DRAWS |= {"cauchy_", "geometric_", "random_", "rand", "randn", "rand_like", "randn_like"}
_DRAWS |= {"randint", "randint_like", "randperm", "multinomial", "poisson", "native_dropout"}
# Where each has its axis, and which that is by default.
_SELECTIONS = {"topk": 2, "sort": 1, "max": 1, "min": 1, "argmax": None, "argmin": None}

Choices = dict[Hashable, Tensor]


class Position(Protocol):
    """Where a pass is."""

    site: Site
    is_inside: bool
    """Whether it is in a custom function's own code, or in a call that cannot run wide."""

    @property
    def is_backward(self) -> bool: ...


class _Choosing(Mode):
    def __init__(self, position: Position, choices: Choices) -> None:
        super().__init__()
        self._position, self._choices = position, choices
        self._counts: Counter[Hashable] = Counter()

    def _key(self, op: Any) -> Hashable | None:
        """What names this call of `op` in every run, if it draws or chooses."""
        name, position = op._opname, self._position
        # A custom function's backward pass relies on what its forward pass really computes.
        selects = name in _SELECTIONS and not (position.is_inside or position.is_backward)
        if not (name in _DRAWS or selects):
            return None
        key = position.site.number, position.is_backward, name
        self._counts[key] += 1
        return *key, self._counts[key]


class Noting(_Choosing):
    """Runs each operator as it is. `meet` gets every tensor that one takes."""

    def __init__(
        self, position: Position, choices: Choices, meet: Callable[[list[Tensor]], None]
    ) -> None:
        super().__init__(position, choices)
        self._meet = meet
        self.dtypes: set[torch.dtype] = set()

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        if not self._position.is_backward:
            tensors = _tensors([*args, *kwargs.values()])
            self._meet(tensors)
            if any(tensor.requires_grad for tensor in tensors):
                self.dtypes.update(tensor.dtype for tensor in _tensors([result]))
                self.dtypes.update([torch.float16] * _uses_tf32(op, tensors[0]))
        if (key := self._key(op)) is not None:
            chosen = result[-1] if isinstance(result, tuple) else result
            if op._opname in _DRAWS or not chosen.is_floating_point():
                self._choices[key] = chosen.clone()
        return result


class Widening(_Choosing):
    """Runs each operator in f64, and leaves out casts to narrower floats."""

    def __init__(
        self, position: Position, choices: Choices, rounding: Mapping[str, Any] | None
    ) -> None:
        super().__init__(position, choices)
        self._rounding = rounding

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if op.is_view and op is not torch.ops.aten.lift_fresh.default:
            return op(*args, **kwargs)
        is_mutable = op._schema.is_mutable
        args = (*args[:is_mutable], *map(_widen, args[is_mutable:]))
        kwargs = {name: value if name == "out" else _widen(value) for name, value in kwargs.items()}
        chosen = self._choices.get(self._key(op))
        result = None if chosen is None else _repeated(op, args, kwargs, chosen)
        result = op(*args, **kwargs) if result is None else result
        result = result if is_mutable else _widen(result)
        if self._rounding is not None:
            # A constant, such as a table of positions, is rounded once and for all.
            varies = any(tensor.requires_grad for tensor in _tensors(args))
            if varies or self._position.is_backward or self._position.is_inside:
                taken = {tensor.data_ptr() for tensor in _tensors(args[is_mutable:])}
                for tensor in _tensors([result]):
                    if tensor.dtype is torch.float64 and tensor.data_ptr() not in taken:
                        _round(tensor, **self._rounding)
        return result


def _tensors(values: Any) -> list[Tensor]:
    lists = (value if isinstance(value, list | tuple) else (value,) for value in values)
    found = (each for values in lists for each in values if isinstance(each, Tensor))
    return [tensor for tensor in found if tensor.layout is torch.strided]


def _uses_tf32(op: Any, tensor: Tensor) -> bool:
    """Whether a GPU may round the factors of `op` to the digits of f16."""
    if not tensor.is_cuda or tensor.dtype is not torch.float32:
        return False
    if "conv" in op._opname or "rnn" in op._opname:
        return bool(torch.backends.cudnn.allow_tf32)
    return bool(op._opname.endswith("mm") and torch.backends.cuda.matmul.allow_tf32)


def _widen(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.to(widened(value.dtype)) if value.dtype in _NARROW else value
    if type(value) in (list, tuple):
        return type(value)(map(_widen, value))
    return widened(value) if isinstance(value, torch.dtype) and value in _NARROW else value


def _repeated(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], chosen: Tensor) -> Any:
    """The result of `op`, given what it drew or chose before; `None` if that does not fit."""
    name = op._opname
    if name in _SELECTIONS:
        own = op(*args, **kwargs)
        if (own[-1] if isinstance(own, tuple) else own).shape != chosen.shape:
            return own
        if (place := _SELECTIONS[name]) is None:
            return chosen.clone()
        axis = args[place] if len(args) > place else kwargs.get("dim", -1)
        index = chosen if chosen.dim() == args[0].dim() else chosen.unsqueeze(axis)
        return args[0].gather(axis, index).view(chosen.shape), chosen.clone()
    is_like = name.endswith(("_", "_like")) or name == "native_dropout"
    if is_like and args[0].shape != chosen.shape:
        return None
    if name == "native_dropout":
        is_on = args[2] is not False and args[1] < 1
        return (args[0] * chosen / (1 - args[1]), chosen.clone()) if is_on else None
    return args[0].copy_(chosen) if name.endswith("_") else chosen.clone()


def _round(tensor: Tensor, bits: int, offset: float) -> None:
    """Keeps `bits` of each fraction. Whole numbers, ties and zeros stay as they are."""
    unit = 1 << (52 - bits)
    rounded = ((tensor.view(torch.int64) + int(offset * unit)) & -unit).view(torch.float64)
    tensor.copy_(torch.where(rounded.isfinite() & tensor.isfinite(), rounded, tensor))
