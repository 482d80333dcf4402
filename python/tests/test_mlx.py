"""MLX: modules, models, its compiler and its audit."""

import mlx.core as mx
import numpy as np
import pytest
from mlx import nn
from mlx.utils import tree_flatten

import gradvet
from gradvet._libraries.mlx_ops import TABLE
from gradvet.adapter import assert_conforms
from gradvet.pytest_plugin import suite_tests
from zoo.mlx_cases import cube, narrow_silu

test_operators = suite_tests(
    "mlx", ops=["sin", "matmul"], dtypes="f32", checks=["value", "reverse"]
)


@pytest.fixture(autouse=True)
def seeded_mlx():
    mx.random.seed(0)


def test_the_adapter_conforms():
    parts = assert_conforms("mlx", (nn.Linear(2, 3), mx.ones(2)))
    assert {"jvp", "vmap", "compile", "parameters, using"} <= {*parts}


def test_scatter_takes_no_source_that_is_larger_than_its_index():
    def scatter(src):
        return TABLE["scatter"].call(mx.put_along_axis, mx.zeros(3), 0, mx.array([2]), src)

    assert scatter(mx.array([5.0])).tolist() == [0, 0, 5]
    with pytest.raises(NotImplementedError, match="from a part of an array"):
        scatter(mx.array([5.0, 7.0]))


def test_a_module_is_checked_in_its_parameters_and_left_as_it_was():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(0.3))
    before = {name: np.array(x) for name, x in tree_flatten(model.parameters())}
    report = gradvet.assert_gradients(model, mx.random.normal((5, 3)), order=1)
    assert report.inputs["layers.0.weight"].verdict == "pass"
    np.testing.assert_equal({n: np.array(x) for n, x in tree_flatten(model.parameters())}, before)


class Block(nn.Module):
    """MLX's layer norm rounds to f32, and the residual path does not."""

    def __init__(self, activation):
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(8), nn.MultiHeadAttention(8, 2)
        self.linear, self.activation = nn.Linear(8, 8), activation

    def __call__(self, x):
        normed = self.norm(x)
        return self.activation(self.linear(x + self.attention(normed, normed, normed)))


def language_model(activation):
    model = nn.Sequential(nn.Embedding(9, 8), Block(activation), Block(mx.sin), nn.Linear(8, 9))
    tokens = mx.random.randint(0, 9, (2, 5))
    return gradvet.check_model(
        model, tokens, loss=lambda y: nn.losses.cross_entropy(y, tokens, reduction="mean")
    )


def test_a_model_with_hidden_casts_passes():
    report = language_model(narrow_silu(mx.float32))
    assert report.ok, report
    report = language_model(cube())
    assert report.ok, report
    assert report["reverse"].resolution < 0.05


def test_a_fault_in_a_model_is_placed():
    (finding,) = language_model(cube("factor")).findings
    assert finding.location.startswith("layers.1.")


def test_a_compiled_function_is_held_to_the_eager_one():
    x = mx.random.normal((3,))
    assert (
        gradvet.check(mx.compile(lambda x: x * mx.sin(x)), x, order=1)["compiled"].verdict == "pass"
    )

    def stale(x):
        try:
            return x * x.sum().item()
        except ValueError:
            return x

    assert gradvet.check(stale, x, checks=["compiled"]).verdicts == {"compiled": "fail"}
