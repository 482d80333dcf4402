"""No miss and no false alarm on the zoo, and a script for each fault that shows it alone."""

import jax
import pytest

from zoo import assert_verdict, jax_cases, mlx_cases, torch_cases

CASES = [
    pytest.param(case, id=f"{library}-{case}")
    for library, zoo in (("torch", torch_cases), ("jax", jax_cases), ("mlx", mlx_cases))
    for case in zoo.CASES
]


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_right(case):
    try:
        assert_verdict(case)
    finally:
        jax.config.update("jax_enable_x64", False)
