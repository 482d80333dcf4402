"""Dispatch modes through which the adapter watches or steadies a function."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def tensors_in(value: object) -> Iterator[Tensor]:
    """The tensors in an operator's arguments or results."""
    return (leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor))


class Mode(TorchDispatchMode):
    """Sees every operator that reaches a kernel, in forward and backward passes."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # The default imports the compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(func, torch._ops.OpOverload):
            return func(*args, **(kwargs or {}))
        return self.dispatch(func, tuple(args), kwargs or {})

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Runs one operator."""
        raise NotImplementedError


class Descendants(Mode):
    """Follows the values of some tensors through operators, whatever autograd records."""

    def __init__(self, roots: Iterable[Tensor] = ()) -> None:
        super().__init__()
        self._marked: dict[int, Tensor] = {}
        self.mark(roots)

    def mark(self, tensors: Iterable[Tensor]) -> None:
        """Follows `tensors` from now on."""
        # Holding a tensor keeps its address from being used again.
        self._marked.update((_address(tensor), tensor) for tensor in tensors)

    def __contains__(self, tensor: Tensor) -> bool:
        return _address(tensor) in self._marked

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        name = op.overloadpacket.__name__
        shape_only = name.endswith("_like") or name.startswith("new_")
        if not shape_only and any(tensor in self for tensor in tensors_in((args, kwargs))):
            self.mark(tensors_in(result))
        return result


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata if tensor.layout is torch.strided else id(tensor)


class SteadyDraws(Mode):
    """Makes random operators draw the same numbers in any layout and in a wider dtype."""

    _FILLS = ("bernoulli_", "uniform_", "normal_", "exponential_", "log_normal_", "cauchy_")
    _MAKES = ("rand", "randn", "rand_like", "randn_like")

    def __init__(self, narrower: Mapping[torch.dtype, torch.dtype]) -> None:
        super().__init__()
        self._narrower = narrower

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded not in op.tags:
            return op(*args, **kwargs)
        name = op.overloadpacket.__name__
        if name in self._FILLS:
            target = args[0]
            drawn = target.new_empty(target.shape, dtype=self._drawn_in(target.dtype))
            return target.copy_(op(drawn, *args[1:], **kwargs))
        if op._schema.is_mutable:
            return op(*args, **kwargs)
        args = tree_map_only(Tensor, Tensor.contiguous, args)
        if name not in self._MAKES:
            return op(*args, **kwargs)
        default = args[0].dtype if name.endswith("_like") else torch.get_default_dtype()
        dtype = kwargs.get("dtype") or default
        return op(*args, **{**kwargs, "dtype": self._drawn_in(dtype)}).to(dtype)

    def _drawn_in(self, dtype: torch.dtype) -> torch.dtype:
        return self._narrower.get(dtype, dtype)


class Promotion(Mode):
    """Widens captured tensors where they meet a widened input, as a matrix product demands."""

    def __init__(self, widest: torch.dtype, captured: Iterable[Tensor]) -> None:
        super().__init__()
        self._widest = widest
        self._captured = Descendants(captured)

    def dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        dtypes = {t.dtype for t in tensors_in((args, kwargs)) if t.is_floating_point()}
        if self._widest not in dtypes:
            return self._captured.dispatch(op, args, kwargs)
        if len(dtypes) > 1 and not op._schema.is_mutable:
            args, kwargs = tree_map_only(Tensor, self._widen, (args, kwargs))
        return op(*args, **kwargs)

    def _widen(self, tensor: Tensor) -> Tensor:
        narrow = tensor.is_floating_point() and tensor in self._captured
        return tensor.to(self._widest) if narrow else tensor
