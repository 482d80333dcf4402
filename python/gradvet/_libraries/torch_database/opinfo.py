"""The entries of `op_db`."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.testing._internal import common_methods_invocations as entries
from torch.testing._internal.common_utils import set_rng_seed

from gradvet._domains import within
from gradvet._libraries.calls import Form
from gradvet._libraries.outputs import as_list
from gradvet._libraries.supplying import FREE, Structure
from gradvet._libraries.torch_database.source import DTYPES, Draw, Source
from gradvet._libraries.torch_ops import destinations
from gradvet._random_state import RandomState
from gradvet.torch._generators import generators
from gradvet.torch._modes import tensors_in

_SECOND_ORDER = ("TestBwdGradients.test_fn_gradgrad", "TestFwdGradients.test_fn_fwgrad_bwgrad")
_FACTORISES = ("cholesky", "lu", "svd", "qr", "inverse", "logdet", "pca_", "ormqr", "triangular_")


def sources() -> list[Source]:
    """Those that differentiate."""
    # Each call that draws is seeded anyway, and this wrapper takes a millisecond to do it again.
    vars(entries)["wrapper_set_seed"] = lambda op, /, *args, **kwargs: op(*args, **kwargs)
    found = [Operator(info) for info in entries.op_db if info.supports_autograd]
    return [it for it in found if it.dtypes("cpu")[1]]


def _is_partial_view(x: Tensor) -> bool:
    """A copy of such a tensor lacks the memory around it, which `as_strided` may read."""
    return x.untyped_storage().nbytes() > x.nbytes


class Operator(Source):
    """An `OpInfo`."""

    flags: Mapping[str, Sequence[str]] = {
        "forward": ["supports_forward_ad"],
        **dict.fromkeys(
            ["second-order", "third-order"], ("supports_gradgrad", "supports_fwgrad_bwgrad")
        ),
        "batched": ["check_batched_grad", "check_batched_gradgrad", "check_batched_forward_grad"],
    }
    tests: Mapping[str, Sequence[str]] = {
        "reverse": ["TestBwdGradients.test_fn_grad"],
        "forward": ["TestFwdGradients.test_forward_mode_AD"],
        **dict.fromkeys(["second-order", "third-order"], _SECOND_ORDER),
        "batched": ["TestBwdGradients.test_fn_grad", *_SECOND_ORDER],
        "layout": ["TestCommon.test_noncontiguous_samples"],
        "variants": ["TestCommon.test_variant_consistency_eager", "TestCommon.test_out"],
    }

    def __init__(self, info: Any) -> None:
        super().__init__(info, ".".join(filter(None, [info.name, info.variant_test_name])))
        named = {
            ("method", info.name): info.method_variant,
            ("in-place", f"{info.name}_"): info.inplace_variant,
            ("operator", info.name): info.operator_variant,
            ("out", info.name): info.op if info.supports_out else None,
            **{("function", alias.name): alias.op for alias in info.aliases},
        }
        self._forms = {key: function for key, function in named.items() if function is not None}

    def forms(self) -> Sequence[Form]:
        return [Form(kind, name) for kind, name in self._forms]

    def dtypes(self, device: str) -> tuple[list[torch.dtype], list[torch.dtype]]:
        runs = [dtype for dtype in DTYPES if dtype in self.info.supported_dtypes(device)]
        return runs, [it for it in runs if it in self.info.supported_backward_dtypes(device)]

    def draws(self, device: str, dtype: torch.dtype, seed: int) -> Iterator[Draw]:
        set_rng_seed(seed % 2**32)
        options = {"set_seed": False} if seed else {}
        for sample in self.info.sample_inputs(device, dtype, requires_grad=True, **options):
            if "as_strided" in self.name and _is_partial_view(sample.input):
                continue
            positional = {f"arg{at}": it for at, it in enumerate(sample.args, 1)}
            args = {"input": sample.input, **positional, **sample.kwargs}
            yield Draw(args, functools.partial(self._call, sample))

    def _call(self, sample: Any, form: Form | None, args: Mapping[str, Any]) -> Any:
        values = list(args.values())
        count = 1 + len(sample.args)
        positional = values[:count]
        keywords = dict(zip(sample.kwargs, values[count:], strict=True))
        if form is not None and form.kind == "operator" and keywords:
            raise NotImplementedError("an operator sign takes no keyword")
        if "as_strided" in self.name:
            positional[0] = positional[0].contiguous()
        result = self.info.gradcheck_wrapper(self._function(form), *positional, **keywords)
        return sample.output_process_fn_grad(result)

    def _function(self, form: Form | None) -> Callable[..., Any]:
        plain: Callable[..., Any] = self.info.op
        function = plain if form is None else self._forms[form.kind, form.name]

        def in_place(receiver: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            receiver = receiver.clone()
            function(receiver, *args, **kwargs)
            return receiver

        def into(*args: Any, **kwargs: Any) -> Any:
            random = RandomState(generators([], tensors_in(args)))
            result = plain(*args, **kwargs)
            random.restore()
            out = destinations(as_list(result))
            written = out[0] if isinstance(result, Tensor) else type(result)(out)
            function(*args, **kwargs, out=out[0] if isinstance(result, Tensor) else tuple(out))
            return written

        return {"in-place": in_place, "out": into}.get(form.kind if form else "", function)

    def structure(self, path: str, tensor: Tensor) -> Structure:
        if self.name.startswith(("linalg.", *_FACTORISES)):
            return {"kind": "scalable"}
        low, high = getattr(self.info, "domain", (None, None)) if path == "input" else (None, None)
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        is_inside = tensor.is_floating_point() and bool(((low < tensor) & (tensor < high)).all())
        return within(low, high) if is_inside and (low, high) != (-math.inf, math.inf) else FREE

    def keeps_shape(self, path: str) -> bool:
        # These check no sizes: they are for PyTorch's own use.
        last = self.info.name.rpartition(".")[2]
        return (
            last.startswith(("_", "native_")) and not last.endswith("__")
        ) or "as_strided" in last
