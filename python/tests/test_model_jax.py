"""`check_model` on equinox, Flax nnx and functions of a parameter pytree."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gradvet

KEY = jax.random.key(0)
X = jax.random.normal(KEY, (8, 4))


@jax.custom_vjp
def steep(x):
    return jnp.tanh(x)


steep.defvjp(lambda x: (jnp.tanh(x), x), lambda x, g: (1.1 * g / jnp.cosh(x) ** 2,))


@jax.custom_jvp
def sound(x):
    return jnp.sin(x)


sound.defjvp(lambda xs, ts: (jnp.sin(xs[0]), ts[0] * jnp.cos(xs[0])))


def parameters(dtype=jnp.float32):
    weights = jax.random.normal(KEY, (3, 4, 4), dtype) / 2
    return {"first": weights[0], "stack": jnp.stack([weights[1]] * 2), "last": weights[2]}


def network(activation):
    def apply(params, x):
        x = sound(x.astype(params["first"].dtype) @ params["first"])
        x, _ = jax.lax.scan(lambda x, w: (activation(x @ w), None), x, params["stack"])
        x = x * jax.random.bernoulli(KEY, 0.8, x.shape)
        return jax.nn.log_softmax((x @ params["last"]).astype(jnp.float32))

    return jax.jit(apply)


def verdicts(report):
    return {name: it.verdict for name, it in report.inputs.items()}


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_a_function_of_a_pytree_is_judged_in_its_first_argument(dtype):
    report = gradvet.check_model(network(jax.nn.gelu), parameters(dtype), X)
    assert report.ok, report
    assert list(report.inputs) == [f"params[{name!r}]" for name in ("first", "stack", "last")]


def test_the_wrong_rule_is_named_with_its_line_and_the_right_one_is_not():
    report = gradvet.check_model(network(steep), parameters(), X)
    (finding,) = report.findings
    assert (
        finding.location == f"steep (custom_vjp at {__file__}:{steep.fun.__code__.co_firstlineno})"
    )
    assert finding.cause == "constant-factor"
    assert "steep" in finding.script()
    assert list(verdicts(report).values()) == ["fail", "fail", "pass"]


def test_a_stopped_gradient_is_located():
    def stopped(x):
        return jax.lax.stop_gradient(jnp.tanh(x))

    report = gradvet.check_model(network(stopped), parameters(), X)
    (finding,) = report.findings
    assert finding.location.endswith(f"{__file__}:{stopped.__code__.co_firstlineno + 1})")
    assert (finding.cause, report.inputs["params['first']"].note) == ("cut-graph", "no gradient")


def test_a_rule_that_cannot_be_bypassed_is_located_between_parameters():
    @jax.custom_vjp
    def outside(x):
        return jax.pure_callback(np.tanh, x, x)

    outside.defvjp(lambda x: (outside(x), x), lambda x, g: (1.5 * g / jnp.cosh(x) ** 2,))
    report = gradvet.check_model(network(outside), parameters(), X)
    assert [finding.location for finding in report.findings] == ["params['stack']"]
    assert list(verdicts(report).values()) == ["fail", "fail", "pass"]


def test_an_equinox_module():
    right, wrong = (eqx.nn.MLP(4, 2, 8, 2, act, key=KEY) for act in (jax.nn.relu, steep))
    assert gradvet.check_model(right, X[0]).ok
    report = gradvet.check_model(lambda x, model: jax.vmap(model)(x), X, wrong, loss=jnp.sum)
    assert report.findings[0].location.startswith("steep ")
    assert verdicts(report)["model.layers[2].weight"] == "pass"


def test_an_nnx_module_with_dropout_and_batch_norm_is_left_as_it_was():
    nnx = pytest.importorskip("flax.nnx")
    rngs = nnx.Rngs(0)
    layers = [nnx.Linear(4, 8, rngs=rngs), nnx.BatchNorm(8, rngs=rngs), nnx.relu]
    model = nnx.Sequential(*layers, nnx.Dropout(0.2, rngs=rngs), nnx.Linear(8, 2, rngs=rngs))
    report = gradvet.check_model(model, X)
    assert report.ok, report
    assert report.inputs["layers[0].bias"].note == "zero"
    assert not layers[1].mean[...].any()


def test_a_linen_transformer_layer():
    linen = pytest.importorskip("flax.linen")
    layer = linen.Sequential([linen.LayerNorm(), linen.MultiHeadDotProductAttention(2)])
    assert gradvet.check_model(layer.apply, layer.init(KEY, X), X).ok


def test_a_function_that_needs_values_is_judged_in_its_own_dtype():
    def eager(params, x):
        y = x @ params["first"]
        return (steep(y) if float(jax.lax.stop_gradient(y).sum()) != 0 else y) @ params["last"]

    report = gradvet.check_model(eager, parameters(), X)
    assert verdicts(report) == {
        "params['first']": "fail",
        "params['last']": "pass",
        "params['stack']": "pass",
    }


def test_a_result_with_nothing_to_differentiate_is_an_error():
    with pytest.raises(ValueError, match="holds no floating tensor"):
        gradvet.check_model(lambda params, x: (x @ params["first"]).argmax(), parameters(), X)
