"""What an adapter leaves out is named in the report."""

import pytest
import torch

import gradvet
from gradvet.torch._subject import Checked


@pytest.mark.parametrize("requires_gradient", [False, True])
def test_a_report_names_what_was_skipped(requires_gradient, monkeypatch):
    skipped = gradvet.Skipped("box.<w>", "it cannot be replaced", requires_gradient)
    monkeypatch.setattr(Checked, "skipped", [skipped, skipped])
    report = gradvet.check(torch.sin, torch.randn(3), checks=["reverse"], explore=False)

    assert report.skipped == [skipped]
    assert report.ok is not requires_gradient
    assert "box.<w>: it cannot be replaced" in str(report)
    assert "box.&lt;w&gt;" in report._repr_html_()
    ending = "not ok: the gradient of `box.<w>` was not judged" if requires_gradient else "ok"
    assert str(report).splitlines()[-1] == ending
