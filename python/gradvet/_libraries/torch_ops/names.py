"""Finds PyTorch's function for an operator, or for one of its forms."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from gradvet._libraries.calls import Form
from gradvet._libraries.signs import SIGNS

Function = Callable[..., Any]

# `torch.nn.functional` has these names too, for a deprecated wrapper or for another operator.
_NOT_FUNCTIONAL = ("sigmoid", "tanh", "unfold")


def _math_attention(*args: Any, **kwargs: Any) -> Tensor:
    with sdpa_kernel(SDPBackend.MATH):
        return functional.scaled_dot_product_attention(*args, **kwargs)


def _least_squares(a: Tensor, b: Tensor) -> Any:
    return torch.linalg.lstsq(a, b).solution


_SPECIAL_CASES: dict[str, dict[str, Function]] = {
    "index": {"torch.Tensor.__getitem__": operator.getitem},
    "linalg.lstsq": {"torch.linalg.lstsq": _least_squares},
    "scaled_dot_product_attention": {
        "torch.nn.functional.scaled_dot_product_attention": functional.scaled_dot_product_attention,
        "SDPBackend.MATH": _math_attention,
    },
    "stft": {"torch.stft": functools.partial(torch.stft, return_complex=True)},
}


def implementations(name: str) -> dict[str, Function]:
    """The functions that compute the operator `name`, by their full names."""
    if name in _SPECIAL_CASES:
        return _SPECIAL_CASES[name]
    homes = ["nn.functional.", "", "Tensor."][name in _NOT_FUNCTIONAL :]
    for home in homes:
        if found := _at(home + name):
            return {f"torch.{home}{name}": found}
    return {}


def find(form: Form) -> Function | None:
    """What `form` calls, if this release of PyTorch has it."""
    match form.kind:
        case "operator":
            return SIGNS.get(form.name)
        case "method":
            return _at(f"Tensor.{form.name}")
        case "in-place":
            return _at(f"Tensor.{form.name}") or _in_place_activation(form.name)
    return _at(form.name)


def _in_place_activation(name: str) -> Function | None:
    activation = _at(f"nn.functional.{name.removesuffix('_')}")
    return activation and functools.partial(activation, inplace=True)


def _at(path: str) -> Function | None:
    try:
        found: Function = operator.attrgetter(path)(torch)
    except AttributeError:
        return None
    return found if callable(found) else None
