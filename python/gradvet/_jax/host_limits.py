"""What NumPy cannot compute as XLA does. All of it goes back to JAX."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_INDEXING = "dimension_numbers indices_are_sorted unique_indices mode"

# The parameters that each kernel on the host reads, or that cannot change its result.
_PARAMETERS = {
    "bitcast_convert_type": "new_dtype",
    "broadcast_in_dim": "shape broadcast_dimensions",
    "concatenate": "dimension",
    "cond": "branches branches_platforms",
    "conj": "input_dtype",
    "conv_general_dilated": (
        "window_strides padding lhs_dilation rhs_dilation dimension_numbers feature_group_count "
        "batch_group_count preferred_element_type"
    ),
    "convert_element_type": "new_dtype weak_type",
    "cumprod": "axis reverse",
    "cumsum": "axis reverse",
    "custom_linear_solve": "const_lengths jaxprs",
    "dot_general": "dimension_numbers preferred_element_type",
    "gather": f"{_INDEXING} slice_sizes fill_value",
    "integer_pow": "y",
    "iota": "dtype shape dimension",
    "pad": "padding_config",
    "platform_index": "platforms",
    "reduce_window_sum": "window_dimensions window_strides padding base_dilation window_dilation",
    "reshape": "new_sizes dimensions",
    "rev": "dimensions",
    "scan": "jaxpr length reverse unroll num_consts num_carry linear _split_transpose ft_in ft_out",
    "scatter": f"{_INDEXING} update_consts",
    "scatter-add": f"{_INDEXING} update_consts update_jaxpr",
    "slice": "start_indices limit_indices strides",
    "split": "sizes axis",
    "squeeze": "dimensions",
    "tile": "reps",
    "transpose": "permutation",
    "triangular_solve": "left_side lower transpose_a conjugate_a unit_diagonal",
    **{f"reduce_{how}": "axes" for how in ("sum", "max", "min", "and", "or")},
}

_EXTREMA = ("max", "min", "reduce_max", "reduce_min")

# Whether these meet 0 × ∞ depends on the products that they skip, or on their order.
_PRODUCTS = ("conv_general_dilated", "triangular_solve", "cumprod")


def programs(closed: Any) -> Iterator[Any]:
    """A jaxpr, and all those within it."""
    yield closed
    for equation in getattr(closed, "jaxpr", closed).eqns:
        for value in equation.params.values():
            for part in value if isinstance(value, tuple | list) else [value]:
                if hasattr(getattr(part, "jaxpr", part), "eqns"):
                    yield from programs(part)


def is_divisible(closed: Any) -> bool:
    """Whether a program can run a primitive at a time: it passes only arrays, on one device."""
    for program in programs(closed):
        for equation in getattr(program, "jaxpr", program).eqns:
            atoms = [*equation.invars, *equation.outvars]
            if "mesh" in equation.params or not all(_is_local(atom.aval) for atom in atoms):
                return False
    return True


def _is_local(aval: Any) -> bool:
    mesh = getattr(getattr(aval, "sharding", None), "mesh", None)
    return isinstance(aval, jax.core.ShapedArray) and (mesh is None or mesh.empty)


def knows_parameters(name: str, params: Mapping[str, Any]) -> bool:
    """Whether a primitive asks for nothing that its kernel on the host would overlook."""
    # A divisible program has no mesh to shard over.
    known = [*_PARAMETERS.get(name, "").split(), "sharding", "out_sharding"]
    return all(
        key in known or value is None or (key == "precision" and _is_full_on_cpu(value))
        for key, value in params.items()
    )


def _is_full_on_cpu(precision: Any) -> bool:
    """The CPU ignores a level of precision, but follows a named algorithm."""
    return isinstance(precision, tuple) and all(
        isinstance(level, jax.lax.Precision) for level in precision
    )


class Limits:
    """The values at which kernels on the host differ from XLA's by more than the order of a sum."""

    def __init__(self, uses: Iterable[tuple[str, int, Any]]) -> None:
        """Each use is a primitive's name, the slot of an argument or a result, and its dtype."""
        slots = defaultdict(set)
        for name, slot, dtype in uses:
            for test in _tests(name, dtype):
                slots[test, dtype].add(slot)
        self._tests = [(test, sorted(found)) for (test, _), found in slots.items()]

    def are_exceeded(self, values: Sequence[Any]) -> bool:
        """Whether the slots hold such a value. They are tested in one go."""
        return any(
            test(np.concatenate([values[slot] for slot in slots], axis=None))
            for test, slots in self._tests
        )


@functools.cache
def _tests(name: str, dtype: Any) -> list[Callable[[Any], Any]]:
    if not jnp.issubdtype(dtype, jnp.inexact) or name == "select_n":
        return []
    if dtype.kind == "c":
        # Where a complex product overflows, the formula decides between infinity and NaN.
        return [_has_subnormal_part, _has_non_finite]
    # XLA computes f16 in f32, where its subnormal numbers are normal.
    tests = [_has_subnormal] * (dtype != np.float16)
    return (
        tests + [_has_negative_zero] * (name in _EXTREMA) + [_has_non_finite] * (name in _PRODUCTS)
    )


def _has_subnormal(x: Any) -> Any:
    """XLA flushes these to zero. bf16 has the range of f32."""
    least = np.finfo(np.float64 if x.itemsize == 8 else np.float32).tiny
    return x[np.abs(x) < least].any()


def _has_subnormal_part(z: Any) -> Any:
    return _has_subnormal(z.view(z.real.dtype))


def _has_non_finite(x: Any) -> Any:
    return not np.isfinite(x).all()


def _has_negative_zero(x: Any) -> Any:
    """XLA puts −0 below 0, and NumPy takes whichever comes last."""
    return np.signbit(x[x == 0]).any()
