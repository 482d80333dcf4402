"""Triton kernels with hand-written backward passes. `fault` plants a mistake that authors make.

Without a GPU, `TRITON_INTERPRET=1` must be set before Triton is imported.
"""

import torch
import triton
import triton.language as tl


@triton.jit
def read(pointers, inside, other):
    """Loads values, and widens half precision to f32 as real kernels do."""
    x = tl.load(pointers, inside, other)
    if x.dtype != tl.float64:
        x = x.to(tl.float32)
    return x


@triton.jit
def softmax_forward(X, Y, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    x = read(X + at, inside, -float("inf"))
    e = tl.exp(x - tl.max(x, 0))
    tl.store(Y + at, e / tl.sum(e, 0), inside)


@triton.jit
def softmax_backward(Y, G, DX, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    y, g = read(Y + at, inside, 0), read(G + at, inside, 0)
    tl.store(DX + at, y * (g - tl.sum(g * y, 0)), inside)


@triton.jit
def norm(X, G, Y, DX, width, count, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    x, g = read(X + at, inside, 0), read(G + at, inside, 0)
    centred = tl.where(inside, x - tl.sum(x, 0) / width, 0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred, 0) / width + 1e-5)
    y = centred * scale
    tl.store(Y + at, y, inside)
    tl.store(DX + at, scale * (g - (tl.sum(g, 0) + y * tl.sum(g * y, 0)) / count), inside)


@triton.jit
def entropy(X, LABELS, LOSS, DX, width, CLEARS: tl.constexpr, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    at, inside, label = row * width + columns, columns < width, tl.load(LABELS + row)
    x = read(X + at, inside, -float("inf"))
    x -= tl.max(x, 0)
    total = tl.sum(tl.exp(x), 0)
    loss = tl.log(total) - tl.sum(tl.where(columns == label, x, 0), 0)
    tl.store(LOSS + row, tl.where(label == -100, 0, loss))
    slope = tl.exp(x) / total - (columns == label).to(x.dtype)
    tl.store(DX + at, tl.where(CLEARS & (label == -100), 0, slope), inside)


@triton.jit
def tile(X, rows, count, WIDTH: tl.constexpr):
    at = rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    return read(X + at, rows[:, None] < count, 0)


@triton.jit
def attend(Q, K, V, G, Y, DQ, queries, keys, reach, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """One block of queries. The gradient takes in the first `reach` keys."""
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    q, g = tile(Q, rows, queries, WIDTH), tile(G, rows, queries, WIDTH)
    y, dq = tl.zeros_like(q), tl.zeros_like(q)
    total = tl.sum(y, 1)
    top = total - float("inf")
    for start in range(0, keys, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        k, v = tile(K, columns, keys, WIDTH), tile(V, columns, keys, WIDTH)
        s = tl.where(columns[None, :] < keys, tl.sum(q[:, None] * k[None], 2), -float("inf"))
        higher = tl.maximum(top, tl.max(s, 1))
        p, fade = tl.exp(s - higher[:, None]), tl.exp(top - higher)
        y = y * fade[:, None] + tl.sum(p[:, :, None] * v[None], 1)
        total, top = total * fade + tl.sum(p, 1), higher
    y /= total[:, None]
    for start in range(0, reach, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        k, v = tile(K, columns, keys, WIDTH), tile(V, columns, keys, WIDTH)
        s = tl.where(columns[None, :] < keys, tl.sum(q[:, None] * k[None], 2), -float("inf"))
        p = tl.exp(s - top[:, None]) / total[:, None]
        ds = p * (tl.sum(g[:, None] * v[None], 2) - tl.sum(g * y, 1)[:, None])
        dq += tl.sum(ds[:, :, None] * k[None], 1)
    at = rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    tl.store(Y + at, y, rows[:, None] < queries)
    tl.store(DQ + at, dq, rows[:, None] < queries)


def block(x):
    return triton.next_power_of_2(x.shape[1])


class Kernel(torch.autograd.Function):
    """Runs `forward(x, *rest)`, which gives the result and its backward pass."""

    @staticmethod
    def forward(ctx, forward, x, *rest):
        result, ctx.pullback = forward(x.detach().contiguous(), *rest)
        ctx.count = len(rest)
        return result.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad):
        return None, ctx.pullback(grad.contiguous()), *[None] * ctx.count


def softmax(fault):
    """The faulty backward pass never takes a block of more than 512."""

    def forward(x):
        def backward(g):
            dx, size = torch.zeros_like(x), min(block(x), 512) if fault else block(x)
            softmax_backward[(len(x),)](y, g, dx, x.shape[1], size)
            return dx

        y = torch.empty_like(x)
        softmax_forward[(len(x),)](x, y, x.shape[1], block(x))
        return y, backward

    return lambda x: Kernel.apply(forward, x)


def layer_norm(fault):
    """The faulty backward pass takes its means over the whole block."""

    def run(x, g):
        y, dx = torch.empty_like(x), torch.empty_like(x)
        norm[(len(x),)](x, g, y, dx, x.shape[1], block(x) if fault else x.shape[1], block(x))
        return y, dx

    return lambda x: Kernel.apply(lambda x: (run(x, x)[0], lambda g: run(x, g)[1]), x)


def cross_entropy(fault):
    """The faulty backward pass gives ignored rows a gradient."""

    def forward(x, labels):
        loss, dx = x.new_empty(len(x)), torch.empty_like(x)
        entropy[(len(x),)](x, labels.contiguous(), loss, dx, x.shape[1], not fault, block(x))
        return loss, lambda g: g[:, None] * dx

    return lambda x, labels: Kernel.apply(forward, x, labels)


def attention(fault):
    """The faulty backward pass leaves out a last block of keys that is not full."""

    def run(q, k, v, g):
        if not (q.shape[1] == k.shape[1] == block(q) <= 64 and k.shape == v.shape):
            raise ValueError("the width must be one power of two, up to 64")
        y, dq = torch.empty_like(q), torch.empty_like(q)
        reach = max(len(k) // 32, 1) * 32 if fault else len(k)
        k, v = (it.to(q.dtype).contiguous() for it in (k, v))
        attend[(triton.cdiv(len(q), 32),)](q, k, v, g, y, dq, len(q), len(k), reach, block(q), 32)
        return y, dq

    def forward(q, k, v):
        return run(q, k, v, q)[0], lambda g: run(q, k, v, g)[1]

    return lambda q, k, v: Kernel.apply(forward, q, k, v)
