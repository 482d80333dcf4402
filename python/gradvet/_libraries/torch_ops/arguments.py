"""Arguments that PyTorch spells otherwise than a sample, which gives every one of them."""

from collections.abc import Mapping
from typing import Any

import torch

from gradvet._native import Unsupported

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
    if name == "stft" and 0 in args["input"].stride():
        # Elements that share memory are meant to share their gradient, as in `as_strided`.
        return {**args, "input": args["input"].contiguous()}
    if "enable_gqa" in args and torch.__version__ < "2.5":
        if args["enable_gqa"]:
            raise Unsupported("PyTorch has grouped-query attention from 2.5 on")
        return {key: value for key, value in args.items() if key != "enable_gqa"}
    return args
