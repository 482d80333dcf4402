"""How each operator of the catalog is called in PyTorch.

The catalog uses PyTorch's names and argument order, so one rule covers nearly every operator and
form. `names` finds the function, `arguments` holds the exceptions, and `claims` the dtypes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from gradvet._flat import Flat
from gradvet._libraries.calls import Form, Implementation, Op, Step
from gradvet._libraries.outputs import as_list, without_free_phase
from gradvet._libraries.torch_ops import claims, names
from gradvet._libraries.torch_ops.arguments import spelled
from gradvet._native import Unsupported
from gradvet.torch._tensors import DTYPES

Arguments = Mapping[str, Any]


def implementations(op: Op) -> Sequence[Implementation]:
    """PyTorch's implementations of `op`, the main one first."""
    functions = names.implementations(op.name)
    if not functions:
        raise Unsupported(f"PyTorch has no function called {op.name}")
    main, *others = functions
    forms = [form for form in op.forms if _is_another_call(form, functions[main])]
    forward = claims.dtypes(op)
    backward = None if op.is_differentiable else ()
    return [
        Implementation(main, forward, backward, forms),
        *(Implementation(name, forward, backward) for name in others),
    ]


def callee(step: Step) -> Flat:
    """The call, as a function of the sample's tensors."""
    op, variant = step.op, step.variant
    functions = names.implementations(op.name)
    main = functions.get(variant.implementation or next(iter(functions), ""))
    form = variant.form or Form("function", op.name, op.positional, op.keywords)
    target = names.find(form) if variant.form else main
    if main is None or target is None:
        raise Unsupported(f"PyTorch has no {form.kind} {variant.implementation or form.name}")
    if variant.out_dtype is not None and op.name in ("cumsum", "cumprod"):
        raise Unsupported("PyTorch is meant to cast the input to the dtype of `out` first")

    def call(xs: Sequence[Tensor]) -> Sequence[Tensor]:
        args = spelled(op.name, step.sample.bind(xs, DTYPES.__getitem__))
        if form.kind == "in-place":
            receiver = args[form.positional[0]]
            receiver = receiver if step.overwrites else receiver.clone()
            _apply(target, form, {**args, form.positional[0]: receiver})
            return [receiver]
        if form.kind == "out":
            out = destinations(_apply(main, op, args), variant.out_dtype)
            _apply(target, form, args, out=out[0] if len(out) == 1 else tuple(out))
            return out
        outputs = _apply(target, form, args)
        return without_free_phase(outputs, *op.free_phase) if op.free_phase else outputs

    return call


def _is_another_call(form: Form, plain: Callable[..., Any]) -> bool:
    """An operator that is only a method, as `view` is, has that as its plain call."""
    found = names.find(form)
    return found is not None and (form.kind != "method" or found is not plain)


def _apply(target: Callable[..., Any], order: Op | Form, args: Arguments, **out: Any) -> list[Any]:
    positional = [args[name] for name in order.positional if name in args]
    keywords = {name: args[name] for name in order.keywords if name in args}
    return as_list(target(*positional, **keywords, **out))


def destinations(results: Sequence[Tensor], first_dtype: str | None = None) -> list[Tensor]:
    """Tensors like `results` that differ from them everywhere, so that a missed write shows."""
    out = [torch.logical_not(result).to(result.dtype).contiguous() for result in results]
    if first_dtype is not None:
        out[0] = torch.zeros(out[0].shape, dtype=DTYPES[first_dtype])
    return out
