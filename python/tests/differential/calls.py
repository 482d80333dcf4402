"""Draws a call of `gradcheck` or `gradgradcheck`, and a mutation for it."""

import random
from dataclasses import dataclass

import torch

from differential.functions import FUNCTIONS, HOLOMORPHIC
from differential.mutations import KINDS, Mutation, Ruled

DTYPES = {
    torch.float64: 82,
    torch.complex128: 8,
    torch.float32: 8,
    torch.float16: 1,
    torch.bfloat16: 1,
}
SPECIAL_VALUES = [0.0, 1.0, torch.nan, torch.inf, -torch.inf]
# The size of a fault, in units of the tolerance.
MARGINS = [0.1, 0.7, 1.3, 1.3, 2, 5, 30, 1000]


@dataclass(frozen=True)
class Call:
    """A right call. `mutation` makes its twin."""

    seed: str
    checker: str
    function: str
    dtype: torch.dtype
    shapes: list
    magnitude: float
    special: float | None
    """The value of the first input's first element."""
    arrangement: str
    flags: dict
    mutation: Mutation
    place: str
    """Where the fault lies: in the derivative of the "output" or "input", or in a "hook"."""

    def run(self, library, mutated):
        """Makes the call with `library`'s checker, on new tensors with the same values."""
        torch.manual_seed(random.Random(self.seed).getrandbits(32))
        inputs = [self._tensor(shape, index) for index, shape in enumerate(self.shapes)]
        fn = FUNCTIONS[self.function][0]
        if mutated and self.place == "hook":
            inputs[0].register_hook(lambda g: g if g is None else g * (1 + self.mutation.relative))
        elif mutated:
            fn = self._mutated(fn)
        if self.arrangement == "twice":
            inputs, fn = [inputs[0], *inputs], _averaging(fn)
        elif self.arrangement == "other arguments":
            inputs, fn = [*inputs, "mean", None, 3], _ignoring(fn, 3)
        return getattr(library, self.checker)(fn, tuple(inputs), **self.flags)

    def _tensor(self, shape, index):
        x = torch.randn(shape, dtype=self.dtype) * self.magnitude
        if index == 0 and self.special is not None:
            x[0, 0] = self.special
        if index == 0 and self.arrangement == "transposed":
            x = x.mT.contiguous().mT
        return x.requires_grad_(index == 0 or self.arrangement != "constant input")

    def _mutated(self, fn):
        def in_the_second_derivative(x, *rest):
            return fn(Ruled.apply(x, self.mutation, torch.clone), *rest)

        def at_the_input(x, *rest):
            return fn(self.mutation(x, x), *rest)

        def at_the_output(x, *rest):
            ys = fn(x, *rest)
            first, *others = ys if isinstance(ys, tuple) else (ys,)
            return self.mutation(first, x), *others

        if self.checker == "gradgradcheck":
            return in_the_second_derivative
        return at_the_input if self.place == "input" else at_the_output


def _averaging(fn):
    return lambda a, b, *rest: fn(0.25 * a + 0.75 * b, *rest)


def _ignoring(fn, count):
    return lambda *arguments: fn(*arguments[:-count])


def draw(seed):
    """The call for `seed`, a string."""
    rng = random.Random(seed)
    (dtype,) = rng.choices(list(DTYPES), list(DTYPES.values()))
    function = rng.choice(list(HOLOMORPHIC if dtype.is_complex else FUNCTIONS))
    checker = "gradgradcheck" if rng.random() < 0.2 else "gradcheck"
    flags = _flags(rng, checker, dtype)
    large = checker == "gradcheck" and rng.random() < 0.05
    size = (rng.randint(4, 8), rng.randint(8, 16)) if large else rng.choices([1, 2, 3, 4], k=2)
    forward = flags.get("check_forward_ad") or flags.get("check_fwd_over_rev")
    mutation = Mutation(
        kind=rng.choice(KINDS),
        modes=rng.choice(["reverse", "forward", "both"]) if forward else "reverse",
        relative=rng.choice([-1, 1]) * rng.choice(MARGINS) * (flags.get("rtol", 1e-3) or 1e-5),
        absolute=rng.choice([-1, 1]) * rng.choice(MARGINS) * (flags.get("atol", 1e-5) or 1e-7),
        row=rng.random(),
        column=rng.random(),
    )
    arrangements = ["transposed", "twice", "other arguments", "constant input"]
    return Call(
        seed,
        checker,
        function,
        dtype,
        shapes=FUNCTIONS[function][1](*size),
        magnitude=1.0 if rng.random() < 0.6 else 10.0 ** rng.randint(-4, 4),
        special=rng.choice(SPECIAL_VALUES) if rng.random() < 0.1 else None,
        arrangement=rng.choice(arrangements) if rng.random() < 0.3 else "plain",
        flags=flags,
        mutation=mutation,
        place=rng.choices(["output", "input", "hook"], [12, 7, 1])[0],
    )


def _flags(rng, checker, dtype):
    forward, reverse = ("check_forward_ad", "check_backward_ad")
    if checker == "gradgradcheck":
        forward, reverse = ("check_fwd_over_rev", "check_rev_over_rev")
    choices = [
        (0.25, "fast_mode", [True]),
        (0.3, forward, [True]),
        (0.15, "check_batched_grad", [True]),
        (0.1, "check_undefined_grad", [False]),
        (0.05, "check_grad_dtypes", [True]),
        (0.1, "nondet_tol", [1e-12, 1e-8, 1e-5]),
        (0.25, "atol", [0, 1e-9, 1e-7, 1e-3, 0.1]),
        (0.25, "rtol", [0, 1e-7, 1e-5, 1e-2, 0.1]),
        (0.15, "eps", [1e-8, 1e-7, 1e-5, 1e-4, 1e-3]),
    ]
    flags = {name: rng.choice(values) for chance, name, values in choices if rng.random() < chance}
    if dtype.to_real() is not torch.float64 and rng.random() < 0.8:
        # What people pass to get a narrow dtype through PyTorch's checker.
        flags |= {"eps": 1e-3 if dtype is torch.float32 else 0.1, "atol": 1e-2, "rtol": 1e-2}
    if checker == "gradgradcheck":
        flags["gen_non_contig_grad_outputs"] = rng.random() < 0.2
    elif forward in flags:
        flags["check_batched_forward_grad"] = rng.random() < 0.3
    if forward in flags and rng.random() < 0.2:
        flags |= {reverse: False, "check_batched_grad": False, "check_undefined_grad": False}
    return flags
