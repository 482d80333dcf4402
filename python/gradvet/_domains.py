"""The option `domain`: the sets in which inputs must stay.

The checker itself keeps to bounds, symmetry and triangles. For a curved set, the function gets the
projection of what the checker passes, so only its gradient along the set is left to judge.
"""

import dataclasses
import difflib
import json
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gradvet import _native
from gradvet._adapters import driver_of
from gradvet._call import Call, is_array
from gradvet.adapter import Adapter

Projection = Callable[[Any], Any]
Domain = str | tuple[float, float] | Projection


# Scripts copy these three, so they use nothing of gradvet.
def onto_simplex(x: Any) -> Any:
    return x / x.sum(-1)[..., None]


def onto_sphere(x: Any) -> Any:
    return x / (x * x.conj()).real.sum(-1)[..., None] ** 0.5


def onto_log_simplex(x: Any) -> Any:
    if hasattr(x, "log_softmax"):
        return x.log_softmax(-1)
    xp = x.__array_namespace__()
    shifted = x - x.max(-1)[..., None]
    return shifted - xp.log(xp.exp(shifted).sum(-1))[..., None]


def within(low: float, high: float) -> dict[str, object]:
    """The `Structure` of values between two bounds."""
    bounds = (bound if math.isfinite(bound) else str(bound) for bound in (low, high))
    return {"kind": "within", **dict(zip(("low", "high"), bounds, strict=True))}


# For each name, the checker's `Structure` and the projection.
_NAMED: dict[str, tuple[dict[str, object] | None, Projection | None]] = {
    "positive": (within(0.0, math.inf), None),
    "simplex": (within(0.0, math.inf), onto_simplex),
    "log-simplex": (within(-math.inf, math.inf), onto_log_simplex),
    "unit": (None, onto_sphere),
    "symmetric": ({"kind": "hermitian"}, None),
    "spd": ({"kind": "hermitian"}, None),
    "lower": ({"kind": "lower"}, None),
    "upper": ({"kind": "upper"}, None),
    "fixed": ({"kind": "fixed"}, None),
}


def is_curved(domain: Domain) -> bool:
    """Whether it is kept to by a projection."""
    named = _NAMED.get(domain) if isinstance(domain, str) else None
    return callable(domain) or (named is not None and named[1] is not None)


def unheld(scalars: dict[str, Any], domain: Any) -> tuple[dict[str, Any], Any]:
    """The numbers and flags that `domain` does not hold fixed, and what it says of all else."""
    if not isinstance(domain, Mapping):
        return scalars, domain
    fixed = {name for name, wanted in domain.items() if wanted == "fixed"}
    free = {name: it for name, it in scalars.items() if not {name, "*"} & fixed}
    return free, {name: it for name, it in domain.items() if name not in fixed & scalars.keys()}


def confined(call: Call, domain: Mapping[str, Domain] | None) -> tuple[Call, list[tuple[str, str]]]:
    """The call with its projections, and each name with its `Structure` in JSON."""
    if domain is not None and not isinstance(domain, Mapping):
        raise TypeError(f"`domain` must map names to domains, but it is a {type(domain).__name__}")
    structures, projections = [], {}
    for pattern, wanted in (domain or {}).items():
        structure, projection = meaning(pattern, wanted)
        structures += [(pattern, json.dumps(structure))] * (structure is not None)
        if projection is None and wanted != "spd":
            continue
        arguments = call.arguments(is_array)
        picked = _native.select("domain", [pattern], arguments.paths)
        for path, x, is_picked in zip(arguments.paths, arguments.leaves, picked, strict=True):
            if is_picked and not _is_inside(driver_of(call).adapter, x, projection):
                name = wanted if isinstance(wanted, str) else "its function changes it"
                raise ValueError(f"the given {path} is outside its `domain`: {name}")
            if is_picked and projection is not None:
                projections[path] = projection
    return dataclasses.replace(call, projections=projections), structures


def meaning(name: str, wanted: Any) -> tuple[dict[str, object] | None, Projection | None]:
    """The `Structure` and the projection that keep the input `name` in the domain `wanted`."""
    if isinstance(wanted, str):
        if wanted not in _NAMED:
            (nearest,) = difflib.get_close_matches(wanted, _NAMED, 1, 0)
            raise ValueError(f"unknown domain `{wanted}` for `{name}`; did you mean `{nearest}`?")
        return _NAMED[wanted]
    if callable(wanted):
        return None, wanted
    is_pair = isinstance(wanted, tuple | list) and len(wanted) == 2
    if not (
        is_pair and all(isinstance(it, numbers.Real) for it in wanted) and wanted[0] < wanted[1]
    ):
        raise ValueError(
            f"the domain of `{name}` must be a name, a function, or bounds (low, high) with "
            f"low < high, but it is {wanted!r}"
        )
    return within(float(wanted[0]), float(wanted[1])), None


def _is_inside(adapter: Adapter[Any], x: Any, projection: Projection | None) -> bool:
    """Whether `projection` leaves `x` as it is. With none, whether `x` is positive definite."""
    given = np.asarray(adapter.to_numpy(x), np.complex128)
    if projection is None:
        is_square = given.ndim > 1 and given.shape[-1] == given.shape[-2]
        return is_square and bool((np.linalg.eigvalsh(given) > 0).all())
    # The user may have computed it in a narrower dtype than it has.
    room = 0.05 if "16" in adapter.dtype(x) else 1e-4
    try:
        projected = np.asarray(adapter.to_numpy(projection(x)), np.complex128)
    except AttributeError as error:
        message = (
            f"the `domain` does not suit these arrays ({error}): pass a function that projects"
        )
        raise ValueError(message) from error
    return projected.shape == given.shape and np.allclose(projected, given, room, room)
