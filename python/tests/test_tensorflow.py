"""TensorFlow and Keras. scripts/test-tensorflow runs these, in an environment of their own."""

import numpy as np
import pytest

import gradvet
from gradvet.adapter import assert_conforms
from zoo import assert_verdict

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
zoo = pytest.importorskip("zoo.tensorflow_cases")


def batch(*shape):
    return tf.constant(np.random.standard_normal(shape), tf.float32)


def test_the_adapter_conforms():
    layer = keras.layers.Dense(3)
    layer(batch(2, 2))
    assert {"jvp", "vmap", "compile"} <= {*assert_conforms("tensorflow", (layer, batch(2, 2)))}


@pytest.mark.parametrize("case", zoo.CASES, ids=str)
def test_the_zoo(case):
    assert_verdict(case)


def test_nested_accumulators_lose_a_term_behind_identity():
    def cube(x):
        m = tf.identity(x)
        return m * m * m

    (finding,) = gradvet.check(cube, tf.constant(0.7)).findings
    assert "forward over forward" in finding.message
    assert finding.cause == "library"
    assert gradvet.check(cube, tf.constant(0.7), explore=False, library_faults="note").ok

    x = tf.constant(0.7)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as outer:
        with tf.autodiff.ForwardAccumulator(x, 1.0) as inner:
            y = cube(x)
        slope = inner.jvp(y)
    assert float(outer.jvp(slope)) != pytest.approx(6 * 0.7, rel=0.1)


def network(activation):
    layers = keras.layers
    keras.utils.set_random_seed(0)
    hidden = [layers.Dense(6), layers.BatchNormalization(), layers.Lambda(activation)]
    return keras.Sequential([keras.Input((4,)), *hidden, layers.Dropout(0.2), layers.Dense(2)])


@pytest.mark.parametrize("training", [False, True])
def test_a_keras_model(training):
    model, options = network(zoo.cube()), {"kwargs": {"training": training}}
    before = [np.array(it) for it in model.variables]
    gradvet.assert_model(model, batch(5, 4), **options)
    np.testing.assert_equal([np.array(it) for it in model.variables], before)
    gradvet.assert_gradients(
        model, batch(5, 4), checks=["value", "reverse"], explore=False, **options
    )
    assert gradvet.check_model(network(zoo.cube("factor")), batch(5, 4), **options).findings


@pytest.mark.parametrize("fault", [None, "factor"])
def test_active_dropout_is_not_held_to_its_mask_in_f64(fault):
    layers = [keras.layers.Dense(6), keras.layers.Dropout(0.5, seed=0)]
    model, cube = keras.Sequential([keras.Input((4,)), *layers]), zoo.cube(fault)

    def loss(x):
        y = model(x, training=True)
        return y + cube(y)

    report = gradvet.check(loss, batch(5, 4), checks=["reverse"])
    assert report.ok == (fault is None)
    assert bool(report.findings) == (fault is not None)


def test_a_keras_layer_is_checked_in_f64():
    layer = keras.layers.Dense(3, activation="tanh", name="dense")
    with pytest.raises(ValueError, match="not built yet"):
        gradvet.check(layer, batch(2, 4))
    layer(batch(2, 4))
    report = gradvet.assert_gradients(layer, batch(2, 4), checks=["reverse"])
    assert report.inputs["dense/kernel"].resolution < 1e-3


class Scale(tf.Module):
    def __init__(self, activation):
        self.weights, self.activation = [tf.Variable([1.0, 2.0], name="w")], activation

    @tf.function
    def __call__(self, x):
        return self.activation(x * self.weights[0])


def test_a_module_with_a_compiled_method():
    gradvet.assert_gradients(Scale(zoo.cube()), batch(2), checks=["reverse"])
    report = gradvet.check(Scale(zoo.cube("factor")), batch(2), checks=["reverse"])
    assert report.inputs["w"].verdict == "fail"


def test_a_function_that_differs_when_it_is_traced():
    def fn(x):
        return x * x if tf.executing_eagerly() else x * tf.stop_gradient(x)

    assert gradvet.check(fn, batch(3), checks=["compiled"]).verdicts == {"compiled": "fail"}
