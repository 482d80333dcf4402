"""What an adapter leaves out is named in the report."""

import types

import torch

import gradvet


def reverse(fn, *args):
    return gradvet.check(fn, torch.randn(3), *args, checks=["reverse"], explore=False)


def test_a_constant_that_was_skipped_is_named_and_the_report_is_ok():
    box = types.SimpleNamespace(**{"<w>": torch.randn(3)})
    report = reverse(lambda x, box: x * vars(box)["<w>"], box)

    (skipped,) = report.skipped
    assert skipped == gradvet.Skipped("box.<w>", skipped.reason, requires_gradient=False)
    assert report.ok
    assert str(report).splitlines()[-2:] == [f"skipped       box.<w>: {skipped.reason}", "ok"]
    assert "box.&lt;w&gt;" in report._repr_html_()


def test_a_gradient_that_was_skipped_is_named_once_and_the_report_is_not_ok():
    report = reverse(lambda x: (x.sin(), iter([x.cos()])))

    assert [(each.name, each.requires_gradient) for each in report.skipped] == [("output[1]", True)]
    assert not report.ok
    assert str(report).splitlines()[-1] == "not ok: the gradient of `output[1]` was not judged"
