"""One of PyTorch's catalogs, as a library that supplies its own samples."""

import functools
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from gradvet._driver import Driver
from gradvet._flat import Flat
from gradvet._libraries.calls import Chain, Form, Implementation, Op, Step
from gradvet._libraries.supplying import FIXED, Entry, Supplied, stored_arguments, supplied
from gradvet._libraries.torch_database.source import Draw, Source
from gradvet._libraries.torch_operator import Operator, RecordedLibrary
from gradvet._native import Raised, Unsupported
from gradvet._random_state import RandomState
from gradvet._tree import Tree
from gradvet._warnings import quiet
from gradvet.torch._generators import generators
from gradvet.torch._tensors import DTYPES, NAMES, is_inexact, obstacle, to_strided_array

_MOST_ELEMENTS = 100_000

_WHICH = "sample"
"""The argument that says which of PyTorch's samples this is: its dtype, seed and position."""


class Database(RecordedLibrary):
    """Draws a sample again to call it, since its arguments may be any objects."""

    def __init__(self, driver: Driver, sources: Sequence[Source]) -> None:
        super().__init__(driver)
        self._sources = {source.name: source for source in sources}
        self._drawn = functools.lru_cache(8)(self._draw)

    @property
    def _kind(self) -> str:
        return torch.device(self.device or "cpu").type

    def entries(self) -> Sequence[Entry]:
        return [Entry(name, is_rationed=True) for name in self._sources]

    def implementations(self, op: Op) -> Sequence[Implementation]:
        source = self._sources[op.name]
        forward, backward = ([NAMES[it] for it in dtypes] for dtypes in source.dtypes(self._kind))
        return [Implementation(op.name, forward, backward, source.forms())]

    def exemption(self, name: str, dtype: str, check: str) -> str | None:
        return self._sources[name].exemption(self._kind, DTYPES[dtype], check)

    def _draw(self, name: str, dtype: str, seed: int) -> list["_Sample"]:
        source = self._sources[name]
        with quiet(), torch.enable_grad():
            draws = list(source.draws(self.device or "cpu", DTYPES[dtype], seed))
        return [_Sample(source, draw) for draw in draws]

    def samples(self, name: str, dtype: str, seed: int) -> Sequence[Supplied]:
        samples = enumerate(self._drawn(name, dtype, seed))
        return [it.supplied(f"{dtype} {seed} {at}") for at, it in samples if it.is_fit()]

    def _sample(self, step: Step) -> "_Sample":
        args = dict(step.sample.args)
        dtype, seed, at = args.pop(_WHICH)["str"].split()
        every = self._drawn(step.op.name, dtype, int(seed))
        # Another version of PyTorch may have it at another position.
        for sample in (*every[int(at) : int(at) + 1], *every):
            if sample.stored == args:
                return sample
        raise Unsupported("this version of PyTorch has no sample with these arguments")

    def callee(self, step: Step) -> Flat:
        return functools.partial(self._sample(step).outputs, step.variant.form)

    def function(self, chain: Chain) -> Operator:
        (step,) = chain.steps
        draws, constant_outputs = self._sample(step).traits
        function = Operator(self.callee(step), self.device, draws)
        function.constant_outputs = constant_outputs
        return function


def _is_plain(value: object) -> bool:
    return isinstance(value, Tensor) and obstacle(value) is None


def _opaque(_: str, value: object) -> Mapping[str, str]:
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout | torch.device | complex):
        return {"str": str(value)}
    return {"str": f"<{value.layout if isinstance(value, Tensor) else type(value).__name__}>"}


class _Sample:
    def __init__(self, source: Source, draw: Draw) -> None:
        self._source, self._draw = source, draw
        self._tree = Tree([*draw.args.items()], _is_plain)
        self.stored = stored_arguments(draw.args, _is_plain, _opaque)
        pairs = enumerate(zip(self._tree.paths, self._tree.leaves, strict=True))
        self._held = [(at, x.shape) for at, (path, x) in pairs if source.keeps_shape(path)]

    def is_fit(self) -> bool:
        return (
            len(self._tree.leaves) > 0
            and sum(map(torch.numel, self._tree.leaves)) <= _MOST_ELEMENTS
        )

    def supplied(self, which: str) -> Supplied:
        tensors = []
        for path, x in zip(self._tree.paths, self._tree.leaves, strict=True):
            structure = self._source.structure(path, x) if x.requires_grad else FIXED
            tensors.append((to_strided_array(x), x.requires_grad, structure))
        return supplied({**self.stored, _WHICH: {"str": which}}, tensors)

    def outputs(self, form: Form | None, xs: Sequence[Tensor]) -> list[Tensor]:
        for at, shape in self._held:
            if xs[at].shape != shape:
                raise Raised(f"`{self._tree.paths[at]}` keeps its shape")
        # A tensor without a gradient may be state, such as a running mean.
        pairs = zip(xs, self._tree.leaves, strict=True)
        xs = [x.clone() if is_inexact(x) and not given.requires_grad else x for x, given in pairs]
        args = dict(zip(self._draw.args, self._tree.rebuild(xs), strict=True))
        return Tree([("", self._draw.call(form, args))], torch.is_tensor).leaves

    @functools.cached_property
    def traits(self) -> tuple[bool, list[int]]:
        """Whether it draws random numbers, and the outputs that PyTorch marks as constants."""
        random = RandomState(generators([], self._tree.leaves))
        try:
            with torch.enable_grad():
                ys = self.outputs(None, [x.clone() for x in self._tree.leaves])
        except Exception:  # The checker's own call reports it.
            return False, []
        constant = [at for at, y in enumerate(ys) if not y.requires_grad]
        return bool(random.note_use()), constant if len(constant) < len(ys) else []
