"""The faults that the authors of fused kernels make, each beside code that is right."""

import re
import runpy

import pytest
import torch
import torch.nn.functional as F

import gradvet

F64, F32, BF16 = torch.float64, torch.float32, torch.bfloat16


def kernel(forward, backward, only=None):
    """An operator from forward(*args) and backward(grad, *args), which gives the first gradient."""

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *args):
            if only not in (None, args[0].dtype):
                raise TypeError(f"takes {only} only")
            ctx.args = [it.detach() if torch.is_tensor(it) else it for it in args]
            return forward(*args)

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, grad):
            return backward(grad, *ctx.args), *[None] * (len(ctx.args) - 1)

    return Kernel.apply


def reverse(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], **options)


def finding(fn, *args, **options):
    report = reverse(fn, *args, **options)
    assert report.verdicts["reverse"] == "fail", report
    return report.findings[0]


def sine(factor, only=None):
    return kernel(torch.sin, lambda g, x: (g * x.cos() * factor(x)).to(x.dtype), only)


def along(axis, rule):
    """The factor `rule(index, size)` along one axis."""

    def factor(x):
        shape = [-1 if other == axis else 1 for other in range(x.dim())]
        return rule(torch.arange(x.shape[axis]), x.shape[axis]).reshape(shape)

    return factor


def full_blocks(block):
    return lambda index, size: index < max(block, size // block * block)


@pytest.mark.parametrize(("axis", "block"), [(0, 128), (1, 2048), (2, 512)])
def test_a_last_block_that_is_not_full(axis, block):
    found = finding(sine(along(axis, full_blocks(block))), torch.randn(3, 5, 7))
    assert f"right where {block} divides the size of axis {axis}" in str(found)


def test_only_the_first_block():
    found = finding(sine(along(0, lambda index, _: index < 1024)), torch.randn(6))
    assert "has 1024 elements, and wrong at 1025 and beyond" in str(found)


def test_a_path_for_one_size():
    fn = sine(along(1, lambda index, size: (index > 0) | (size != 256)))
    assert "right with one more or one less" in str(finding(fn, torch.randn(2, 6)))


def test_past_a_given_size_that_is_large():
    assert finding(sine(along(0, full_blocks(8192))), torch.randn(8192))


def test_an_axis_stops_growing_once_the_output_is_too_large():
    lengths = set()

    def pairwise(x):
        lengths.add(len(x))
        return x[:, None] * x

    assert reverse(pairwise, torch.randn(5, dtype=F64), isolate=False).ok
    assert 129 in lengths
    assert max(lengths) <= 257


def test_rows_grow_with_their_labels():
    def backward(g, x, labels):
        full = (x.softmax(-1) - F.one_hot(labels, x.shape[1])) * g[:, None]
        return full * (torch.arange(len(x)) < 512)[:, None]

    fn = kernel(lambda x, labels: F.cross_entropy(x, labels, reduction="none"), backward)
    assert finding(fn, torch.randn(4, 7), torch.tensor([6, 2, 2, 5]))


@pytest.mark.parametrize("place", [0, 700, 1499])
def test_one_zero_in_half_precision(place):
    fn = sine(along(0, lambda index, _: index != place), BF16)
    assert finding(fn, torch.randn(1500, dtype=BF16) / 2, explore=False).entry.got == 0


def test_a_wrong_last_column_in_half_precision():
    fn = sine(along(1, lambda index, size: 1 + 0.5 * (index == size - 1)), BF16)
    assert finding(fn, torch.randn(40, 129, dtype=BF16) / 2, explore=False)


@pytest.mark.parametrize(("places", "factor"), [([777], 1.25), (range(4097), 1.05)])
def test_a_reference_shows_each_element(places, factor):
    wrong = torch.ones(4097).index_fill(0, torch.tensor(places), factor)
    x = torch.randn(4097, dtype=BF16) / 2
    assert finding(sine(lambda _: wrong, BF16), x, reference=torch.sin, explore=False)


@pytest.mark.parametrize("reference", [None, torch.relu])
def test_right_zeros_in_half_precision(reference):
    fn = kernel(torch.relu, lambda g, x: g * (x > 0), BF16)
    assert not reverse(fn, torch.randn(1500, dtype=BF16), reference=reference).findings


LOOKUP = kernel(lambda w, i: w[i], lambda g, w, i: torch.zeros_like(w).index_put((i,), g))


@pytest.mark.parametrize("indices", [[7, 30, 11], [3, 1, 0, 2]])
def test_a_repeated_index(indices):
    w, i = torch.randn(max(indices) + 1, 6), torch.tensor(indices)
    assert "repeated values" in str(finding(LOOKUP, w, i))
    assert reverse(LOOKUP, w, i, domain={"args[1]": "fixed"}).ok


def test_scatter_gets_no_index_twice():
    def place(x, source, index):
        return x.index_copy(0, index, source)

    assert reverse(place, torch.randn(9, 2), torch.randn(3, 2), torch.tensor([8, 2, 5])).ok


def test_an_ignored_label():
    def backward(g, x, labels):
        return (x.softmax(-1) - F.one_hot(labels.clamp(min=0), x.shape[1])) * g

    fn = kernel(lambda x, labels: F.cross_entropy(x, labels, reduction="sum"), backward)
    x, labels = torch.randn(4, 7), torch.tensor([6, 2, 2, 5])
    assert "-100" in str(finding(fn, x, labels))
    assert reverse(F.cross_entropy, x, labels).ok


def test_a_length_of_zero():
    def kept(x, lengths):
        return torch.arange(x.shape[1]) < lengths[:, None]

    def mean(x, lengths):
        return (x * kept(x, lengths)).sum(1) / lengths.clamp(min=1)

    fn = kernel(mean, lambda g, x, lengths: kept(x, lengths) * (g / lengths)[:, None])
    x, lengths = torch.randn(3, 6), torch.tensor([6, 2, 5])
    assert "the value 0" in str(finding(fn, x, lengths))
    assert reverse(mean, x, lengths).ok


def test_a_mask_with_an_empty_row():
    def softmax(x, mask):
        return x.masked_fill(~mask, -torch.inf).softmax(-1).nan_to_num()

    def backward(g, x, mask):
        y = x.masked_fill(~mask, -torch.inf).softmax(-1)
        return y * (g - (g * y).sum(-1, keepdim=True))

    mask = torch.ones(4, 4, dtype=torch.bool).tril()
    assert "all false" in str(finding(kernel(softmax, backward), torch.randn(4, 4), mask))


@pytest.mark.parametrize("low", [torch.finfo(F32).min, -torch.inf, -1e9, -1e4])
def test_an_additive_mask_stays_a_mask(low):
    mask = torch.full((6, 6), low).triu(1)
    gradvet.assert_gradients(lambda x, mask: (x + mask).softmax(-1), torch.randn(6, 6), mask)


def test_a_padding_mask_may_hide_a_whole_row():
    def attend(x, keep):
        return (x + (1 - keep) * torch.finfo(F32).min).softmax(-1)

    assert reverse(attend, torch.randn(2, 5), torch.tensor([[1, 1, 1, 0, 0], [1] * 5])).ok


def test_minus_infinity_among_logits():
    def backward(g, x):
        y = x.softmax(-1)
        return y * (g - (g * y).sum(-1, keepdim=True)) + (y * x).sum(-1, keepdim=True) * 0

    fn = kernel(lambda x: x.softmax(-1), backward)
    assert "an element of -inf" in str(finding(fn, torch.randn(3, 5)))


@pytest.mark.parametrize(("low", "high"), [(33, 48), (0.08, 0.4), (210, 480)])
def test_a_band_between_the_usual_magnitudes(low, high):
    assert finding(sine(lambda x: 1 + ((low < x) & (x < high))), torch.rand(4, 8, dtype=F64) + 1)


@pytest.mark.parametrize("neutral", [1.0, 1, True])
def test_a_number_that_the_backward_pass_forgets(neutral):
    fn = kernel(lambda x, scale: (scale * x).sin(), lambda g, x, scale: g * (scale * x).cos())
    found = finding(lambda x, scale: fn(x, scale), torch.randn(4), neutral)
    assert found.message.startswith("With scale=")
    assert not found.at_given_input
    held = reverse(
        lambda x, scale: fn(x, scale), torch.randn(4), neutral, domain={"scale": "fixed"}
    )
    assert held.ok


def test_numbers_and_flags_of_right_code():
    options = {"label_smoothing": 0.0, "ignore_index": 1}
    assert reverse(F.cross_entropy, torch.randn(4, 7), torch.tensor([6, 2, 2, 5]), kwargs=options)
    assert reverse(F.dropout, torch.randn(8), 0.0, False, False)


SAVED = {}


class SharedSlope(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        SAVED["slope"] = x.exp()
        return x.exp()

    @staticmethod
    def backward(ctx, grad):
        return grad * SAVED["slope"]


def lookup_of_one_row(w):
    return F.embedding(torch.zeros(1000, dtype=torch.long), w)


@pytest.mark.parametrize(
    ("fn", "dtype", "cause"),
    [(SharedSlope.apply, F32, "shared-state"), (lookup_of_one_row, BF16, "narrow-accumulator")],
)
def test_faults_in_use_have_scripts(fn, dtype, cause, tmp_path):
    found = finding(fn, torch.randn(2, 4, dtype=dtype))
    assert found.cause in (cause, "library")
    (tmp_path / "script.py").write_text(found.script())
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        runpy.run_path(str(tmp_path / "script.py"))


@pytest.mark.parametrize("accumulator", [BF16, F32])
def test_a_sum_over_rows(accumulator):
    def backward(g, bias, x):
        total = torch.zeros_like(bias, dtype=accumulator)
        rows = torch.zeros(len(x), dtype=torch.long)
        return total[None].index_put((rows,), g.to(accumulator), accumulate=True)[0].to(BF16)

    fn = kernel(lambda bias, x: x + bias, backward, BF16)
    bias, x = torch.randn(4, dtype=BF16, requires_grad=True), torch.randn(3, 4, dtype=BF16)
    assert bool(reverse(fn, bias, x).findings) == (accumulator == BF16)


def test_only_the_first_cotangent():
    fn = kernel(torch.sin, lambda g, x: g.flatten()[0] * x.cos())
    assert "Only the first element of the cotangent" in str(finding(fn, torch.randn(5)))


def test_the_web_page_maps_the_wrong_elements():
    report = reverse(sine(along(1, full_blocks(128))), torch.randn(3, 150))
    titles = re.findall(r"<title>rows (\d+):\d+, columns (\d+):\d+: (\w+)", report.to_html())
    assert {int(row) for row, _, _ in titles} == {0, 1, 2}
    assert all((int(column) >= 128) == (word == "wrong") for _, column, word in titles)


def test_an_fp8_input_is_a_constant():
    weight = torch.randn(4).to(torch.float8_e4m3fn)
    report = reverse(lambda x, weight: x * weight.float(), torch.randn(4), weight)
    assert report.ok
    assert [it.name for it in report.skipped] == ["weight"]


def test_a_backward_pass_that_overwrites_its_input():
    fn = kernel(torch.sin, lambda g, x: g * x.cos_())
    assert "Differentiating changes" in str(gradvet.check(fn, torch.randn(4), checks=["purity"]))


def only(dtype, fn):
    def strict(*args):
        if args[0].dtype != dtype:
            raise TypeError(f"takes {dtype} only")
        return fn(*args)

    return strict


def test_the_noise_of_a_saturated_attention_is_no_stalled_sum():
    args = torch.randn(3, 1, 2, 5, 8)
    assert reverse(lambda *xs: F.scaled_dot_product_attention(*xs), *args).ok


def test_the_second_place_in_a_long_tie_has_a_valid_subgradient():
    assert not reverse(lambda x: x.topk(2).values.softmax(-1), torch.randn(3, 40)).findings


@pytest.mark.parametrize("seed", range(4))
def test_a_kernel_may_cancel_as_its_reference_does(seed):
    def divergence(a, b):
        return F.kl_div(a.log_softmax(-1), b.softmax(-1), reduction="batchmean")

    args = torch.randn(2, 3, 6, dtype=BF16) / 1000
    options = {"reference": divergence, "explore": False, "seed": seed}
    assert not reverse(only(BF16, divergence), *args, **options).findings
