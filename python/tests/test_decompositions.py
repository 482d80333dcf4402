"""Planted faults in a user's decomposition are each caught and named."""

import pytest
import torch

from gradvet.torch import check_decomposition

aten = torch.ops.aten


def normal(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype)


def faults(report):
    return {finding.check for finding in report.findings}


def mean(x, dim):
    return x.sum(dim) / x.shape[dim[0]]


def test_a_right_decomposition_passes_all_three():
    report = check_decomposition(aten.mean.dim, mean, normal(3, 5), [1])
    assert report.verdicts == dict.fromkeys(["trace", "decomposition", "dynamic-shapes"], "pass")
    assert report.ok


def test_reading_the_rank_and_asserting_on_a_size_are_allowed():
    def linear(x, weight):
        torch._check(x.shape[-1] == weight.shape[1])
        rows = x if x.dim() == 2 else x.reshape(-1, x.shape[-1])
        return (rows @ weight.T).reshape(*x.shape[:-1], weight.shape[0])

    assert check_decomposition(aten.linear, linear, normal(2, 3, 4), normal(5, 4)).ok


def test_a_wrong_formula():
    report = check_decomposition(aten.silu.default, lambda x: x * x.tanh(), normal(4))
    assert faults(report) == {"decomposition"}
    assert "aten.silu.default" in report.findings[0].message
    with pytest.raises(AssertionError, match="Not equal"):
        exec(report.findings[0].script(), {})


def test_a_wrong_backward_only():
    def silu(x):
        return x * x.sigmoid().detach()

    report = check_decomposition(aten.silu.default, silu, normal(4), checks=["decomposition"])
    (finding,) = report.findings
    assert "gradient" in finding.message


def test_accumulation_in_bf16():
    def total(x, wide):
        running = x.new_zeros((), dtype=wide)
        for element in x:
            running = running + element
        return running.to(x.dtype)

    def verdict(wide):
        x = torch.rand(300).bfloat16() + 1
        report = check_decomposition(torch.sum, lambda x: total(x, wide), x, checks="decomposition")
        return report.verdicts["decomposition"]

    assert (verdict(torch.float32), verdict(torch.bfloat16)) == ("pass", "fail")


def test_a_wrong_result_dtype():
    x = normal(4, dtype=torch.bfloat16)
    report = check_decomposition(aten.sigmoid, lambda x: x.float().sigmoid(), x)
    assert "has dtype f32, expected bf16" in report["decomposition"].findings[0].message


def test_a_size_that_is_read_names_its_dimension_and_line():
    def baked(x, dim):
        return x.sum(dim) / int(x.shape[dim[0]])

    report = check_decomposition(aten.mean.dim, baked, normal(3, 5), [1])
    (finding,) = report.findings
    assert finding.check == "dynamic-shapes"
    assert "aten.mean.dim reads the concrete size x.shape[1] = 5" in finding.message
    assert f"{__file__}:{baked.__code__.co_firstlineno + 1}: return x.sum" in finding.message


def test_a_size_that_is_written_in():
    report = check_decomposition(aten.mean.dim, lambda x, dim: x.sum(dim) / 5, normal(3, 5), [1])
    assert faults(report) == {"dynamic-shapes"}
    assert "has a size baked in" in report.findings[0].message


def test_a_branch_on_a_size():
    def branching(x):
        if x.shape[0] > 64:
            return x.exp().log1p()
        return torch.logaddexp(x, x.new_zeros(()))

    report = check_decomposition(aten.softplus.default, branching, normal(3, 5))
    (finding,) = report.findings
    assert "branches on the size x.shape[0] = 3" in finding.message
    assert "if x.shape[0] > 64" in finding.message


def test_a_decomposition_that_reads_its_data_is_not_traceable():
    report = check_decomposition(aten.abs, lambda x: x if x > 0 else -x, normal(), checks="trace")
    assert report.verdicts == {"trace": "error"}


def test_an_alias_that_survives_in_the_graph():
    @torch.library.custom_op("zoo::magnitude", mutates_args=())
    def magnitude(x: torch.Tensor) -> torch.Tensor:
        return x.abs()

    def verdict(alias):
        options = {"aliases": [alias], "checks": ["trace"]}
        return check_decomposition(torch.abs, lambda x: x * x.sign(), normal(4), **options)

    assert verdict(torch.absolute).ok
    assert "survives in the graph, as zoo.magnitude" in str(verdict(magnitude))
