"""A few of the architectures that `python -m architectures` checks."""

import pytest
import torch

import architectures

pytest.importorskip("transformers")
pytest.importorskip("timm")


@pytest.mark.parametrize("precision", architectures.PRECISIONS)
@pytest.mark.parametrize("name", ["llama", "mixtral", "bert", "test_resnet", "test_convnext"])
def test_a_stock_model_is_ok(name, precision):
    report = architectures.case(name, precision).check()
    assert report.ok, report


@pytest.mark.parametrize(
    ("name", "precision", "seed"),
    [("gpt2", "bf16", 0), ("bart", "f32", 19), ("test_byobnet", "f32", 23)],
)
def test_a_planted_fault_is_located(name, precision, seed):
    torch.manual_seed(seed)
    case = architectures.case(name, precision)
    path = architectures.plant(case, seed)
    assert [finding.location.split()[0] for finding in case.check(seed=seed).findings] == [path]
