"""The switches of `torch.compile`, in every supported release of PyTorch."""

import contextlib
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

_FRAMES = "torch._dynamo.eval_frame"

# What Dynamo takes in place of a compiler, in releases before `set_stance`.
_CALLBACKS = {"force_eager": None, "eager_on_recompile": False}
_old_stance = ["default"]


def is_loaded() -> bool:
    """Whether the compiler has been imported. Until then nothing is compiled."""
    return _FRAMES in sys.modules


def current_stance() -> str:
    """The name of the stance that is in force."""
    held = getattr(sys.modules.get(_FRAMES), "_stance", None)
    return _old_stance[-1] if held is None else str(held.stance)


def stance(name: Any) -> contextlib.AbstractContextManager[Any]:
    """`torch.compiler.set_stance`, which does not import the compiler."""
    if not is_loaded():
        return contextlib.nullcontext()
    setter = getattr(torch.compiler, "set_stance", _set_old_stance)
    scope: contextlib.AbstractContextManager[Any] = setter(name)
    return scope


@contextlib.contextmanager
def _set_old_stance(name: str) -> Iterator[None]:
    frames = vars(sys.modules[_FRAMES])
    key = "_maybe_set_eval_frame" if "_maybe_set_eval_frame" in frames else "set_eval_frame"
    original = frames[key]
    frames[key] = lambda callback: original(callback and _CALLBACKS.get(_old_stance[-1], callback))
    _old_stance.append(name)
    try:
        yield
    finally:
        _old_stance.pop()
        frames[key] = original


@contextlib.contextmanager
def compiling(name: str) -> Iterator[None]:
    """The stance `name`, with no limit after which a function silently runs eagerly."""
    with stance(name), torch._dynamo.utils.disable_cache_limit():
        yield


def is_wrapper(frame: FrameType) -> bool:
    """Whether `frame` runs the wrapper that `torch.compile` returns."""
    # Its name changes between releases, and `torch.compiler.disable` has one of the same name.
    in_dynamo = frame.f_globals.get("__name__") == _FRAMES
    return in_dynamo and "error_on_nested_fx_trace" in frame.f_code.co_names
