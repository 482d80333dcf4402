"""`trace`: a traced graph replays to the eager result, and an alias leaves no trace of itself."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from gradvet._function import Input, describe, first_sentence
from gradvet.torch._decompositions.calls import Counterpart, untracked_outputs
from gradvet.torch._decompositions.outcome import Outcome
from gradvet.torch._tensors import to_tensor
from gradvet.torch._transforms import Flat

READS_DATA = re.compile(r"get value out of a tracing tensor|data-dependent|_local_scalar_dense")


def tracked_tensors(inputs: Sequence[Input]) -> list[Tensor]:
    """Fresh tensors, of which the differentiable ones require a gradient."""
    return [
        to_tensor(i.array, torch.device("cpu")).requires_grad_(i.differentiable) for i in inputs
    ]


class Replay:
    """Runs a function through its graph, which is traced once for each set of shapes and dtypes."""

    def __init__(self, flat: Flat, inputs: Sequence[Input]) -> None:
        self._flat, self._tracked = flat, [given.differentiable for given in inputs]
        self._graphs: dict[object, Any] = {}

    def graph(self, xs: Sequence[Tensor]) -> Any:
        """The graph for tensors like `xs`."""
        key = tuple((x.dtype, x.shape, x.stride()) for x in xs)
        if key not in self._graphs:
            pairs = zip(xs, self._tracked, strict=True)
            examples = [x.detach().requires_grad_(tracked) for x, tracked in pairs]
            with torch.enable_grad():
                self._graphs[key] = make_fx(lambda ts: list(self._flat(ts)))(examples)
        return self._graphs[key]

    def __call__(self, xs: Sequence[Tensor]) -> Sequence[Tensor]:
        return list(self.graph(xs)(list(xs)))

    def operators(self, xs: Sequence[Tensor]) -> set[str]:
        """The names of the operators in the graph, but for those that only make a constant."""
        targets = (node.target for node in self.graph(xs).graph.nodes if node.all_input_nodes)
        return {str(op.overloadpacket) for op in targets if isinstance(op, torch._ops.OpOverload)}


def check_replay(
    outcome: Outcome, name: str, flat: Flat, inputs: Sequence[Input], required: bool = False
) -> set[str] | None:
    """Compares the graph of `flat` with `flat`, and returns the operators in it.

    A function that reads its data cannot be traced. That is a fault if tracing is `required`.
    """
    xs, replay = tracked_tensors(inputs), Replay(flat, inputs)
    constant = untracked_outputs(flat, xs)
    try:
        operators = replay.operators(xs)
    except Exception as error:
        if READS_DATA.search(str(error)) and not required:
            outcome.note(f"{name} reads its data, so it cannot be traced: {first_sentence(error)}.")
        else:
            outcome.fault("error", f"{name} cannot be traced.\n{describe(error)}")
        return None
    heading = f"The graph of {name} does not replay to the eager result."
    outcome.compare(heading, Counterpart(replay, constant), Counterpart(flat, constant), inputs)
    return operators


def check_aliases(
    outcome: Outcome, canonical: set[str], aliases: Mapping[str, Flat], inputs: Sequence[Input]
) -> None:
    """Each alias must replay too, and leave no operator in its graph but the `canonical` ones."""
    for name, flat in aliases.items():
        try:
            flat(tracked_tensors(inputs))
        except Exception as error:
            outcome.note(f"The alias {name} does not take the call: {first_sentence(error)}.")
            continue
        surviving = (check_replay(outcome, name, flat, inputs) or set()) - canonical
        if surviving:
            outcome.fault(
                "fail",
                f"The alias {name} survives in the graph, as {', '.join(sorted(surviving))}; "
                f"the operator itself leaves {', '.join(sorted(canonical)) or 'nothing'}.",
                "Register the alias as CompositeImplicitAutograd, so that tracing sees through it.",
            )
