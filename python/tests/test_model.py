"""`check_model` passes right PyTorch models, and names the place of a fault in wrong ones."""

import copy
import json
import os
import random
import types

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import gradvet

F64, F32, BF16 = torch.float64, torch.float32, torch.bfloat16


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return ctx.factor * grad, None


class Calling(nn.Module):
    def __init__(self, fn, *modules):
        super().__init__()
        self.fn, self.parts = fn, nn.ModuleList(modules)

    def forward(self, x):
        return self.fn(x, *self.parts)


class Block(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.norm, self.up = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.act, self.down = nn.GELU(), nn.Linear(2 * width, width)
        self.drop = nn.Dropout(0.2)

    def forward(self, x):
        return x + self.drop(self.down(self.act(self.up(self.norm(x)))))


class Net(nn.Module):
    def __init__(self, depth=4, call=lambda block, x: block(x)):
        super().__init__()
        self.stem, self.call = nn.Linear(4, 8), call
        self.blocks = nn.ModuleList(Block() for _ in range(depth))
        self.head = nn.Linear(8, 3)

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = self.call(block, x)
        return self.head(x)


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(4, 6)
        self.experts = nn.ModuleList(nn.Linear(4, 4) for _ in range(6))

    def forward(self, x):
        weights, chosen = self.router(x).softmax(-1).topk(2)
        out = torch.zeros_like(x)
        for number in chosen.unique().tolist():
            rows, slots = torch.where(chosen == number)
            part = self.experts[number](x[rows]) * weights[rows, slots, None]
            out.index_add_(0, rows, part.to(out.dtype))
        return out


def batch(dtype=F32):
    return torch.randn(16, 4).to(dtype)


def faulty(factor=1.01):
    return Calling(lambda x: Scaled.apply(x.tanh(), factor))


def paths(report):
    return [finding.location.split()[0] for finding in report.findings]


def kernel(backward, only=None, forward=torch.sin):
    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            if only not in (None, x.dtype):
                raise TypeError(f"takes {only} only")
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.saved_tensors)

    apply = Kernel.apply
    return Calling(lambda x: apply(x))


def convolutional():
    layers = [nn.Conv1d(1, 4, 3, padding=1), nn.BatchNorm1d(4), nn.ReLU(inplace=True)]
    return nn.Sequential(nn.Unflatten(1, (1, 4)), *layers, nn.MaxPool1d(2), nn.Flatten())


def tied_and_frozen():
    net = Net()
    net.blocks[2].up.weight = net.blocks[0].up.weight
    net.blocks[1].requires_grad_(False)
    return net


def branch_that_starts_at_zero():
    first, branch = nn.Linear(4, 8), nn.Linear(8, 8)
    nn.init.zeros_(branch.weight), nn.init.zeros_(branch.bias)
    return Calling(lambda x, a, b: (a(x).relu() + b(a(x))).relu(), first, branch)


def in_place_and_ignored(x, linear, act):
    y = linear(x)
    act(y)
    return y


def checkpointed(reentrant, **options):
    return lambda block, x: checkpoint(block, x, use_reentrant=reentrant, **options)


def differentiates_inside(x, net):
    x = x.requires_grad_()
    return torch.autograd.grad(net(x).sum(), x, create_graph=True)[0]


RIGHT = {
    "dropout": Net,
    "batch norm and ReLU in place": convolutional,
    "tied and frozen": tied_and_frozen,
    "called twice": lambda: Net(call=lambda block, x: block(block(x))),
    "reentrant checkpoint": lambda: Net(call=checkpointed(True)),
    "checkpoint": lambda: Net(call=checkpointed(False)),
    "experts": Experts,
    "kinks at the given point": branch_that_starts_at_zero,
    "result of in-place ignored": lambda: Calling(in_place_and_ignored, Net(), nn.ReLU(True)),
    "casts to f32": lambda: Calling(lambda x, net: net(x).float().log_softmax(-1), Net()),
    "LSTM": lambda: Calling(lambda x, lstm: lstm(x)[0], nn.LSTM(4, 5, 2)),
    "attention": lambda: nn.TransformerEncoderLayer(4, 2, 8),
    "differentiates inside": lambda: Calling(differentiates_inside, Net(1)),
}


@pytest.mark.parametrize("precision", ["f32", "bf16", "autocast"])
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_model_is_ok(name, precision, monkeypatch):
    if precision == "autocast" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        # PyTorch's LSTM would ask oneDNN for bf16 all the same, and raise.
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    dtype = BF16 if precision == "bf16" else F32
    model = RIGHT[name]().to(dtype)
    with torch.autocast("cpu", BF16, enabled=precision == "autocast"):
        report = gradvet.check_model(model, batch(dtype))
    assert report.ok, report
    trained = {name for name, p in model.named_parameters() if p.requires_grad}
    assert report.inputs.keys() == trained
    assert report["reverse"].resolution <= (0.01 if precision == "f32" else 0.25)


@pytest.mark.parametrize(("dtype", "factor"), [(F64, 1.001), (F32, 1.01), (BF16, 1.3)])
@pytest.mark.parametrize(
    "call", [lambda block, x: block(x), checkpointed(True), checkpointed(False)]
)
def test_a_fault_is_located_and_its_echoes_are_no_findings(dtype, factor, call):
    net = Net(call=call)
    net.blocks[2].act = faulty(factor)
    report = gradvet.check_model(net.to(dtype), batch(dtype))

    (finding,) = report.findings
    line = Scaled.backward.__code__.co_firstlineno
    assert finding.location == f"blocks.2.act (Scaled.backward at {__file__}:{line})"
    assert finding.cause == "constant-factor"
    assert finding.inputs["x"].size == 1
    names = list(report.inputs)
    wrong = [*names[: names.index("blocks.2.up.bias") + 1], "blocks.2.up.weight"]
    assert {name for name, it in report.inputs.items() if it.verdict == "fail"} == set(wrong)
    assert report.inputs["blocks.2.up.weight"].error == pytest.approx(factor - 1, rel=0.3)
    assert len(str(report).splitlines()) <= 30


def test_the_script_of_a_finding_holds_the_layer_alone(python):
    net = Net()
    net.blocks[1].act = faulty()
    script = gradvet.check_model(net, batch()).findings[0].script()
    assert "Linear" not in script
    assert "AssertionError" in python("-c", script).stderr


def test_two_faults_give_two_findings_and_the_last_comes_first():
    net = Net(6)
    net.blocks[1].act, net.blocks[4].act = faulty(), faulty(0.9)
    assert paths(gradvet.check_model(net, batch())) == ["blocks.4.act", "blocks.1.act"]


@pytest.mark.slow
def test_a_fault_in_every_layer_still_fits_a_screen():
    net = Net(12)
    for block in net.blocks:
        block.act = faulty()
    report = gradvet.check_model(net, batch())
    assert paths(report) == [f"blocks.{number}.act" for number in range(11, 3, -1)]
    assert "4 more places" in str(report.findings[-1])
    assert len(str(report).splitlines()) <= 50


@pytest.mark.parametrize("hook", ["module", "parameter"])
def test_a_hook_is_its_modules_fault(hook):
    net = Net()
    if hook == "module":
        net.blocks[1].down.register_full_backward_hook(lambda _, grads, __: (1.1 * grads[0],))
    else:
        net.blocks[1].down.weight.register_hook(lambda grad: 1.1 * grad)
    assert paths(gradvet.check_model(net, batch())) == ["blocks.1.down"]


def test_a_custom_op_is_named_with_its_backward_function():
    @torch.library.custom_op("gradvet_tests::wave", mutates_args=())
    def wave(x: torch.Tensor) -> torch.Tensor:
        return x.sin()

    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0].sin()

    wave.register_autograd(
        backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
    )
    net = Net()
    net.blocks[0].act = Calling(lambda x: wave(x))
    (finding,) = gradvet.check_model(net, batch()).findings
    assert finding.location.startswith("blocks.0.act (the backward of gradvet_tests::wave at ")
    assert finding.location.endswith(f":{backward.__code__.co_firstlineno})")


def detached(x, inner):
    return inner(x).detach()


def without_grad(x, inner):
    with torch.no_grad():
        return inner(x)


@pytest.mark.parametrize(("cut", "word"), [(detached, "detach"), (without_grad, "no_grad")])
def test_a_cut_is_located_and_starved_parameters_are_told_from_unused_ones(cut, word):
    net = Net()
    net.blocks[1].up, net.spare = Calling(cut, net.blocks[1].up), nn.Linear(2, 2)
    report = gradvet.check_model(net, batch())

    (finding,) = report.findings
    line = cut.__code__.co_firstlineno + 1
    assert (finding.location, finding.cause) == (
        f"blocks.1.up ({word} at {__file__}:{line})",
        "cut-graph",
    )
    notes = {name: it.note for name, it in report.inputs.items() if it.note}
    starved = [
        f"blocks.1.{part}.{it}" for part in ("norm", "up.parts.0") for it in ("weight", "bias")
    ]
    assert notes == dict.fromkeys(starved, "no gradient") | {
        "spare.weight": "unused",
        "spare.bias": "unused",
    }


def test_a_detach_that_changes_nothing_is_ok():
    net = Calling(
        lambda x, net: (net(x) - net(x).amax(-1, True).detach()).softmax(-1), Net().eval()
    )
    assert gradvet.check_model(net, batch()).ok


class Redrawn(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * (torch.rand_like(x) > 0.5)

    @staticmethod
    def backward(ctx, grad):
        return grad * (torch.rand_like(grad) > 0.5)


def test_other_random_numbers_in_a_custom_function_are_called_that():
    net = Net()
    net.blocks[2].drop = Calling(Redrawn.apply)
    report = gradvet.check_model(net, batch())
    assert (paths(report), report.findings[0].cause) == (["blocks.2.drop"], "other-random-numbers")


@pytest.mark.parametrize("reentrant", [True, False])
def test_other_random_numbers_in_a_checkpoint_are_called_that(reentrant):
    def call(block, x):
        keeps = block is not net.blocks[2]
        return checkpoint(block, x, use_reentrant=reentrant, preserve_rng_state=keeps)

    net = Net(call=call)
    (finding,) = gradvet.check_model(net, batch()).findings
    assert (finding.location, finding.cause) == ("blocks.2 (checkpoint)", "other-random-numbers")


def test_a_reentrant_checkpoint_on_a_constant_starves_its_parameters():
    net = nn.Sequential(Calling(lambda x, a: checkpointed(True)(a, x), nn.Linear(4, 4)), Net())
    report = gradvet.check_model(net, batch())
    assert (paths(report), report.findings[0].cause) == (["0.parts.0"], "cut-graph")
    assert report.inputs["0.parts.0.weight"].note == "no gradient"


def in_numpy(x):
    return torch.from_numpy(np.sin(x.detach().numpy().astype(np.float32))).to(x.dtype)


def aborts_in_f64(x):
    return os.abort() if x.dtype == F64 else x.sin()


@pytest.mark.parametrize(
    ("dtype", "factor", "options"),
    [
        (F32, 1.01, {"only": F32}),
        (BF16, 2.0, {"only": BF16}),
        (F32, 1.01, {"forward": in_numpy}),
        (F32, 1.01, {"forward": aborts_in_f64}),
    ],
)
def test_a_kernel_that_cannot_run_wide_is_checked_alone(dtype, factor, options):
    net = Net(3).to(dtype)
    net.blocks[1].act = kernel(lambda g, x: g * x.cos(), **options)
    report = gradvet.check_model(net, batch(dtype))
    assert report.ok, report
    assert "blocks.1.act (Kernel.backward" in str(report)

    net.blocks[1].act = kernel(lambda g, x: factor * g * x.cos(), **options)
    net.blocks[0].act = faulty()
    assert sorted(paths(gradvet.check_model(net, batch(dtype)))) == ["blocks.0.act", "blocks.1.act"]


@pytest.mark.parametrize(("dtype", "factor"), [(F32, 1.01), (BF16, 1.3)])
def test_a_fault_in_the_narrow_dtype_alone_is_located(dtype, factor):
    net = Net().to(dtype)
    net.blocks[2].act = kernel(lambda g, x: g * x.cos() * (1 if x.dtype == F64 else factor))
    report = gradvet.check_model(net, batch(dtype))
    assert paths(report) == ["blocks.2.act"]
    assert "right in f64" in report.findings[0].message


@pytest.mark.parametrize("gain", [0.0, 1e-12])
def test_a_fault_behind_a_gain_that_starts_at_zero_is_found(gain):
    scale = nn.LayerNorm(3)
    nn.init.constant_(scale.weight, gain)
    net = Calling(lambda x, a, b, c: a(x) + c(b(x)), Net(1), Net(1), scale)
    assert gradvet.check_model(net, batch()).ok
    net.parts[1].blocks[0].act = faulty()
    assert paths(gradvet.check_model(net, batch())) == ["parts.1.blocks.0.act"]


def test_constants_of_a_few_digits_are_no_fault():
    net = Net()
    net.blocks[2].act = kernel(lambda g, x: 1.00001 * g * x.cos())
    assert gradvet.check_model(net, batch()).ok


def test_a_gradient_that_is_not_finite_is_located():
    net = Net()
    net.blocks[2].act = Calling(lambda x: torch.where(x > 0, x.sqrt(), 0))
    report = gradvet.check_model(net, batch())
    assert paths(report) == ["blocks.2.act"]
    assert report.inputs["head.weight"].verdict == "pass"


def test_a_backward_pass_that_raises_is_an_error_with_its_place():
    net = Net()
    net.blocks[2].act = kernel(lambda g, x: 1 / 0)
    report = gradvet.check_model(net, batch())
    assert (report.verdicts, paths(report)) == ({"reverse": "error"}, ["blocks.2.act"])


def compiled(net, factor):
    from functorch.compile import make_boxed_func
    from torch._dynamo.backends.common import aot_autograd

    def backward(graph, _):
        return make_boxed_func(lambda *xs: [y if y is None else factor * y for y in graph(*xs)])

    backend = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(graph), bw_compiler=backward
    )
    return torch.compile(net, backend=backend)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.slow
def test_the_compiled_backward_pass_is_the_one_that_is_judged(training):
    net = Net(2).train(training)
    assert gradvet.check_model(compiled(net, 1), batch()).ok
    report = gradvet.check_model(compiled(net, 1.1), batch())
    assert not report.ok
    # With dropout only f32 differences can tell, and on PyTorch 2.4 they are inconclusive here.
    if not training or torch.__version__ >= "2.5":
        (finding,) = report.findings
        assert "torch.compile" in finding.location


def test_a_fault_in_a_compiled_model_is_located():
    net = Net(2)
    net.blocks[1].act = faulty()
    report = gradvet.check_model(torch.compile(net, backend="aot_eager"), batch())
    assert paths(report) == ["_orig_mod.blocks.1.act"]


def test_the_loss_is_the_given_one_or_the_results_own():
    net, target = Net(1), torch.randint(3, (16,))
    own = Calling(
        lambda x, net: types.SimpleNamespace(loss=net(x).square().mean(), other=faulty()(net(x))),
        net,
    )
    assert gradvet.check_model(own, batch()).ok
    assert not gradvet.check_model(own, batch(), loss=lambda y: F.cross_entropy(y.other, target)).ok


def test_inputs_that_require_a_gradient_are_judged():
    x = batch().requires_grad_()
    report = gradvet.check_model(nn.Sequential(faulty(), Net(1)), x)
    assert [name for name, it in report.inputs.items() if it.verdict == "fail"] == ["input"]


def test_ten_times_the_layers_take_few_more_passes():
    def passes(depth):
        net, calls = Net(depth), []
        net.stem.register_forward_hook(lambda *_: calls.append(1))
        assert gradvet.check_model(net, batch()).ok
        return len(calls)

    assert passes(30) <= 1.5 * passes(3) <= 24


def test_the_model_its_gradients_and_the_random_state_are_left_as_they_were():
    net, x = nn.Sequential(convolutional(), faulty(), Block()), batch()
    net(x).sum().backward()
    before, parameters = copy.deepcopy(net.state_dict()), list(net.parameters())
    gradients, state = [p.grad.clone() for p in parameters], torch.get_rng_state()
    gradvet.check_model(net, x)
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert all(p is q for p, q in zip(net.parameters(), parameters, strict=True))
    torch.testing.assert_close([p.grad for p in parameters], gradients, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.argmax(-1), "holds no floating tensor"),
        (lambda y: {"loss": y}, r"has shape \(16, 3\), but must be one number"),
        (lambda y: torch.ones(3), "depends on no parameter"),
        (lambda y: y / 0, "the loss is .*, so it has no gradient"),
        (lambda y: y * random.SystemRandom().random(), "not repeatable"),
        (lambda y: y * (1 + 1e-7 * random.SystemRandom().random()), "not repeatable"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(change, message):
    with pytest.raises(ValueError, match=message):
        gradvet.check_model(Calling(lambda x, net: change(net(x)), Net(1)), batch())


def test_the_models_own_exception_comes_through():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        gradvet.check_model(Net(1), torch.randn(2, 5))
    with pytest.raises(ValueError, match="no parameter and no input requires a gradient"):
        gradvet.check_model(Net(1).requires_grad_(False), batch())


def test_too_little_memory_for_the_wide_run_is_an_error_with_a_way_on():
    def greedy(x, net):
        torch.empty(2**50 if x.dtype == F64 else 1)
        return net(x)

    with pytest.raises(MemoryError, match="smaller batch"):
        gradvet.check_model(Calling(greedy, Net(1)), batch())


def test_a_budget_gives_a_partial_report_that_is_not_ok():
    report = gradvet.check_model(Net(), batch(), budget=1e-6)
    assert (report.partial, report.ok, report.verdicts) == (
        True,
        False,
        {"reverse": "inconclusive"},
    )


def test_isolation_changes_no_report_and_survives_a_crash():
    net, x = Net(2), batch()
    net.blocks[0].act = faulty()
    here, there = (gradvet.check_model(net, x, isolate=isolate) for isolate in (None, True))
    assert (str(there), there.findings[0].script()) == (str(here), here.findings[0].script())
    net.blocks[0].act = kernel(lambda g, x: os.abort())
    assert "SIGABRT" in gradvet.check_model(net, x, isolate=True).findings[0].message


def test_reports_are_written_as_json_and_html():
    net = Net()
    net.blocks[1].act = faulty()
    with pytest.raises(AssertionError, match=r"in blocks\.1\.act"):
        gradvet.assert_model(net, batch())
    report = gradvet.check_model(net, batch())
    stored = json.loads(report.to_json())
    (result,) = stored["results"]
    assert (stored["ok"], result["findings"][0]["location"]) == (False, report.findings[0].location)
    assert {it["name"]: it["verdict"] for it in result["inputs"]} == {
        name: it.verdict for name, it in report.inputs.items()
    }
    assert report.to_html().count("<circle") == len(report.inputs)


def test_a_plain_check_of_a_module_gives_locations_and_points_to_check_model(capsys):
    net = nn.Sequential(nn.Linear(4, 2), faulty(), nn.Linear(2, 1))
    report = gradvet.check(net, torch.randn(2, 4), checks=["reverse"], explore=False)
    assert set(paths(report)) == {"1"}
    assert report.inputs["0.bias"].verdict == "fail"
    assert not json.loads(report.to_json())["ok"]
    assert "check_model" not in capsys.readouterr().err
    gradvet.check(Net(6), batch(), budget=0.01)
    assert "check_model" in capsys.readouterr().err
