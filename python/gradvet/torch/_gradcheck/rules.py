"""What PyTorch's checker demands besides a Jacobian that matches differences.

Each rule is tested by PyTorch's own code, in its order and its words: a second backward pass
repeats the first, gradients can be batched, a zero cotangent gives a zero gradient of the input's
layout, and undefined cotangents and tangents count as zeros. These take a few calls at any size.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.autograd.gradcheck import GradcheckError

from gradvet._function import describe
from gradvet.torch._gradcheck.request import Request

# `torch.autograd.gradcheck` as an attribute is the function, which hides this module.
_THEIRS: Any = importlib.import_module("torch.autograd.gradcheck")

_UNDEFINED = (
    "Expected backward function to handle undefined output grads, but it raised {}\nHandle "
    "`None`, or turn this check off with `check_undefined_grad=False`."
)

Checked = Callable[..., tuple[Tensor, ...]]
"""The function whose first derivative is checked: for `gradgradcheck`, the gradient."""


@dataclass(frozen=True)
class Rules:
    """The rules for one call."""

    request: Request
    fn: Checked
    inputs: tuple[Tensor, ...]
    reverse: bool
    """Whether the rules of reverse mode apply."""
    small: bool
    """Whether a whole Jacobian may be built."""
    double: bool
    """Whether every tensor is in double precision."""

    def first_broken(self) -> Exception | None:
        """The exception that PyTorch's checker would raise, if the Jacobian matched."""
        try:
            self._test_all()
        except Exception as error:
            return error
        return None

    def _test_all(self) -> None:
        flags, results = self.request.flags, self.fn(*self.inputs)
        outputs = tuple(y for y in results if y.requires_grad)
        # This splits complex numbers into parts, and tests undefined tangents.
        _THEIRS._gradcheck_real_imag(
            self._test_mode,
            self.fn,
            results,
            self.inputs,
            outputs,
            *(flags[name] for name in ("eps", "rtol", "atol", "check_grad_dtypes")),
            check_forward_ad=self.request.forward,
            check_backward_ad=self.reverse,
            nondet_tol=flags["nondet_tol"],
            check_undefined_grad=flags["check_undefined_grad"],
        )
        if flags.get("check_batched_forward_grad"):
            self._test_batching(_THEIRS._test_batched_grad_forward_ad, self.fn, self.inputs)
        if not self.reverse:
            return
        if flags["check_batched_grad"]:
            for index, y in enumerate(outputs):
                self._test_batching(_THEIRS._test_batched_grad, self.inputs, y, index)
        _THEIRS._test_backward_mul_by_grad_output(outputs, self.inputs, flags["masked"])
        if flags["check_undefined_grad"]:
            self._test_undefined_cotangents(outputs)

    def _test_mode(
        self,
        fn: Checked,
        results: tuple[Tensor, ...],
        inputs: Sequence[Tensor],
        outputs: tuple[Tensor, ...],
        *_tolerances: Any,
        use_forward_ad: bool = False,
        **_wording: Any,
    ) -> None:
        """Stands where PyTorch compares one mode with differences, and only runs that mode."""
        tracked = [x for x in inputs if x.requires_grad]
        vs, us, _ = _THEIRS._make_vectors(tracked, outputs, use_forward_ad=use_forward_ad)
        if use_forward_ad:
            dtypes = self.request.flags["check_grad_dtypes"]
            _THEIRS._get_analytical_jacobian_forward_ad(
                fn, inputs, results, all_u=us, check_grad_dtypes=dtypes
            )
        else:
            for y, v in zip(outputs, vs, strict=True):
                self._test_repeating(inputs, y, v)

    def _test_repeating(self, inputs: Sequence[Tensor], y: Tensor, v: Tensor) -> None:
        flags, test = self.request.flags, _THEIRS._check_analytical_jacobian_attributes
        try:
            test(inputs, y, 0.0, flags["check_grad_dtypes"], fast_mode=True, v=v.clone())
            return
        except GradcheckError:
            # Only a backward pass that varies at all is worth a pass for each row of the
            # Jacobian, whose entries are what `nondet_tol` bounds.
            fast = flags["fast_mode"] or not self.small
        test(inputs, y, flags["nondet_tol"], flags["check_grad_dtypes"], fast_mode=fast, v=v)

    def _test_undefined_cotangents(self, outputs: tuple[Tensor, ...]) -> None:
        try:
            _THEIRS._test_undefined_backward_mode(self.fn, outputs, self.inputs)
        except (GradcheckError, Warning):
            raise
        except Exception as error:
            # PyTorch explains only a `RuntimeError`, but `2 * None` is a `TypeError`.
            raise GradcheckError(_UNDEFINED.format(describe(error))) from error

    def _test_batching(self, test: Callable[..., bool], *arguments: Any) -> None:
        try:
            test(*arguments)
        except GradcheckError as error:
            # Without a cause it is a mismatch by a fixed tolerance, which suits only f64.
            if self.double or error.__cause__ is not None:
                raise
