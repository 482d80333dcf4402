"""A pass is about the given input, and right code that is awkward for differences passes."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import gradvet

F64, F32, BF16 = torch.float64, torch.float32, torch.bfloat16


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def operator(forward, backward, only=None):
    """A kernel with a hand-written backward pass and no second derivative."""

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            if only not in (None, x.dtype):
                raise TypeError(f"takes {only} only")
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, grad):
            return backward(grad, *ctx.saved_tensors)

    return Kernel.apply


def unwritten(like):
    return torch.from_numpy(np.random.default_rng().normal(size=like.shape)).to(like.dtype)


def reverse(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], **options)


SLOPES = {
    torch.reciprocal: lambda x: -1 / x**2,
    torch.log: torch.reciprocal,
    torch.square: lambda x: 2 * x,
}
FAULTS = {
    "zeroed": torch.zeros_like,
    "5% off": lambda x: torch.full_like(x, 1.05),
    "noisy": lambda x: 1 + 0.5 * unwritten(x).sign(),
}


@pytest.mark.parametrize("only", [None, F32])
@pytest.mark.parametrize("magnitude", [1e-5, 600, 1e5])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("forward", SLOPES, ids=lambda it: it.__name__)
def test_a_fault_at_the_given_magnitude_alone_is_found(forward, fault, magnitude, only):
    def backward(g, x):
        near = (x > magnitude / 4) & (x < magnitude * 4)
        return g * SLOPES[forward](x) * torch.where(near, FAULTS[fault](x), 1)

    x = magnitude * torch.linspace(0.5, 1.5, 12)
    report = reverse(operator(forward, backward, only), x, explore=False)
    assert report.verdicts == {"reverse": "fail"}, report
    assert "relative error" in str(report.findings[0])


def test_garbage_for_a_strided_cotangent_is_no_noise():
    def backward(g, x):
        return g * x.cos() + (0 if g.is_contiguous() else 100 * unwritten(x))

    report = gradvet.check(operator(torch.sin, backward), torch.randn(4, 8, dtype=F64))
    assert report.verdicts["layout"] == "fail"


def test_garbage_at_an_explored_size_is_no_noise():
    def backward(g, x):
        return torch.where(torch.arange(x.shape[-1]) < 32, g * x.cos(), 100 * unwritten(x))

    report = reverse(operator(torch.sin, backward), torch.randn(4, 8, dtype=F64))
    assert report.verdicts["reverse"] == "fail"


@pytest.mark.parametrize("x", [torch.zeros(0, 3), torch.full((3,), 1e-30, dtype=F64)])
def test_an_input_that_cannot_be_judged_is_inconclusive(x):
    report = gradvet.check(lambda x: x.sin() * x.lt(1e-20) * 1e-30 + x.sin() * x.ge(1e-20) + 1, x)
    assert (report.ok, report.findings, report.verdicts["reverse"]) == (False, [], "inconclusive")


def sort(x):
    return x.sort(-1).values


def quantile(x):
    return x.float().quantile(0.3, -1)


@pytest.mark.parametrize(
    ("fn", "dtype"),
    [(sort, F32), (sort, BF16), (quantile, F32), (quantile, BF16)],
)
def test_ties_may_be_broken_otherwise_in_another_dtype_or_layout(fn, dtype):
    x = torch.randn(4, 50).to(dtype)
    report = gradvet.check(fn, x, checks=["reverse", "forward", "layout"], isolate=False)
    assert report.ok, report


def test_a_jump_is_no_kink():
    report = reverse(lambda x: x.mode(-1).values, torch.tensor([[[0.0, 0, -6, 0]]], dtype=F64))
    assert report.ok, report


@pytest.mark.parametrize("seed", range(3))
def test_a_refusal_at_a_singular_point_is_no_error(seed):
    a = torch.randn(3, 3, dtype=F64) + 4 * torch.eye(3)
    # PyTorch 2.4 has a wrong second derivative here, in reverse over forward mode.
    options = {"seed": seed, "library_faults": "fail" if torch.__version__ >= "2.16" else "note"}
    report = gradvet.check(torch.linalg.solve, a, torch.randn(3, 2, dtype=F64), **options)
    assert report.ok, report


@pytest.mark.parametrize("dtype", [F64, F32, BF16])
def test_the_gradient_of_a_key_bias_is_zero_by_symmetry(dtype):
    def attention(q, k, v, bias):
        return (q @ (k + bias).mT).softmax(-1) @ v

    args = [torch.randn(shape).to(dtype) / 2 for shape in [(3, 4), (5, 4), (5, 2), (4,)]]
    report = reverse(attention, *args)
    assert report.ok, report


@pytest.mark.parametrize("only", [F64, F32, BF16])
def test_cancellation_where_a_function_saturates_is_no_fault(only):
    fn = operator(F.logsigmoid, lambda g, x: g * (1 - x.sigmoid()), only)
    report = reverse(fn, torch.randn(12).to(only))
    assert report.ok, report


@pytest.mark.parametrize("explore", [False, True])
@pytest.mark.parametrize(("given", "kept"), [(F64, F32), (F32, BF16)])
def test_activations_may_be_kept_in_a_narrower_format(given, kept, explore):
    fn = operator(torch.sin, lambda g, x: g * x.cos().to(kept).to(x.dtype))
    report = reverse(fn, torch.randn(12, dtype=given), explore=explore, isolate=False)
    assert report.ok, report


def test_a_nan_where_only_a_part_has_a_kink_fails():
    def rotation_vector(q):
        sine = q[1:].square().sum().sqrt()
        return q[1:] * torch.where(sine > 0, 2 * torch.atan2(sine, q[0]) / sine, 2 / q[0])

    report = reverse(rotation_vector, torch.tensor([1.0, 0, 0, 0]), explore=False)
    assert [np.isnan(finding.entry.got) for finding in report.findings] == [True], report


@pytest.mark.parametrize("seed", range(3))
def test_a_bf16_kernel_with_no_gradient_is_not_taken_for_a_constant(seed):
    fn = operator(lambda x: x.log_softmax(0) + 1, lambda g, x: 0 * g, BF16)
    assert not reverse(fn, torch.randn(10).to(BF16), explore=False, seed=seed).ok


def test_equal_errors_in_two_inputs_do_not_cancel():
    flipped = operator(torch.clone, lambda g, x: -g)
    for seed in range(12):
        report = reverse(
            lambda a, b, c: flipped(a + b) * c,
            *torch.tensor([0.22, 0.25, -1.2]),
            explore=False,
            seed=seed,
        )
        assert not report.ok, seed


def test_a_label_that_is_differentiated_is_no_fault_of_the_second_derivative():
    # The loss jumps as a label leaves 1, which a cotangent of 0 hides from the gradient's values.
    loss = F.hinge_embedding_loss
    x, labels = torch.tensor([0.3, 0.7, -2.0]).double(), torch.tensor([1.0, -1.0, 1.0]).double()
    assert not gradvet.check(loss, x, labels, checks=["second-order"]).findings


@pytest.mark.parametrize("seed", range(4))
def test_a_steep_input_magnifies_the_rounding_of_a_saturated_sigmoid(seed):
    def gate(x):
        return x.reciprocal().sigmoid()

    def off_in_f32(error):
        def backward(grad, x):
            return grad * -gate(x) * (1 - gate(x)) / x**2 * (1 + error * (x.dtype == F32))

        return reverse(operator(gate, backward), x, explore=False, seed=seed)

    x = torch.tensor([0.13709685])
    assert reverse(gate, x, explore=False, seed=seed).ok
    assert off_in_f32(0.03).findings
    faint = off_in_f32(0.002)
    assert faint.findings or faint.results[0].resolution > 0.002


def test_a_sawtooth_finer_than_an_ulp_is_not_judged():
    x, period = torch.tensor([6e13], dtype=F64), torch.tensor([-4e-13], dtype=F64)
    assert reverse(torch.remainder, x, period, explore=False).verdicts["reverse"] == "inconclusive"


def test_a_gradient_that_outruns_smooth_values_fails():
    tiny = operator(lambda x: 1e-13 * x.sin(), lambda grad, x: grad * x.cos(), only=F32)
    assert reverse(tiny, torch.rand(4) + 0.3, explore=False).verdicts["reverse"] == "fail"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "inconclusive"), (2, "fail")])
def test_a_forward_pass_that_loses_digits_excuses_no_gross_fault(factor, verdict):
    def backward(grad, x):
        return -grad * x.sin() * (factor if x.dtype == F32 else 1)

    cos, x = operator(torch.cos, backward), torch.rand(5) * 1e-3 + 5e-4
    assert reverse(lambda x: cos(x).var(), x, explore=False).verdicts["reverse"] == verdict


def test_a_tail_that_the_format_can_show_is_judged():
    def backward(grad, x):
        y = x.softmax(0)
        grad = grad * (1 + (y < 1e-3))
        return y * (grad - (grad * y).sum())

    softmax = operator(lambda x: x.softmax(0), backward, only=F32)
    report = reverse(softmax, torch.tensor([0.0, 0.5, -8.0]), explore=False)
    assert report.verdicts["reverse"] == "fail"


@pytest.mark.parametrize("at", [0.11, 0.41, 0.81, 1.71])
@pytest.mark.parametrize("factor", [1, 2])
def test_a_faint_branch_in_f32_beside_one_in_f64(at, factor):
    branch = operator(torch.cos, lambda grad, x: -factor * grad * x.sin())
    report = reverse(
        lambda x: x.sin() + branch(0.02 * x.float()).double(),
        torch.tensor(at, dtype=F64),
        explore=False,
    )
    assert bool(report.findings) == (factor != 1), report


def many_smooth_outputs(x):
    return (x[:, None] * torch.arange(1, 9)).sin()


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (0, "fail")])
@pytest.mark.parametrize("pick", [lambda x, cast: cast[0], lambda x, cast: (x - cast).sum()])
def test_a_lost_gradient_behind_a_cast_to_f32_among_smooth_outputs(pick, factor, verdict):
    cosh = operator(torch.cosh, lambda grad, x: factor * grad * x.sinh())
    report = reverse(
        lambda x: (many_smooth_outputs(x), pick(x, cosh(x).float().double())),
        torch.randn(3, dtype=F64),
        explore=False,
    )
    assert report.verdicts["reverse"] == verdict


@pytest.mark.parametrize(
    "fine",
    [
        lambda x: x + x.round(decimals=5),
        lambda x: (1e6 * x).floor(),
        lambda x: x.fmod(1e-6),
        lambda x: x + (1e7 * x).sin() / 1e7,
    ],
)
def test_fine_steps_and_waves_of_the_function_are_no_cast(fine):
    x = torch.randn(3, dtype=F64)
    report = reverse(lambda x: (many_smooth_outputs(x), fine(x[0])), x, explore=False)
    assert report.verdicts["reverse"] == "pass"


@pytest.mark.parametrize("size", range(2, 9))
def test_a_cast_that_only_one_input_passes_through_sets_the_precision(size):
    def norm(x, weight, dtype=F32):
        return F.rms_norm(x.to(dtype), x.shape, eps=1e-5).to(x.dtype) * weight

    x, weight = torch.randn(2, size, dtype=F64)
    report = gradvet.check(
        norm, x, weight, reference=lambda x, weight: norm(x, weight, F64), checks=["value"]
    )
    assert report.verdicts["value"] == "pass"


EVEN_STEPS = {
    "whole": lambda steps: steps,
    "scaled": lambda steps: 0.1 * steps + 0.3,
    "mean": torch.mean,
    "running sum": lambda steps: steps.cumsum(0),
    "two heights": lambda steps: (steps, 2 * steps),
}


@pytest.mark.parametrize("dtype", [F32, F64])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", EVEN_STEPS)
def test_the_even_steps_of_a_quotient_are_no_cast(name, dtype, seed):
    x, y = torch.randn(10, 5, dtype=dtype), torch.tensor(0.617, dtype=dtype)
    after = EVEN_STEPS[name]
    report = reverse(lambda x, y: after((x / y * 8).floor()), x, y, seed=seed, explore=False)
    assert report.verdicts["reverse"] == "pass", report


@pytest.mark.parametrize("dtype", [F32, F64])
@pytest.mark.parametrize("top", [258.5, 2050.5])
def test_whole_numbers_that_happen_to_fit_half_precision_are_no_cast(top, dtype):
    x = torch.linspace(0.1, 0.9, 20, dtype=dtype) * top
    x[0] = top
    assert not reverse(torch.floor, x, explore=False).findings


HIDDEN_CASTS = {
    "whole": lambda x: (1e5 * x).bfloat16().float(),
    "whole and shifted": lambda x: (1e5 * x).bfloat16().float() + 1,
    "alike at every scale": lambda x: 0.1 * (x / x.norm()).bfloat16().float(),
    "summed": lambda x: (x / x.norm()).bfloat16().float().sum(),
}


@pytest.mark.parametrize("name", HIDDEN_CASTS)
def test_a_lost_gradient_behind_a_cast_to_bf16_is_no_even_staircase(name):
    cast = operator(HIDDEN_CASTS[name], lambda grad, x: torch.zeros_like(x), only=F32)
    assert reverse(cast, torch.randn(5), explore=False).verdicts["reverse"] == "fail"
