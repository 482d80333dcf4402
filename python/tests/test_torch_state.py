"""Modules, captured tensors and randomness: judged rightly, and left as they were."""

import copy
import random
import signal
import threading
import time

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import gradvet
from zoo.torch_operators import cube


def same_state(module, before):
    return all(torch.equal(value, before[key]) for key, value in module.state_dict().items())


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)
        self.gain = nn.Parameter(torch.ones(2))

    def forward(self, x):
        return self.layer(x) * cube("factor")(self.gain)


def test_a_modules_parameters_are_checked_and_named():
    (finding,) = gradvet.check(Scaled(), torch.randn(4, 3), checks=["reverse"]).findings
    assert "/ d gain[" in finding.entry.label
    assert {"x", "layer.weight", "layer.bias"} < set(finding.inputs)
    with pytest.raises(AssertionError, match="Not equal"):
        exec(finding.script(), {})


def test_a_frozen_parameter_is_not_checked():
    module = Scaled()
    module.gain.requires_grad_(False)
    assert gradvet.check(module, torch.randn(4, 3), checks=["reverse"], explore=False).ok


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_batch_norm_and_dropout_in_training_are_left_as_they_were(wrap):
    module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.4), nn.Tanh())
    x = torch.randn(6, 3, requires_grad=True)
    module(x).square().sum().backward()
    tensors = [x, *module.parameters()]
    state, grads = copy.deepcopy(module.state_dict()), [t.grad.clone() for t in tensors]
    generator = torch.get_rng_state()

    dtypes = set()
    module[-1].register_forward_hook(lambda *call: dtypes.add(call[-1].dtype))

    gradvet.assert_gradients(wrap(module), x, order=1, explore=False)

    assert dtypes == {torch.float32, torch.float64}
    assert same_state(module, state)
    assert all(a is b for a, b in zip(tensors[1:], module.parameters(), strict=True))
    assert all(torch.equal(t.grad, grad) for t, grad in zip(tensors, grads, strict=True))
    assert torch.equal(torch.get_rng_state(), generator)


def test_tied_weights_stay_tied():
    module = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    module[1].weight = module[0].weight
    tied = []
    module.register_forward_hook(lambda m, *_: tied.append(m[0].weight is m[1].weight))
    gradvet.assert_gradients(module, torch.tensor([0, 3, 3]), order=1, explore=False)
    assert set(tied) == {True}


def test_a_recurrent_module_with_cached_weights():
    module = nn.GRU(2, 3)
    weights = list(module._flat_weights)
    gradvet.assert_gradients(module, torch.randn(3, 2), checks=["reverse"], explore=False)
    assert all(a is b for a, b in zip(weights, module._flat_weights, strict=True))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_captured_tensor_widens_with_the_input(dtype):
    weight = torch.randn(3, 2, dtype=dtype, requires_grad=True)
    dtypes = set()

    def project(x):
        y = x @ weight
        dtypes.add(y.dtype)
        return y

    gradvet.assert_gradients(project, torch.randn(4, 3, dtype=dtype), explore=False)
    assert torch.float64 in dtypes
    assert weight.grad is None


def test_every_generator_is_rewound_and_restored():
    own, numpy_own = torch.Generator().manual_seed(1), np.random.default_rng(1)

    def noisy(x):
        scale = random.random() + np.random.rand() + numpy_own.random()
        return (x + torch.randn_like(x)).sin() * scale * torch.rand(x.shape, generator=own)

    def states():
        tensors = torch.get_rng_state().tolist(), own.get_state().tolist()
        return tensors, random.getstate(), np.random.get_state()[2], numpy_own.bit_generator.state

    x, before = torch.ones(3, 4) / 3, states()
    gradvet.assert_gradients(noisy, x, checks=["value", "reverse", "purity"])
    assert states() == before


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_grad_mode_neither_matters_nor_changes(mode):
    with mode():
        assert gradvet.check(cube(), torch.randn(3), order=1, explore=False).ok
        assert not torch.is_grad_enabled()


def test_an_in_place_operator_is_right_and_the_given_tensor_is_kept():
    x = torch.randn(5, requires_grad=True)
    before = x.detach().clone()
    gradvet.assert_gradients(nn.ELU(inplace=True), x, order=1)
    assert torch.equal(x, before)


def test_a_change_to_an_input_on_the_side_fails_purity_alone():
    x = torch.randn(5)
    before = x.clone()
    report = gradvet.check(lambda x: x.mul_(2).sin(), x, order=1)
    assert [finding.check for finding in report.findings] == ["purity"]
    assert torch.equal(x, before)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.filterwarnings("ignore:None of the inputs")
def test_a_checkpoint(reentrant):
    layer = nn.Linear(3, 3)
    report = gradvet.assert_gradients(
        lambda x: checkpoint(lambda x: layer(x).tanh(), x, use_reentrant=reentrant),
        torch.randn(2, 3),
        explore=False,
    )
    assert report.verdicts["reverse"] == "pass"
    assert layer.weight.grad is None


def test_ctrl_c_stops_a_check_and_restores_the_module():
    module = nn.BatchNorm1d(3)
    state, calls = copy.deepcopy(module.state_dict()), []

    def slow(x):
        calls.append(None)
        if len(calls) == 20:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(5)
        return module(x)

    with pytest.raises(KeyboardInterrupt):
        gradvet.check(slow, torch.randn(4, 3))
    assert len(calls) == 20
    assert same_state(module, state)
