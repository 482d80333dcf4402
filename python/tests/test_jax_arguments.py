"""What the JAX adapter finds in arguments and results, and what it names as left out."""

import functools
import math
import threading
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse

import gradvet
from jax_checks import assert_fault, doubled_slope, first_order, needs_refs, skipped, vector


def scaling(gradient):
    """`x * scale`, whose rule for the scale is `gradient` of the right one."""

    @jax.custom_vjp
    def scaled(x, scale):
        return x * scale

    scaled.defvjp(
        lambda x, scale: (x * scale, (x, scale)),
        lambda saved, g: (g * saved[1], gradient((g * saved[0]).sum())),
    )
    return scaled


@pytest.mark.parametrize("scale", [1.5, np.float32(1.5)])
def test_a_float_beside_an_array_is_checked(scale):
    right = first_order(scaling(lambda g: g), vector(), scale)
    assert right.ok
    assert not right.skipped
    assert_fault(first_order(scaling(lambda g: 2 * g), vector(), scale), "/ d scale")


def test_a_gradient_of_zero_for_a_float_is_a_fault():
    assert not first_order(scaling(jnp.zeros_like), vector(), 1.5).ok


@pytest.mark.parametrize(
    "fn",
    [
        pytest.param(scaling(lambda g: None), id="no gradient"),
        pytest.param(jax.jit(scaling(lambda g: None)), id="no gradient, jitted"),
        pytest.param(lambda x, scale: x * math.sqrt(scale), id="read by Python"),
        pytest.param(lambda x, scale: x * scale if scale > 0 else x, id="branched on"),
        pytest.param(jax.jit(lambda x, scale: x * scale, static_argnums=1), id="static"),
        pytest.param(lambda x, scale: jax.lax.betainc(scale, 2.0, x * x / 2), id="no rule"),
    ],
)
def test_a_float_that_is_a_setting_is_named(fn):
    report = first_order(fn, vector(), 1.5)
    assert report.ok, report
    assert skipped(report) == {"scale": False}


def test_the_exponent_of_a_negative_base_is_a_setting():
    report = first_order(jnp.power, vector(), 2.0)
    assert report.ok, report
    assert skipped(report) == {"x2": False}
    assert not first_order(jnp.power, abs(vector()), 2.0).skipped


def test_each_float_is_sorted_on_its_own():
    def fn(x, root, scale, cap, *, shift):
        return jnp.minimum(x * math.sqrt(root) * doubled_slope(scale), cap) + shift

    report = first_order(fn, vector(), 2.0, 1.5, math.inf, kwargs={"shift": 0.5})
    assert skipped(report) == {"root": False, "cap": False, "shift": False}
    assert_fault(report, "/ d scale")


def test_a_float_may_be_used_as_an_array_and_returned():
    def fn(x, scale):
        return 2 * scale.sum(), doubled_slope(x) * scale

    assert_fault(first_order(fn, vector(), 1.5), "d output[1][")
    assert_fault(first_order(lambda x, s: (s, doubled_slope(x)), vector(), 1.5), "d output[1][")


def test_a_float_stays_weakly_typed():
    def fn(x, scale):
        return jax.lax.scan(lambda carry, _: (carry * scale, None), x, length=2)[0]

    report = first_order(fn, vector().astype(jnp.bfloat16), 1.5)
    assert report.ok, report
    assert not report.skipped


def test_a_float_that_only_the_reference_needs_as_one():
    reference = jax.jit(lambda x, scale: x * scale, static_argnums=1)
    report = first_order(lambda x, scale: x * scale, vector(), 1.5, reference=reference)
    assert report.ok, report
    assert skipped(report) == {"scale": False}


class Slotted:
    __slots__ = ("weight",)

    def __init__(self, weight):
        self.weight = weight


@jax.tree_util.register_pytree_node_class
class Unnamed:
    def __init__(self, weight):
        self.weight = weight

    def tree_flatten(self):
        return [self.weight], None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


HOLDERS = [types.SimpleNamespace, Slotted, Unnamed]


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_array_in_an_object_is_checked(holder):
    weight = vector()
    box = holder(weight=weight)
    assert first_order(lambda box: jnp.sin(box.weight), box).ok
    assert_fault(first_order(lambda box, x: doubled_slope(box.weight) * x, box, vector()), "d box")
    assert box.weight is weight


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_array_in_a_returned_object_is_checked(holder):
    report = first_order(lambda x: (jnp.sin(x), holder(weight=doubled_slope(x))), vector())
    assert_fault(report, "d output[1]")


def test_an_object_may_hold_itself_and_a_lock():
    box = types.SimpleNamespace(parts={"w": vector()}, lock=threading.Lock())
    box.root = box
    report = first_order(lambda box: doubled_slope(box.root.parts["w"]), box)
    assert "/ d box.parts['w']" in report.findings[0].entry.label


def test_an_object_that_cannot_be_copied_is_not_ok():
    class Singleton(types.SimpleNamespace):
        def __deepcopy__(self, memo):
            return self

    report = first_order(lambda box, x: box.weight * x, Singleton(weight=vector()), vector())
    assert report.verdicts == {"reverse": "pass"}
    assert skipped(report) == {"box.weight": True}
    assert not report.ok
    with pytest.raises(ValueError, match=r"`box\.weight` is left out"):
        first_order(lambda box: box.weight, Singleton(weight=vector()))


def test_a_returned_closure_is_not_ok():
    report = first_order(lambda x: (jnp.sin(x), lambda: doubled_slope(x)), vector())
    assert skipped(report) == {"output[1]": True}


def test_a_dtype_that_the_checker_lacks_is_not_ok():
    def fn(x, w):
        return x * w.astype(x.dtype), x.astype(w.dtype)

    report = first_order(fn, vector(), vector().astype(jnp.float8_e4m3fn))
    assert report.verdicts == {"reverse": "pass"}
    assert skipped(report) == {"w": True, "output[1]": True}


def test_a_sparse_matrix_beside_an_array_is_a_constant():
    report = first_order(lambda m, x: m @ x, sparse.BCOO.fromdense(jnp.eye(3)), vector())
    assert report.ok, report
    assert skipped(report) == {"m": False}


def test_a_loop_up_to_an_integer_array_has_reverse_mode():
    def fn(x, count):
        return jax.lax.fori_loop(0, count, lambda _, y: jnp.sin(y), x)

    assert first_order(fn, vector(), jnp.array(2)).verdicts == {"reverse": "pass"}


def test_a_function_that_cannot_be_traced_still_has_its_floats_checked():
    def fn(x, scale):
        return x * doubled_slope(scale) if x[0] > 0 else x

    assert "/ d scale" in first_order(fn, vector(), 1.5).findings[0].entry.label


@needs_refs
def test_a_ref_within_the_function():
    def fn(step, x):
        total = jax.new_ref(jnp.zeros_like(x))
        total[...] += step(x) * x
        total[0] = jnp.sin(total[-1])
        return total[...]

    report = gradvet.assert_gradients(
        functools.partial(fn, jnp.cos), vector(), order=1, explore=False
    )
    assert report.verdicts["reverse"] == report.verdicts["forward"] == "pass"
    assert_fault(first_order(functools.partial(fn, doubled_slope), vector()), "/ d x")


@needs_refs
def test_a_ref_that_is_an_argument_is_copied():
    def fn(count, x):
        count[...] += 1
        return doubled_slope(x) * count[...]

    count = jax.new_ref(1.0)
    report = first_order(fn, count, vector())
    assert_fault(report, "/ d x")
    assert skipped(report) == {"count": False}
    assert count[...] == 1
