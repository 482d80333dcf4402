"""`gradvet.torch.gradcheck` and `gradgradcheck` beside PyTorch's, and the `--gradvet` flag."""

import inspect
import os

import pytest
import torch
from torch.autograd.gradcheck import GradcheckError

import gradvet
from zoo import torch_operators as ops


def normal(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("name", ["gradcheck", "gradgradcheck"])
def test_the_signatures_are_pytorchs(name):
    def parameters(module):
        listed = inspect.signature(getattr(module, name)).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default) for parameter in listed]

    assert parameters(gradvet.torch) == parameters(torch.autograd)


def custom(backward, materialize=True):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(materialize)
            return 2 * x

    Double.backward = staticmethod(lambda ctx, grad: backward(grad))
    return Double.apply


def jittery(grad):
    return 2 * grad * (1 + 1e-6 * torch.rand_like(grad))


def outcome(checker, fn, **options):
    try:
        return checker(fn, (normal(2, 3),), **options)
    except Exception as error:
        return type(error)


@pytest.mark.parametrize(
    ("fn", "options", "expected"),
    [
        (ops.cube(), {}, True),
        (ops.cube(), {"fast_mode": True, "check_batched_grad": True}, True),
        (ops.cube("factor"), {}, GradcheckError),
        (ops.cube("factor"), {"raise_exception": False}, False),
        (ops.cube("factor"), {"rtol": 0.5}, True),
        (ops.cube(), {"check_forward_ad": True}, NotImplementedError),
        (torch.sin, {"check_forward_ad": True, "check_batched_forward_grad": True}, True),
        (torch.sin, {"check_backward_ad": False}, AssertionError),
        (torch.sin, {"check_batched_forward_grad": True}, AssertionError),
        (ops.numpy_sine(), {}, True),
        (ops.numpy_sine(), {"check_batched_grad": True}, GradcheckError),
        (custom(lambda g: 2 * g if g.any() else g, True), {"check_undefined_grad": False}, True),
        (custom(lambda g: 2 * g if g.any() else g), {"check_batched_grad": True}, GradcheckError),
        (custom(lambda g: g.missing), {}, AttributeError),
        (custom(jittery), {}, GradcheckError),
        (custom(jittery), {"nondet_tol": 1e-4}, True),
        (lambda x: (x.sin(), x.detach()), {}, True),
        (lambda x: x.detach() * 2, {}, GradcheckError),
        (lambda x: x.argmax(), {}, True),
    ],
)
def test_gradcheck_ends_as_pytorchs_does(fn, options, expected):
    assert outcome(gradvet.torch.gradcheck, fn, **options) is expected
    assert outcome(torch.autograd.gradcheck, fn, **options) is expected


@pytest.mark.parametrize(
    ("fn", "options", "expected"),
    [
        (ops.cube(), {"gen_non_contig_grad_outputs": True, "check_batched_grad": True}, True),
        (ops.cube(), {"grad_outputs": normal(2, 3)}, True),
        (torch.sin, {"check_fwd_over_rev": True}, True),
        (ops.cube(), {"check_fwd_over_rev": True}, NotImplementedError),
        (ops.cube("detach"), {}, GradcheckError),
        (ops.numpy_sine(), {}, GradcheckError),
        (lambda x: ops.rms_norm()(x, torch.ones(3, dtype=x.dtype)), {}, GradcheckError),
        (torch.sin, {"check_rev_over_rev": False}, AssertionError),
    ],
)
def test_gradgradcheck_ends_as_pytorchs_does(fn, options, expected):
    assert outcome(gradvet.torch.gradgradcheck, fn, **options) is expected
    assert outcome(torch.autograd.gradgradcheck, fn, **options) is expected


def test_an_undefined_cotangent_must_be_handled():
    fn = custom(lambda grad: 2 * grad, materialize=False)
    with pytest.raises(GradcheckError, match="undefined output grads"):
        gradvet.torch.gradcheck(fn, normal(3))
    assert gradvet.torch.gradcheck(fn, normal(3), check_undefined_grad=False)


def test_f32_and_kinks_are_no_false_alarm():
    assert gradvet.torch.gradcheck(ops.cube(), normal(8, dtype=torch.float32))
    assert gradvet.torch.gradcheck(torch.relu, torch.zeros(3, requires_grad=True))


def test_an_input_must_require_a_gradient():
    with pytest.raises(ValueError, match="at least one input tensor"):
        gradvet.torch.gradcheck(torch.sin, torch.randn(3))


def test_a_function_that_closes_over_its_inputs_is_still_judged():
    layer, x = torch.nn.Linear(2, 2).double(), normal(2)
    wrong = ops.cube("factor")
    options = {"raise_exception": False}
    assert gradvet.torch.gradcheck(lambda *_: layer(x.detach()), tuple(layer.parameters()))
    assert not gradvet.torch.gradcheck(lambda _: wrong(layer(x.detach())), layer.bias, **options)
    assert not gradvet.torch.gradcheck(lambda _: wrong(x), x, **options)


def test_a_sparse_input_goes_to_pytorch():
    x = torch.eye(2, dtype=torch.float64).to_sparse().requires_grad_()
    assert gradvet.torch.gradcheck(lambda x: x.to_dense(), x, masked=True)


EXISTING_TESTS = """
import pytest, torch
from torch.autograd import gradcheck
from torch.autograd.gradcheck import gradgradcheck
from conftest import early

@pytest.mark.parametrize("check", [gradcheck, gradgradcheck, early, torch.autograd.gradcheck])
def test_f32(check):
    assert check(torch.exp, torch.linspace(1, 3, 8, requires_grad=True))

def test_wrong():
    x = torch.ones(3, requires_grad=True)
    assert gradcheck(lambda x: x * x.detach(), x)
"""


def test_the_flag_replaces_pytorchs_checkers_under_xdist(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.path.dirname(gradvet.__path__[0])]))
    pytester.makeconftest("from torch.autograd import gradcheck as early")
    pytester.makepyfile(EXISTING_TESTS)
    plugins = ["-p", "gradvet.pytest_plugin", "-p", "xdist.plugin"]
    result = pytester.runpytest_subprocess(*plugins, "--gradvet", "-n", "1")
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(["*GradcheckError*", "*FAIL  reverse*"])
