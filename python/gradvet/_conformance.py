"""Holds an adapter to its contract, on polynomials whose derivatives are known."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gradvet._arrays import DTYPE_NAMES
from gradvet._function import describe
from gradvet.adapter import Adapter

if TYPE_CHECKING:
    from gradvet._driver import Driver

# Their products are exact in f32.
_A = np.array([[1.0, 2.0, -3.0], [0.5, -1.5, 4.0]])
_B = np.array([[2.0, -1.0, 0.5], [3.0, 1.5, -2.0]])


class _Broken(Exception):
    """A part gave a wrong answer."""


def _polynomials(a: Any, b: Any) -> tuple[Any, Any]:
    return a * a * b, a + b


def _arrays(adapter: Adapter[Any], *values: Any, dtype: str = "float32") -> list[Any]:
    return [adapter.from_numpy(np.array(each, dtype), dtype) for each in values]


def _expect(adapter: Adapter[Any], got: Sequence[Any], *expected: Any) -> None:
    if not isinstance(got, tuple | list) or len(got) != len(expected):
        raise _Broken(f"gives {got!r}, but must give a tuple of {len(expected)} arrays")
    for array, right in zip(got, expected, strict=True):
        if not adapter.is_array(array):
            raise _Broken(f"gives a {type(array).__name__}, for which `is_array` is false")
        values = np.asarray(adapter.to_numpy(array))
        if values.shape != np.shape(right):
            raise _Broken(f"gives the shape {values.shape}, but must give {np.shape(right)}")
        if not np.array_equal(values, right):
            raise _Broken(f"gives {values.tolist()}, but must give {np.asarray(right).tolist()}")


def _conversion(adapter: Adapter[Any]) -> None:
    for values in (_A, _A[0, 0], _A[:0]):
        _expect(adapter, _arrays(adapter, values), values)


def _dtypes(adapter: Adapter[Any]) -> None:
    for name in DTYPE_NAMES:
        third = np.array([1 / 3 if name in ("float64", "complex128") else 1])
        values = third.astype("float32" if name == "bfloat16" else name)
        try:
            array = adapter.from_numpy(values, name)
        except NotImplementedError:
            continue
        if adapter.dtype(array) != name:
            raise _Broken(f"gives {adapter.dtype(array)} for {name}")
        _expect(adapter, [array], values)


def _reverse(adapter: Adapter[Any]) -> None:
    a, b, unused = _arrays(adapter, _A, _B, _B[0])
    outputs, pullback = adapter.vjp(lambda a, b, _: _polynomials(a, b), a, b, unused)
    _expect(adapter, outputs, *_polynomials(_A, _B))
    for _ in range(2):
        _expect(adapter, pullback(b, a), 2 * _A * _B * _B + _A, _A * _A * _B + _A, np.zeros(3))


def _complex_reverse(adapter: Adapter[Any]) -> None:
    z, seed = _arrays(adapter, _A + 1j * _B, _B + 1j, dtype="complex64")
    gradient = adapter.vjp(lambda z: (z * z,), z)[1](seed)
    _expect(adapter, gradient, 2 * (_A - 1j * _B) * (_B + 1j))


def _nested_reverse(adapter: Adapter[Any]) -> None:
    a, b = _arrays(adapter, _A, _B)
    second = adapter.vjp(lambda a: tuple(adapter.vjp(lambda x: (x * x * x,), a)[1](b)), a)[1](b)
    _expect(adapter, second, 6 * _A * _B * _B)


def _forward(adapter: Adapter[Any]) -> None:
    a, b = _arrays(adapter, _A, _B)
    tangents = adapter.jvp(_polynomials, (a, b), (b, a))
    _expect(adapter, tangents, 2 * _A * _B * _B + _A**3, _A + _B)
    _expect(adapter, adapter.jvp(lambda x: (x * x, b * b), (a,), (b,)), 2 * _A * _B, 0 * _B)


def _batching(adapter: Adapter[Any]) -> None:
    batched = adapter.vmap(_polynomials, (1, None))(*_arrays(adapter, _A, _B[:, 0]))
    _expect(adapter, batched, *_polynomials(_A.T, _B[:, 0]))


def _compiling(adapter: Adapter[Any]) -> None:
    compiled = adapter.compile(_polynomials)
    _expect(adapter, compiled(*_arrays(adapter, _A, _B)), *_polynomials(_A, _B))
    with adapter.uncompiled():
        _expect(adapter, compiled(*_arrays(adapter, _B, _A)), *_polynomials(_B, _A))


def _modules(module: Any, inputs: Sequence[Any], adapter: Adapter[Any]) -> None:
    def held() -> list[Any]:
        return list((adapter.parameters(module) or {}).values())

    given = adapter.parameters(module)
    if not given:
        raise _Broken(f"finds no parameter in the {type(module).__name__}")
    before = [np.array(adapter.to_numpy(x)) for x in given.values()]
    output = np.array(adapter.to_numpy(module(*inputs)))
    others = {n: _arrays(adapter, x + 1)[0] for n, x in zip(given, before, strict=True)}
    with adapter.using(module, others):
        if np.array_equal(adapter.to_numpy(module(*inputs)), output):
            raise _Broken("gives the same output with other parameters")
    _expect(adapter, held(), *before)


def _whole_check(adapter: Adapter[Any]) -> None:
    from gradvet._check import check

    report = check(_polynomials, *_arrays(adapter, _A, _B), adapter=adapter, order=1)
    if not report.ok:
        raise _Broken(f"is not ok on a polynomial:\n{report}")


Test = Callable[[Adapter[Any]], None]

_REQUIRED: dict[str, Test] = {"`from_numpy` or `to_numpy`": _conversion, "`vjp`": _reverse}
_OPTIONAL: dict[str, Test] = {
    "`dtype`": _dtypes,
    "complex `vjp`": _complex_reverse,
    "nested `vjp`": _nested_reverse,
    "`jvp`": _forward,
    "`vmap`": _batching,
    "`compile`": _compiling,
}


def _outcomes(driver: "Driver", tests: dict[str, Test]) -> Iterator[tuple[str, str | None]]:
    """Each part that the adapter has, and what is wrong with it."""
    for part, test in tests.items():
        try:
            test(driver.adapter)
        except Exception as error:
            if part in _REQUIRED or not driver.adapter.is_unsupported(error):
                how = error if isinstance(error, _Broken) else f"raises {describe(error)}"
                yield part, f"{part} of the adapter `{driver.name}` {how}"
        else:
            yield part, None


def require_sound(driver: "Driver") -> None:
    """Keeps a fault of the adapter from being reported as one of the user's function."""
    for _, fault in _outcomes(driver, _REQUIRED):
        if fault:
            raise TypeError(fault)


def conforming_parts(driver: "Driver", module: Sequence[Any]) -> list[str]:
    """`gradvet.adapter.assert_conforms`."""
    __tracebackhide__ = True
    tests = _REQUIRED | _OPTIONAL
    if module:
        tests["`parameters` or `using`"] = functools.partial(_modules, module[0], module[1:])
    outcomes = dict(_outcomes(driver, tests))
    if not any(outcomes.values()):
        outcomes |= _outcomes(driver, {"`check`": _whole_check})
    if any(outcomes.values()):
        raise AssertionError("\n".join(filter(None, outcomes.values())))
    return [part.replace("`", "").replace(" or ", ", ") for part in outcomes]
