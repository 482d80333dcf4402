"""What is shared by tests that record the behaviour of one release, such as its faults."""

from importlib.metadata import version

import pytest


def _only(library, release):
    other = version(library).partition("+")[0] != release
    return pytest.mark.skipif(other, reason=f"this records what {library} {release} does")


pinned_torch, pinned_jax = _only("torch", "2.16.0"), _only("jax", "0.12.1")
pinned_mlx = _only("mlx", "0.32.5")


def assert_known_wrong(got, known, right):
    """A library still gives the `known` number, which is far from the `right` one."""
    assert got == pytest.approx(known, rel=2e-3, nan_ok=True), f"right is {right}"
    assert got != pytest.approx(float(right), rel=0.1, nan_ok=True)
