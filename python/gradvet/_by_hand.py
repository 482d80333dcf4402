"""`check_numpy`: derivatives that are written by hand, with no autodiff at all."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradvet._call import Call
from gradvet._check import check
from gradvet._domains import is_curved
from gradvet._driver import Driver
from gradvet._driver.subject import subject
from gradvet._function import Stack
from gradvet._options import require_callables
from gradvet._report import Report
from gradvet._script.steps import leaves
from gradvet._tree import Tree
from gradvet.adapter import Adapter, ArrayFunction

Rule = Callable[..., Any]


def check_numpy(
    fn: Callable[..., Any],
    x: Any,
    *args: Any,
    grad: Rule | bool | None = None,
    jac: Rule | bool | None = None,
    vjp: Rule | None = None,
    jvp: Rule | None = None,
    **options: Any,
) -> Report:
    """Checks hand-written derivatives of `fn(x, *args)` with respect to `x`.

    Args:
        fn: A NumPy function that returns one number or one array.
        x: An array, a number or a list of numbers; or a tuple or a dict of arrays.
        *args: Further arguments for `fn` and for each derivative.
        grad: `grad(x, *args)`, in the form of `x`. `True` if `fn` returns the value and then this.
        jac: The same for an array's Jacobian, with the axes of the result and then those of `x`.
        vjp: `vjp(x, cotangent, *args)`, in the form of `x`.
        jvp: `jvp(x, tangent, *args)`, in the form of the result. It may be given with one other.
        **options: Those of `check`.

    Raises:
        ValueError: No derivative is given, or more than one for reverse mode.
    """
    __tracebackhide__ = True
    matrices = [rule for rule in (grad, jac) if rule is not None and rule is not False]
    require_callables(grad=None if grad in (True, False) else grad, vjp=vjp, jvp=jvp)
    require_callables(jac=None if jac in (True, False) else jac)
    if len(matrices) + (vjp is not None) > 1 or not (matrices or vjp or jvp):
        raise ValueError("give one of `grad`, `jac` and `vjp`, or a `jvp`, or both")
    if any(map(is_curved, (options.get("domain") or {}).values())):
        raise ValueError("a hand-written derivative knows no projection: `domain` takes bounds")
    if not isinstance(x, Mapping) and not (isinstance(x, tuple) and any(map(np.ndim, x))):
        x = np.asarray(x)
        x = x if x.dtype.kind in "fc" else x.astype(np.float64)
    if matrices and any(map(np.iscomplexobj, leaves(x))):
        raise ValueError("a complex function has no one Jacobian: give a `vjp` or a `jvp`")
    adapter = ByHand(next(iter(matrices), None), vjp, jvp, [it.shape for it in leaves(x)])
    modes = ["reverse"] * bool(matrices or vjp) + ["forward"] * bool(jvp)
    options.setdefault("checks", ["value", *modes, "purity"])
    name = Call(fn, [x], {}).named_arguments()[0][0]
    options.setdefault("wrt", Tree([(name, x)], adapter.is_array).paths)
    return check(fn, x, *args, adapter=adapter, **options)


def _array(value: Any) -> Any:
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value)


def _like(x: Any, derivative: Any) -> list[Any]:
    """The parts of a derivative, in the order of the arrays in `x`."""
    if isinstance(x, Mapping):
        return [part for key in x for part in _like(x[key], derivative[key])]
    if isinstance(x, tuple | list):
        return [part for pair in zip(x, derivative, strict=True) for part in _like(*pair)]
    return [_array(derivative)] * hasattr(x, "shape")


class ByHand(Adapter[Any]):
    """Notes the arguments of the latest call, and applies the user's rules to them."""

    def __init__(self, matrix: Any, pull: Rule | None, push: Rule | None, shapes: Any) -> None:
        self.matrix, self.pull, self.push, self.shapes = matrix, pull, push, shapes
        self.latest: Any = None

    def noted(self, fn: Rule, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = copy.deepcopy(x)
        result = fn(x, *args, **kwargs)
        is_pair = self.matrix is True and isinstance(result, tuple | list)
        value, matrix = result if is_pair else (result, None)
        self.latest = x, given, args, kwargs, matrix
        return np.asarray(value)

    def applied(self, x: Any, derivative: Callable[[], list[Any]], likes: Any) -> list[Any]:
        """A rule may suit only the given sizes, as the function itself may."""
        try:
            parts = derivative()
            for part, like in zip(parts, likes, strict=True):
                require_shape(part.shape, like.shape)
        except Exception as error:
            if [it.shape for it in leaves(x)] == self.shapes:
                raise
            raise NotImplementedError("the derivative does not take some other sizes") from error
        return [fitted(part, like) for part, like in zip(parts, likes, strict=True)]

    def is_array(self, value: object) -> bool:
        return isinstance(value, np.ndarray | np.generic)

    def from_numpy(self, values: NDArray[Any], dtype: str) -> Any:
        return np.array(values, dtype)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def vjp(self, f: ArrayFunction[Any], *primals: Any) -> tuple[Sequence[Any], Rule]:
        outputs = f(*primals)
        x, given, args, kwargs, matrix = self.latest
        self.latest = None

        def derivative(cotangent: Any) -> list[Any]:
            fresh = copy.deepcopy(given)
            if self.pull is not None:
                return _like(x, self.pull(fresh, cotangent.copy(), *args, **kwargs))
            whole = matrix if self.matrix is True else self.matrix(fresh, *args, **kwargs)
            return [
                contracted(cotangent, *it) for it in zip(_like(x, whole), leaves(x), strict=True)
            ]

        def pullback(cotangent: Any) -> list[Any]:
            if self.pull is None and self.matrix is None:
                raise NotImplementedError("no `grad`, `jac` or `vjp` was given")
            parts = self.applied(x, lambda: derivative(cotangent), leaves(x))
            places = {id(leaf): part for leaf, part in zip(leaves(x), parts, strict=True)}
            return [places[id(primal)] for primal in primals]

        return outputs, pullback

    def jvp(self, f: Rule, primals: Sequence[Any], tangents: Sequence[Any]) -> Sequence[Any]:
        push, outputs = self.push, f(*primals)
        x, given, args, kwargs, _ = self.latest
        self.latest = None
        if push is None:
            raise NotImplementedError("no `jvp` was given")
        swaps = {id(leaf): np.zeros_like(leaf) for leaf in leaves(x)}
        swaps |= {id(primal): tangent for primal, tangent in zip(primals, tangents, strict=True)}
        along = copy.deepcopy(x, swaps)
        return self.applied(x, lambda: [_array(push(given, along, *args, **kwargs))], outputs)

    def _driver(self, name: str) -> Driver:
        return _ByHandDriver(self, "numpy", "NumPy")


def require_shape(got: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    """An axis of size 1 may be left out, or added."""
    if [size for size in got if size != 1] != [size for size in wanted if size != 1]:
        raise ValueError(f"the derivative has shape {got}, but must have {wanted}")


def contracted(cotangent: Any, matrix: Any, primal: Any) -> Any:
    require_shape(matrix.shape, cotangent.shape + primal.shape)
    return (cotangent.ravel() @ matrix.reshape(cotangent.size, primal.size)).reshape(primal.shape)


def fitted(derivative: Any, like: Any) -> Any:
    """NumPy widens freely, so a derivative's dtype is no fault. A complex one for a real is."""
    is_alike = np.can_cast(derivative.dtype, like.dtype, "same_kind")
    return np.asarray(derivative, like.dtype if is_alike else None).reshape(like.shape)


class _ByHandDriver(Driver):
    adapter: ByHand

    @contextlib.contextmanager
    def subject(self, call: Call, reference: Callable[..., Any] | None) -> Iterator[Any]:
        __tracebackhide__ = True
        noted = dataclasses.replace(call, around=self.adapter.noted)
        with subject(self, noted, reference) as checked:
            checked.lacking = _lacking
            yield checked


def _lacking(stack: Stack, _: object) -> str | None:
    is_alone = len(stack) < 2 and not any(transform.batches for transform in stack)
    return None if is_alone else "a hand-written derivative is judged alone, and at first order"
