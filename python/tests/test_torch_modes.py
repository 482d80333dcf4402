"""A mode that PyTorch lacks for a function is `unsupported`; a wrong one is not."""

import pytest
import torch
from torch.autograd import Function

import gradvet
from zoo import torch_operators as ops


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def with_backward(backward):
    """2x, with the given backward pass."""

    class Double(Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

    Double.backward = staticmethod(lambda ctx, grad: backward(grad))
    return Double.apply


def note(report, check):
    assert report.verdicts[check] == "unsupported", report
    return " ".join(report[check].notes)


def test_an_old_style_function_gets_all_that_autograd_can_give():
    report = gradvet.assert_gradients(ops.product(), normal(3), normal(3), explore=False)
    assert "setup_context" in note(report, "vmap")
    assert {verdict for check, verdict in report.verdicts.items() if check != "vmap"} == {"pass"}


def test_each_missing_mode_says_why():
    report = gradvet.assert_gradients(ops.rms_norm(), normal(2, 4), normal(4), explore=False)
    assert "jvp" in note(report, "forward")
    assert "once_differentiable" in note(report, "second-order")

    report = gradvet.assert_gradients(ops.numpy_sine(), normal(3), explore=False)
    assert "outside PyTorch" in note(report, "second-order")
    assert "cannot batch" in note(report, "batched")


def test_a_library_operator_has_no_forward_mode_and_its_fallback_loop_is_named():
    report = gradvet.assert_gradients(ops.softplus_operator("plain"), normal(3), explore=False)
    assert "no forward mode" in note(report, "forward")
    # PyTorch 2.4 prints its warning of the loop past Python's `warnings`.
    if torch.__version__ >= "2.5":
        assert "zoo::softplus_plain" in note(report, "vmap")


def test_a_backward_pass_that_cuts_its_own_graph_fails_at_second_order():
    report = gradvet.check(with_backward(lambda grad: (2 * grad).detach()), normal(3))
    assert (report.verdicts["reverse"], report.verdicts["second-order"]) == ("pass", "fail")


def test_a_backward_pass_that_reads_its_data_is_told_the_ways_out():
    report = gradvet.check(with_backward(lambda g: 2 * g if g.any() else g), normal(3), order=1)
    (finding,) = report.findings
    assert (finding.check, finding.verdict) == ("batched", "error")
    assert "aten::is_nonzero" in str(finding)
    assert "checks=" in str(finding)


def test_a_wrong_batching_rule_in_a_backward_pass_is_found_through_vmap():
    kernel = ops.running_sum("vmap")

    class Reversed(Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(x):
            return x.flip(0).cumsum(0).flip(0)

        @staticmethod
        def setup_context(ctx, inputs, output):
            pass

        @staticmethod
        def backward(ctx, grad):
            return kernel(grad.movedim(0, -1)).movedim(-1, 0)

    class Leading(kernel.__self__):
        @staticmethod
        def vmap(info, in_dims, x):
            return x.cumsum(0), in_dims[0]

    kernel = Leading.apply
    x = normal(3).requires_grad_()
    assert torch.autograd.gradcheck(Reversed.apply, x, check_batched_grad=True)
    report = gradvet.check(Reversed.apply, x, checks=["reverse", "batched"])
    assert report.verdicts == {"reverse": "pass", "batched": "fail"}


def test_a_detached_output_fails_and_a_marked_one_does_not():
    report = gradvet.check(lambda x: (x.sin(), x.cos().detach()), normal(3), checks=["reverse"])
    assert report.findings[0].cause == "cut-graph"

    def derived(q):
        out, lse = ops.attention()(q, q, q)
        return out, 2 * lse.T

    assert gradvet.check(derived, normal(2, 3, 2), checks=["reverse"]).ok


def test_a_gradient_on_another_device_is_a_finding():
    report = gradvet.check(with_backward(lambda g: (2 * g).to("meta")), normal(3), order=1)
    assert "meta" in str(report["reverse"].findings[0])


def test_a_sparse_gradient_is_read():
    gradvet.assert_gradients(
        torch.nn.Embedding(5, 3, sparse=True), torch.tensor([1, 1, 4]), order=1
    )


def test_a_function_that_takes_derivatives_itself():
    def penalty(x, cube):
        (slope,) = torch.autograd.grad(cube(x).sum(), x, create_graph=True)
        return slope.square().sum() + x.sum()

    x = normal(3).requires_grad_()
    gradvet.assert_gradients(penalty, x, ops.cube())
    assert gradvet.check(penalty, x, ops.cube("detach"), order=1).verdicts["reverse"] == "fail"


@pytest.mark.parametrize("fault", [None, "factor"])
def test_a_compiled_function_is_compiled_for_the_given_input_only(fault):
    from torch._dynamo.backends.debugging import aot_eager

    graphs, cube = [], ops.cube(fault)

    def backend(graph, inputs):
        graphs.append(graph)
        return aot_eager(graph, inputs)

    torch.compiler.reset()
    compiled = torch.compile(lambda x: cube(x).sin(), backend=backend, fullgraph=True)
    report = gradvet.check(compiled, torch.randn(3, 4) / 2)
    assert report.verdicts["reverse"] == ("fail" if fault else "pass")
    assert report.ok == (fault is None)
    assert len(graphs) == 2, "one with gradient tracking, and one without"
    assert "torch.compile" in note(report, "forward")


def attention(q, k, v):
    return (q @ k.mT).softmax(-1) @ v


@pytest.mark.parametrize(
    ("fn", "shapes", "dtype"),
    [
        (attention, [(5, 4)] * 3, torch.float16),
        (attention, [(5, 4)] * 3, torch.bfloat16),
        (lambda a, b: torch.nn.functional.silu(a) * b, [(4, 8)] * 2, torch.bfloat16),
        (lambda x, w, b, v: (x @ w + b).relu() @ v, [(4, 5), (5, 8), (8,), (8, 2)], torch.float32),
        (
            lambda x, w: (x @ w).topk(2).values.softmax(-1) * x[:, :2],
            [(4, 6), (6, 5)],
            torch.float32,
        ),
    ],
    ids=["f16 attention", "bf16 attention", "bf16 gate", "many kinks at once", "routing"],
)
@pytest.mark.slow
def test_saturation_and_compound_kinks_are_no_false_alarm(fn, shapes, dtype):
    gradvet.assert_gradients(fn, *(torch.randn(shape, dtype=dtype) for shape in shapes))


def test_a_layout_may_round_differently_at_a_pole():
    def log_gap(x):
        rounding = 0 if x.is_contiguous() else 1e-16
        return (x[0] - x[1] + rounding).abs().log()

    x = torch.tensor([0.3, 1.1], dtype=torch.float64)
    assert gradvet.check(log_gap, x, checks=["layout"]).verdicts == {"layout": "pass"}


def casting_softmax(inside, whole_jacobian=True):
    """A kernel that works in half precision, whatever it is given."""

    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = x.to(inside).softmax(-1)
            ctx.save_for_backward(y)
            return y.to(x.dtype)

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, grad):
            (y,) = ctx.saved_tensors
            terms = y * grad
            return terms - y * (terms.sum(-1, keepdim=True) if whole_jacobian else terms)

    return Softmax.apply


@pytest.mark.parametrize("inside", [torch.bfloat16, torch.float16], ids=str)
def test_a_kernel_that_casts_to_half_precision_is_judged_in_it(inside):
    x = torch.randn(3, 4)
    gradvet.assert_gradients(casting_softmax(inside), x)
    report = gradvet.check(casting_softmax(inside, whole_jacobian=False), x, checks=["reverse"])
    assert report.verdicts == {"reverse": "fail"}


def test_a_cast_to_f16_is_explored_within_its_range():
    gradvet.assert_gradients(lambda x: x.half().reciprocal().float(), torch.rand(6) + 0.5)
