"""What NumPy cannot compute as XLA does. All of it goes back to JAX."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gradvet._jax.host_primitives import Kernel

_INDEXING = "dimension_numbers indices_are_sorted unique_indices mode"

# The parameters that each kernel on the host reads, or that cannot change its result.
_PARAMETERS = {
    "bitcast_convert_type": "new_dtype",
    "broadcast_in_dim": "shape broadcast_dimensions",
    "concatenate": "dimension",
    "cond": "branches branches_platforms",
    "conj": "input_dtype",
    "convert_element_type": "new_dtype weak_type",
    "cumsum": "axis reverse",
    "custom_linear_solve": "const_lengths jaxprs",
    "dot_general": "dimension_numbers preferred_element_type",
    "gather": f"{_INDEXING} slice_sizes fill_value",
    "iota": "dtype shape dimension",
    "pad": "padding_config",
    "reshape": "new_sizes",
    "rev": "dimensions",
    "scan": "jaxpr length reverse unroll num_consts num_carry linear _split_transpose ft_in ft_out",
    "scatter": f"{_INDEXING} update_consts",
    "scatter-add": f"{_INDEXING} update_consts update_jaxpr",
    "slice": "start_indices limit_indices strides",
    "split": "sizes axis",
    "squeeze": "dimensions",
    "transpose": "permutation",
    **{f"reduce_{how}": "axes" for how in ("sum", "max", "min", "and", "or")},
}

_EXTREMA = ("max", "min", "reduce_max", "reduce_min")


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


def guarded(
    name: str, avals: Sequence[Any], on_host: Kernel, in_xla: Callable[[], Kernel]
) -> Kernel:
    """`on_host`, except at the values where it differs from XLA by more than the order of a sum.

    `avals` are the types of the arguments and then of the result.
    """
    tests = [(index, test) for index, aval in enumerate(avals) for test in _tests(name, aval.dtype)]

    def kernel(*xs: Any) -> Any:
        values = (*xs, on_host(*xs))
        differs = any(test(values[index]) for index, test in tests)
        return in_xla()(*xs) if differs else values[-1]

    return kernel if tests else on_host


def _tests(name: str, dtype: Any) -> list[Callable[[Any], Any]]:
    if not jnp.issubdtype(dtype, jnp.inexact) or name == "select_n":
        return []
    # XLA flushes subnormal numbers to zero. It computes f16 in f32, where they are normal.
    least = jnp.finfo(np.float32 if dtype == np.float16 else dtype).minexp  # type: ignore[no-untyped-call]

    def subnormal(x: Any) -> Any:
        return np.frexp(x)[1].min(initial=0) <= least

    if dtype.kind == "c":
        # Where a complex product overflows, the formula decides between infinity and NaN.
        return [lambda z: subnormal(z.real) or subnormal(z.imag) or not np.isfinite(z).all()]
    if name in _EXTREMA:
        # XLA puts −0 below 0, and NumPy takes whichever comes last.
        return [subnormal, lambda x: np.signbit(x[x == 0]).any()]
    return [subnormal]
