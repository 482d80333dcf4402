"""A check leaves the user's objects as they were, also beside checks in other threads."""

import importlib
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import gradvet
from zoo.torch_operators import cube


def reverse(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], **options)


class Busy(nn.Module):
    """Changes everything that it has."""

    def __init__(self):
        super().__init__()
        self.mean, self.counts = torch.zeros(()), np.zeros(2)
        self.history, self.cache, self.sizes = [], {}, set()
        self.stats = types.SimpleNamespace(calls=0, peaks=(torch.zeros(()),))

    def forward(self, x):
        self.mean.lerp_(x.detach().mean().to(self.mean), 0.1)
        self.counts += 1
        self.history.append(x)
        self.sizes.add(x.shape)
        self.stats.calls += 1
        self.stats.peaks[0].add_(1)
        if not hasattr(self, "ramp"):
            self.register_buffer("ramp", torch.linspace(1, 2, len(x)), persistent=False)
            self.activation = nn.Tanh()
        return self.activation(x * self.ramp) + self.cache.setdefault("shift", x.new_ones(len(x)))

    def assert_untouched(self):
        assert (self.mean, self.stats.peaks[0], self.stats.calls) == (0, 0, 0)
        assert not any([self.history, self.cache, self.sizes, *self.counts])
        assert not any([self._buffers, self._modules, self._non_persistent_buffers_set])


@pytest.mark.parametrize("place", ["function", "argument", "closure"])
def test_attributes_caches_and_new_buffers(place):
    busy, x = Busy(), torch.randn(4)
    call = {
        "function": (busy, x),
        "argument": (lambda x, busy: busy(x), x, busy),
        "closure": (lambda x: busy(x), x),
    }
    assert reverse(*call[place]).ok
    busy.assert_untouched()


def test_a_module_that_shows_only_when_it_is_called(monkeypatch):
    busy, layer = Busy(), nn.Linear(4, 4)
    monkeypatch.setattr(torch, "hidden", (busy, layer), raising=False)
    weight = layer.weight

    def fn(x, w):
        busy, layer = importlib.import_module("torch").hidden
        return busy(torch.func.functional_call(layer, {"weight": w}, x))

    assert reverse(fn, torch.randn(4), torch.randn(4, 4)).ok
    busy.assert_untouched()
    assert layer.weight is weight


def test_an_object_among_the_arguments_may_update_itself():
    def fn(x, state):
        state.steps += 1
        state.total += x.detach().sum()
        return x.sin() * state.steps

    state = types.SimpleNamespace(steps=0, total=torch.zeros(()))
    assert gradvet.check(fn, torch.randn(3), state, order=1).ok
    assert (state.steps, state.total) == (0, 0)


def test_a_parameter_that_the_forward_pass_overwrites_fails_purity():
    layer = nn.Linear(2, 2)
    layer.register_forward_hook(lambda layer, _, y: y + layer.bias.detach().zero_())
    report = gradvet.check(layer, torch.randn(2), checks=["purity"])
    assert report.verdicts == {"purity": "fail"}
    assert layer.bias.all()


TABLES = {}


def test_captured_caches_and_tensors_are_put_back_and_logs_are_not():
    mean, variance, log, latest = torch.zeros(3), torch.ones(3), [], None
    x = torch.randn(4, 3, requires_grad=True)
    pending = (x * mean).sum()

    class Shared:
        table = None

    def fn(x):
        nonlocal latest
        log.append(x)
        latest = Shared.table = TABLES.setdefault(x.shape, torch.ones(x.shape))
        mean.add_(x.detach().mean())
        variance.data = variance + 1
        return x.sin() * latest

    assert reverse(fn, x).ok
    assert (TABLES, latest, Shared.table) == ({}, None, None)
    assert (mean.tolist(), variance.tolist()) == ([0] * 3, [1] * 3)
    assert log
    pending.backward()


def test_a_stale_captured_cache_is_not_hidden():
    cache = {}

    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            cache.setdefault(x.shape, x.cos())
            return x.sin()

        @staticmethod
        def backward(ctx, grad):
            return grad * cache[grad.shape]

    assert not reverse(Sine.apply, torch.randn(3)).ok
    assert not cache


class Late(nn.Module):
    """Makes its parameter in its first call, by hand."""

    def __init__(self):
        super().__init__()
        self.gain = None

    def forward(self, x):
        if self.gain is None:
            self.gain = nn.Parameter(torch.rand(x.shape[-1]) + 1)
        return x * cube("factor")(self.gain)


@pytest.mark.filterwarnings("ignore:Lazy modules")
def test_a_lazy_module_is_checked_and_stays_lazy():
    model, x = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d()), torch.randn(5, 3)
    generator = torch.get_rng_state()
    for fn in (model, lambda x: model(x)):
        assert reverse(fn, x, explore=False).ok
        assert type(model[0]) is nn.LazyLinear
        assert all(map(nn.parameter.is_lazy, [*model.parameters(), model[1].running_mean]))
    assert torch.equal(torch.get_rng_state(), generator)
    assert model(torch.randn(4, 7)).shape == (4, 2)


def test_a_parameter_that_the_first_call_makes_is_checked_and_taken_away():
    model = Late()
    (finding,) = reverse(model, torch.randn(3), explore=False).findings
    assert "d gain[" in finding.entry.label
    with pytest.raises(AssertionError, match="Not equal"):
        exec(finding.script(), {})
    assert model.gain is None


def test_a_function_that_raises_leaves_nothing_behind():
    busy = Busy()
    with pytest.raises(ZeroDivisionError):
        reverse(lambda x: busy(x) * (1 // 0), torch.randn(4))
    busy.assert_untouched()


def test_checks_in_threads_give_what_they_give_alone():
    model, x = nn.Sequential(nn.Linear(3, 3), nn.Dropout()), torch.randn(2, 3)
    parameters, generator = list(model.parameters()), torch.get_rng_state()

    def run(fn):
        return str(gradvet.check(fn, x, checks=["reverse", "forward"], explore=False))

    functions = [model, functional.dropout, model, cube("factor")]
    alone = list(map(run, functions))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, functions)) == alone
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert torch.equal(torch.get_rng_state(), generator)
