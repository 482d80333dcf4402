"""The TensorFlow zoo. Each operator takes the name of a fault to plant, or `None`."""

import numpy as np
import tensorflow as tf

from zoo import Case


def rms_norm(fault=None):
    def statistic(x):
        return tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6)

    @tf.custom_gradient
    def norm(x, weight):
        def backward(grad):
            rstd = tf.stop_gradient(statistic(x)) if fault == "stop" else statistic(x)
            normed, scaled = x * rstd, grad * weight
            count = x.shape[0 if fault == "axis" else -1]
            shared = tf.reduce_sum(scaled * normed, -1, keepdims=True) / count
            rows = tf.reshape(grad * normed, [-1, x.shape[-1]])
            return rstd * (scaled - normed * shared), tf.reduce_sum(rows, 0)

        return x * statistic(x) * weight, backward

    return norm


def attention(fault=None):
    def weights(q, k):
        return tf.nn.softmax(q @ tf.transpose(k) / q.shape[-1] ** 0.5)

    @tf.custom_gradient
    def attend(q, k, v):
        def backward(grad):
            p, dp = weights(q, k), grad @ tf.transpose(v)
            ds = p * (dp - tf.reduce_sum(p * dp, -1, keepdims=True)) / q.shape[-1] ** 0.5
            return ds @ k, tf.matmul(ds, q, fault != "transpose"), tf.transpose(p) @ grad

        return weights(q, k) @ v, backward

    return attend


def cross_entropy(fault=None):
    def loss(logits, target):
        hot = tf.one_hot(target, logits.shape[-1], dtype=logits.dtype)

        @tf.custom_gradient
        def mean(logits):
            def backward(grad):
                dlogits = (tf.nn.softmax(logits) - hot) / logits.shape[0]
                return dlogits if fault == "cotangent" else dlogits * grad

            picked = tf.reduce_sum(logits * hot, -1)
            return tf.reduce_mean(tf.reduce_logsumexp(logits, -1) - picked), backward

        return mean(logits)

    return loss


def softplus(fault=None):
    @tf.custom_gradient
    def soft(x):
        def backward(grad):
            return grad * (tf.exp(x) / (1 + tf.exp(x)) if fault == "overflow" else tf.sigmoid(x))

        return tf.math.softplus(x), backward

    return soft


def numpy_sine(fault=None):
    @tf.custom_gradient
    def sine(x):
        factor = 1.02 if fault == "factor" else 1
        return tf.sin(x), lambda grad: grad * np.cos(x.numpy()) * factor

    return sine


def narrow_silu(dtype, fault=None):
    @tf.custom_gradient
    def silu(x):
        if x.dtype != dtype:
            raise TypeError(f"the kernel takes {dtype}")

        def backward(grad):
            wide = tf.cast(x, tf.float32)
            s = tf.sigmoid(wide)
            slope = s if fault == "term" else s * (1 + wide * (1 - s))
            return tf.cast(tf.cast(grad, tf.float32) * slope, dtype)

        wide = tf.cast(x, tf.float32)
        return tf.cast(wide * tf.sigmoid(wide), dtype), backward

    return silu


def cube(fault=None, scale=1.0):
    @tf.custom_gradient
    def power(x):
        def backward(grad):
            slope = (2 if fault == "factor" else 3) * scale * x * x
            return grad * (slope if fault == "conjugate" else tf.math.conj(slope))

        return scale * x * x * x, backward

    return power


def dropout(x):
    return tf.where(tf.random.uniform(x.shape) < 0.7, tf.sin(x), tf.zeros_like(x))


def normal(*shapes, dtype=tf.float32):
    def draw(shape):
        values = np.random.standard_normal(shape)
        if dtype.is_complex:
            values = values + 1j * np.random.standard_normal(shape)
        return tf.cast(values, dtype)

    return lambda: tuple(map(draw, shapes))


def classes():
    return *normal((4, 5))(), tf.constant(np.random.randint(5, size=4))


QKV = normal((4, 3), (4, 3), (4, 3))
MATRIX = normal((3, 4))
SQUARE = normal((4, 4), (4,))
WIDE = normal((3, 8), (8,))
BF16 = normal((4, 8), dtype=tf.bfloat16)
COMPLEX = normal((3,), dtype=tf.complex64)

CASES = [
    Case("RMSNorm", rms_norm(), WIDE),
    Case("RMSNorm, square input", rms_norm(), SQUARE),
    Case("attention, compiled", tf.function(attention()), QKV),
    Case("cross entropy", cross_entropy(), classes),
    Case("softplus", softplus(), MATRIX),
    Case("f32-only kernel", narrow_silu(tf.float32), MATRIX),
    Case("bf16-only kernel", narrow_silu(tf.bfloat16), BF16),
    Case("complex cube", cube(), COMPLEX),
    Case("ReLU at its kink", tf.nn.relu, lambda: (tf.constant([-1.5, 0.0, 2.0]),)),
    Case("dropout", dropout, MATRIX),
    Case("RMSNorm: wrong axis, square input", rms_norm("axis"), SQUARE, "reverse"),
    Case("RMSNorm: statistic saved as a constant", rms_norm("stop"), WIDE, "second-order"),
    Case("attention: transpose left out", attention("transpose"), QKV, "reverse"),
    Case("cross entropy: cotangent ignored", cross_entropy("cotangent"), classes, "reverse"),
    Case("softplus: exp overflows", softplus("overflow"), MATRIX, "reverse"),
    Case("NumPy backward: 2% off", numpy_sine("factor"), MATRIX, "reverse"),
    Case("NumPy backward: no second derivative", numpy_sine(), MATRIX, "second-order"),
    Case("f32-only kernel: a term missing", narrow_silu(tf.float32, "term"), MATRIX, "reverse"),
    Case("bf16-only kernel: a term missing", narrow_silu(tf.bfloat16, "term"), BF16, "reverse"),
    Case("tiny gradients: wrong factor", cube("factor", scale=1e-9), MATRIX, "reverse"),
    Case("complex cube: no conjugate", cube("conjugate"), COMPLEX, "reverse"),
]
