"""`gradvet.torch.gradcheck` and `gradgradcheck` beside PyTorch's."""

import inspect
import logging
import re

import pytest
import torch
from torch.autograd.gradcheck import GradcheckError
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import gradvet
from differential.mutations import Ruled
from differential.run import compare
from zoo import torch_operators as ops

pytestmark = pytest.mark.filterwarnings("ignore:Backwards compatibility", "ignore:Input #")


def normal(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


@pytest.fixture(params=[torch.autograd, gradvet.torch], ids=["theirs", "ours"])
def either(request):
    """Runs a test on both checkers, so that what it expects is shown to be PyTorch's behaviour."""
    return request.param


@pytest.fixture
def unaided(caplog):
    """Fails a test in which PyTorch's checker decides a call."""
    caplog.set_level(logging.INFO, "gradvet.gradcheck")
    yield
    assert not [r.message for r in caplog.get_records("call") if r.name == "gradvet.gradcheck"]


@pytest.mark.parametrize("name", ["gradcheck", "gradgradcheck"])
def test_the_signatures_are_pytorchs(name):
    def parameters(module):
        listed = inspect.signature(getattr(module, name)).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default) for parameter in listed]

    assert parameters(gradvet.torch) == parameters(torch.autograd)


def custom(backward, materialize=True):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(materialize)
            return 2 * x

    Double.backward = staticmethod(lambda ctx, grad: backward(grad))
    return Double.apply


def ruled(pull=torch.clone, push=torch.clone, materialize=True):
    """The identity, with these rules for its cotangent and its tangent."""
    return lambda x: Ruled.apply(x, lambda grad, _: pull(grad), push, materialize)


def in_backward(fn):
    """A function whose first derivative is right, and whose second is that of `fn`."""
    return lambda x: Ruled.apply(x, lambda grad, _: fn(grad), torch.clone).square()


def jittery(grad):
    return 2 * grad * (1 + 1e-6 * torch.rand_like(grad))


def outcome(checker, fn, **options):
    try:
        return checker(fn, (normal(2, 3),), **options)
    except Exception as error:
        return type(error)


@pytest.mark.parametrize(
    ("fn", "options", "expected"),
    [
        (ops.cube(), {}, True),
        (ops.cube(), {"fast_mode": True, "check_batched_grad": True}, True),
        (ops.cube("factor"), {}, GradcheckError),
        (ops.cube("factor"), {"raise_exception": False}, False),
        (ops.cube("factor"), {"rtol": 0.5}, True),
        (ops.cube(), {"check_forward_ad": True}, NotImplementedError),
        (torch.sin, {"check_forward_ad": True, "check_batched_forward_grad": True}, True),
        (torch.sin, {"check_backward_ad": False}, AssertionError),
        (torch.sin, {"check_batched_forward_grad": True}, AssertionError),
        (ops.numpy_sine(), {}, True),
        (ops.numpy_sine(), {"check_batched_grad": True}, GradcheckError),
        (custom(lambda g: 2 * g if g.any() else g, True), {"check_undefined_grad": False}, True),
        (custom(lambda g: 2 * g if g.any() else g), {"check_batched_grad": True}, GradcheckError),
        (custom(lambda g: g.missing), {}, AttributeError),
        (custom(jittery), {}, GradcheckError),
        (custom(jittery), {"nondet_tol": 1e-4}, True),
        (lambda x: (x.sin(), x.detach()), {}, True),
        (lambda x: x.detach() * 2, {}, GradcheckError),
        (lambda x: x.argmax(), {}, True),
        (lambda x: (), {}, True),
        (lambda x: x[:0], {"check_forward_ad": True}, True),
        (torch.floor, {}, True),
        (lambda x: x.detach().sign(), {}, True),
        (lambda x: x * 0, {"check_forward_ad": True}, True),
        (lambda x: (torch.ones_like(x), x.sin()), {"fast_mode": True}, True),
        (lambda x: (x, x.detach()), {"fast_mode": True, "check_forward_ad": True}, GradcheckError),
        (lambda x: x.detach() * 1e-7, {}, GradcheckError),
        (lambda x: x.missing, {"raise_exception": False}, AttributeError),
        (torch.sin, {"atol": float("inf")}, True),
    ],
)
def test_gradcheck_ends_as_pytorchs_does(fn, options, expected):
    assert outcome(gradvet.torch.gradcheck, fn, **options) is expected
    # The fast mode of PyTorch 2.4 mishandles an output that requires no gradient.
    if torch.__version__ >= "2.5" or not options.get("fast_mode"):
        assert outcome(torch.autograd.gradcheck, fn, **options) is expected


@pytest.mark.parametrize(
    ("fn", "options", "expected"),
    [
        (ops.cube(), {"gen_non_contig_grad_outputs": True, "check_batched_grad": True}, True),
        (ops.cube(), {"grad_outputs": normal(2, 3)}, True),
        (torch.sin, {"check_fwd_over_rev": True}, True),
        (ops.cube(), {"check_fwd_over_rev": True}, NotImplementedError),
        (ops.cube("detach"), {}, GradcheckError),
        (ops.numpy_sine(), {}, GradcheckError),
        (lambda x: ops.rms_norm()(x, torch.ones(3, dtype=x.dtype)), {}, GradcheckError),
        (torch.sin, {"check_rev_over_rev": False}, AssertionError),
        (lambda x: 5 * x, {"fast_mode": True}, True),
        (torch.floor, {}, True),
        (lambda x: (x.argmax(), x.detach(), x.exp()), {}, True),
        (in_backward(ruled(torch.neg)), {"raise_exception": False}, False),
        (in_backward(ruled(push=torch.neg)), {}, True),
        (in_backward(ruled(push=torch.neg)), {"check_fwd_over_rev": True}, GradcheckError),
    ],
)
def test_gradgradcheck_ends_as_pytorchs_does(fn, options, expected):
    assert outcome(gradvet.torch.gradgradcheck, fn, **options) is expected
    assert outcome(torch.autograd.gradgradcheck, fn, **options) is expected


def test_an_undefined_cotangent_must_be_handled():
    fn = custom(lambda grad: 2 * grad, materialize=False)
    with pytest.raises(GradcheckError, match="undefined output grads"):
        gradvet.torch.gradcheck(fn, normal(3))
    assert gradvet.torch.gradcheck(fn, normal(3), check_undefined_grad=False)


RIGHT, WRONG = ruled(), ruled(torch.neg)
STRICT = ruled(lambda grad: torch.empty(0).view(1) if grad is None else grad, materialize=False)
INVENTIVE = ruled(lambda grad: torch.ones(2).double() if grad is None else grad, materialize=False)
NOISY = ruled(lambda grad: jittery(grad) / 2)
READING = ruled(lambda grad: grad * 1 if grad.any() else grad)


class Sum(torch.autograd.Function):
    """Right, except that it takes an undefined tangent for one."""

    @staticmethod
    def forward(ctx, a, b):
        ctx.set_materialize_grads(False)
        return a + b, a + b

    @staticmethod
    def backward(ctx, first, second):
        total = second if first is None else first if second is None else first + second
        return total, total

    @staticmethod
    def jvp(ctx, da, db):
        total = (1 if da is None else da) + (1 if db is None else db)
        return total, total.clone()


@pytest.mark.parametrize("fast_mode", [False, True])
@pytest.mark.parametrize(
    ("name", "fn", "options", "words"),
    [
        (
            "gradcheck",
            lambda x, y: WRONG(x),
            {},
            "Jacobian mismatch for output 0 with respect to input 0",
        ),
        ("gradcheck", lambda x, y: (x * 1, WRONG(y)), {}, "for output 1 with respect to input 1"),
        (
            "gradcheck",
            lambda x, y: x + ruled(push=torch.neg)(y),
            {"check_forward_ad": True},
            "Jacobian computed with forward mode mismatch for output 0 with respect to input 1",
        ),
        (
            "gradcheck",
            lambda x, y: WRONG(torch.complex(x, y)),
            {},
            "While considering the imaginary part of complex outputs only",
        ),
        (
            "gradcheck",
            lambda x, y: x.detach(),
            {},
            "Numerical gradient for function expected to be zero",
        ),
        ("gradcheck", lambda x, y: NOISY(x), {}, "Backward is not reentrant"),
        (
            "gradcheck",
            lambda x, y: ruled(lambda g: g + 1e-9)(x),
            {},
            "backward not multiplied by grad_output",
        ),
        (
            "gradcheck",
            lambda x, y: ruled(lambda g: g.to_sparse())(x),
            {},
            "grad is incorrect layout",
        ),
        (
            "gradcheck",
            lambda x, y: READING(x),
            {"check_batched_grad": True},
            "While computing batched gradients",
        ),
        (
            "gradcheck",
            lambda x, y: ruled(push=lambda t: t * 1 if t.any() else t)(x),
            {"check_forward_ad": True, "check_batched_forward_grad": True},
            "While computing batched gradients",
        ),
        (
            "gradcheck",
            lambda x, y: STRICT(x),
            {},
            "Expected backward function to handle undefined output grads",
        ),
        (
            "gradcheck",
            lambda x, y: INVENTIVE(x),
            {},
            "Expected all input grads to be undefined or zero",
        ),
        ("gradcheck", Sum.apply, {"check_forward_ad": True}, "has an undefined tangent value"),
        (
            "gradgradcheck",
            lambda x, y: in_backward(WRONG)(x),
            {},
            "Jacobian mismatch for output 0 with respect to input 0",
        ),
        ("gradgradcheck", lambda x, y: in_backward(NOISY)(x), {}, "Backward is not reentrant"),
        (
            "gradgradcheck",
            lambda x, y: in_backward(STRICT)(x),
            {},
            "Expected backward function to handle undefined output grads",
        ),
        (
            "gradgradcheck",
            lambda x, y: in_backward(READING)(x),
            {"check_batched_grad": True},
            "While computing batched gradients",
        ),
    ],
)
def test_a_fault_is_told_in_pytorchs_words(name, fn, options, words, fast_mode):
    inputs, options = (normal(2), normal(2)), {**options, "fast_mode": fast_mode}
    with pytest.raises(GradcheckError, match=words):
        getattr(torch.autograd, name)(fn, inputs, **options)
    with pytest.raises(GradcheckError, match=re.compile(f"{words}.*gradvet's report", re.S)):
        getattr(gradvet.torch, name)(fn, inputs, **options)
    assert getattr(gradvet.torch, name)(fn, inputs, raise_exception=False, **options) is False


@pytest.mark.parametrize(("size", "dtype"), [(3000, torch.float64), (3, torch.float32)])
@pytest.mark.parametrize("mode", ["", "computed with forward mode "])
def test_the_words_name_the_fault_where_pytorch_cannot(size, dtype, mode):
    def fn(scale, constant, x, y):
        wrong = ruled(push=torch.neg) if mode else WRONG
        return x.argmax(), x.exp() * scale, wrong(y) * constant

    inputs = 2, normal(size, dtype=dtype).detach(), *normal(2, size, dtype=dtype)
    words = f"^Jacobian {mode}mismatch for output 1 with respect to input 1,"
    with pytest.raises(GradcheckError, match=words):
        gradvet.torch.gradcheck(fn, inputs, check_forward_ad=True)


def test_undefined_gradients_may_be_left_unchecked(either):
    off = {"check_undefined_grad": False}
    assert either.gradcheck(Sum.apply, (normal(2), normal(2)), check_forward_ad=True, **off)
    assert either.gradgradcheck(in_backward(STRICT), normal(2), **off)


def test_a_small_wrong_entry_is_not_hidden_by_a_large_one(either):
    weights = torch.tensor([5000, 1], dtype=torch.float64)
    flipped = ruled(lambda grad: grad * torch.tensor([1, -1]))
    for _ in range(10):
        assert not either.gradcheck(
            lambda x: flipped(x) @ weights, normal(2), raise_exception=False
        )


@pytest.mark.parametrize("size", [150, 3000])
def test_an_error_within_atol_passes(size):
    fn = ruled(lambda grad: 1.1 * grad)
    assert gradvet.torch.gradcheck(fn, normal(size), atol=0.2, rtol=0)


@pytest.mark.parametrize(("error", "passes"), [(0.7, True), (1.4, False)])
@pytest.mark.parametrize("tolerances", [{"atol": 1e-4, "rtol": 0}, {"atol": 0, "rtol": 1e-4}])
def test_the_tolerances_hold_for_each_entry(either, tolerances, error, passes):
    fn = ruled(lambda grad: grad * (1 + 1e-4 * error * (torch.arange(40) == 17)))
    assert either.gradcheck(fn, normal(40), raise_exception=False, **tolerances) is passes


@pytest.mark.parametrize(
    ("fn", "value"),
    [(torch.nansum, torch.nan), (torch.tanh, torch.inf), (torch.exp, -torch.inf)],
)
def test_an_input_need_not_be_finite(either, fn, value):
    x = leaf(0.5, value, 2)
    assert either.gradcheck(fn, x)
    leaky = ruled(lambda grad: grad + grad.sum() * ~x.isfinite())
    assert not either.gradcheck(lambda x: fn(leaky(x)), x, raise_exception=False)


def test_a_hook_on_an_input_is_part_of_its_gradient(either):
    x = normal(3)
    hook = x.register_hook(lambda grad: grad if grad is None else 2 * grad)
    assert not either.gradcheck(torch.sin, x, raise_exception=False)
    assert not either.gradgradcheck(torch.sin, x, raise_exception=False)
    hook.remove()
    assert either.gradcheck(torch.sin, x)


def test_a_tensor_that_is_passed_twice_is_one_tensor(either):
    x = normal(3)
    assert either.gradcheck(torch.mul, (x, x))
    assert either.gradgradcheck(torch.mul, (x, x))
    with pytest.raises(GradcheckError, match="Jacobian mismatch"):
        either.gradcheck(lambda a, b: WRONG(a) * b if a is b else a * b, (x, x))


def test_a_fault_that_needs_the_inputs_own_strides_is_found(either):
    def fn(x):
        return RIGHT(x) if x.is_contiguous() else WRONG(x)

    assert not either.gradcheck(fn, normal(3, 10)[:, 0], raise_exception=False)


def test_other_arguments_pass_through(either):
    def fn(power, x, index, name, nothing):
        return getattr(x[index] ** power, name)()

    inputs = (3, normal(4), torch.tensor([0, 0, 2]), "sum", None)
    assert either.gradcheck(fn, inputs, check_forward_ad=True)
    assert either.gradgradcheck(fn, inputs)


def test_complex_gradients_are_conjugated(either):
    z = normal(3, dtype=torch.complex128)
    every = {"check_forward_ad": True, "check_batched_grad": True}
    assert either.gradcheck(lambda z: (z * z.conj().exp(), z.abs()), z, **every)
    assert either.gradgradcheck(ops.cube(), z)
    assert not either.gradcheck(ops.cube("conjugate"), z, raise_exception=False)


def test_nondet_tol_bounds_each_entry_of_the_jacobian(either):
    x = normal(50)
    assert either.gradcheck(NOISY, x, nondet_tol=1e-6)
    assert not either.gradcheck(NOISY, x, nondet_tol=5e-7, raise_exception=False)
    assert either.gradgradcheck(in_backward(NOISY), normal(3), nondet_tol=1e-4)


def test_a_sparse_gradient_of_a_dense_input_fails(either):
    with pytest.raises(GradcheckError, match="grad is incorrect layout"):
        either.gradcheck(
            lambda w: functional.embedding(torch.tensor([1]), w, sparse=True), normal(3, 2)
        )


def test_fast_mode_still_sees_one_wrong_entry():
    fn = ruled(lambda grad: grad + 1e-2 * grad[3] * (torch.arange(200) == 7))
    assert torch.autograd.gradcheck(fn, normal(200), fast_mode=True)
    assert not gradvet.torch.gradcheck(fn, normal(200), fast_mode=True, raise_exception=False)


def test_a_nested_input_needs_no_forward_mode(either):
    def fn(x, ys):
        return x * ops.cube()(ys[0])

    forward_only = {"check_forward_ad": True, "check_backward_ad": False}
    assert either.gradcheck(fn, (normal(2), [normal(2)]), **forward_only)


def test_a_fault_in_a_nested_input_fails():
    inputs = (normal(2), [normal(2)])
    assert not gradvet.torch.gradcheck(
        lambda x, ys: x * WRONG(ys[0]), inputs, raise_exception=False
    )


@pytest.mark.usefixtures("unaided")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_narrow_dtype_is_no_false_alarm(dtype):
    x = normal(4, 8, dtype=dtype)
    x.register_hook(lambda grad: None)
    every = {"check_forward_ad": True, "check_batched_grad": True}
    assert gradvet.torch.gradcheck(lambda x: (x @ x.T).mul(0.1).softmax(-1), x, **every)
    assert gradvet.torch.gradcheck(torch.mul, (x, x))
    assert gradvet.torch.gradgradcheck(torch.tanh, x)
    assert not gradvet.torch.gradcheck(ops.cube("factor"), x, raise_exception=False)


@pytest.mark.usefixtures("unaided")
@pytest.mark.parametrize(
    ("fn", "make_input"),
    [
        (torch.relu, lambda: torch.zeros(3, requires_grad=True)),
        (torch.relu, lambda: leaf(0, 1, -1)),
        (torch.relu_, lambda: normal(3)),
        (torch.sin, lambda: normal(200, 200)),
        (torch.sin, lambda: normal(1, 3).expand(2, 3)),
        (functional.dropout, lambda: normal(8)),
        (lambda x: {"y": x.sin()}, lambda: normal(3)),
        (lambda x: x.log_softmax(-1).exp(), lambda: leaf(1, -torch.inf, 2).float()),
        (lambda x: checkpoint(torch.sin, x, use_reentrant=True), lambda: normal(3)),
    ],
)
def test_right_calls_that_pytorch_cannot_check_pass(fn, make_input):
    assert gradvet.torch.gradcheck(fn, make_input())


def test_a_pass_leaves_the_inputs_and_the_random_state_alone():
    x = normal(3)
    values, version, state = x.detach().clone(), x._version, torch.get_rng_state()
    assert gradvet.torch.gradgradcheck(torch.sin, x, check_batched_grad=True)
    assert torch.equal(x, values)
    assert (x._version, x.grad) == (version, None)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_failure_that_was_handed_over_says_why():
    with pytest.raises(GradcheckError, match="judged this call, because an input holds NaN"):
        gradvet.torch.gradcheck(torch.sin, leaf(torch.nan))


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_random_calls_end_as_pytorchs_do(first):
    tally = compare(seed=0, pairs=range(first, first + 20))
    assert (tally.weaker, tally.stricter) == ([], [])
    assert tally.counts["right calls", True, True] >= 10
    assert tally.counts["mutants", False, False] >= 5


def test_an_input_must_require_a_gradient():
    with pytest.raises(ValueError, match="at least one input tensor"):
        gradvet.torch.gradcheck(torch.sin, torch.randn(3))


def test_a_function_that_closes_over_its_inputs_is_still_judged():
    layer, x = torch.nn.Linear(2, 2).double(), normal(2)
    wrong = ops.cube("factor")
    options = {"raise_exception": False}
    assert gradvet.torch.gradcheck(lambda *_: layer(x.detach()), tuple(layer.parameters()))
    assert not gradvet.torch.gradcheck(lambda _: wrong(layer(x.detach())), layer.bias, **options)
    assert not gradvet.torch.gradcheck(lambda _: wrong(x), x, **options)
    assert not gradvet.torch.gradcheck(lambda y: y * x.detach(), x, **options)


def test_a_sparse_input_goes_to_pytorch():
    x = torch.eye(2, dtype=torch.float64).to_sparse().requires_grad_()
    assert gradvet.torch.gradcheck(lambda x: x.to_dense(), x, masked=True)


def test_fast_mode_takes_few_more_calls_than_pytorchs():
    def calls(checker):
        made = []
        assert checker(lambda x: made.append(None) or x.softmax(-1), normal(300), fast_mode=True)
        return len(made)

    assert calls(gradvet.torch.gradcheck) <= calls(torch.autograd.gradcheck) + 10
