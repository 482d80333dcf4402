"""Real Triton kernels, under Triton's interpreter where there is no GPU."""

import importlib

import pytest
import torch

import gradvet

if torch.cuda.is_available():
    pytest.importorskip("triton")
    DEVICE, DTYPES = "cuda", [torch.float32, torch.bfloat16]
elif pytest.importorskip("triton", minversion="3.9").knobs.runtime.interpret:
    DEVICE, DTYPES = "cpu", [torch.float32]
else:
    pytest.skip("needs a GPU, or TRITON_INTERPRET=1", allow_module_level=True)
kernels = importlib.import_module("triton_kernels")


@pytest.mark.slow
@pytest.mark.parametrize("fault", [False, True])
@pytest.mark.parametrize("name", ["softmax", "layer_norm", "cross_entropy", "attention"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_fault_is_found_from_an_input_that_hides_it(name, fault, dtype):
    args = [torch.randn(2, 8, device=DEVICE, dtype=dtype, requires_grad=True)]
    if name == "attention":
        args += torch.randn(2, 5, 8, device=DEVICE, dtype=dtype)
    if name == "cross_entropy":
        if fault and DEVICE == "cuda":
            pytest.skip("no label is made up where a crash would take the device down")
        args.append(torch.tensor([3, 7], device=DEVICE))
    fn = getattr(kernels, name)(fault)
    assert gradvet.check(fn, *args, checks=["reverse"], explore=False).ok
    report = gradvet.check(fn, *args, checks=["reverse"])
    assert report.verdicts == {"reverse": "fail" if fault else "pass"}, report


@pytest.mark.parametrize("fault", [False, True])
def test_a_kernel_in_half_precision(fault):
    dtype = torch.float16 if DEVICE == "cpu" else torch.bfloat16
    x = torch.randn(1, 600, device=DEVICE, dtype=dtype)
    report = gradvet.check(kernels.softmax(fault), x, checks=["reverse"], explore=False)
    assert report.verdicts == {"reverse": "fail" if fault else "pass"}, report


@pytest.mark.skipif(DEVICE != "cpu", reason="needs the interpreter")
def test_the_interpreter_gives_no_verdict_in_bf16():
    x = torch.randn(1, 4, dtype=torch.bfloat16)
    report = gradvet.check(kernels.softmax(False), x, checks=["reverse"], explore=False)
    assert not report.ok
    assert "softmax_forward: Triton's interpreter computes wrongly in bf16" in str(report)
