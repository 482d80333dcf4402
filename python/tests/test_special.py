"""`gradvet.special` against mpmath and SciPy."""

import sys
import threading

import mpmath
import numpy as np
import pytest
import scipy.special

from gradvet import special

UNARY = {
    "digamma": scipy.special.digamma,
    "entr": scipy.special.entr,
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
    "erfcx": scipy.special.erfcx,
    "erfinv": scipy.special.erfinv,
    "expit": scipy.special.expit,
    "i0": scipy.special.i0,
    "i0e": scipy.special.i0e,
    "i1": scipy.special.i1,
    "i1e": scipy.special.i1e,
    "lgamma": scipy.special.gammaln,
    "log_ndtr": scipy.special.log_ndtr,
    "logit": scipy.special.logit,
    "ndtr": scipy.special.ndtr,
    "ndtri": scipy.special.ndtri,
    "sinc": np.sinc,
    "trigamma": lambda x: scipy.special.polygamma(1, x),
}
BINARY = {
    "igamma": scipy.special.gammainc,
    "igammac": scipy.special.gammaincc,
    "xlog1py": scipy.special.xlog1py,
    "zeta": scipy.special.zeta,
}


@pytest.mark.parametrize("name", UNARY)
def test_a_unary_function_on_a_strided_array(name):
    x = np.random.uniform(0.05, 0.9, (6, 5)).T[::2]
    before = x.copy()
    np.testing.assert_allclose(getattr(special, name)(x), UNARY[name](x), rtol=1e-13)
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_function_broadcasts(name):
    a, b = np.random.uniform(1.5, 4, (3, 1)), np.random.uniform(0.5, 4, 4)
    np.testing.assert_allclose(getattr(special, name)(a, b), BINARY[name](a, b), rtol=1e-13)


@pytest.mark.parametrize(("n", "x"), [(1, 1), (0, 1.4616321449683622), (170, 100), (200, 150)])
def test_polygamma_at_hard_points(n, x):
    with mpmath.workdps(80):
        expected = float(mpmath.psi(n, x))
    assert special.polygamma(n, x) == pytest.approx(expected, rel=1e-13, abs=0)


def test_orders_broadcast():
    orders, x = np.array([[0], [2], [5]]), np.array([0.5, 3.0])
    expected = scipy.special.polygamma(orders, x)
    np.testing.assert_allclose(special.polygamma(orders, x), expected, rtol=1e-13)
    assert special.mvlgamma(3.5, 2) == pytest.approx(scipy.special.multigammaln(3.5, 2))


@pytest.mark.parametrize(
    ("x", "dtype"),
    [
        (np.ones(2, np.float32), np.float32),
        (np.ones(2, np.float16), np.float16),
        (np.ones(2, ">f8"), np.float64),
        (np.arange(2), np.float64),
        ([True], np.float64),
        (np.ones((0, 2)), np.float64),
        (np.float32(1), np.float32),
        (2, np.float64),
    ],
)
def test_dtypes_and_shapes(x, dtype):
    for result in (special.erf(x), special.xlog1py(x, 0.5)):
        assert (result.dtype, result.shape) == (dtype, np.shape(x))
        assert isinstance(result, np.ndarray) == (np.ndim(x) > 0)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="-1"):
        special.polygamma(-1, [])
    with pytest.raises(TypeError, match="integer `n`"):
        special.polygamma(1.5, 2.0)
    with pytest.raises(TypeError, match="erf takes real numbers"):
        special.erf(1j)


def test_the_gil_is_released():
    """With switching off, another thread can run only where the GIL is given up."""
    x, gate, ran = np.linspace(1, 9, 400), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(gate.wait()))
    interval = sys.getswitchinterval()
    other.start()
    sys.setswitchinterval(1000)
    try:
        gate.set()
        # NumPy keeps the GIL for arrays this small.
        for _ in range(100_000):
            if not ran:
                special.digamma(x)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_large_array_gets_what_its_pieces_get(threads, monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", threads)
    x = np.random.uniform(0.1, 50, 1_700_001)
    given, pieces = x.copy(), np.array_split(x, 40)
    x.flags.writeable = False
    assert np.array_equal(special.lgamma(x), np.concatenate([special.lgamma(p) for p in pieces]))
    products = np.concatenate([special.xlog1py(p, 2 * p) for p in pieces])
    assert np.array_equal(special.xlog1py(x, 2 * x), products)
    assert np.array_equal(x, given)
