"""The MLX zoo. Each operator takes the name of a fault to plant, or `None`."""

import mlx.core as mx
import numpy as np

from zoo import Case


def rms_norm(fault=None):
    def statistic(x):
        return mx.rsqrt(mx.mean(x * x, -1, keepdims=True) + 1e-6)

    @mx.custom_function
    def norm(x, weight):
        return x * statistic(x) * weight

    @norm.vjp
    def backward(primals, grad, _):
        x, weight = primals
        rstd = mx.stop_gradient(statistic(x)) if fault == "stop" else statistic(x)
        normed, scaled = x * rstd, grad * weight
        count = x.shape[0 if fault == "axis" else -1]
        dx = rstd * (scaled - normed * (scaled * normed).sum(-1, keepdims=True) / count)
        return dx, (grad * normed).reshape(-1, x.shape[-1]).sum(0)

    return norm


def attention(fault=None):
    def weights(q, k):
        return mx.softmax(q @ k.mT / q.shape[-1] ** 0.5, -1)

    @mx.custom_function
    def attend(q, k, v):
        return weights(q, k) @ v

    @attend.vjp
    def backward(primals, grad, _):
        q, k, v = primals
        p, dp = weights(q, k), grad @ v.mT
        ds = p * (dp - (p * dp).sum(-1, keepdims=True)) / q.shape[-1] ** 0.5
        return ds @ k, (ds if fault == "transpose" else ds.mT) @ q, p.mT @ grad

    return attend


def cross_entropy(fault=None):
    def loss(logits, target):
        hot = target[:, None] == mx.arange(logits.shape[-1])

        @mx.custom_function
        def mean(logits):
            return (mx.logsumexp(logits, -1) - (logits * hot).sum(-1)).mean()

        @mean.vjp
        def backward(logits, grad, _):
            dlogits = (mx.softmax(logits, -1) - hot) / len(logits)
            return dlogits if fault == "cotangent" else dlogits * grad

        return mean(logits)

    return loss


def softplus(fault=None):
    @mx.custom_function
    def soft(x):
        return mx.logaddexp(x, 0)

    def slope(x):
        return mx.exp(x) / (1 + mx.exp(x)) if fault == "overflow" else mx.sigmoid(x)

    soft.vjp(lambda x, grad, _: slope(x) * grad)
    soft.jvp(lambda x, tangent: slope(x) * tangent * (2 if fault == "tangent" else 1))
    return soft


def numpy_sine(fault=None):
    @mx.custom_function
    def sine(x):
        return mx.sin(x)

    @sine.vjp
    def backward(x, grad, _):
        return grad * mx.array(np.cos(np.array(x)) * (1.02 if fault == "factor" else 1), x.dtype)

    return sine


def narrow_silu(dtype, fault=None):
    @mx.custom_function
    def silu(x):
        if x.dtype != dtype:
            raise TypeError(f"the kernel takes {dtype}")
        wide = x.astype(mx.float32)
        return (wide * mx.sigmoid(wide)).astype(dtype)

    @silu.vjp
    def backward(x, grad, _):
        x = x.astype(mx.float32)
        s = mx.sigmoid(x)
        return (grad * (s if fault == "term" else s * (1 + x * (1 - s)))).astype(dtype)

    return silu


def cube(fault=None, scale=1.0):
    @mx.custom_function
    def power(x):
        return scale * x * x * x

    @power.vjp
    def backward(x, grad, _):
        slope = (2 if fault == "factor" else 3) * scale * x * x
        return grad * (slope if fault == "conjugate" else slope.conj())

    return power


def running_sum(fault=None):
    @mx.custom_function
    def total(x):
        return mx.cumsum(x, 0)

    @total.vmap
    def batched(x, axis):
        return mx.cumsum(mx.moveaxis(x, axis, 0), 0 if fault == "vmap" else 1), 0

    return total


def dropout(x):
    return mx.where(mx.random.bernoulli(0.7, x.shape), mx.sin(x), 0)


def normal(*shapes, dtype="float32"):
    def draw(shape):
        values = np.random.standard_normal(shape)
        if dtype == "complex64":
            values = values + 1j * np.random.standard_normal(shape)
        return mx.array(values).astype(getattr(mx, dtype))

    return lambda: tuple(map(draw, shapes))


def classes():
    return *normal((4, 5))(), mx.array(np.random.randint(5, size=4))


QKV = normal((4, 3), (4, 3), (4, 3))
MATRIX = normal((3, 4))
SQUARE = normal((4, 4), (4,))
WIDE = normal((3, 8), (8,))
BF16 = normal((4, 8), dtype="bfloat16")
COMPLEX = normal((3,), dtype="complex64")

CASES = [
    Case("RMSNorm", rms_norm(), WIDE),
    Case("RMSNorm, square input", rms_norm(), SQUARE),
    Case("attention", attention(), QKV),
    Case("cross entropy", cross_entropy(), classes),
    Case("softplus", softplus(), MATRIX),
    Case("f32-only kernel", narrow_silu(mx.float32), MATRIX),
    Case("bf16-only kernel", narrow_silu(mx.bfloat16), BF16),
    Case("complex cube", cube(), COMPLEX),
    Case("ReLU at its kink", lambda x: mx.maximum(x, 0), lambda: (mx.array([-1.5, 0.0, 2.0]),)),
    Case("own vmap rule", running_sum(), MATRIX),
    Case("dropout", dropout, MATRIX),
    Case("RMSNorm: wrong axis, square input", rms_norm("axis"), SQUARE, "reverse"),
    Case("RMSNorm: statistic saved as a constant", rms_norm("stop"), WIDE, "second-order"),
    Case("attention: transpose left out", attention("transpose"), QKV, "reverse"),
    Case("cross entropy: cotangent ignored", cross_entropy("cotangent"), classes, "reverse"),
    Case("softplus: exp overflows", softplus("overflow"), MATRIX, "reverse"),
    Case("softplus: tangent doubled", softplus("tangent"), MATRIX, "forward"),
    Case("NumPy backward: 2% off", numpy_sine("factor"), MATRIX, "reverse"),
    Case("NumPy backward: no second derivative", numpy_sine(), MATRIX, "second-order"),
    Case("f32-only kernel: a term missing", narrow_silu(mx.float32, "term"), MATRIX, "reverse"),
    Case("bf16-only kernel: a term missing", narrow_silu(mx.bfloat16, "term"), BF16, "reverse"),
    Case("tiny gradients: wrong factor", cube("factor", scale=1e-9), MATRIX, "reverse"),
    Case("complex cube: no conjugate", cube("conjugate"), COMPLEX, "reverse"),
    Case("own vmap rule: wrong axis", running_sum("vmap"), MATRIX, "vmap"),
]
