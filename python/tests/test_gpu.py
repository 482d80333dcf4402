"""The checker on CUDA tensors. These tests run only where there is a GPU."""

import pytest
import torch
import torch.nn.functional as F

import gradvet
import test_model
from zoo import torch_cases

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def cuda(value):
    return torch.tensor(value, device="cuda")


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, device="cuda", dtype=dtype)


@pytest.mark.parametrize("case", [c for c in torch_cases.CASES if "NumPy" not in c.name], ids=str)
def test_the_zoo_gets_the_verdicts_that_it_gets_on_the_cpu(case):
    args = [x.detach().cuda().requires_grad_(x.requires_grad) for x in case.arguments()]
    if case.fault is None:
        gradvet.assert_gradients(case.fn, *args)
    else:
        report = gradvet.check(case.fn, *args, checks=[case.fault])
        assert report.verdicts == {case.fault: "fail"}, report


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: x[cuda([0, 3, 3])],
        lambda x: F.embedding(cuda([3, 1]), x),
        lambda x: F.cross_entropy(x, cuda([4, 0, 2, 1])),
        lambda x: x.gather(1, cuda([[4], [0]])),
        lambda x: F.binary_cross_entropy(x, torch.ones_like(x)),
        lambda x: x * cuda([1.0, 2.0, 3.0])[(x.detach() * 2).long()],
    ],
)
def test_exploring_trips_no_assertion_in_a_kernel(fn):
    gradvet.assert_gradients(fn, torch.rand(4, 5, device="cuda") * 0.3 + 0.1, order=1)
    assert cuda([1, 2]).sum().item() == 3


@pytest.mark.parametrize("module", [torch.nn.Conv2d(16, 32, 3), torch.nn.Linear(8, 32)], ids=str)
def test_tf32_is_no_fault(module, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    gradvet.assert_gradients(module.cuda(), normal(4, 16, 8, 8))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_fused_attention_survives_every_layout(dtype):
    qkv = [normal(1, 2, 5, 8, dtype=dtype) for _ in range(3)]
    gradvet.assert_gradients(F.scaled_dot_product_attention, *qkv, checks=["reverse", "layout"])


def test_atomic_sums_are_no_fault():
    index = torch.randint(4, (4096,), device="cuda")
    gradvet.assert_gradients(lambda x: x.new_zeros(4).index_add(0, index, x).sin(), normal(4096))


def test_a_function_may_cross_devices():
    gradvet.assert_gradients(lambda x, y: (x.cpu() * y).sin(), normal(3), torch.randn(3))


def test_the_random_state_of_the_device_is_left_as_it_was():
    x = normal(4, 5)
    before = torch.cuda.get_rng_state()
    gradvet.assert_gradients(F.dropout, x)
    assert torch.equal(torch.cuda.get_rng_state(), before)


ASSERTING = """
import gradvet, torch

@torch.library.custom_op("test::five_wide", mutates_args=())
def five_wide(x: torch.Tensor) -> torch.Tensor:
    torch._assert_async(torch.tensor(x.shape[-1] == 5, device=x.device))
    return x.clone()

five_wide.register_autograd(lambda ctx, grad: grad)
gradvet.check(five_wide, torch.randn(4, 5, device="cuda"))
"""


def test_a_kernel_that_takes_the_device_down_ends_the_check_with_its_input(python):
    run = python("-c", ASSERTING)
    assert run.returncode != 0
    error = run.stderr.splitlines()[-1]
    assert "a kernel took cuda:0 down" in error
    assert "of shape (" in error
    assert "explore=False" in error


@pytest.mark.parametrize("autocast", [False, True])
def test_a_whole_model_stays_on_the_device_and_its_fault_is_located(autocast):
    net, x = test_model.Net().cuda(), torch.randn(16, 4, device="cuda")
    with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
        assert gradvet.check_model(net, x).ok
        net.blocks[2].act = test_model.faulty()
        assert test_model.paths(gradvet.check_model(net, x)) == ["blocks.2.act"]
