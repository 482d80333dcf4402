"""A fault in a user's rule is never taken for a mode that PyTorch lacks, whatever its message."""

import numpy as np
import pytest
import torch

import gradvet


def sine(**rules):
    """A sine with every rule, of which `rules` replace some."""
    right = {
        "backward": lambda ctx, grad: grad * ctx.saved_tensors[0].cos(),
        "jvp": lambda ctx, tangent: tangent * ctx.saved_tensors[0].cos(),
        "vmap": lambda info, in_dims, x: (Sine.apply(x), in_dims[0]),
    }

    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    members = right | rules | {"forward": lambda x: x.sin(), "setup_context": setup_context}
    kept = {name: staticmethod(rule) for name, rule in members.items() if rule}
    Sine = type("Sine", (torch.autograd.Function,), kept)
    return Sine.apply


def verdict(fn, check):
    x = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)
    return gradvet.check(fn, x, checks=[check], explore=False).verdicts[check]


def raising(error):
    def rule(*_):
        raise error

    return rule


@pytest.mark.parametrize("backward", [raising(NotImplementedError("later")), None])
def test_a_missing_backward_pass_is_an_error_beside_a_right_jvp(backward):
    report = gradvet.check(sine(backward=backward), torch.randn(3), order=1, explore=False)
    assert (report.verdicts["reverse"], report.verdicts["forward"]) == ("error", "pass")


@pytest.mark.parametrize(("rule", "check"), [("jvp", "forward"), ("vmap", "vmap")])
def test_another_rule_may_be_declared_missing(rule, check):
    assert verdict(sine(**{rule: raising(NotImplementedError("later"))}), check) == "unsupported"


@pytest.mark.parametrize(
    "bug",
    [
        lambda *args: args[-1].long().softmax(-1),
        lambda *args: args[-1].new_ones(2, 3).T.view(6),
        lambda *args: args[-1].new_ones(1).add_(args[-1]),
        raising(ValueError("the table under vmap is not implemented for 'this'")),
    ],
    ids=["dtype", "view", "broadcast", "own words"],
)
@pytest.mark.parametrize(
    ("rule", "check"), [("backward", "reverse"), ("jvp", "forward"), ("vmap", "vmap")]
)
def test_a_bug_in_a_rule_is_an_error(rule, check, bug):
    assert verdict(sine(**{rule: bug}), check) == "error"


def test_a_bug_in_a_second_backward_pass_is_an_error():
    def reverse_only(second):
        inner = sine(backward=second, jvp=None)
        return sine(backward=lambda ctx, g: g * inner(ctx.saved_tensors[0] + np.pi / 2), jvp=None)

    assert verdict(reverse_only(lambda ctx, g: g.long().softmax(-1)), "second-order") == "error"
    declared = raising(RuntimeError("double backwards on sine not supported"))
    assert verdict(reverse_only(declared), "second-order") == "unsupported"


@pytest.mark.parametrize(
    "backward",
    [
        lambda grad, x: grad * torch.from_numpy(np.cos(x.detach().numpy())),
        lambda grad, x: grad * torch.tensor(np.cos(x.detach().numpy())),
    ],
    ids=["shared memory", "copied"],
)
def test_a_factor_from_numpy_makes_the_second_derivative_wrong(backward):
    fn = sine(backward=lambda ctx, grad: backward(grad, *ctx.saved_tensors), jvp=None)
    assert (verdict(fn, "reverse"), verdict(fn, "second-order")) == ("pass", "fail")


def test_a_gradient_from_numpy_beside_one_with_a_graph_is_judged():
    def backward(ctx, grad):
        return torch.from_numpy(
            grad.detach().numpy() * np.cos(ctx.saved_tensors[0].numpy(force=True))
        )

    fn, x = sine(backward=backward, jvp=None), torch.randn(3, dtype=torch.float64)
    assert verdict(fn, "second-order") == "unsupported"
    report = gradvet.check(lambda x, y: (fn(x), y**3), x, x + 1, checks=["second-order"])
    assert report.verdicts == {"second-order": "fail"}


def slope(x, op):
    return torch.autograd.grad(op(x).sum(), x, create_graph=True)[0]


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: slope(x, sine(jvp=None)),
        lambda x: slope(x.requires_grad_(), torch.sin),
        lambda x: torch.autograd.functional.jacobian(torch.sin, x, create_graph=True),
    ],
    ids=["through a vmap rule", "tracks its input", "jacobian"],
)
def test_autograd_inside_the_function_cannot_be_batched_and_is_right(fn):
    report = gradvet.assert_gradients(fn, torch.randn(3, requires_grad=True), explore=False)
    assert report.verdicts["vmap"] == "unsupported"


@pytest.mark.parametrize(
    "pull",
    [
        lambda y, x, grad: torch.autograd.grad(y, x, grad, create_graph=True),
        lambda y, x, grad: torch.autograd.grad((y * grad).sum(), x, create_graph=True),
    ],
    ids=["as a cotangent", "in a loss"],
)
def test_autograd_inside_a_backward_pass_is_right(pull):
    @torch.enable_grad()
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].view_as(ctx.saved_tensors[0])
        return pull(x.sin(), x, grad)

    gradvet.assert_gradients(sine(backward=backward, jvp=None), torch.randn(3), explore=False)
