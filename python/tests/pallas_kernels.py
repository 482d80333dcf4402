"""Pallas kernels with hand-written backward passes. `fault` plants a mistake that authors make."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

BLOCK = 128


def launch(body, like, *operands):
    """Runs `body` on the operands, and gives an array with the shape and dtype of `like`."""

    def kernel(*refs):
        refs[-1][...] = body(*refs[:-1]).astype(like.dtype)

    shape = jax.ShapeDtypeStruct(like.shape, like.dtype)
    return pl.pallas_call(kernel, out_shape=shape, interpret=True)(*operands)


def operator(forward, backward, like=lambda x: x):
    """From forward(x, *rest) and backward(grad, x, *rest), which gives the gradient of `x`."""

    @jax.custom_vjp
    def fn(x, *rest):
        return launch(forward, like(x), x, *rest)

    def pullback(args, grad):
        return launch(backward, args[0], grad, *args), *[None] * (len(args) - 1)

    fn.defvjp(lambda *args: (fn(*args), args), pullback)
    return fn


def softmax(fault):
    """The faulty backward pass sums over its first block alone."""

    def backward(g, x):
        y = jax.nn.softmax(x[...])
        return y * (g[...] - (g[...] * y)[:, : BLOCK if fault else None].sum(1, keepdims=True))

    return operator(lambda x: jax.nn.softmax(x[...]), backward)


def layer_norm(fault):
    """The faulty backward pass leaves out eps, which shows in a row that is constant or tiny."""

    def parts(x, eps):
        centred = x[...] - x[...].mean(1, keepdims=True)
        scale = jax.lax.rsqrt((centred * centred).mean(1, keepdims=True) + eps)
        return centred * scale, scale

    def backward(g, x):
        (y, scale), g = parts(x, 0 if fault else 1e-6), g[...]
        return scale * (g - g.mean(1, keepdims=True) - y * (g * y).mean(1, keepdims=True))

    return operator(lambda x: parts(x, 1e-6)[0], backward)


def cross_entropy(fault):
    """The faulty backward pass gives ignored rows a gradient."""

    def chosen(x, labels):
        return jnp.arange(x.shape[1]) == labels[...][:, None]

    def forward(x, labels):
        return -jnp.where(chosen(x, labels), jax.nn.log_softmax(x[...]), 0).sum(1)

    def backward(g, x, labels):
        counts = fault | chosen(x, labels).any(1, keepdims=True)
        return counts * g[...][:, None] * (jax.nn.softmax(x[...]) - chosen(x, labels))

    return operator(forward, backward, like=lambda x: x[:, 0])


def attention(fault):
    """The faulty backward pass leaves out a last block of keys that is not full."""

    def blocks(q, k, v, count):
        totals = jax.nn.logsumexp(q[...] @ k[...].T, 1, keepdims=True)
        for start in range(0, count, BLOCK):
            rows = pl.ds(start, min(BLOCK, k.shape[0] - start))
            yield jnp.exp(q[...] @ k[rows].T - totals), k[rows], v[rows]

    def forward(q, k, v):
        return sum(p @ values for p, _, values in blocks(q, k, v, k.shape[0]))

    def backward(g, q, k, v):
        count = max(k.shape[0] // BLOCK * BLOCK, 1) if fault else k.shape[0]
        shift = (g[...] * forward(q, k, v)).sum(1, keepdims=True)
        parts = blocks(q, k, v, count)
        return sum(p * (g[...] @ values.T - shift) @ keys for p, keys, values in parts)

    return operator(forward, backward)
