"""What an adapter leaves out is named in the report."""

import pytest
import torch

import gradvet
from gradvet import _native
from gradvet._check import make_call, make_options
from gradvet._report import read_report
from gradvet.torch._subject import subject


@pytest.mark.parametrize("requires_gradient", [False, True])
def test_a_report_names_what_was_skipped_and_is_not_ok_without_a_gradient(requires_gradient):
    skipped = gradvet.Skipped("box.<w>", "it cannot be replaced", requires_gradient)
    options = make_options(["reverse"], 1, False, False, 0)
    with subject(make_call(torch.sin, (torch.randn(3),), None)) as checked:
        fields = _native.check(checked, checked.inputs, options, None)
    report = read_report(fields, checked.origin, [skipped, skipped])

    assert report.skipped == [skipped]
    assert report.ok is not requires_gradient
    assert "box.<w>: it cannot be replaced" in str(report)
    assert "box.&lt;w&gt;" in report._repr_html_()
    ending = "not ok: the gradient of `box.<w>` was not judged" if requires_gradient else "ok"
    assert str(report).splitlines()[-1] == ending
