"""The JAX zoo. Each operator takes the name of a fault to plant, or `None`."""

import jax
import jax.numpy as jnp
import numpy as np

from zoo import Case


def rms_norm(fault=None):
    def forward(x, weight):
        rstd = jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)
        saved = jax.lax.stop_gradient(rstd) if fault == "stop" else rstd
        return x * rstd * weight, (x, weight, saved)

    def backward(saved, grad):
        x, weight, rstd = saved
        normed, scaled = x * rstd, grad * weight
        count = x.shape[0 if fault == "axis" else -1]
        dx = rstd * (scaled - normed * (scaled * normed).sum(-1, keepdims=True) / count)
        return dx, (grad * normed).reshape(-1, x.shape[-1]).sum(0)

    @jax.custom_vjp
    def norm(x, weight):
        return forward(x, weight)[0]

    norm.defvjp(forward, backward)
    return norm


def attention(fault=None):
    def forward(q, k, v):
        p = jax.nn.softmax(q @ k.mT / q.shape[-1] ** 0.5)
        return p @ v, (q, k, v, p)

    def backward(saved, grad):
        q, k, v, p = saved
        dp = grad @ v.mT
        ds = p * (dp - (p * dp).sum(-1, keepdims=True)) / q.shape[-1] ** 0.5
        return ds @ k, (ds if fault == "transpose" else ds.mT) @ q, p.mT @ grad

    @jax.custom_vjp
    def attend(q, k, v):
        return forward(q, k, v)[0]

    attend.defvjp(forward, backward)
    return attend


def cross_entropy(fault=None):
    @jax.custom_vjp
    def loss(logits, target):
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), target[:, None], 1).mean()

    def backward(saved, grad):
        logits, target = saved
        hot = jax.nn.one_hot(target, logits.shape[-1], dtype=logits.dtype)
        dlogits = (jax.nn.softmax(logits) - hot) / len(target)
        return dlogits if fault == "cotangent" else dlogits * grad, None

    loss.defvjp(lambda *args: (loss(*args), args), backward)
    return loss


def softplus(fault=None):
    @jax.custom_jvp
    def soft(x):
        return jnp.logaddexp(x, 0)

    @soft.defjvp
    def tangent(primals, tangents):
        (x,), (dx,) = primals, tangents
        slope = jnp.exp(x) / (1 + jnp.exp(x)) if fault == "overflow" else jax.nn.sigmoid(x)
        return soft(x) + (0.01 if fault == "primal" else 0), slope * dx

    return soft


def numpy_sine(fault=None):
    @jax.custom_vjp
    def sine(x):
        return jnp.asarray(np.sin(np.asarray(x)))

    def backward(x, grad):
        slope = np.cos(np.asarray(x)) * (1.02 if fault == "factor" else 1)
        return (jnp.asarray(np.asarray(grad) * slope),)

    sine.defvjp(lambda x: (sine(x), x), backward)
    return sine


def narrow_silu(dtype, fault=None):
    @jax.custom_vjp
    def silu(x):
        if x.dtype != dtype:
            raise TypeError(f"the kernel takes {dtype}")
        return jax.nn.silu(x.astype(jnp.float32)).astype(dtype)

    def backward(x, grad):
        x = x.astype(jnp.float32)
        s = jax.nn.sigmoid(x)
        return ((grad * (s if fault == "term" else s * (1 + x * (1 - s)))).astype(dtype),)

    silu.defvjp(lambda x: (silu(x), x), backward)
    return silu


def cube(fault=None, scale=1.0):
    @jax.custom_vjp
    def power(x):
        return scale * x**3

    def backward(x, grad):
        slope = (2 if fault == "factor" else 3) * scale * x * x
        return (grad * (slope.conj() if fault == "conjugate" else slope),)

    power.defvjp(lambda x: (power(x), x), backward)
    return power


def running_sum(fault=None):
    @jax.custom_batching.custom_vmap
    def kernel(x):
        return jnp.cumsum(x, axis=0)

    @kernel.def_vmap
    def batched(size, is_batched, x):
        return jnp.cumsum(x, axis=0 if fault == "vmap" else 1), True

    @jax.custom_vjp
    def total(x):
        return kernel(x)

    total.defvjp(lambda x: (total(x), None), lambda _, g: (jnp.cumsum(g[::-1], axis=0)[::-1],))
    return total


def dropout(x):
    return jnp.where(jax.random.bernoulli(jax.random.key(0), 0.7, x.shape), jnp.tanh(x), 0)


def normal(*shapes, dtype=jnp.float32):
    def draw(shape):
        values = np.random.standard_normal(shape)
        if jnp.issubdtype(dtype, jnp.complexfloating):
            values = values + 1j * np.random.standard_normal(shape)
        return jnp.asarray(values, dtype)

    return lambda: tuple(map(draw, shapes))


def classes():
    return *normal((4, 5))(), jnp.asarray(np.random.randint(5, size=4))


QKV = normal((4, 3), (4, 3), (4, 3))
MATRIX = normal((3, 4))
BF16 = normal((4, 8), dtype=jnp.bfloat16)
COMPLEX = normal((3,), dtype=jnp.complex64)

CASES = [
    Case("RMSNorm", rms_norm(), normal((3, 8), (8,))),
    Case("RMSNorm, square input", rms_norm(), normal((4, 4), (4,))),
    Case("attention, jitted", jax.jit(attention()), QKV),
    Case("cross entropy", cross_entropy(), classes),
    Case("softplus", softplus(), MATRIX),
    Case("NumPy backward", numpy_sine(), MATRIX),
    Case("f32-only kernel", narrow_silu(jnp.float32), MATRIX),
    Case("bf16-only kernel", narrow_silu(jnp.bfloat16), BF16),
    Case("complex cube", cube(), COMPLEX),
    Case("ReLU at its kink", jax.nn.relu, lambda: (jnp.array([-1.5, 0.0, 2.0]),)),
    Case("own vmap rule", running_sum(), MATRIX),
    Case("dropout", dropout, MATRIX),
    Case("RMSNorm: wrong axis, square input", rms_norm("axis"), normal((4, 4), (4,)), "reverse"),
    Case(
        "RMSNorm: statistic saved as a constant",
        rms_norm("stop"),
        normal((3, 8), (8,)),
        "second-order",
    ),
    Case("attention: transpose left out", attention("transpose"), QKV, "reverse"),
    Case("cross entropy: cotangent ignored", cross_entropy("cotangent"), classes, "reverse"),
    Case("softplus: exp overflows", softplus("overflow"), MATRIX, "reverse"),
    Case("softplus: the rule's value differs", softplus("primal"), MATRIX, "value"),
    Case("NumPy backward: 2% off", numpy_sine("factor"), MATRIX, "reverse"),
    Case("f32-only kernel: a term missing", narrow_silu(jnp.float32, "term"), MATRIX, "reverse"),
    Case("bf16-only kernel: a term missing", narrow_silu(jnp.bfloat16, "term"), BF16, "reverse"),
    Case("tiny gradients: wrong factor", cube("factor", scale=1e-9), MATRIX, "reverse"),
    Case("complex cube: PyTorch's conjugate", cube("conjugate"), COMPLEX, "reverse"),
    Case("own vmap rule: wrong axis", running_sum("vmap"), MATRIX, "vmap"),
]
