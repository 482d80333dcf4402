"""PyTorch's opening words for a fault that gradvet found, since existing tests match them."""

from collections.abc import Mapping, Sequence
from typing import Any

from gradvet._arrays import to_numpy
from gradvet._function import parse_stack
from gradvet._native import Array


def headline(finding: Mapping[str, Any], inputs: Sequence[bool], outputs: Sequence[bool]) -> str:
    """`inputs` and `outputs` say which ones require a gradient, since PyTorch counts only those."""
    if finding["check"] == "batched":
        return "gradcheck or gradgradcheck failed while testing batched gradient computation."
    if not any(outputs):
        return "Numerical gradient for function expected to be zero"
    derivatives = [step for step in parse_stack(finding["transforms"]) if step.differentiates]
    forward = derivatives and derivatives[-1].kind == "forward"
    words = f"Jacobian {'computed with forward mode ' if forward else ''}mismatch"
    if not derivatives or finding["probe"] is None:
        return words
    direction, weights, *_ = finding["probe"]
    output = sum(outputs[: _first_used(derivatives[-1].outputs, weights)])
    position = sum(inputs[: _first_used(derivatives[-1].wrt, direction)])
    return f"{words} for output {output} with respect to input {position},"


def _first_used(indices: Sequence[int], parts: Sequence[Array]) -> int:
    pairs = zip(indices, parts, strict=True)
    return next((index for index, part in pairs if to_numpy(part).any()), indices[0])
