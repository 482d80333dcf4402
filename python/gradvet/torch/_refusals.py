"""Tells an error by which PyTorch says that it lacks a mode from an error in the function."""

import re

from torch.utils.checkpoint import CheckpointError

from gradvet._function import Stack, first_sentence

_ANY_MODE = re.compile(
    "|".join(
        [
            r"not implemented for '",
            r"derivative for .* is not implemented",
            r"no autograd formula was registered",
            r"is not differentiable with respect to",
            r"(does not|doesn't|don't) support automatic differentiation",
            r"does not (currently )?support double backward",
            r"does not support 3rd\+ order derivatives",
            r"Double backward is unsupported",
            r"backwards not supported on prim",
            r"marked with @once_differentiable",
            r"donated buffer",
            r"torch\.utils\.checkpoint is incompatible with",
            # What torch.func refuses.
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
            r"vmap over \S+ isn't supported",
            r"When vmap-ing|vmapping over the",
            r"view size is not compatible",
            r"inside of vmap",
            r"under vmap",
            r"escaped from inside a function being vmapped",
            r"Batch norm got a batched tensor",
            r"doesn't match the broadcast shape",
            r"tensor\.data directly",
        ]
    )
)

_READS_DATA = re.compile(
    r"aten::(item|is_nonzero|_local_scalar_dense)\b|calling \.item\(\)|data-dependent control flow"
)


def refusal(error: Exception, stack: Stack) -> str | None:
    """What to tell the user, if `error` says that PyTorch cannot apply `stack` here."""
    text = str(error)
    if any(transform.batches for transform in stack):
        if _READS_DATA.search(text) and _batches_a_backward_pass(stack):
            # The checker tells the author that the plain gradient was right, and the ways out.
            return None
        if _BATCHING.search(text) or _LEAVES_PYTORCH.search(text):
            return f"PyTorch cannot batch this function: {first_sentence(error)}"
    if sum(transform.differentiates for transform in stack) > 1 and _LEAVES_PYTORCH.search(text):
        return f"a derivative rule leaves PyTorch, so it has no derivative: {first_sentence(error)}"
    if isinstance(error, CheckpointError) and any(t.kind == "forward" for t in stack):
        return "a checkpoint does not recompute tangents, so they cannot be differentiated"
    if isinstance(error, NotImplementedError) or _ANY_MODE.search(text):
        return first_sentence(error)
    return None


def _batches_a_backward_pass(stack: Stack) -> bool:
    return any(transform.backward == "stacked" for transform in stack)
