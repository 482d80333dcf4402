"""The stages of `torch.compile`, for the check `compiled`."""

import contextlib
from collections.abc import Callable, Iterator
from importlib import import_module
from types import FunctionType
from typing import Any

import torch

from gradvet._function import EAGER, Compiler, Stack, compiles
from gradvet._native import Unsupported
from gradvet.torch import _compiler

OWN = "torch.compile"
"""The stage at which the function is compiled just as its user has done."""

DYNAMIC = "-dynamic"
_STAGES = ("dynamo", "aot_eager", "inductor")

COMPILERS = {
    _STAGES[last]: [
        Compiler([name + sizes for name in _STAGES[: last + 1]], takes_any_size=bool(sizes))
        for sizes in ("", DYNAMIC)
    ]
    for last in (1, 2)
}


def options(stage: str) -> dict[str, Any]:
    """The arguments of `torch.compile` that end at `stage`."""
    name = stage.removesuffix(DYNAMIC)
    return {"backend": "eager" if name == "dynamo" else name, "dynamic": name != stage}


def require(backend: str) -> None:
    """Raises `Unsupported` if `backend` lacks a program that it needs."""
    if backend != "inductor":
        return
    try:
        import_module("torch._inductor.cpp_builder").get_cpp_compiler()
    except Exception as error:
        raise Unsupported(
            "Inductor needs a C++ compiler: install g++ or clang++, or name one in CXX. "
            "The compiler aot_eager needs none"
        ) from error


def stage_of(stack: Stack) -> tuple[str | None, Stack]:
    """The stage at which the function itself runs, and the transforms around it."""
    stage = stack[0].stage if stack else ""
    rest = stack[bool(stage) :]
    if compiles(rest):
        raise Unsupported("`torch.compile` takes the function, and not its gradient")
    return stage or None, rest


class Staged:
    """A function at one stage."""

    def __init__(self, fn: Callable[[Any], Any], stage: str) -> None:
        self._fn, self._stage, self._graphs = fn, stage, 0
        if stage not in (EAGER, OWN):
            wanted = options(stage)
            require(wanted["backend"])
            self._backend = torch._dynamo.lookup_backend(wanted["backend"])
            self._fn = torch.compile(_fresh(fn), backend=self._counted, dynamic=wanted["dynamic"])

    def _counted(self, graph: Any, inputs: Any) -> Any:
        self._graphs += 1
        return self._backend(graph, inputs)

    def __call__(self, xs: Any) -> Any:
        result = self._fn(xs)
        if self._stage not in (EAGER, OWN) and not self._graphs:
            raise Unsupported("`torch.compile` finds nothing to compile in the function")
        return result

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """For the forward and the backward pass, which is compiled when it first runs."""
        if self._stage == EAGER:
            with _compiler.stance("force_eager"):
                yield
            return
        # The arguments of an operator are no sizes, and the pool of compilers takes long to start.
        numbers = torch._dynamo.config.patch(specialize_int=True, specialize_float=True)
        alone = import_module("torch._inductor.config").patch(compile_threads=1)
        with _compiler.compiling("default"), contextlib.ExitStack() as settings:
            for setting in () if self._stage == OWN else (numbers, alone):
                settings.enter_context(setting)
            yield


def _fresh(fn: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`fn` behind a code object of its own, on which Dynamo keeps all that it has compiled."""

    def staged(xs: Any) -> Any:
        return fn(xs)

    return FunctionType(staged.__code__.replace(), globals(), closure=staged.__closure__)
