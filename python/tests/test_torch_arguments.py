"""What `check` takes and returns in PyTorch, and what it refuses."""

import collections
import dataclasses
import traceback

import jax.numpy as jnp
import pytest
import torch

import gradvet
from zoo.torch_operators import cube

wrong = cube("factor")
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Batch:
    values: torch.Tensor
    label: str


def first_order(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], **options)


def test_nested_arguments_are_named_by_their_paths():
    def fn(params, batch, power, *, extra, mode):
        assert (power, mode, batch.label, params["none"]) == (2, "sum", "a", None)
        total = params["layers"][0].left ** power + batch.values + extra[0]
        return {"parts": [total, Pair(wrong(params["layers"][0].right), "text")]}

    params = {"layers": [Pair(torch.randn(3), torch.randn(3))], "none": None}
    kwargs = {"extra": (torch.randn(3),), "mode": "sum"}
    (finding,) = first_order(fn, params, Batch(torch.randn(3), "a"), 2, kwargs=kwargs).findings
    assert finding.entry.label.startswith("d output['parts'][1].left[")
    assert "/ d params['layers'][0].right[" in finding.entry.label
    assert {"batch.values", "extra[0]"} < set(finding.inputs)
    assert finding.cause == "constant-factor"
    with pytest.raises(AssertionError, match="Not equal"):
        exec(finding.script(), {})


def test_only_tensors_that_require_a_gradient_are_checked_if_any_does():
    def fn(a, b):
        return a * wrong(b)

    assert first_order(fn, torch.randn(3, requires_grad=True), torch.randn(3), explore=False).ok
    assert not first_order(fn, torch.randn(3), torch.randn(3)).ok


def test_named_results_of_operators_keep_their_names():
    (finding,) = first_order(lambda x: wrong(x).sort(), torch.randn(3)).findings
    assert "output.values" in finding.entry.label


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.complex64]
)
def test_any_dtype_is_judged(dtype):
    x = torch.randn(6, dtype=dtype)
    assert first_order(cube(), x).ok
    assert first_order(wrong, x).verdicts == {"reverse": "fail"}


def test_the_function_sees_the_given_strides_and_other_ones():
    inputs, cotangents = set(), set()

    def fn(x):
        inputs.add((x.stride(), x.storage_offset()))
        y = x * 2
        if y.requires_grad:
            y.register_hook(lambda grad: cotangents.add(grad.stride()))
        return y

    assert gradvet.check(fn, torch.randn(4, 3).T, checks=["layout"], explore=False).ok
    assert {((1, 3), 0), ((4, 1), 3), ((0, 1), 0)} <= inputs
    assert {(4, 1), (1, 3), (0, 0)} <= cotangents


def test_one_wrong_entry_is_found_in_a_large_input():
    def fn(x):
        y = x.softmax(-1)
        if x.requires_grad and x.shape == (256, 256):
            scale = torch.ones_like(x)
            scale[100, 7] = 1.02
            x.register_hook(lambda grad: grad * scale)
        return y

    x = torch.randn(256, 256, dtype=torch.float64)
    (finding,) = first_order(fn, x, explore=False).findings
    assert finding.entry.label.endswith("d x[100,7]")


def test_a_reference_judges_the_values():
    x = torch.randn(5)
    checks = ["value", "reverse"]
    assert gradvet.check(torch.tanh, x, reference=lambda x: x.sinh() / x.cosh(), checks=checks).ok
    report = gradvet.check(torch.tanh, x, reference=torch.sin, checks=["value"])
    assert report.verdicts == {"value": "fail"}
    with pytest.raises(AssertionError, match="Not equal"):
        exec(report.findings[0].script(), {})


def test_the_same_seed_gives_the_same_report():
    x = torch.randn(2, 3)
    assert str(first_order(wrong, x, seed=7)) == str(first_order(wrong, x, seed=7))


def test_third_order_is_checked_on_request():
    x = torch.randn(3)
    assert gradvet.check(torch.tanh, x, order=3, explore=False).verdicts["third-order"] == "pass"
    assert "second-order" not in gradvet.check(torch.tanh, x, order=1, explore=False).verdicts


def test_an_exception_on_the_given_input_comes_through_with_its_traceback():
    def broken(x):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as raised:
        gradvet.check(broken, torch.randn(3))
    assert traceback.extract_tb(raised.tb)[-1].name == "broken"


def test_an_exception_in_the_backward_pass_is_an_error_finding():
    def fn(x):
        y = x.exp()
        return y.add_(1)

    report = first_order(fn, torch.randn(3))
    assert report.verdicts == {"reverse": "error"}
    assert "modified by an inplace operation" in str(report)
    with pytest.raises(RuntimeError, match="inplace"):
        exec(report.findings[0].script(), {})


@pytest.mark.parametrize(
    ("fn", "make", "error", "message"),
    [
        (abs, lambda: [torch.arange(3)], ValueError, "nothing to differentiate"),
        (abs, lambda: ["text"], ValueError, "nothing to differentiate"),
        (torch.argmax, lambda: [torch.randn(3)], ValueError, "nothing to differentiate"),
        (abs, lambda: [torch.tensor([1, torch.nan])], ValueError, r"x\[1\] is NaN"),
        (max, lambda: [torch.randn(3), jnp.ones(3)], TypeError, "mix libraries"),
        (abs, lambda: [torch.eye(2).to_sparse()], TypeError, "`x` is sparse"),
        (abs, lambda: [torch.empty(2, device="meta")], TypeError, "meta device"),
        (
            abs,
            lambda: [torch.quantize_per_tensor(torch.randn(3), 0.1, 0, torch.qint8)],
            TypeError,
            "`x` is quantised",
        ),
        (3, lambda: [torch.randn(3)], TypeError, "must be callable"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_bad_input_is_named(fn, make, error, message):
    with pytest.raises(error, match=message):
        gradvet.check(fn, *make())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checks": ["revrse"]}, "did you mean `reverse`"),
        ({"checks": []}, "must list names"),
        ({"order": 4}, "must be 1, 2 or 3"),
        ({"seed": -1}, "`seed` must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gradvet.check(torch.sin, torch.randn(3), **options)


def test_a_container_that_holds_itself_is_refused():
    items = [torch.randn(3)]
    items.append(items)
    with pytest.raises(ValueError, match="contains itself"):
        gradvet.check(lambda items: items[0], items)
