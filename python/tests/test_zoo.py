"""No miss and no false alarm on the zoo, and a script for each fault that shows it alone."""

import jax
import pytest

import gradvet
from zoo import jax_cases, torch_cases

CASES = [
    pytest.param(case, id=f"{library}-{case}")
    for library, zoo in (("torch", torch_cases), ("jax", jax_cases))
    for case in zoo.CASES
]


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_right(case):
    if case.fault is None:
        gradvet.assert_gradients(case.fn, *case.arguments())
        return
    report = gradvet.check(case.fn, *case.arguments(), checks=[case.fault])
    assert report.verdicts == {case.fault: "fail"}, report
    assert not report.ok
    assert all(finding.cause != "library" for finding in report.findings)

    script = report.findings[0].script()
    assert "import gradvet" not in script
    assert "zoo." not in script
    try:
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            exec(script, {"__name__": "__main__"})
    finally:
        jax.config.update("jax_enable_x64", False)
