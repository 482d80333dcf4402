"""How reports read, and scripts that run on their own."""

import pytest
import torch

import gradvet
from zoo import torch_operators as ops


@pytest.fixture(scope="module")
def report():
    def fn(tensors):
        return ops.cube("factor")(tensors["<b>\n"])

    return gradvet.check(fn, {"<b>\n": torch.tensor([0.3, -1.2, 0.8])}, order=1)


def test_a_report_says_what_is_wrong_and_where(report):
    assert not report.ok
    assert not report
    (finding,) = report.findings
    assert finding.entry.got == pytest.approx(finding.entry.expected * 2 / 3)
    assert str(finding) in str(report)
    assert repr(report).endswith("not ok: 1 finding")
    with pytest.raises(KeyError, match="did not run"):
        report["third-order"]


def test_text_stays_text_in_a_notebook(report):
    page = report._repr_html_()
    assert "&lt;b&gt;" in page
    assert "['<b>" not in page
    assert "<table>" in page


def test_assert_gradients_raises_with_the_report():
    with pytest.raises(AssertionError, match="FAIL  reverse"):
        gradvet.assert_gradients(ops.cube("factor"), torch.randn(3), checks=["reverse"])


def test_a_script_runs_in_a_new_process_and_passes_once_the_fault_is_fixed(report, python):
    script = report.findings[0].script()
    result = python("-I", "-c", script + "\n")
    assert result.returncode == 1
    assert "AssertionError" in result.stderr
    assert "expected" in result.stdout

    assert "cube('factor')" in script
    exec(script.replace("cube('factor')", "cube(None)"), {})


def test_importing_gradvet_imports_no_tensor_library(python):
    result = python("-c", "import gradvet, sys; print({'torch', 'jax'} & set(sys.modules))")
    assert result.stdout == "set()\n", result.stderr
