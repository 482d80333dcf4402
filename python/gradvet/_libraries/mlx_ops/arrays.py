"""Reductions, rearranging, indexing, linear algebra and Fourier transforms."""

import itertools
from collections.abc import Sequence
from typing import Any

import mlx.core as mx

from gradvet._libraries import rows
from gradvet._libraries.rows import Function, Row, along, from_start, needs, reduced

_UPDATES = {"sum": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


def _wide(x: mx.array) -> mx.array:
    """PyTorch accumulates every integer in `i64`."""
    return x if mx.issubdtype(x.dtype, mx.inexact) else x.astype(mx.int64)


def _logical(f: Function, x: mx.array, dim: Any, keepdim: bool) -> Any:
    """PyTorch keeps `u8`, and gives `bool` for every other dtype."""
    return reduced(f, x, dim, keepdim).astype(x.dtype if x.dtype == mx.uint8 else mx.bool_)


def _position(f: Function, x: mx.array, dim: Any, keepdim: bool) -> Any:
    return reduced(f, x, dim, keepdim).astype(mx.int64)


def _with_position(position: Function) -> Function:
    def call(f: Function, x: mx.array, dim: int | None, keepdim: bool) -> Any:
        values = reduced(f, x, dim, keepdim)
        if dim is None:
            return values
        return values, _position(position, mx.stop_gradient(x), dim, keepdim)

    return call


def _argsort(f: Function, x: mx.array, dim: int, descending: bool, _stable: bool) -> Any:
    needs(not descending, "descending sort")
    return f(mx.stop_gradient(x), axis=dim).astype(mx.int64)


def _sort(f: Function, x: mx.array, dim: int, *options: bool) -> Any:
    return f(x, axis=dim), _argsort(mx.argsort, x, dim, *options)


def _searchsorted(f: Function, sequence: mx.array, x: mx.array, right: bool) -> Any:
    needs(sequence.ndim == 1, "searchsorted in a batch of sequences")
    return f(sequence, x, side="right" if right else "left").astype(mx.int64)


def _flatten(f: Function, x: mx.array, start: int, end: int) -> Any:
    needs(max(start, end) < max(x.ndim, 1), "rule against an axis out of range: it is clamped")
    return f(x, start, end)


def _split(f: Function, x: mx.array, sizes: int | Sequence[int], dim: int) -> Any:
    if isinstance(sizes, int):
        return f(x, list(range(sizes, x.shape[dim], sizes)), dim)
    needs(sum(sizes) == x.shape[dim], "split by sizes")
    return f(x, list(itertools.accumulate(sizes[:-1])), dim)


def _narrow(_: Function, x: mx.array, dim: int, start: int, length: int) -> Any:
    start = from_start(start, x.shape[dim])
    needs(0 <= start <= start + length <= x.shape[dim], "rule against a slice out of range")
    return x[(slice(None),) * from_start(dim, x.ndim) + (slice(start, start + length),)]


def _select(f: Function, x: mx.array, dim: int, index: int) -> Any:
    needs(-x.shape[dim] <= index < x.shape[dim], "check of positions: it documents that")
    return f(x, index, dim)


def _diag_embed(f: Function, x: mx.array, offset: int, first: int, second: int) -> Any:
    needs(x.ndim == 1 and (first % 2, second % 2) == (0, 1), "batch or choice of axes in diag")
    return f(x, offset)


def _repeat(f: Function, x: mx.array, repeats: Any, dim: int | None) -> Any:
    needs(isinstance(repeats, int), "repeat by an array of counts")
    return f(x, repeats, dim)


def _index(_: Function, x: mx.array, indices: Sequence[Any]) -> Any:
    arrays = [it for it in indices if isinstance(it, mx.array)]
    needs(all(it.dtype != mx.bool_ for it in arrays), "mask as an index")
    return x[indices]


def _updated(x: mx.array, dim: int, index: mx.array, src: Any, update: str) -> Any:
    needs(x.ndim == index.ndim and index.shape == getattr(src, "shape", None), "partial scatter")
    grid = list(mx.meshgrid(*map(mx.arange, index.shape), sparse=True, indexing="ij"))
    grid[dim] = index
    return getattr(x.at[tuple(grid)], update)(src)


def _scatter(f: Function, x: mx.array, dim: int, index: mx.array, src: Any) -> Any:
    axes = (at for at in range(x.ndim) if at != from_start(dim, x.ndim))
    needs(all(index.shape[at] == x.shape[at] for at in axes), "scatter into a part of an array")
    needs(getattr(src, "shape", index.shape) == index.shape, "scatter from a part of an array")
    return f(x, index, src if isinstance(src, mx.array) else mx.array(src, x.dtype), dim)


def _scatter_reduce(_: Function, x: mx.array, *args: Any) -> Any:
    *placed, reduce, include_self = args
    needs(reduce in _UPDATES, f"scatter that reduces by {reduce}")
    needs(include_self, "scatter that leaves the old value out")
    return _updated(x, placed[0], placed[1], placed[2], _UPDATES[reduce])


def _index_put(_: Function, x: mx.array, indices: Any, values: mx.array, accumulate: bool) -> Any:
    _index(_, x, indices)
    if accumulate:
        return x.at[indices].add(values)
    copy = x[...]
    copy[indices] = values
    return copy


def _solve_triangular(f: Function, a: mx.array, b: mx.array, *options: bool) -> Any:
    upper, left, unit = options
    needs(not unit, "solve with a unit diagonal")
    return f(a, b, upper=upper) if left else f(a.mT, b.mT, upper=not upper).mT


def _qr(f: Function, a: mx.array, mode: str) -> Any:
    needs(mode == "reduced", "QR but the reduced one")
    return f(a)


def _svd(f: Function, a: mx.array, full_matrices: bool) -> Any:
    needs(full_matrices or a.shape[-1] == a.shape[-2], "reduced SVD")
    return f(a)


def _vector_norm(f: Function, x: mx.array, order: float, dim: Any, keepdim: bool) -> Any:
    needs(isinstance(dim, int) or (dim is None and x.ndim == 1), "vector norm over several axes")
    return rows.normed(f, x, order, dim, keepdim)


def _with_method(name: str, call: Function = rows.directly) -> Row:
    return Row(f"core.{name}", call, [f".{name}"])


TABLE: dict[str, Row] = {
    **{name: _with_method(name, reduced) for name in ("mean", "logsumexp")},
    **{
        name: _with_method(name, lambda f, x, *o: reduced(f, _wide(x), *o))
        for name in ("sum", "prod")
    },
    **{name: _with_method(name, _position) for name in ("argmax", "argmin")},
    **{name: _with_method(name, _logical) for name in ("any", "all")},
    **{name: _with_method(name, rows.dispersion) for name in ("var", "std")},
    **{
        name: _with_method(name, lambda f, x, dim: f(_wide(x), dim))
        for name in ("cumsum", "cumprod")
    },
    "amax": Row("core.max", reduced),
    "amin": Row("core.min", reduced),
    "max": _with_method("max", _with_position(mx.argmax)),
    "min": _with_method("min", _with_position(mx.argmin)),
    "logcumsumexp": _with_method("logcumsumexp"),
    "sort": Row("core.sort", _sort),
    "argsort": Row("core.argsort", _argsort),
    "searchsorted": Row("core.searchsorted", _searchsorted),
    **{name: _with_method(name) for name in ("reshape", "diagonal")},
    **{
        name: Row(f"core.{name}")
        for name in ("stack", "flip", "roll", "tril", "triu", "contiguous")
    },
    "flatten": _with_method("flatten", _flatten),
    "squeeze": _with_method("squeeze", rows.squeezed),
    "unsqueeze": Row("core.expand_dims"),
    "permute": Row("core.transpose", forms=["core.permute_dims", ".transpose"]),
    "transpose": _with_method("swapaxes"),
    "movedim": _with_method("moveaxis"),
    "expand": Row("core.broadcast_to", rows.expanded),
    "repeat": Row("core.tile"),
    "repeat_interleave": Row("core.repeat", _repeat),
    "cat": Row("core.concatenate", lambda f, xs, dim: f(list(xs), dim), ["core.concat"]),
    "split": _with_method("split", _split),
    "unbind": Row("core.unstack", along),
    "narrow": Row("core.array.__getitem__", _narrow),
    "select": Row("core.take", _select),
    "diag_embed": Row("core.diag", _diag_embed),
    "to": _with_method("astype"),
    **{
        name: Row(f"core.{name}", rows.with_dtype)
        for name in ("arange", "linspace", "eye", "full", "zeros", "ones")
    },
    **{name: Row(f"core.{name}") for name in ("full_like", "zeros_like", "ones_like")},
    "detach": Row("core.stop_gradient"),
    "index": Row("core.array.__getitem__", _index),
    "gather": Row("core.take_along_axis", rows.gathered),
    "scatter": Row("core.put_along_axis", _scatter),
    "scatter_add": Row("core.array.at", lambda f, *args: _scatter_reduce(f, *args, "sum", True)),
    "scatter_reduce": Row("core.array.at", _scatter_reduce),
    "index_select": Row("core.take", lambda f, x, dim, index: f(x, index, dim)),
    "index_add": Row("core.array.at", rows.added_at),
    "index_put": Row("core.array.at", _index_put),
    "masked_fill": Row("core.where", lambda f, x, mask, value: f(mask, value, x)),
    "embedding": Row("core.take", lambda f, positions, weight: f(weight, positions, 0)),
    "matmul": Row("core.matmul", forms=["@"]),
    "mm": Row("core.tensordot", lambda f, a, b: f(a, b, 1)),
    "addmm": Row("core.addmm", lambda f, c, a, b, beta, alpha: f(c, a, b, alpha, beta)),
    "dot": Row("core.inner"),
    "outer": Row("core.outer"),
    "einsum": Row("core.einsum", lambda f, equation, operands: f(equation, *operands)),
    **{
        f"linalg.{n}": Row(f"core.linalg.{n}")
        for n in ("cholesky", "inv", "det", "slogdet", "eigh", "cross")
    },
    "linalg.solve": Row("core.linalg.solve", rows.solved),
    "linalg.solve_triangular": Row("core.linalg.solve_triangular", _solve_triangular),
    "linalg.qr": Row("core.linalg.qr", _qr),
    "linalg.svd": Row("core.linalg.svd", _svd),
    "linalg.pinv": Row("core.linalg.pinv", lambda f, a, _hermitian: f(a)),
    "linalg.vector_norm": Row("core.linalg.norm", _vector_norm),
    "cholesky_inverse": Row("core.linalg.cholesky_inv"),
    **{f"fft.{name}": Row(f"core.fft.{name}") for name in ("fft", "ifft", "rfft", "irfft")},
    "fft.fftn": Row("core.fft.fftn", rows.over_last_axes),
}
