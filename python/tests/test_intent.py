"""The options by which users say what they mean."""

import runpy

import jax
import jax.numpy as jnp
import pytest
import torch
from torch import nn
from torch.nn import functional

import gradvet

F64 = torch.float64
QUICK = {"checks": ["reverse"], "explore": False}


def scaled(factor):
    """The identity, with its gradient times `factor`."""

    class Scaled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: grad * factor)

    return Scaled.apply


class Lambda(nn.Module):
    def __init__(self, fn):
        super().__init__()
        self.fn = fn

    def forward(self, x):
        return self.fn(x)


def network(middle):
    return nn.Sequential(nn.Linear(4, 4), Lambda(middle), nn.Linear(4, 4), nn.Tanh())


def straight_through(x):
    return x + (x.round() - x).detach()


def test_wrt_picks_inputs_by_name():
    def fn(x, w):
        return scaled(2)(x) * w

    x, w = torch.randn(2, 3)
    assert list(gradvet.assert_gradients(fn, x, w, wrt="w", order=1).inputs) == ["w"]
    assert not gradvet.check(fn, x, w, wrt=["x"], **QUICK).ok


@pytest.mark.parametrize("check", [gradvet.check, gradvet.check_model])
def test_wrt_picks_parameters_by_pattern(check):
    model, x = network(scaled(2)), torch.randn(5, 4)
    options = QUICK if check is gradvet.check else {}
    report = check(model, x, wrt=["2.*"], **options)
    assert report.ok
    assert sorted(report.inputs) == ["2.bias", "2.weight"]
    assert not check(model, x, wrt=["*.weight"], **options).ok
    with pytest.raises(ValueError, match=r"`2.wieght`.*did you mean `2.weight`"):
        check(model, x, wrt=["2.wieght"])


@pytest.mark.parametrize("check", [gradvet.check, gradvet.check_model])
@pytest.mark.parametrize("rtol", [1e-5, 1e-3])
def test_rtol_accepts_its_own_size_and_not_ten_times_that(check, rtol):
    x = torch.randn(5, 4, dtype=F64)
    options = QUICK if check is gradvet.check else {}
    near, far = (network(scaled(1 + times * rtol)).double() for times in (0.8, 10))
    assert check(near, x, rtol=rtol, **options).ok
    assert check(far, x, rtol=rtol, **options).findings


def test_a_small_steady_gap_names_the_rtol_that_accepts_it():
    fn, x = scaled(1.0003), torch.randn(4, dtype=F64)
    assert "rtol=0.001 accepts it" in str(gradvet.check(fn, x, order=1))
    assert gradvet.check(fn, x, rtol=0.001).ok
    assert "rtol" not in str(gradvet.check(scaled(1.5), x, order=1))


@pytest.mark.parametrize("check", [gradvet.check, gradvet.check_model])
def test_require_turns_a_coarse_pass_red(check):
    model, x = network(torch.sin), torch.randn(5, 4)
    options = QUICK if check is gradvet.check else {}
    assert check(model, x, require=1e-2, **options).ok
    coarse = check(model.bfloat16(), x.bfloat16(), require=1e-2, **options)
    assert not (coarse.ok)
    assert not (coarse.findings)
    assert "but 0.01 is required" in str(coarse)


def on_domain_only(residual):
    """`sin`, whose gradient is right where `residual` vanishes and along that set."""

    class Op(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin() + residual(x)

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0].cos()

    return Op.apply


def spd(x):
    return x @ x.T + torch.eye(len(x))


DOMAINS = {
    "simplex": (lambda x: x.softmax(-1), lambda x: x.sum(-1, keepdim=True) - 1),
    "log-simplex": (lambda x: x.log_softmax(-1), lambda x: x.logsumexp(-1, keepdim=True)),
    "unit": (functional.normalize, lambda x: x.norm(dim=-1, keepdim=True) - 1),
    "symmetric": (lambda x: x + x.T, lambda x: x - x.mT),
    "spd": (spd, lambda x: x - x.mT + torch.linalg.eigvalsh(x).min().clamp(max=0)),
    "positive": (torch.exp, lambda x: x.clamp(max=0)),
    "lower": (torch.tril, lambda x: x.triu(1)),
    "upper": (torch.triu, lambda x: x.tril(-1)),
    (0, 1): (torch.sigmoid, lambda x: x - x.clamp(0, 1)),
}


@pytest.mark.parametrize("domain", DOMAINS, ids=str)
def test_only_the_gradient_along_a_domain_is_judged(domain):
    into, residual = DOMAINS[domain]
    fn, x = on_domain_only(residual), into(torch.randn(3, 3, dtype=F64))
    options = {"checks": ["reverse"], "domain": {"x": domain}}
    gradvet.assert_gradients(lambda x: fn(x), x, **options)
    assert gradvet.check(lambda x: fn(scaled(1.01)(x)), x, **options).findings
    if domain in ("simplex", "log-simplex", "unit", "symmetric"):
        report = gradvet.check(lambda x: fn(x), x, checks=["reverse"])
        assert f'domain={{"x": "{domain}"}}' in str(report)


def test_a_fixed_input_keeps_its_values():
    x, seen = torch.tensor([0.5, 2.0]), []

    def fn(x, w):
        seen.append(x.detach().double())
        return x * w.sum()

    gradvet.assert_gradients(
        fn, x, torch.randn(3), domain={"x": "fixed"}, wrt="w", checks=["reverse"], isolate=False
    )
    assert all(torch.equal(each, x.double()) for each in seen)


def test_a_function_projects_also_in_the_script(tmp_path):
    def centred(x):
        return x - x.mean()

    def fn(x):
        return x * x.detach()

    report = gradvet.check(fn, centred(torch.randn(4)), domain={"x": centred}, checks=["reverse"])
    (tmp_path / "it.py").write_text(script := report.findings[0].script())
    assert "def centred" in script
    with pytest.raises(AssertionError):
        runpy.run_path(str(tmp_path / "it.py"))


def test_ctc_loss_is_right_on_the_log_simplex():
    def loss(log_probs):
        return functional.ctc_loss(log_probs, torch.tensor([[1, 2], [3, 3]]), [6, 6], [2, 2])

    x = torch.randn(6, 2, 4).log_softmax(-1)
    assert 'domain={"log_probs": "log-simplex"}' in str(gradvet.check(loss, x, **QUICK))
    gradvet.assert_gradients(loss, x, domain={"log_probs": "log-simplex"})


def test_a_domain_holds_in_jax():
    @jax.custom_vjp
    def total(p):
        return jnp.sum(p * p) + jnp.sum(p)

    total.defvjp(lambda p: (total(p), p), lambda p, grad: (2 * grad * p,))
    p = jnp.array([0.2, 0.3, 0.5])
    assert gradvet.check(total, p, **QUICK).findings
    gradvet.assert_gradients(total, p, domain={"p": "simplex"}, checks=["reverse"])


def clipped(x):
    class Clipped(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.sign())
        backward = staticmethod(lambda ctx, grad: grad * (x.abs() <= 1))

    return Clipped.apply(x)


@pytest.mark.parametrize(
    ("fn", "intended"),
    [
        (straight_through, lambda x: x),
        (straight_through, straight_through),
        (scaled(-0.5), lambda x: -0.5 * x),
        (lambda x: x * x.detach(), lambda x: x * x / 2),
    ],
)
@pytest.mark.parametrize("dtype", [F64, torch.float32, torch.bfloat16])
def test_a_gradient_is_held_to_the_intended_one(fn, intended, dtype):
    x = torch.randn(4, 5, dtype=dtype)
    assert not gradvet.check(fn, x, **QUICK).ok
    gradvet.assert_gradients(fn, x, gradient_reference=intended, order=1)
    other = gradvet.check(fn, x, gradient_reference=lambda x: 1.25 * intended(x), order=1)
    assert other.verdicts["reverse"] == "fail"


def test_the_intended_gradient_is_explored():
    x = torch.rand(6) - 0.5
    gradvet.assert_gradients(clipped, x, gradient_reference=lambda x: x, **QUICK)
    assert gradvet.check(clipped, x, gradient_reference=lambda x: x, checks=["reverse"]).findings


def test_an_intended_gradient_in_jax():
    def quantised(x):
        return x + jax.lax.stop_gradient(jnp.round(x) - x)

    x, options = jnp.array([0.3, -1.2, 2.6]), {"order": 1, "explore": False}
    gradvet.assert_gradients(quantised, x, gradient_reference=lambda x: x, **options)
    assert gradvet.check(quantised, x, gradient_reference=jnp.sin, **options).findings


def test_the_rest_of_a_model_is_judged_around_an_intended_module():
    def quantised(other):
        return nn.Sequential(nn.Linear(4, 4), Lambda(other), network(straight_through))

    x = torch.randn(6, 4)
    assert not gradvet.check_model(quantised(torch.sin), x).ok
    gradvet.assert_model(quantised(torch.sin), x, intended="2.1")
    (finding,) = gradvet.check_model(quantised(scaled(1.1)), x, intended="2.1").findings
    assert finding.location.startswith("1 (Scaled.backward")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"wrt": ["y"]}, "`y`.*`x`"),
        ({"wrt": []}, "`wrt` is empty"),
        ({"wrt": [0]}, "`wrt` must list names"),
        ({"domain": {"z": "positive"}}, "`z`.*`x`"),
        ({"domain": {"z": "unit"}}, "`z`.*`x`"),
        ({"domain": {"x": "simplx"}}, "`simplx`.*`simplex`"),
        ({"domain": {"x": (1, 0)}}, "low < high"),
        ({"domain": {"x": "positive"}}, r"x\[0,1\] is outside"),
        ({"domain": {"x": "symmetric"}}, "is outside"),
        ({"domain": {"x": "simplex"}}, "is outside.*simplex"),
        ({"domain": {"x": "spd"}}, "is outside"),
        ({"rtol": -1e-3}, "`rtol` is -0.001"),
        ({"rtol": "1e-3"}, "`rtol` must be a number"),
        ({"require": 0}, "`require` is 0"),
        ({"library_faults": "ignore"}, '"fail" or "note"'),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        gradvet.check(lambda x: x.sin(), torch.tensor([[1.0, -2.0], [3.0, 4.0]]), **options)


def test_a_project_sets_defaults(tmp_path, monkeypatch):
    fn, x = scaled(1.0003), torch.randn(4, dtype=F64)
    (tmp_path / "pyproject.toml").write_text("[tool.gradvet]\nrtol = 1e-3\n")
    (tmp_path / "tests").mkdir()
    monkeypatch.chdir(tmp_path / "tests")
    assert gradvet.check(fn, x, **QUICK).ok
    assert not gradvet.check(fn, x, rtol=0, **QUICK).ok
    (tmp_path / "tests/pyproject.toml").write_text("[tool.gradvet]\nrtoll = 1e-3\n")
    with pytest.raises(ValueError, match=r"`rtoll`.*pyproject.toml.*`rtol`"):
        gradvet.check(fn, x)
