"""Every tensor that gets a gradient is judged as the user has it, or is named in `skipped`."""

import dataclasses
import types

import pytest
import torch
from torch import nn
from torch.distributions import Normal
from torch.testing._internal.two_tensor import TwoTensor

import gradvet
from zoo.torch_operators import cube

right, wrong = cube(), cube("factor")


def reverse(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], explore=False, **options)


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def fault(report):
    """The wrong entry, once its script has shown it too."""
    (finding,) = report.findings
    with pytest.raises(AssertionError, match="Not equal"):
        exec(finding.script(), {})
    return finding.entry.label


def skipped(report):
    return {each.name: each.requires_gradient for each in report.skipped}


def test_the_hooks_of_parameters_and_arguments_are_part_of_the_gradient():
    model, x = nn.Linear(3, 2), leaf(2, 3)
    model.weight.register_hook(lambda grad: grad + 0)
    assert gradvet.check(model, x, explore=False).ok

    handle = model.bias.register_hook(lambda grad: 2 * grad)
    assert "d bias[" in fault(reverse(model, x))
    handle.remove()

    x.register_hook(torch.neg)
    assert "d input[" in fault(reverse(model, x))


def test_a_hook_that_runs_after_accumulation_is_named_and_never_run():
    model, steps = nn.Linear(2, 2), []
    model.bias.register_post_accumulate_grad_hook(steps.append)
    report = gradvet.check(model, torch.randn(2), checks=["reverse", "purity"])
    assert (report.ok, skipped(report), steps) == (True, {"bias": False}, [])


class Flagged(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3))

    def forward(self, x):
        fused = isinstance(self.weight, nn.Parameter) and getattr(self.weight, "fused", False)
        return x * (wrong if fused else right)(self.weight)


def test_a_parameter_keeps_its_class_and_attributes():
    model = Flagged()
    assert reverse(model, torch.randn(3)).ok
    model.weight.fused = True
    assert "d weight[" in fault(reverse(model, torch.randn(3)))


def test_a_tensor_in_an_attribute_of_a_parameter_is_checked():
    def scaled(weight):
        return weight * wrong(weight.scale)

    weight = nn.Parameter(torch.randn(3))
    weight.scale = leaf(3)
    (finding,) = reverse(scaled, weight).findings
    assert "d weight.scale[" in finding.entry.label


class Aliased(nn.Module):
    def __init__(self, hold, take, op):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3))
        self.alias, self.take, self.op = hold(self.weight), take, op

    def forward(self, x):
        return x * self.weight + self.op(self.take(self.alias))


@pytest.mark.parametrize(
    ("hold", "take"),
    [
        (lambda w: [w], lambda held: held[0]),
        (lambda w: {"a": (1, w)}, lambda held: held["a"][1]),
        (lambda w: {w: 1}, lambda held: next(iter(held))),
        (lambda w: types.SimpleNamespace(w=w), lambda held: held.w),
    ],
    ids=["list", "tuple", "key", "namespace"],
)
def test_a_parameter_is_varied_on_every_route_to_it(hold, take):
    assert reverse(Aliased(hold, take, right), torch.randn(3)).ok
    model = Aliased(hold, take, wrong)
    assert "d weight[" in fault(reverse(model, torch.randn(3)))
    assert take(model.alias) is model.weight


def test_a_parameter_of_a_captured_module_is_varied_if_it_is_an_argument():
    model = Aliased(lambda w: [w], lambda held: 1, abs)
    # The script must not call the module by the name that this argument has.
    report = reverse(lambda aliased: wrong(model(aliased.new_ones(3))), model.weight)
    assert "d aliased[" in fault(report)


def test_a_parameter_is_varied_in_a_closure():
    model = Aliased(lambda w: lambda: w, lambda held: held(), wrong)
    assert reverse(model, torch.randn(3)).verdicts == {"reverse": "fail"}
    assert model.alias() is model.weight


@pytest.mark.parametrize(
    ("hold", "take"),
    [
        (lambda w: w.flip(0), lambda held: held),
        (lambda w: types.MappingProxyType({"w": w}), lambda held: held["w"]),
    ],
    ids=["computed before", "read-only"],
)
def test_a_route_that_cannot_be_varied_is_never_ok(hold, take):
    report = reverse(Aliased(hold, take, wrong), torch.randn(3))
    assert (report.ok, skipped(report)) == (False, {"weight": True})


def test_what_a_module_did_not_register_is_checked():
    class Loose(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers, self.gain = [nn.Linear(3, 3)], leaf(3)

        def forward(self, x):
            return self.layers[0](x) * wrong(self.gain)

    report = reverse(Loose(), torch.randn(3))
    assert "d gain[" in fault(report)
    assert "layers[0].weight" in report.findings[0].inputs


class Overriding(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        if func is torch.pow:
            return wrong(args[0].as_subclass(torch.Tensor)).as_subclass(cls)
        return super().__torch_function__(func, types, args, kwargs)


def test_a_subclass_keeps_its_behaviour():
    x = torch.randn(3).as_subclass(Overriding)
    assert gradvet.check(torch.sin, x, explore=False).ok
    assert reverse(lambda x: torch.pow(x, 3), x).findings[0].cause == "constant-factor"


def test_a_subclass_with_its_own_kernels_is_named():
    pair = TwoTensor(torch.ones(3), torch.ones(3)).requires_grad_()
    report = reverse(lambda x, pair: (x.sin(), wrong(pair)), leaf(3), pair)
    assert (report.ok, skipped(report)) == (False, {"pair": True, "output[1]": True})
    with pytest.raises(TypeError, match="`x` is a TwoTensor"):
        reverse(lambda x: x, pair)


@dataclasses.dataclass
class Extended:
    label: str


class Slotted:
    __slots__ = ("w",)


@pytest.mark.parametrize("make", [types.SimpleNamespace, Slotted, lambda: Extended("a")])
def test_a_tensor_inside_an_argument_is_checked(make):
    box = make()
    box.w = before = leaf(3) * 2
    (finding,) = reverse(lambda x, box: x * wrong(box.w), leaf(3), box).findings
    assert "d box.w[" in finding.entry.label
    assert box.w is before


def test_a_tensor_inside_an_object_may_be_the_only_one():
    box = types.SimpleNamespace(w=leaf(3))
    assert "d box.w[" in fault(reverse(lambda box, scale: scale * wrong(box.w), box, 2.0))


def test_a_distribution_may_be_an_argument_and_a_result():
    def posterior(x, prior, op):
        return Normal(prior.loc + x, op(prior.scale).abs() + 1)

    prior = Normal(leaf(3), leaf(3).exp())
    assert gradvet.check(posterior, leaf(3), prior, right, explore=False).ok
    label = fault(reverse(posterior, leaf(3), prior, wrong))
    assert label.startswith("d output.scale[")
    assert "d prior.scale[" in label


def test_a_constant_inside_an_argument_is_named():
    box = types.SimpleNamespace(w=torch.randn(3))
    report = reverse(lambda x, box: x * box.w, torch.randn(3), box)
    assert (report.ok, skipped(report)) == (True, {"box.w": False})
    assert reverse(lambda i, box: wrong(box.w)[i], torch.tensor([1]), box).findings


def test_the_tensors_of_a_callable_object_are_checked():
    class Scale:
        def __init__(self):
            self.w = leaf(3)

        def __call__(self, x):
            return x * wrong(self.w)

    assert "d self.w[" in fault(reverse(Scale(), torch.randn(3)))


def test_a_result_that_cannot_be_opened_is_never_ok():
    def delayed(x):
        y = wrong(x)
        return x.sin(), lambda: y, iter([y]), torch.sin

    report = reverse(delayed, leaf(3))
    assert (report.ok, skipped(report)) == (False, {"output[1]": True, "output[2]": True})


def test_what_is_captured_is_constant_and_named():
    model, weight, fixed = nn.Linear(3, 3), leaf(3), torch.randn(3)
    report = reverse(lambda x: model(x) * weight + fixed, torch.randn(3))
    assert (report.ok, skipped(report)) == (True, {"model": False, "weight": False})


def test_an_argument_that_is_also_captured_is_varied_as_an_argument_only():
    start = torch.randn(3)
    report = reverse(lambda x: wrong(x - start + 1), start)
    assert report.verdicts == {"reverse": "fail"}


def test_a_function_may_differentiate_with_respect_to_a_captured_module():
    model = nn.Linear(3, 1)

    def slope(x):
        return torch.autograd.grad(model(x).tanh().sum(), model.weight, create_graph=True)

    assert gradvet.check(slope, leaf(2, 3), explore=False).ok


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_parameters_of_a_torchscript_module_are_checked():
    model = torch.jit._script.script(nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)))
    assert reverse(model, torch.randn(4, 3)).ok
    assert not model.state_dict()["1.running_mean"].any()
    next(model.parameters()).register_hook(torch.neg)
    assert "d 0.weight[" in reverse(model, torch.randn(4, 3)).findings[0].entry.label
