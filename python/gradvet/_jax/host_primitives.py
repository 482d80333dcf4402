"""The primitives of JAX whose results leave an implementation no choice but its rounding."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from scipy.linalg import get_blas_funcs

Kernel = Callable[..., Any]

_EXACT: dict[str, Kernel] = {
    "add": np.add,
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "conj": np.conj,
    "real": np.real,
    "imag": np.imag,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
}

_EXACT_ON_REALS: dict[str, Kernel] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "abs": np.abs,
    "square": np.square,
    "floor": np.floor,
    "is_finite": np.isfinite,
    "max": np.maximum,
    "min": np.minimum,
}

_EXACT_REDUCTIONS: dict[str, Any] = {
    "reduce_max": np.maximum,
    "reduce_min": np.minimum,
    "reduce_and": np.bitwise_and,
    "reduce_or": np.bitwise_or,
}


def movement(name: str, params: Mapping[str, Any], outputs: Sequence[Any]) -> Kernel | None:
    """A primitive that only moves data, given the types of its results."""
    shape = outputs[0].shape if outputs else ()
    match name:
        case "copy" | "stop_gradient":
            return lambda x: x
        case "reshape" if params["dimensions"] is not None:
            return lambda x: x.transpose(params["dimensions"]).reshape(shape)
        case "tile":
            return lambda x: np.tile(x, params["reps"])
        case "platform_index":
            owns = [it is None or "cpu" in it for it in params["platforms"]]
            return (lambda: np.asarray(owns.index(True), outputs[0].dtype)) if any(owns) else None
        case "reshape" | "squeeze":
            return lambda x: x.reshape(shape)
        case "transpose":
            return lambda x: x.transpose(params["permutation"])
        case "rev":
            return lambda x: np.flip(x, params["dimensions"])
        case "concatenate":
            return lambda *xs: np.concatenate(xs, params["dimension"])
        case "split":
            return lambda x: np.split(x, np.cumsum(params["sizes"])[:-1], params["axis"])
        case "slice":
            steps = params["strides"] or [1] * len(shape)
            index = tuple(map(slice, params["start_indices"], params["limit_indices"], steps))
            return lambda x: x[index]
        case "broadcast_in_dim":
            return functools.partial(_broadcast, shape, params["broadcast_dimensions"])
        case "pad":
            return _pad(shape, params["padding_config"])
        case "iota":
            axis = params["dimension"]
            counts = _broadcast(shape, [axis], np.arange(shape[axis]).astype(outputs[0].dtype))
            return lambda: counts
    return None


def _broadcast(shape: Sequence[int], kept: Sequence[int], x: Any) -> Any:
    sizes = [1] * len(shape)
    for axis, size in zip(kept, x.shape, strict=True):
        sizes[axis] = size
    result = np.empty(shape, x.dtype)
    result[...] = x.reshape(sizes)
    return result


def _pad(shape: Sequence[int], padding: Sequence[Sequence[int]]) -> Kernel:
    """Negative padding cuts off, after the gaps are put in."""
    whole, filled, kept = [], [], []
    for size, (low, high, gap) in zip(shape, padding, strict=True):
        whole.append(size + max(-low, 0) + max(-high, 0))
        filled.append(slice(max(low, 0), whole[-1] - max(high, 0), gap + 1))
        kept.append(slice(max(-low, 0), max(-low, 0) + size))

    def pad(x: Any, fill: Any) -> Any:
        result = np.full(whole, fill, x.dtype)
        result[tuple(filled)] = x
        return result[tuple(kept)]

    return pad


@functools.cache
def working_dtype(dtype: Any) -> Any:
    """Sums of halves are accumulated in f32."""
    is_half = jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize < 4
    return np.dtype(np.float32) if is_half else dtype


def arithmetic(
    name: str, params: Mapping[str, Any], inputs: Sequence[Any], outputs: Sequence[Any]
) -> Kernel | None:
    """A primitive that IEEE 754 defines, or a sum of such, given its types."""
    if not inputs or not outputs:
        return None
    given, wanted = inputs[0].dtype, outputs[0].dtype
    is_complex, is_float = given.kind == "c", jnp.issubdtype(given, jnp.floating)
    working = working_dtype(given)
    kernel = _EXACT.get(name) or (None if is_complex else _EXACT_ON_REALS.get(name))
    if kernel is not None and (given.kind != "b" or wanted.kind == "b"):
        return lambda *xs: np.asarray(kernel(*xs), wanted)
    match name:
        case "div" if is_float:
            return lambda a, b: np.asarray(a / b, wanted)
        case "sqrt" if is_float:
            return lambda x: np.asarray(np.sqrt(x), wanted)
        case "integer_pow" if is_float and given == working and params["y"]:
            return lambda x: np.asarray(_power(x, params["y"]), wanted)
        case "triangular_solve" if given.char in "fdFD" and outputs[0].size:
            return _triangular_solve(params, given)
        case "select_n" if given.kind == "b" and len(inputs) == 3:
            return lambda which, no, yes: np.where(which, yes, no)
        case "convert_element_type" if _converts_alike(given, wanted):
            return lambda x: np.asarray(x, wanted)
        case "reduce_sum" if given.kind != "b":
            return lambda x: np.asarray(
                x.astype(working, copy=False).sum(tuple(params["axes"])), wanted
            )
        case "cumsum" | "cumprod" if is_float or is_complex:
            axis, scan = params["axis"], np.cumsum if name == "cumsum" else np.cumprod
            order = (*[slice(None)] * axis, slice(None, None, -1 if params["reverse"] else 1))
            return lambda x: np.asarray(scan(x[order], axis, working)[order], wanted)
        case _ if name in _EXACT_REDUCTIONS and inputs[0].size and not is_complex:
            reduce = _EXACT_REDUCTIONS[name].reduce
            return lambda x: np.asarray(
                reduce(x.astype(working, copy=False), tuple(params["axes"])), wanted
            )
        case "bitcast_convert_type" if given.itemsize == wanted.itemsize:
            return lambda x: np.asarray(x).view(wanted)
        case "dot_general" if (is_float or is_complex) and given == inputs[1].dtype == wanted:
            left, right, result = _subscripts(inputs, *params["dimension_numbers"])
            return lambda a, b: np.asarray(
                np.einsum(
                    a.astype(working, copy=False),
                    left,
                    b.astype(working, copy=False),
                    right,
                    result,
                ),
                wanted,
            )
    return None


def _converts_alike(given: Any, wanted: Any) -> bool:
    """Floats become integers, and perhaps halves, in each implementation's own way."""
    both = given.kind + wanted.kind
    return (
        np.can_cast(given, wanted)
        or both in ("ii", "cc")
        or (both == "ff" and wanted == "f")
        or given.kind == "b"
    )


def _power(x: Any, exponent: int) -> Any:
    """By repeated squaring, which overflows where JAX's own products do."""
    if exponent < 0:
        return 1 / _power(x, -exponent)
    if exponent == 1:
        return x
    even = _power(x * x, exponent // 2)
    return even * x if exponent % 2 else even


def _triangular_solve(params: Mapping[str, Any], dtype: Any) -> Kernel:
    """JAX itself calls this routine of SciPy's on the CPU."""
    options = {"side": not params["left_side"], "lower": params["lower"]}
    options |= {"trans_a": params["transpose_a"], "diag": params["unit_diagonal"]}
    solve = functools.partial(get_blas_funcs("trsm", dtype=dtype), 1, **options)

    def each(a: Any, b: Any) -> Any:
        a, result = a.conj() if params["conjugate_a"] else a, np.empty_like(b)
        for at in np.ndindex(b.shape[:-2]):
            result[at] = solve(a[at], b[at])
        return result

    return each


def _subscripts(
    inputs: Sequence[Any], summed: Sequence[Sequence[int]], batch: Sequence[Sequence[int]]
) -> tuple[list[int], list[int], list[int]]:
    """The result of `dot_general` has the batch axes, then each operand's free ones."""
    left = list(range(inputs[0].ndim))
    right = [len(left) + axis for axis in range(inputs[1].ndim)]
    for ours, theirs in zip([*summed[0], *batch[0]], [*summed[1], *batch[1]], strict=True):
        right[theirs] = ours
    free = [axis for axis in left + right if (axis in left) != (axis in right)]
    return left, right, [*batch[0], *free]
