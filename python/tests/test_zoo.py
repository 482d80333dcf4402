"""No miss and no false alarm on the zoo, and a script for each fault that shows it alone."""

import jax
import pytest

from zoo import assert_verdict, jax_cases, mlx_cases, torch_cases

SLOW = pytest.mark.slow

# JAX compiles for seconds in each case, so CI takes one in three.
CASES = [
    pytest.param(case, id=f"{library}-{case}", marks=SLOW if library == "jax" and at % 3 else ())
    for library, zoo in (("torch", torch_cases), ("jax", jax_cases), ("mlx", mlx_cases))
    for at, case in enumerate(zoo.CASES)
]


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_right(case):
    try:
        assert_verdict(case)
    finally:
        jax.config.update("jax_enable_x64", False)
