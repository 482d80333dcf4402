"""One entry of PyTorch's catalogs, and what its flags and skips say."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gradvet._libraries.calls import Form
from gradvet._libraries.supplying import Structure

DTYPES = (torch.float64, torch.float32, torch.complex128)
"""PyTorch tests gradients in the widest dtypes alone. f32 has its own kernels."""

_SKIPS = ("skip", "expectedFailure")


class Draw(NamedTuple):
    """One sample."""

    args: Mapping[str, Any]
    call: Callable[[Form | None, Mapping[str, Any]], Any]
    """Takes a form, and `args` with other tensors."""


class Source(ABC):
    """An `OpInfo` or a `ModuleInfo`."""

    flags: Mapping[str, Sequence[str]] = {}
    """For each check, the flags that turn PyTorch's own test of it off."""
    tests: Mapping[str, Sequence[str]] = {}
    """For each check, PyTorch's own tests of it, as "TestClass.test_name"."""

    def __init__(self, info: Any, name: str) -> None:
        self.info, self.name = info, name
        self.decorators = list(info.decorators or ())

    @abstractmethod
    def dtypes(self, device: str) -> tuple[list[torch.dtype], list[torch.dtype]]:
        """Those of `DTYPES` in which it runs, and those in which it has a gradient."""

    @abstractmethod
    def draws(self, device: str, dtype: torch.dtype, seed: int) -> Iterator[Draw]:
        """The samples. Those of seed 0 are the ones that PyTorch's tests get."""

    @abstractmethod
    def structure(self, path: str, tensor: Tensor) -> Structure:
        """The values that a differentiable tensor may take."""

    @abstractmethod
    def keeps_shape(self, path: str) -> bool:
        """Whether another size of this tensor would be outside the operator's contract."""

    def forms(self) -> Sequence[Form]:
        """The other ways to call it."""
        return ()

    def exemption(self, device: str, dtype: torch.dtype, check: str) -> str | None:
        """The flag or the skip that keeps PyTorch's tests from `check`."""
        for flag in self.flags.get(check, ()):
            if not getattr(self.info, flag):
                return f"{flag}=False"
        # PyTorch's skips name the dtypes that it tests.
        tested = torch.float64 if dtype is torch.float32 and check != "layout" else dtype
        for test in self.tests.get(check, ()):
            for skip in (it for it in self.decorators if hasattr(it, "is_active")):
                kinds = (
                    getattr(it, "__qualname__", "").partition(".")[0] for it in skip.decorators
                )
                kind = next((it for it in kinds if it in _SKIPS), None)
                if kind and _is_active(skip, *test.split("."), device, tested):
                    return f"{kind} of {test}"
        return None


def _is_active(skip: Any, *where: Any) -> bool:
    try:
        return bool(skip.is_active(*where, {}))
    except KeyError:  # It depends on a parameter of PyTorch's test.
        return False
