"""Right code passes, and wrong code fails, under PyTorch's compilers, scopes and checkpoints."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import gradvet
from gradvet._native import Halt, Unsupported
from gradvet.torch._accelerators import require_alive
from gradvet.torch._tensors import to_array, to_tensor
from zoo.torch_operators import cube


def reverse(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], **options)


def scaling_backend(factor):
    """A compiler whose backward passes are `factor` times too large."""
    from functorch.compile import make_boxed_func
    from torch._dynamo.backends.common import aot_autograd

    def backward(graph, _):
        return make_boxed_func(lambda *a: [g if g is None else factor * g for g in graph(*a)])

    torch.compiler.reset()
    return aot_autograd(fw_compiler=lambda graph, _: make_boxed_func(graph), bw_compiler=backward)


@pytest.mark.parametrize("factor", [1, 2])
@pytest.mark.parametrize("kind", ["dropout", "noise on a transpose", "transpose", "module"])
def test_the_compiled_backward_pass_is_the_one_that_is_judged(kind, factor):
    fn, x = {
        "dropout": (lambda x: functional.dropout(x).tanh(), torch.randn(4, 6)),
        "noise on a transpose": (lambda x: (x + torch.randn_like(x)).sin(), torch.randn(6, 4).T),
        "transpose": (lambda x: x.sin(), torch.randn(6, 4).T),
        "module": (nn.Sequential(nn.Linear(6, 3), nn.Dropout(), nn.Tanh()), torch.randn(4, 6)),
    }[kind]
    compiled = torch.compile(fn, backend=scaling_backend(factor))
    report = gradvet.check(compiled, x) if factor == 1 else reverse(compiled, x, explore=False)
    assert report.verdicts["reverse"] == ("pass" if factor == 1 else "fail"), report
    assert report.ok == (factor == 1), report


@pytest.mark.skipif(torch.__version__ < "2.5", reason="`cond` had no gradient")
def test_cond():
    def branch(x, w):
        return torch.cond(x > 0, lambda x: (x * w).sin(), torch.cos, (x,))

    x, w = torch.rand(2, dtype=torch.float64)
    report = gradvet.check(branch, x, w, checks=["reverse", "forward", "vmap"], explore=False)
    assert report.verdicts == {"reverse": "pass", "forward": "unsupported", "vmap": "unsupported"}
    assert "`cond`" in " ".join(report["forward"].notes)


class Recompute(torch.autograd.Function):
    """A reentrant checkpoint, as training frameworks write their own."""

    @staticmethod
    def forward(ctx, layer, x):
        ctx.layer, ctx.x = layer, x
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        with torch.enable_grad():
            x = ctx.x.detach().requires_grad_()
            ctx.layer(x).backward(grad)
        return None, x.grad


class Checkpointed(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.layer, self.wrap = nn.Linear(2, 2), wrap

    def forward(self, x):
        return self.wrap(self.layer, x).tanh()


@pytest.mark.parametrize(
    "wrap", [lambda f, x: checkpoint(f, x, use_reentrant=True), Recompute.apply], ids=["own", "any"]
)
@pytest.mark.filterwarnings("ignore:None of the inputs")
def test_a_reentrant_checkpoint_gives_its_parameters_their_gradient(wrap):
    model, x = Checkpointed(wrap), torch.randn(2, 2, requires_grad=True)
    gradvet.assert_gradients(model, x)
    assert model.layer.weight.grad is None
    model.layer.bias.register_hook(torch.neg)
    assert "d layer.bias[" in reverse(model, x, explore=False).findings[0].entry.label


def test_autocast_inside_the_function():
    def mixed(x, w, op):
        with torch.autocast("cpu", torch.bfloat16):
            return op(functional.linear(x, w, w[0]).float())

    x, w = torch.randn(2, 3), torch.randn(3, 3)
    gradvet.assert_gradients(mixed, x, w, torch.tanh, explore=False)
    assert reverse(mixed, x, w, lambda y: y * y.detach(), explore=False).findings


def test_autocast_around_the_check_covers_forward_passes_only():
    seen = set()

    def watch(grad):
        seen.add(("backward", torch.is_autocast_enabled("cpu")))

    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 2))
    model.register_forward_hook(lambda *_: seen.add(("forward", torch.is_autocast_enabled("cpu"))))
    model[0].weight.register_hook(watch)
    with torch.autocast("cpu", torch.bfloat16):
        gradvet.assert_gradients(model, torch.randn(2, 3), explore=False)
        assert torch.is_autocast_enabled("cpu")
    assert seen == {("forward", True), ("backward", False)}


@pytest.mark.parametrize("inside", [False, True])
def test_anomaly_mode(inside):
    def fn(x):
        if inside:
            torch.autograd.set_detect_anomaly(True)
        return x.abs().sqrt()

    with torch.autograd.set_detect_anomaly(not inside):
        gradvet.assert_gradients(fn, torch.randn(3), checks=["reverse"])
        assert torch.is_anomaly_enabled() != inside


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64], ids=str)
@pytest.mark.parametrize("step", [1, 2])
def test_a_tensor_that_starts_at_an_odd_byte(dtype, step):
    w = torch.frombuffer(bytearray(49), dtype=dtype, offset=1, count=6)[::step].fill_(2)
    assert reverse(torch.mul, torch.randn(len(w)), w, explore=False).ok


def test_a_module_may_be_its_own_reference():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    parameters = list(model.parameters())
    gradvet.assert_gradients(model, torch.randn(5, 3), reference=model, order=1, explore=False)
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert not model[1].running_mean.any()


def test_a_meta_scope_around_the_check():
    model, x = nn.Sequential(nn.Linear(3, 2), nn.Dropout()), torch.randn(2, 3)
    with torch.device("meta"):
        gradvet.assert_gradients(model, x, explore=False)
        assert reverse(cube("factor"), x).findings


def test_a_meta_scope_inside_the_function():
    def stateless(x, weight):
        with torch.device("meta"):
            layer = nn.Linear(3, 2, bias=False)
        return torch.func.functional_call(layer, {"weight": weight}, x)

    gradvet.assert_gradients(stateless, torch.randn(3), torch.randn(2, 3), explore=False)


def test_mps_is_asked_for_no_f64():
    with pytest.raises(Unsupported, match="MPS has no f64"):
        to_tensor(to_array(torch.ones(2, dtype=torch.float64)), torch.device("mps"))


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="the device would answer")
def test_mps_is_synchronised_without_a_device_argument():
    # PyTorch gets as far as looking for the device, so it has taken the arguments.
    with pytest.raises(Halt, match="without MPS backend"):
        require_alive([torch.device("mps")], [], [])
