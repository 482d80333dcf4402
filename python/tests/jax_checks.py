"""What the tests of the JAX adapter share."""

import jax
import jax.numpy as jnp
import pytest

import gradvet

needs_refs = pytest.mark.skipif(not hasattr(jax, "new_ref"), reason="this JAX has no Ref")


def vector():
    return jnp.array([0.4, -1.3, 0.9])


def first_order(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], explore=False, **options)


@jax.custom_jvp
def doubled_slope(x):
    """The identity, with twice its derivative."""
    return x


doubled_slope.defjvp(lambda xs, ts: (xs[0], 2 * ts[0]))


def skipped(report):
    return {each.name: each.requires_gradient for each in report.skipped}


def assert_fault(report, label):
    """The report fails on the derivative `label`, and its script shows that without gradvet."""
    assert report.verdicts == {"reverse": "fail"}, report
    finding = report.findings[0]
    assert label in finding.entry.label
    script = finding.script()
    assert "import gradvet" not in script
    # A scope of the thread would hide the script's own setting, so this is undone by hand.
    before = jax.config.jax_enable_x64
    try:
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            exec(script, {"__name__": "__main__"})
    finally:
        jax.config.update("jax_enable_x64", before)
