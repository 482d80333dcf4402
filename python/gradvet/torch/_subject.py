"""A user's PyTorch function with its arguments, as the checker's `Function`."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gradvet._call import Call
from gradvet._function import EAGER, Compiler, Function, Stack, compiles, first_sentence
from gradvet._native import Array, Raised, Unsupported
from gradvet._random_state import RandomState, host_sources
from gradvet._warnings import quiet
from gradvet.torch import _compiler
from gradvet.torch._accelerators import Rehearsal, require_alive
from gradvet.torch._compilation import Compilation
from gradvet.torch._controls import controls
from gradvet.torch._function import TorchFunction
from gradvet.torch._generators import generators
from gradvet.torch._given import Given
from gradvet.torch._holdings import Holdings, hooks_of
from gradvet.torch._lazy import initialise, is_lazy
from gradvet.torch._left_out import left_out
from gradvet.torch._modes import Promotion, SteadyDraws
from gradvet.torch._origin import Origin
from gradvet.torch._refusals import misses_graph
from gradvet.torch._results import Results, tensors_of
from gradvet.torch._script_steps import dressed
from gradvet.torch._session import Autocast, session
from gradvet.torch._stages import COMPILERS, OWN
from gradvet.torch._state import State, protect_gradient
from gradvet.torch._survey import Graph, Survey, survey
from gradvet.torch._tensors import DTYPES
from gradvet.torch._traits import Traits
from gradvet.torch._transforms import Flat, uses_functorch
from gradvet.torch._triton import watching_interpreter


@contextlib.contextmanager
def subject(call: Call, reference: Callable[..., Any] | None = None) -> Iterator["Subject"]:
    """The function to check. On leaving, modules, gradients and random state are as they were."""
    __tracebackhide__ = True
    with session() as undo:
        if is_lazy(call):
            initialise(call, undo)
        checked = Subject(call, Given(call), undo)
        if checked.makes_parameters:
            initialise(call, undo)
            checked = Subject(call, Given(call), undo)
        if reference is not None:
            trusted = dataclasses.replace(call, fn=reference)
            checked.reference = Subject(trusted, checked.given, undo)
        with checked.without_recompiling():
            yield checked


class Subject(TorchFunction):
    """Calls the user's function on fresh tensors, modules and random state each time."""

    def __init__(self, call: Call, given: Given, undo: contextlib.ExitStack) -> None:
        __tracebackhide__ = True
        super().__init__(self._flat)
        self.given, self.inputs = given, given.inputs
        self.reference: Subject | None = None
        self.survey, self._traits = Survey(), Traits()
        self.skipped = list(given.skipped)
        self._call, self._undo = call, undo
        self._compilation, self._autocast = Compilation(self._traits, given), Autocast()
        self._lacking: dict[Stack, str | None] = {}
        self._in_place: set[int] = set()
        self._mutated: set[int] = set()
        self._always_tracked = self._echoing = False
        self._promoted: set[torch.dtype] = set()
        self._rehearsal = Rehearsal()
        self._take_stock()
        with self._autocast.scope(False), watching_interpreter(self.skipped):
            with quiet():
                self._probe()
            self._first_call()
            with quiet():
                self._look_around()
        ways = [way for ways in COMPILERS.values() for way in ways]
        self.compilers = [Compiler([OWN], is_own=True)] * self._traits.compiled + ways
        # A reference may share modules with the function, and must find them as they were.
        self._state.snapshot.restore()

    def _take_stock(self, modules: Collection[nn.Module] = ()) -> None:
        """Remembers all that the function can reach, and these other modules that it calls."""
        self._holdings = Holdings(self._call, modules)
        self._identities = self.given.identities(self._call, self._holdings.modules())
        self._held = set(self._identities.values())
        self._state = State(self._holdings, self._identities, set(map(id, self.given.tensors)))
        self._state.protect(self._undo)
        self._is_bare = self._state.is_empty() and all(map(_is_bare, self.given.tensors))
        """Whether the function takes plain tensors, and has no state to put back."""
        objects = self._holdings.objects()
        self._generators = generators(objects, self.given.tensors)
        self._random = RandomState([*host_sources(objects), *self._generators])
        self._undo.callback(self._random.restore)

    def _probe(self) -> None:
        """Watches one eager call, for its traits, its modules and the inputs that it changes."""
        was_loaded = _compiler.is_loaded()
        xs = [leaf.clone() for leaf in self.given.copies(self.given.differentiable)]
        before = [(x._version, x.grad_fn) for x in xs]
        self._probed = Results(None)
        # What raises here raises again in the first call, where the user sees it.
        with (
            self._state.meeting_modules() as modules,
            contextlib.suppress(Exception),
            _compiler.stance("force_eager"),
            self._traits,
        ):
            self._probed = Results(self._prepared_result(xs))
        ys = self._probed.tensors
        for index, (x, (version, node)) in enumerate(zip(xs, before, strict=True)):
            is_state = index in self.given.held and not self.given.tensors[index].requires_grad
            if x._version != version and is_state:
                # An object may update its state, as a module updates its buffers.
                self._in_place.add(index)
            elif x._version != version and x.grad_fn is not node:
                returned = any(y is x or (y._base is x and y.is_set_to(x)) for y in ys)
                (self._in_place if returned else self._mutated).add(index)
        if modules:
            self._state.snapshot.restore()
            self._random.restore()
            self._take_stock([*self._holdings.modules(), *modules])
        if _compiler.is_loaded() and not was_loaded:
            # The function imported the compiler, so there was no way to keep it eager.
            self._probe()

    def _first_call(self) -> None:
        """Calls the function as the user would, so that its exception comes through."""
        __tracebackhide__ = True
        leaves = self.given.copies([tensor.requires_grad for tensor in self.given.tensors])
        xs = [leaf.clone() for leaf in leaves]
        with self._compilation.avoided("force_eager"):
            results = Results(self._result(xs))
        used = self._random.note_use()
        self._traits.draws = any(source in self._generators for source in used)
        self._first_leaves = set(Graph(results.tensors).leaves())
        known = {*leaves, *self._state.originals, *self.given.tensors}
        made = {leaf for leaf in self._first_leaves - known if isinstance(leaf, nn.Parameter)}
        passed = {id(value) for _, value in self._call.contents()} if made else set()
        self.makes_parameters = any(id(leaf) in passed for leaf in made)
        """Whether the call gave a module a parameter that it did not have."""
        # Only the probe was sure to track gradients, and so to show which results carry one.
        self.skipped += self._probed.skipped() or results.skipped()
        del self._probed
        self._output_names, self._outputs_in_objects = results.paths, results.in_objects
        self._output_devices = [y.device for y in results.tensors]
        devices = {*self._output_devices, *(tensor.device for tensor in self.given.tensors)}
        self._accelerators = [device for device in devices if device.type != "cpu"]
        self._only_device = devices.pop() if len(devices) == 1 else None
        self.outputs = [y.detach() for y in results.tensors]

    def without_recompiling(self) -> contextlib.AbstractContextManager[Any]:
        """Runs compiled code eagerly on other sizes and dtypes than the given ones."""
        return self._compilation.avoided("eager_on_recompile")

    def _look_around(self) -> None:
        """Learns how the function must be called. This also compiles it, if it is compiled."""
        self._always_tracked = self._traits.differentiates
        if self._accelerators and not self._traits.control_flow:
            with contextlib.suppress(Exception), _compiler.stance("force_eager"), self._rehearsal:
                self._flat(self.given.copies(self.given.differentiable))
            self._rehearsal.on_valid_input = False
        with self._compilation.running() if self._traits.compiled else contextlib.nullcontext():
            xs = self.given.copies(self.given.differentiable)
            self.survey = survey(self._flat, xs, self._meet_leaves)
        self.manner = self.survey.manner()
        del self._first_leaves
        try:
            self.evaluate((), [given.array for given in self.inputs])
        except Exception:
            # It worked when it was tracked, so it relies on having a graph.
            self._always_tracked = True

    def _meet_leaves(self, leaves: list[Tensor]) -> None:
        """Protects and reports the user's tensors that get a gradient, and are no inputs."""
        # A leaf that only one call has is one that the function makes for itself.
        captured = [leaf for leaf in leaves if leaf in self._first_leaves]
        for leaf in captured:
            protect_gradient(leaf, self._undo)
        copied = [self._state.originals[leaf] for leaf in leaves if leaf in self._state.originals]
        names = {identity: self.given.names[i] for identity, i in self._identities.items()}
        unreported = [t for t in (*captured, *copied) if id(t) not in self.given.unchecked]
        self.skipped += left_out(unreported, names, self._holdings)

    def _result(self, xs: Sequence[Tensor], run: Callable[[Any], Any] | None = None) -> object:
        __tracebackhide__ = True
        stand_ins = xs if self._is_bare else self._dressed(xs)
        self._random.rewind()
        try:
            with self._autocast.scope(True):
                return (run or self._call.run)(self.given.arguments.rebuild(stand_ins))
        finally:
            torch.set_anomaly_enabled(False)

    def _dressed(self, xs: Sequence[Tensor]) -> list[Tensor]:
        """`xs` as the user's tensors, and in their places in modules and objects."""
        pairs = zip(xs, self.given.tensors, strict=False)
        stand_ins = [dressed(x, type(given), {}, hooks_of(given)) for x, given in pairs]
        held = {identity: stand_ins[index] for identity, index in self._identities.items()}
        self._state.install(held, _widest(self._widened([x.dtype for x in xs])))
        # Only now do the attributes hold this call's tensors.
        for x, given in zip(stand_ins, self.given.tensors, strict=True):
            vars(x).update(vars(given))
        return stand_ins

    def _prepared_result(self, xs: Sequence[Tensor], run: Any = None) -> object:
        return self._result([self._prepared(index, x) for index, x in enumerate(xs)], run)

    def _flat(self, xs: Sequence[Tensor], run: Any = None) -> list[Tensor]:
        return tensors_of(self._prepared_result(xs, run))

    def flat_at(self, stage: str) -> Flat:
        if stage == EAGER and (self._traits.draws or self._traits.control_flow):
            raise Unsupported("the function draws random numbers, or does not run uncompiled")
        return functools.partial(self._flat, run=self.staged(self._call.run, stage))

    def _prepared(self, index: int, x: Tensor) -> Tensor:
        """The input `x` in the form in which the function gets it."""
        given = self.given.tensors[index]
        if index in self._held:
            # An object's code assumes the sizes that it was built with, and some kernels crash.
            if x.shape != given.shape:
                raise Raised(f"`{self.given.names[index]}` is a parameter, and keeps its shape")
            # It also owns their memory, and may rely on their layout.
            if given.is_contiguous():
                x = x.contiguous()
        x = self._compilation.arranged(x, given)
        if not x.requires_grad and self._is_tracked(index):
            x = x.view_as(x).requires_grad_()
        # An in-place operator, which returns the input that it changed, gets a copy. Any other
        # change is for `purity` to see, and is kept from the other checks.
        if index in self._in_place or (index in self._mutated and not self._echoing):
            x = x.clone()
        return x

    def _is_tracked(self, index: int) -> bool:
        """Whether an input must require a gradient even in a call that does not ask for it."""
        if not (self.given.differentiable[index] and torch.is_grad_enabled()):
            return False
        if torch._C._are_functorch_transforms_active():
            return False
        # Compiled code is made for one set of such inputs. A reentrant checkpoint with none gives
        # its parameters no gradient, which is a fault only if the user's own call is like that.
        checkpointed = self.manner.reentrant and self.given.tensors[index].requires_grad
        return self._always_tracked or self._compilation.is_running or checkpointed

    def _widened(self, dtypes: Sequence[torch.dtype]) -> dict[torch.dtype, torch.dtype]:
        """The given dtype for each dtype that the checker has put in its place."""
        pairs = zip(dtypes, self.given.tensors, strict=False)
        return {dtype: given.dtype for dtype, given in pairs if dtype is not given.dtype}

    def _modes(self, xs: Sequence[Tensor]) -> contextlib.AbstractContextManager[object]:
        """The dispatch modes under which an eager call runs."""
        if not (
            self._traits.compiled or self._traits.draws or self._rehearsal.needed or self._promoted
        ):
            return contextlib.nullcontext()
        widened = self._widened([x.dtype for x in xs])
        modes, widest = contextlib.ExitStack(), _widest(widened)
        if self._traits.compiled:
            modes.enter_context(_compiler.stance("force_eager"))
        if self._rehearsal.needed:
            modes.enter_context(self._rehearsal)
        if self._traits.draws:
            modes.enter_context(SteadyDraws(widened))
        if widest in self._promoted and widest is not None:
            modes.enter_context(Promotion(widest, self._state.captured))
        return modes

    def run(self, stack: Stack, tensors: list[Tensor]) -> Sequence[Tensor]:
        self._echoing = len(stack) == 1 and stack[0].kind == "echoed"
        staged = compiles(stack)
        compiled = self._compilation.staged() if staged else self._compilation.scope(stack, tensors)
        with self._autocast.scope(False), compiled or self._modes(tensors):
            return super().run(stack, tensors)

    def call(self, transforms: str, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        try:
            return super().call(transforms, inputs)
        except Exception:
            require_alive(self._accelerators, self.inputs, inputs)
            raise

    def evaluate(self, stack: Stack, inputs: list[Array]) -> tuple[list[Array], list[str]]:
        if stack not in self._lacking:
            # A checkpoint would recompute the first call with the second one's parameter.
            if any(it.kind == "again" and it.source in self._held for it in stack):
                raise Unsupported("a parameter is the same in every call of one graph")
            lacking = self._traits.lacking(stack, self.manner) or self.survey.lacking(stack)
            self._lacking[stack] = lacking
        if lacking := self._lacking[stack]:
            raise Unsupported(lacking)
        try:
            return super().evaluate(stack, inputs)
        except (RuntimeError, ValueError) as error:
            if not (self._try_promoting(inputs, error) or self._try_func(stack, error)):
                raise
        return self.evaluate(stack, inputs)

    def _try_func(self, stack: Stack, error: Exception) -> bool:
        """Turns to `torch.func`, if PyTorch's own rule for softmax spoilt reverse over forward."""
        forward = any(transform.kind == "forward" for transform in stack)
        if self.manner.spoils_tangents or not (forward and "output 0 of Exp" in str(error)):
            return False
        self.manner = self.manner._replace(spoils_tangents=True)
        self._lacking.clear()
        return True

    def _try_promoting(self, inputs: list[Array], error: Exception) -> bool:
        """Starts to widen captured tensors, if they may be why widened inputs were refused."""
        widest = _widest(self._widened([DTYPES[array.dtype] for array in inputs]))
        if widest is None or widest in self._promoted or "type" not in str(error):
            return False
        self._promoted.add(widest)
        return bool(self._state.captured)

    def refusal(self, error: Exception, stack: Stack) -> str | None:
        known = super().refusal(error, stack)
        if self._always_tracked and misses_graph(error) and uses_functorch(stack, self.manner):
            return f"`torch.func` hides the graph that this function uses: {first_sentence(error)}"
        return known or self.survey.cannot_batch(error, stack)

    def needs_grad_mode(self, stack: Stack) -> bool:
        # The graphs with and without tracking are compiled apart, and need not draw alike.
        one_graph = self._compilation.is_running and self._traits.draws
        return self._always_tracked or one_graph or super().needs_grad_mode(stack)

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
            elif transform.kind == "again":
                outputs = outputs * 2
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
        return Origin(
            self._call,
            self.given,
            self.reference._call.fn if self.reference else None,
            self.manner,
            copied=frozenset(self._in_place),
            draws=self._traits.draws,
            in_objects=self._outputs_in_objects,
            autocast=self._autocast.regions,
            snapshot=self._state.snapshot,
        )


def _is_bare(tensor: Tensor) -> bool:
    return type(tensor) is Tensor and not vars(tensor) and not hooks_of(tensor)


def _widest(widened: Mapping[torch.dtype, torch.dtype]) -> torch.dtype | None:
    return max((dtype.to_real() for dtype in widened), key=lambda d: d.itemsize, default=None)
