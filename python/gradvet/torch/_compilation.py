"""Decides which calls of a function under `torch.compile` run its compiled code.

Calls like the given one must, or the verdict would be about other code. Explored sizes and wider
dtypes run eagerly where that computes the same function, since each would be compiled anew.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._function import Input, Stack
from gradvet._native import Raised, Unsupported
from gradvet.torch import _compiler
from gradvet.torch._given import Given
from gradvet.torch._tensors import plain
from gradvet.torch._traits import Traits
from gradvet.torch._transforms import is_plain_gradient

Scope = contextlib.AbstractContextManager[Any]


class Compilation:
    """The compiler's part in the calls of a function with these `traits`."""

    def __init__(self, traits: Traits, given: Given) -> None:
        self._traits, self._given = traits, given
        self._users_stance = _compiler.current_stance()
        self.is_running = False
        """Whether the present call is one for the compiled code."""

    def avoided(self, stance: str) -> Scope:
        """This stance, unless the function does not work uncompiled."""
        return _compiler.stance(self._users_stance if self._traits.control_flow else stance)

    @contextlib.contextmanager
    def staged(self) -> Iterator[None]:
        """For a call that sets its own stance."""
        self.is_running = True
        try:
            yield
        finally:
            self.is_running = False

    @contextlib.contextmanager
    def running(self, stance: str | None = None) -> Iterator[None]:
        """Runs compiled code as the user does. A dispatch mode would prevent that."""
        with self.staged(), _compiler.compiling(stance or self._users_stance):
            yield

    def scope(self, stack: Stack, xs: Sequence[Tensor]) -> Scope | None:
        """The scope for a call of the compiled code, or `None` if the call is to run eagerly."""
        traits = self._traits
        if not traits.compiled:
            return None
        pairs = list(zip(xs, self._given.tensors, strict=False))
        sized = all(x.shape == given.shape for x, given in pairs)
        widened = any(x.dtype != given.dtype for x, given in pairs)
        if traits.control_flow and not sized:
            raise Raised(f"`{traits.control_flow}` would be compiled again for each size")
        if sized and widened and traits.draws:
            raise Unsupported("compiled code may draw other random numbers in another dtype")
        if traits.control_flow:
            return self.running()
        if widened or not sized:
            return None
        as_given = traits.draws or all(map(_has_layout, xs, self._given.inputs))
        usual = is_plain_gradient(stack) and all(t.kind not in ("shared", "again") for t in stack)
        return self.running(None if as_given and usual else "eager_on_recompile")

    def arranged(self, x: Tensor, given: Tensor) -> Tensor:
        """`x` in the layout of `given`, if eager code cannot stand in for another layout."""
        if not (self.is_running and (self._traits.control_flow or self._traits.draws)):
            return x
        if given.is_contiguous():
            return x.contiguous()
        return torch.empty_like(plain(given), dtype=x.dtype).copy_(x)


def _has_layout(x: Tensor, given: Input) -> bool:
    view = given.array.view
    return x.is_contiguous() if view is None else list(x.stride()) == view[0]
