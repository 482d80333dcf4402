"""Names the tensors that a gradient flows to, and that are no inputs of the check."""

import re
from collections.abc import Iterable, Mapping

from torch import Tensor

from gradvet._function import Skipped
from gradvet.torch._holdings import Holdings, tensors_among
from gradvet.torch._survey import Graph

_CAPTURED = "it is captured, so it was held constant; pass it as an argument to check it"
_EARLIER = "it was computed before the call, so it was held constant"
_OTHER_ROUTE = (
    "the function also reaches it through {}, where gradvet cannot vary it; compute that inside "
    "the function"
)


def left_out(
    leaves: Iterable[Tensor], names: Mapping[int, str], holdings: Holdings
) -> list[Skipped]:
    """What to report of the user's tensors that are `leaves` of the graph of a call.

    `names` has the inputs that were meant to be replaced everywhere, by `id`.
    """
    paths = {id(t): path for path, t in tensors_among([*holdings.owned, *holdings.captured])}
    skipped = []
    for leaf in leaves:
        path = paths.get(id(leaf), f"a tensor of shape {tuple(leaf.shape)}")
        sources = [leaf] if leaf.is_leaf else Graph([leaf]).leaves()
        route = "an earlier result or a read-only holder" if leaf.is_leaf else f"`{path}`"
        inputs = [names[id(source)] for source in sources if id(source) in names]
        skipped += [Skipped(name, _OTHER_ROUTE.format(route), True) for name in inputs]
        if inputs:
            continue
        if not leaf.is_leaf:
            skipped.append(Skipped(path, _EARLIER, False))
        else:
            # One entry stands for a whole captured module.
            variable = re.split(r"[.\[]", path)[0] if id(leaf) in paths else path
            skipped.append(Skipped(variable, _CAPTURED, False))
    return sorted(set(skipped))
