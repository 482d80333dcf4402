"""`check_numpy`: derivatives that are written by hand."""

import numpy as np
import pytest
from scipy import optimize, sparse, special

from gradvet import check_numpy

X = np.array([1.3, 0.7, -0.8, 1.9])
A = np.arange(12.0).reshape(3, 4) / 7


def test_scipys_own_derivatives_pass():
    assert check_numpy(optimize.rosen, list(X), grad=optimize.rosen_der).ok
    assert check_numpy(optimize.rosen_der, X, jac=optimize.rosen_hess).ok
    assert check_numpy(optimize.rosen_der, X, jvp=optimize.rosen_hess_prod).ok
    assert check_numpy(special.logsumexp, X, grad=special.softmax).ok


def residuals(x, a):
    return np.sin(a @ x)


def derivatives(slope):
    return {
        "jac": lambda x, a: slope(a @ x)[:, None] * a,
        "vjp": lambda x, cotangent, a: a.T @ (slope(a @ x) * cotangent),
        "jvp": lambda x, tangent, a: slope(a @ x) * (a @ tangent),
    }


@pytest.mark.parametrize("kind", derivatives(None))
def test_each_kind_of_derivative_is_judged(kind):
    assert check_numpy(residuals, X, A, **{kind: derivatives(np.cos)[kind]}).ok
    wrong = derivatives(lambda z: 1.01 * np.cos(z))[kind]
    (finding,) = check_numpy(residuals, X, A, **{kind: wrong}).findings
    assert finding.cause == "constant-factor"
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        exec(finding.script(), {})


def test_the_forms_that_minimize_takes():
    assert check_numpy(lambda x: (x @ x, 2 * x), X, jac=True).ok
    assert not check_numpy(lambda x: (x @ x, x), X, jac=True).ok
    assert check_numpy(lambda x: float(x**3), 2, grad=lambda x: 3 * x**2).ok
    assert check_numpy(lambda x: x[0] * x[1], [1, 2], grad=lambda x: [x[1], x[0]]).ok
    assert check_numpy(np.exp, X, jac=lambda x: sparse.diags(np.exp(x))).ok


def test_parameters_in_a_dict():
    def loss(p):
        return np.sum((A @ p["w"] + p["b"]) ** 2)

    def gradient(p, factor=2):
        error = A @ p["w"] + p["b"]
        return {"b": factor * error, "w": 2 * A.T @ error}

    start = {"w": X, "b": np.ones(3)}
    assert check_numpy(loss, start, grad=gradient).ok
    report = check_numpy(loss, start, grad=lambda p: gradient(p, 1))
    assert {name: it.verdict for name, it in report.inputs.items()} == {
        "p['w']": "pass",
        "p['b']": "fail",
    }


def test_exploring_finds_a_fault_elsewhere_and_shrinks_it():
    report = check_numpy(lambda x: np.abs(x).sum(), np.abs(X), grad=np.ones_like)
    (finding,) = report.findings
    assert not finding.at_given_input
    assert finding.inputs["x"].size == 1
    assert check_numpy(
        lambda x: np.abs(x).sum(), np.abs(X), grad=np.ones_like, domain={"x": "positive"}
    ).ok


def test_a_jacobian_of_another_shape_is_named():
    report = check_numpy(residuals, X, A, jac=lambda x, a: a.T)
    assert "the derivative has shape" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give one of"),
        ({"grad": np.cos, "vjp": np.cos}, "give one of"),
        ({"grad": np.cos, "domain": {"x": "simplex"}}, "knows no projection"),
    ],
)
def test_a_wrong_call_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        check_numpy(np.sin, X, **options)
