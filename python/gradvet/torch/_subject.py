"""A user's PyTorch function with its arguments, as the checker's `Function`."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._check import quiet
from gradvet._function import Function, Stack, first_sentence
from gradvet._native import Array, Raised, Unsupported
from gradvet._random_state import RandomState, Source, host_sources
from gradvet._tree import Tree
from gradvet.torch._accelerators import Rehearsal, require_alive, write_random_state
from gradvet.torch._controls import controls
from gradvet.torch._function import TorchFunction
from gradvet.torch._given import Given
from gradvet.torch._modes import Promotion, SteadyDraws
from gradvet.torch._modules import Modules
from gradvet.torch._script import Origin
from gradvet.torch._survey import Survey, survey
from gradvet.torch._tensors import to_tensor


@contextlib.contextmanager
def subject(call: Call, reference: Callable[..., Any] | None = None) -> Iterator["Subject"]:
    """The function to check. On leaving, modules, gradients and random state are as they were."""
    __tracebackhide__ = True
    with session() as undo:
        checked = Subject(call, Given(call), undo)
        if reference is not None:
            trusted = dataclasses.replace(call, fn=reference)
            checked.reference = Subject(trusted, checked.given, undo)
        with checked.without_recompiling():
            yield checked


@contextlib.contextmanager
def session() -> Iterator[contextlib.ExitStack]:
    """Turns autograd on, and gives a `Subject` the place to register what it must undo."""
    with torch.inference_mode(False), torch.enable_grad(), contextlib.ExitStack() as undo:
        yield undo


def _stance(
    stance: Literal["force_eager", "eager_on_recompile"],
) -> contextlib.AbstractContextManager[Any]:
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        scope: contextlib.AbstractContextManager[Any] = torch.compiler.set_stance(stance)
        return scope
    return contextlib.nullcontext()


class Subject(TorchFunction):
    """Calls the user's function on fresh tensors, modules and random state each time."""

    def __init__(self, call: Call, given: Given, undo: contextlib.ExitStack) -> None:
        __tracebackhide__ = True
        super().__init__(self._flat)
        self.given, self.inputs = given, given.inputs
        self.reference: Subject | None = None
        self.survey = Survey()
        self._lacking: dict[Stack, str | None] = {}
        self._call, self._identities = call, given.identities(call)
        self._reachable = list(call.reachable())
        self._modules = Modules()
        undo.callback(self._modules.restore)
        for value in self._reachable:
            if isinstance(value, nn.Module):
                self._modules.adopt(value)
        self._parameters = {
            i for identity, i in self._identities.items() if identity in self._modules
        }
        self._generators = _generators(self._reachable, given.tensors)
        self._random = RandomState([*host_sources(self._reachable), *self._generators])
        undo.callback(self._random.restore)
        self._in_place: set[int] = set()
        self._mutated: set[int] = set()
        self._always_tracked = self._draws = self._echoing = False
        self._promoted: set[torch.dtype] = set()
        self._rehearsal = Rehearsal()
        self._first_call()
        with quiet():
            self._look_around(undo)

    def _first_call(self) -> None:
        """Calls the function as the user would, so that its exception comes through."""
        __tracebackhide__ = True
        leaves = self.given.copies([tensor.requires_grad for tensor in self.given.tensors])
        with self._modules.adopting(), _stance("force_eager"):
            results = _outputs(self._result([leaf.clone() for leaf in leaves]))
        self._draws = any(source in self._generators for source in self._random.note_use())
        self._output_names = results.paths
        self._output_devices = [torch.as_tensor(leaf).device for leaf in results.leaves]
        devices = {*self._output_devices, *(tensor.device for tensor in self.given.tensors)}
        self._accelerators = [device for device in devices if device.type != "cpu"]
        self._only_device = devices.pop() if len(devices) == 1 else None
        self.outputs = [torch.as_tensor(leaf).detach() for leaf in results.leaves]

    def without_recompiling(self) -> contextlib.AbstractContextManager[Any]:
        """Runs compiled code eagerly on other sizes and dtypes than the given ones."""
        return _stance("eager_on_recompile")

    def _look_around(self, undo: contextlib.ExitStack) -> None:
        """Learns how the function must be called. This also compiles it, if it is compiled."""
        self._find_mutations()
        if self._accelerators:
            with contextlib.suppress(Exception), _stance("force_eager"), self._rehearsal:
                self._flat(self.given.copies(self.given.differentiable))
            self._rehearsal.on_valid_input = False
        xs = self.given.copies(self.given.differentiable)
        self.survey = survey(self._flat, xs, [x for x in xs if x.requires_grad])
        self.manner = self.survey.manner()
        if self.manner.reentrant:
            for tensor in [*self.survey.captured_leaves, *filter(torch.is_tensor, self._reachable)]:
                if tensor.is_leaf and tensor.requires_grad:
                    undo.callback(setattr, tensor, "grad", tensor.grad)
                    tensor.grad = None
        try:
            self.evaluate((), [given.array for given in self.inputs])
        except Exception:
            # It worked when it was tracked, so it takes derivatives itself.
            self._always_tracked = True

    def _find_mutations(self) -> None:
        """Finds the inputs that the function changes in a way that autograd records."""
        xs = [leaf.clone() for leaf in self.given.copies(self.given.differentiable)]
        before = [(x._version, x.grad_fn) for x in xs]
        with contextlib.suppress(Exception), _stance("force_eager"):
            ys = self._flat(xs)
            for index, (x, (version, node)) in enumerate(zip(xs, before, strict=True)):
                if x._version != version and x.grad_fn is not node:
                    returned = any(y is x for y in ys)
                    (self._in_place if returned else self._mutated).add(index)

    def _result(self, xs: Sequence[Tensor]) -> object:
        __tracebackhide__ = True
        if self._modules:
            stand_ins = {identity: xs[index] for identity, index in self._identities.items()}
            self._modules.install(stand_ins, _widest(self._widened(xs)))
        self._random.rewind()
        return self._call.run(self.given.arguments.rebuild(xs))

    def _flat(self, xs: Sequence[Tensor]) -> list[Tensor]:
        xs = list(xs)
        for index in self._parameters:
            # A module's code assumes the sizes that it was built with, and some kernels crash.
            if xs[index].shape != self.given.tensors[index].shape:
                raise Raised(f"`{self.given.names[index]}` is a parameter, and keeps its shape")
            # It also owns their memory, and may rely on their layout.
            if self.given.tensors[index].is_contiguous():
                xs[index] = xs[index].contiguous()
        for index, x in enumerate(xs):
            if self._always_tracked and self.given.differentiable[index] and not x.requires_grad:
                x = xs[index] = x.view_as(x).requires_grad_()
            # An in-place operator, which returns the input that it changed, gets a copy. Any
            # other change is for `purity` to see, and is kept from the other checks.
            if index in self._in_place or (index in self._mutated and not self._echoing):
                xs[index] = x.clone()
        result = self._result(xs)
        if isinstance(result, Tensor):
            return [result]
        return [y if isinstance(y, Tensor) else torch.tensor(y) for y in _outputs(result).leaves]

    def _widened(self, xs: Sequence[Tensor]) -> dict[torch.dtype, torch.dtype]:
        """The given dtype for each dtype that the checker has put in its place."""
        pairs = zip(xs, self.given.tensors, strict=False)
        return {x.dtype: given.dtype for x, given in pairs if x.dtype is not given.dtype}

    def run(self, stack: Stack, tensors: list[Tensor]) -> Sequence[Tensor]:
        self._echoing = len(stack) == 1 and stack[0].kind == "echoed"
        rehearsed = self._rehearsal.needed and not self._runs_compiled(tensors)
        if not (self._draws or self._promoted or rehearsed):
            return super().run(stack, tensors)
        widened = self._widened(tensors)
        widest = _widest(widened)
        with contextlib.ExitStack() as modes:
            if rehearsed:
                modes.enter_context(self._rehearsal)
            if self._draws:
                modes.enter_context(SteadyDraws(widened))
            if widest in self._promoted and widest is not None:
                modes.enter_context(Promotion(widest, filter(torch.is_tensor, self._reachable)))
            return super().run(stack, tensors)

    def _runs_compiled(self, tensors: Sequence[Tensor]) -> bool:
        """Whether the call is to run compiled code, which a dispatch mode would prevent."""
        pairs = zip(tensors, self.given.tensors, strict=False)
        return self.survey.uses("CompiledFunction") and all(
            (x.shape, x.dtype) == (given.shape, given.dtype) for x, given in pairs
        )

    def call(self, transforms: str, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        try:
            return super().call(transforms, inputs)
        except Exception:
            require_alive(self._accelerators, self.inputs, inputs)
            raise

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        if stack not in self._lacking:
            self._lacking[stack] = self.survey.lacking(stack)
        if lacking := self._lacking[stack]:
            raise Unsupported(lacking)
        try:
            return super().evaluate(stack, inputs)
        except RuntimeError as error:
            if not (self._try_promoting(inputs, error) or self._try_func(stack, error)):
                raise
        return super().evaluate(stack, inputs)

    def _try_func(self, stack: Stack, error: RuntimeError) -> bool:
        """Turns to `torch.func`, if PyTorch's own rule for softmax spoilt reverse over forward."""
        forward = any(transform.kind == "forward" for transform in stack)
        if self.manner.spoils_tangents or not (forward and "output 0 of Exp" in str(error)):
            return False
        self.manner = self.manner._replace(spoils_tangents=True)
        return True

    def _try_promoting(self, inputs: list[Array], error: RuntimeError) -> bool:
        """Starts to widen captured tensors, if they may be why widened inputs were refused."""
        widest = _widest(self._widened([to_tensor(a, torch.device("cpu")) for a in inputs]))
        if widest is None or widest in self._promoted or "type" not in str(error):
            return False
        ours = {id(tensor) for tensor in self.given.tensors}
        if all(id(tensor) in ours for tensor in filter(torch.is_tensor, self._reachable)):
            return False
        self._promoted.add(widest)
        return True

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        known = super().refusal(error, stack)
        # A function with no rule of its own for `vmap` has never claimed to support it.
        if known or self.survey.has_vmap_rule() or all(t.kind != "vmap" for t in stack):
            return known
        return f"PyTorch cannot batch this function: {first_sentence(error)}"

    def needs_grad_mode(self, stack: Stack) -> bool:
        return self._always_tracked or super().needs_grad_mode(stack)

    def devices(self, stack: Stack, count: int) -> Sequence[torch.device]:
        if self._only_device is not None:
            return [self._only_device] * count
        inputs = [tensor.device for tensor in self.given.tensors]
        outputs = self._output_devices
        for transform in stack:
            chosen = [inputs[index] for index in transform.wrt]
            seeded = [outputs[index] for index in transform.outputs]
            if transform.kind == "reverse":
                inputs, outputs = inputs + seeded, chosen
            elif transform.kind == "forward":
                inputs, outputs = inputs + chosen, seeded
            elif transform.kind == "reused":
                outputs = outputs + [inputs[transform.source]] * 2
        return inputs

    def output_name(self, index: int) -> str | None:
        return self._output_names[index] if index < len(self._output_names) else None

    def is_constant_output(self, index: int) -> bool:
        return index in self.survey.constant_outputs

    def controls(self) -> Sequence[Function]:
        return controls(self.survey.is_custom(1)) if self.survey.is_custom(0) else ()

    @property
    def origin(self) -> Origin:
        """What writes the script for a finding."""
        reference = self.reference._call.fn if self.reference else None
        copied = frozenset(self._in_place)
        return Origin(self._call, self.given, reference, self.manner, copied, self._draws)


def _outputs(result: object) -> Tree:
    return Tree([("output", result)], lambda y: isinstance(y, Tensor | np.ndarray | np.number))


def _widest(widened: Mapping[torch.dtype, torch.dtype]) -> torch.dtype | None:
    return max((dtype.to_real() for dtype in widened), key=lambda d: d.itemsize, default=None)


def _generators(objects: Sequence[object], tensors: Sequence[Tensor]) -> list[Source]:
    """PyTorch's generators: the CPU's, those of the tensors' devices, and those in `objects`."""
    own = [torch.default_generator, *(g for g in objects if isinstance(g, torch.Generator))]
    sources = [Source(g.get_state, g.set_state, _state_bytes) for g in own]
    for device in {tensor.device for tensor in tensors if tensor.device.type != "cpu"}:
        backend = torch.get_device_module(device)
        read = functools.partial(backend.get_rng_state, device)
        write = functools.partial(write_random_state, device)
        sources.append(Source(read, write, _state_bytes))
    return sources


def _state_bytes(state: Tensor) -> bytes:
    return state.numpy().tobytes()
