"""Prints the table of the docs: gradvet beside a library's own checker, on its zoo.

cd python/tests && python -m zoo torch|jax [SEEDS]
"""

import importlib
import sys
import warnings

import numpy as np

import gradvet


def accepts(checker, *args, **options):
    try:
        return checker(*args, **options) is not False
    except Exception:
        return False


def torch_peers(case, args):
    import torch

    first = accepts(torch.autograd.gradcheck, case.fn, args)
    both = first and accepts(torch.autograd.gradgradcheck, case.fn, args)
    return {"`gradcheck`": first, "with `gradgradcheck`": both}


def jax_peers(case, args):
    from jax.test_util import check_grads

    floating = [arg for arg in args if arg.dtype.kind not in "iu"]

    def fn(*xs):
        return case.fn(*xs, *args[len(floating) :])

    return {
        f"`check_grads`, order {order}": accepts(check_grads, fn, floating, order, modes=["rev"])
        for order in (1, 2)
    }


def cell(case, accepted):
    mistakes = sum(ok != (case.fault is None) for ok in accepted)
    if not mistakes:
        return "caught" if case.fault else "passed"
    share = "" if mistakes == len(accepted) else f" {mistakes} of {len(accepted)}"
    return f"**{'missed' if case.fault else 'false alarm'}**{share}"


def main(library, seeds="5"):
    warnings.simplefilter("ignore")
    peers = {"torch": torch_peers, "jax": jax_peers}[library]
    for number, case in enumerate(importlib.import_module(f"zoo.{library}_cases").CASES):
        runs = []
        for seed in range(int(seeds)):
            np.random.seed(seed)
            if library == "torch":
                sys.modules["torch"].manual_seed(seed)
            args = case.arguments()
            runs.append(
                {"gradvet": gradvet.check(case.fn, *args, seed=seed).ok} | peers(case, args)
            )
        if number == 0:
            print("| Operator | " + " | ".join(runs[0]) + " |\n" + "|---" * 4 + "|")
        cells = [cell(case, [run[column] for run in runs]) for column in runs[0]]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
