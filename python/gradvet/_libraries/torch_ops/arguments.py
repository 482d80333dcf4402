"""Arguments that PyTorch spells otherwise than a sample, which gives every one of them."""

from collections.abc import Mapping
from typing import Any

# These take "all axes" as an overload of its own, with no `dim`.
_WITHOUT_DIM = ("max", "min", "median", "prod", "squeeze")


def spelled(name: str, args: Mapping[str, Any]) -> Mapping[str, Any]:
    """The arguments to pass to the operator `name`. Those that are missing are left out."""
    if name in _WITHOUT_DIM and args["dim"] is None:
        return {"input": args["input"]}
    if name == "round" and args["decimals"] == 0:
        return {"input": args["input"]}
    if name == "roll" and args["dims"] is None:
        return {"input": args["input"], "shifts": args["shifts"]}
    if name == "logsumexp" and args["dim"] is None:
        return {**args, "dim": tuple(range(args["input"].ndim))}
    return args
