"""Tells an error by which PyTorch says that it lacks a mode from an error in the function.

A message alone cannot: a faulty rule provokes the same ones. So it also matters who raised the
error, whether that was inside one of the user's rules, and which mode was asked for.
"""

import dis
import re
from types import TracebackType
from typing import NamedTuple

from torch.utils.checkpoint import CheckpointError

from gradvet._function import Stack, first_sentence

_NO_KERNEL = re.compile(r"not implemented for '")

_NO_DERIVATIVE = re.compile(
    "|".join(
        [
            r"derivative for .* is not implemented",
            r"no autograd formula was registered",
            r"is not differentiable with respect to",
            r"(does not|doesn't|don't) support automatic differentiation",
            r"backwards not supported on prim",
        ]
    )
)

_NO_HIGHER_ORDER = re.compile(
    "|".join(
        [
            r"does not (currently )?support double backward",
            r"[Dd]ouble backwards? .*(unsupported|not supported|not implemented)",
            r"does not support 3rd\+ order derivatives",
            r"marked with @once_differentiable",
        ]
    )
)

_NO_TRANSFORM = re.compile(
    "|".join(
        [
            r"torch\.utils\.checkpoint is incompatible with",
            r"must override the setup_context staticmethod",
            r"inside (of )?a (function being transformed by a )?functorch transform",
            r"During a grad \(vjp, jvp, grad, etc\) transform",
            r"(don't|do not) yet support saved tensor hooks",
            r"Nested forward mode AD is not supported",
            r"compiled backward function within",
        ]
    )
)

_LEAVES_PYTORCH = re.compile(
    r"Can't call numpy\(\) on Tensor that requires grad"
    r"|Cannot access (data pointer|storage) of"
    r"|Can't export tensors that require gradient"
    r"|not supported for tensor subclasses"
    r"|data pointer of Tensor|ZeroTensors are immutable"
)

_BATCHING = re.compile(
    "|".join(
        [
            r"does not have vmap support",
            r"[Bb]atching rule not implemented",
            r"BatchedFallback",
            r"vmap: (We do not|It looks like|inplace|called random|Cannot ask|.*not possible)",
            r"vmap over \S+ isn't supported|vmap: (we do not yet support|Attempted to vmap over)",
            r"does not yet have a batching rule",
            r"When vmap-ing|vmapping over the",
            r"view size is not compatible",
            r"inside of vmap",
            r"under vmap",
            r"escaped from inside a function being vmapped",
            r"Batch norm got a batched tensor",
            r"doesn't match the broadcast shape",
            r"tensor\.data directly",
            r"called inside torch\.vmap",
        ]
    )
)

_NO_GRAPH = re.compile(
    r"element \d+ of tensors does not require grad"
    r"|differentiated Tensors? .*(does not require grad|appears to not have been used)"
)

_READS_DATA = re.compile(
    r"aten::(item|is_nonzero|_local_scalar_dense)\b|calling \.item\(\)|data-dependent control flow"
)


# The functions of PyTorch's from which the user's rule for each mode is reached.
_CALLERS = {
    "_engine_run_backward": "reverse",
    "apply_jvp": "forward",
    "custom_function_call_vmap": "vmap",
}


class _Site(NamedTuple):
    """Where an error came from."""

    rules: set[str]
    """The modes whose rules, written outside PyTorch, it passed through."""
    by_user: bool
    """Whether a `raise` or an `assert` outside PyTorch made it."""


def _site(error: Exception) -> _Site:
    rules, entered, by_user = set(), None, False
    step: TracebackType | None = error.__traceback__
    while step is not None:
        code, home = step.tb_frame.f_code, str(step.tb_frame.f_globals.get("__name__"))
        outside = home.partition(".")[0] not in ("torch", "gradvet", "contextlib")
        if not outside:
            entered = _CALLERS.get(code.co_name, entered)
            # The rule that `generate_vmap_rule` asks for is PyTorch's.
            entered = None if code.co_name.endswith("_generate_rule") else entered
        elif entered:
            rules.add(entered)
        by_user = outside and dis.opname[code.co_code[step.tb_lasti]] == "RAISE_VARARGS"
        step = step.tb_next
    return _Site(rules, by_user)


def refusal(error: Exception, stack: Stack) -> str | None:
    """What to tell the user, if `error` says that `stack` cannot be applied here."""
    text, site = str(error), _site(error)
    modes = [t.kind for t in stack if t.differentiates or t.kind == "vmap"]
    modes += ["stacked" for t in stack if t.backward == "stacked"]
    higher_order = sum(transform.differentiates for transform in stack) > 1
    if higher_order and _NO_HIGHER_ORDER.search(text):
        return first_sentence(error)
    if "donated buffer" in text and (higher_order or any(t.backward == "twice" for t in stack)):
        return "a compiled backward pass reuses its saved tensors, so it runs only once"
    if modes == ["reverse"]:
        # Any other mode is optional, but a custom function must give a gradient.
        is_custom = "reverse" in site.rules or "custom autograd.Function" in text
        return None if is_custom else _missing_operator(error, site)
    if site.by_user:
        return first_sentence(error) if isinstance(error, NotImplementedError) else None
    if len(modes) == 1 and modes[0] in site.rules:
        return None
    if any(transform.batches for transform in stack):
        if _READS_DATA.search(text) and "stacked" in modes:
            # The checker tells the author that the plain gradient was right, and the ways out.
            return None
        # A batched tensor hides its graph from a backward pass inside the function.
        if _BATCHING.search(text) or _LEAVES_PYTORCH.search(text) or misses_graph(error):
            return f"PyTorch cannot batch this function: {first_sentence(error)}"
    if higher_order and _LEAVES_PYTORCH.search(text):
        return f"a derivative rule leaves PyTorch, so it has no derivative: {first_sentence(error)}"
    if isinstance(error, CheckpointError) and "forward" in modes:
        return "a checkpoint does not recompute tangents, so they cannot be differentiated"
    return first_sentence(error) if _NO_TRANSFORM.search(text) else _missing_operator(error, site)


def misses_graph(error: Exception) -> bool:
    """Whether `error` is that of a backward pass through tensors that have no graph."""
    return bool(_NO_GRAPH.search(str(error)))


def _missing_operator(error: Exception, site: _Site) -> str | None:
    """What to tell the user, if one of PyTorch's operators lacks a kernel or a derivative."""
    text = str(error)
    if _NO_KERNEL.search(text):
        # A rule has chosen the dtype that it passes.
        return None if site.rules else first_sentence(error)
    lacking = isinstance(error, NotImplementedError) or _NO_DERIVATIVE.search(text)
    return first_sentence(error) if lacking else None
