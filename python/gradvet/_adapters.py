"""Which adapter takes a call."""

import sys
from importlib import import_module
from types import ModuleType

from gradvet import _versions
from gradvet._call import Call

_MODULES = {"torch": "gradvet.torch._subject", "jax": "gradvet._jax.subject"}
_EXPERIMENTS = {"torch": "gradvet.torch._experiments", "jax": "gradvet._jax.experiments"}


def adapter(library: str) -> ModuleType:
    """The adapter of `library`, if that is recent enough."""
    _versions.require(library, import_module(library).__version__)
    return import_module(_MODULES[library])


def experiments(library: str) -> ModuleType:
    """The ways to watch and to change a call of `library`, which tell where a fault lies."""
    return import_module(_EXPERIMENTS[library])


def library_of(call: Call) -> str:
    """The library whose tensors are among the arguments."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    leaves = call.arguments(lambda _: False).others
    tensors = [
        path
        for path, leaf in [*leaves, ("fn", getattr(call.fn, "__self__", call.fn))]
        if torch and isinstance(leaf, torch.Tensor | torch.nn.Module)
    ]
    arrays = [
        path
        for path, leaf in leaves
        if jax and any(isinstance(inner, jax.Array) for inner in jax.tree_util.tree_leaves(leaf))
    ]
    if tensors and arrays:
        raise TypeError(
            f"the arguments mix libraries: `{tensors[0]}` is from PyTorch and `{arrays[0]}` is "
            "from JAX"
        )
    if tensors or (torch and not arrays and any(torch.is_tensor(v) for _, v in call.contents())):
        return "torch"
    # JAX also differentiates with respect to NumPy arrays and Python numbers.
    if arrays or (jax and adapter("jax").takes_host_values(call)):
        return "jax"
    raise ValueError("nothing to differentiate: no argument is a PyTorch tensor or a JAX array")
