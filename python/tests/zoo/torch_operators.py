"""Custom PyTorch operators. Each takes the name of a fault to plant, or `None`."""

import numpy as np
import torch
from torch.autograd import Function
from torch.autograd.function import once_differentiable


def rms_norm(fault=None):
    """Fused as a kernel would be: computed in f32, with the statistic saved for backward."""

    class RmsNorm(Function):
        @staticmethod
        def forward(ctx, x, weight):
            wide = x.to(torch.promote_types(x.dtype, torch.float32))
            rstd = torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)
            ctx.save_for_backward(x, weight, rstd)
            return (wide * rstd * weight).to(x.dtype)

        @staticmethod
        def backward(ctx, grad):
            x, weight, rstd = ctx.saved_tensors
            normed, scaled = x * rstd, grad.to(rstd.dtype) * weight
            count = x.shape[0 if fault == "axis" else -1]
            dx = rstd * (scaled - normed * (scaled * normed).sum(-1, keepdim=True) / count)
            rows = (grad * normed).reshape(-1, x.shape[-1])
            dweight = rows[-1] if fault == "last-row" else rows.sum(0)
            return dx.to(x.dtype), dweight.to(weight.dtype)

    if fault != "unmarked":
        RmsNorm.backward = staticmethod(once_differentiable(RmsNorm.backward))
    return RmsNorm.apply


def attention(fault=None):
    """Causal attention that recomputes its weights, and also returns the log-sum-exp."""

    def scores(q, k, causal=True):
        logits = q @ k.mT / q.shape[-1] ** 0.5
        future = torch.ones(logits.shape[-2:], dtype=torch.bool, device=logits.device).triu(1)
        return logits.masked_fill(future, -torch.inf) if causal else logits

    class Attention(Function):
        @staticmethod
        def forward(ctx, q, k, v):
            logits = scores(q, k)
            lse = logits.logsumexp(-1)
            ctx.save_for_backward(q, k, v)
            ctx.mark_non_differentiable(lse)
            return logits.softmax(-1) @ v, lse

        @staticmethod
        def backward(ctx, grad, _):
            q, k, v = ctx.saved_tensors
            p = scores(q, k, causal=fault != "mask").softmax(-1)
            dp = grad @ v.mT
            ds = p * (dp - (p * dp).sum(-1, keepdim=True))
            scale = q.shape[-1] ** -0.5
            return ds @ k * scale, ds.mT @ q * (1 if fault == "scale" else scale), p.mT @ grad

    return Attention.apply


def cross_entropy(fault=None):
    class CrossEntropy(Function):
        @staticmethod
        def forward(ctx, logits, target):
            ctx.save_for_backward(logits, target)
            return (logits.logsumexp(-1) - logits.gather(1, target[:, None])[:, 0]).mean()

        @staticmethod
        def backward(ctx, grad):
            logits, target = ctx.saved_tensors
            p = logits.softmax(-1)
            if fault == "overflow":
                p = logits.exp() / logits.exp().sum(-1, keepdim=True)
            dlogits = (p - torch.nn.functional.one_hot(target, p.shape[-1])) / len(target)
            return dlogits if fault == "cotangent" else dlogits * grad, None

    return CrossEntropy.apply


def numpy_sine(fault=None):
    class Sine(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return torch.as_tensor(np.sin(x.detach().numpy()))

        @staticmethod
        def backward(ctx, grad):
            x = ctx.saved_tensors[0].detach().numpy()
            grad = grad.detach().numpy()
            if fault == "strides":
                grad = grad.ravel(order="K").reshape(grad.shape)
            return torch.as_tensor(grad * np.cos(x) * (1.02 if fault == "factor" else 1))

    return Sine.apply


def narrow_silu(dtype, fault=None):
    """A kernel that takes one dtype only."""

    class Silu(Function):
        @staticmethod
        def forward(ctx, x):
            if x.dtype != dtype:
                raise TypeError(f"the kernel takes {dtype}")
            ctx.save_for_backward(x)
            return torch.nn.functional.silu(x.float()).to(dtype)

        @staticmethod
        @once_differentiable
        def backward(ctx, grad):
            x = ctx.saved_tensors[0].float()
            s = x.sigmoid()
            return (grad * (s if fault == "term" else s * (1 + x * (1 - s)))).to(dtype)

    return Silu.apply


def cube(fault=None, scale=1.0):
    class Cube(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return scale * x**3

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            x = x.detach() if fault == "detach" else x
            slope = (2 if fault == "factor" else 3) * scale * x * x
            if fault == "conjugate":
                return grad * slope
            return grad.mul_(slope) if fault == "in-place" else grad * slope.conj()

    return Cube.apply


def relu():
    class Relu(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.clamp(min=0)

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            return grad * (x > 0)

    return Relu.apply


def row_max(fault=None):
    class RowMax(Function):
        @staticmethod
        def forward(ctx, x):
            top = x.amax(-1, keepdim=True)
            ctx.save_for_backward((x == top).to(x.dtype))
            return top

        @staticmethod
        def backward(ctx, grad):
            (hits,) = ctx.saved_tensors
            return grad * (hits if fault == "ties" else hits / hits.sum(-1, keepdim=True))

    return RowMax.apply


def running_sum(fault=None):
    """A new-style function with its own `vmap` rule."""

    class RunningSum(Function):
        @staticmethod
        def forward(x):
            return x.cumsum(-1)

        @staticmethod
        def setup_context(ctx, inputs, output):
            pass

        @staticmethod
        def backward(ctx, grad):
            return grad.flip(-1).cumsum(-1).flip(-1)

        @staticmethod
        def vmap(info, in_dims, x):
            if fault == "vmap":
                return RunningSum.apply(x), in_dims[0]
            return RunningSum.apply(x.movedim(in_dims[0], 0)), 0

    return RunningSum.apply


def product(fault=None):
    """An old-style function with a forward-mode rule."""

    class Product(Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            ctx.save_for_forward(a, b)
            return a * b

        @staticmethod
        def backward(ctx, grad):
            a, b = ctx.saved_tensors
            return grad * b, grad * a

        @staticmethod
        def jvp(ctx, da, db):
            a, b = ctx.saved_tensors
            return da * b if fault == "jvp" else da * b + a * db

    return Product.apply


def softplus_operator(fault=None):
    """A `torch.library` operator."""

    @torch.library.custom_op(f"zoo::softplus_{fault}", mutates_args=())
    def softplus(x: torch.Tensor) -> torch.Tensor:
        return torch.logaddexp(x, torch.zeros_like(x))

    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * (-x if fault == "sign" else x).sigmoid()

    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    softplus.register_autograd(backward, setup_context=setup_context)
    return softplus


def dropout(fault=None):
    class Dropout(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.keep = torch.rand_like(x) > 0.3
            return x * ctx.keep / 0.7

        @staticmethod
        def backward(ctx, grad):
            return grad * (torch.rand_like(grad) > 0.3 if fault == "redraw" else ctx.keep) / 0.7

    return Dropout.apply
