"""Real Pallas kernels, under its interpreter."""

import importlib

import numpy as np
import pytest

import gradvet

jnp = pytest.importorskip("jax.numpy")
kernels = importlib.import_module("pallas_kernels")


def normal(*shape, dtype=np.float32):
    return jnp.asarray(np.random.default_rng(shape).normal(size=shape), dtype)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [False, True])
@pytest.mark.parametrize("name", ["softmax", "layer_norm", "cross_entropy", "attention"])
def test_a_fault_is_found_from_an_input_that_hides_it(name, fault):
    rest = {"cross_entropy": [jnp.array([3, 7])], "attention": [*normal(2, 5, 8)]}
    fn, args = getattr(kernels, name)(fault), [normal(2, 8), *rest.get(name, [])]
    options = {"checks": ["reverse"], "wrt": ["x"]}
    assert gradvet.check(fn, *args, explore=False, **options).ok
    report = gradvet.check(fn, *args, **options)
    assert report.verdicts == {"reverse": "fail" if fault else "pass"}, report


@pytest.mark.parametrize("fault", [False, True])
def test_a_kernel_in_bf16(fault):
    x = normal(1, 300, dtype=jnp.bfloat16)
    report = gradvet.check(kernels.softmax(fault), x, checks=["reverse"], explore=False)
    assert report.verdicts == {"reverse": "fail" if fault else "pass"}, report
