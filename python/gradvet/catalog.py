"""Describe an operator once, and get every check of the suite.

    OPS = Catalog("torch")
    OPS.add(swish, samples=lambda make: [(make(3, 4), 1.5)])
    OPS.implement("softmax", fused_softmax)

Run it with `gradvet suite my_module:OPS`, or in pytest with `test_ops = suite_tests(OPS)`.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from gradvet._domains import Domain, meaning
from gradvet.adapter import Adapter

__all__ = ["Alias", "Arguments", "Catalog", "Make"]

Arguments = Sequence[Any] | Mapping[str, Any]
"""The arguments of one call: a tuple by position, or a dict by name."""

_FLOATS = ("float64", "float32")


class Make(Protocol):
    """Makes a seeded random array of the library, by default in the dtype under test."""

    def __call__(
        self, *shape: int, low: float = -2.0, high: float = 2.0, dtype: str | None = None
    ) -> Any:
        """Its values are uniform in `[low, high)`, and whole numbers for an integer `dtype`."""


@dataclass(frozen=True)
class Alias:
    """Another way to call an operator."""

    function: Callable[..., Any]
    order: Sequence[str] | None = None
    """The operator's parameters, in the order in which this function takes them, if it differs."""


@dataclass(frozen=True)
class _Description:
    function: Callable[..., Any]
    dtypes: Sequence[str]
    samples: Callable[[Make], Iterable[Arguments]] | None = None
    """`None` for one of gradvet's entries."""
    domain: Mapping[str, Domain] = field(default_factory=dict)
    constant: Sequence[str] = ()
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    reference: Callable[..., Any] | None = None
    errors: Callable[[Make], Mapping[str, Arguments]] | None = None
    without_batched_grad: str | None = None
    without_batched_gradgrad: str | None = None


class Catalog:
    """The operators of one project.

    Args:
        adapter: Their library, such as "torch" or "jax", or its adapter.
        version: The project's version, for reports.
    """

    def __init__(self, adapter: Adapter[Any] | str, *, version: str = "") -> None:
        self._adapter, self._version = adapter, version
        self._descriptions: dict[str, _Description] = {}
        self._home = inspect.stack(0)[1].frame.f_globals

    def add(
        self,
        function: Callable[..., Any],
        *,
        samples: Callable[[Make], Iterable[Arguments]],
        name: str | None = None,
        dtypes: Sequence[str] = _FLOATS,
        domain: Mapping[str, Domain] | None = None,
        constant: Sequence[str] = (),
        aliases: Mapping[str, Alias | Callable[..., Any]] | None = None,
        reference: Callable[..., Any] | None = None,
        errors: Callable[[Make], Mapping[str, Arguments]] | None = None,
        without_batched_grad: str | None = None,
        without_batched_gradgrad: str | None = None,
    ) -> None:
        """Describes one operator.

        Args:
            function: It returns one array or several.
            samples: Gives valid calls. They may hold arrays, numbers, strings, `None`, slices and
                tuples of those.
            name: What results call it. By default, the function's name.
            dtypes: Those in which it runs, by NumPy's names.
            domain: As for `gradvet.check`, by the names of its parameters.
            constant: The parameters that get no gradient.
            aliases: Other functions that must agree with it, by name.
            reference: A trusted function with the same parameters.
            errors: Gives calls that must raise, each by what is wrong with it.
            without_batched_grad: Why its backward pass takes no batch of cotangents.
            without_batched_gradgrad: The same for its second derivative.
        """
        name = name or getattr(getattr(function, "__self__", None), "__name__", None)
        name = name or str(getattr(function, "__name__", ""))
        others = {
            k: it if isinstance(it, Alias) else Alias(it) for k, it in (aliases or {}).items()
        }
        parts = {"samples": samples, "reference": reference or id, "errors": errors or id}
        for part, value in (parts | {k: it.function for k, it in others.items()}).items():
            _require_callable(name, part, value)
        for parameter, wanted in (domain or {}).items():
            meaning(parameter, wanted)
        flags = without_batched_grad, without_batched_gradgrad
        if not all(flag is None or isinstance(flag, str) for flag in flags):
            raise TypeError(f"the entry `{name}` must give a reason to turn a batched check off")
        held = [constant] if isinstance(constant, str) else constant
        described = samples, domain or {}, held, others, reference, errors, *flags
        self._file(name, _Description(function, dtypes, *described))

    def implement(
        self, name: str, function: Callable[..., Any], *, dtypes: Sequence[str] = _FLOATS
    ) -> None:
        """Tests `function` on the samples of gradvet's entry `name`, against gradvet's engine.

        It takes the arguments that `gradvet list` shows, and raises `NotImplementedError` for an
        option that it lacks.
        """
        self._file(name, _Description(function, dtypes))

    def _file(self, name: str, description: _Description) -> None:
        from gradvet._arrays import DTYPE_NAMES

        _require_callable(name, "function", description.function)
        if not name.replace(".", "_").isidentifier() or name in self._descriptions:
            raise ValueError(f'the entry `{name}` needs a `name` of its own, such as "my_op"')
        if not description.dtypes or not {*description.dtypes} <= DTYPE_NAMES.keys():
            raise ValueError(
                f"the `dtypes` of the entry `{name}` must list some of {', '.join(DTYPE_NAMES)}, "
                f"but they are {description.dtypes!r}"
            )
        self._descriptions[name] = description

    def _location(self) -> str:
        """The name by which `gradvet suite` finds it."""
        names = (name for name, value in self._home.items() if value is self)
        return f"{self._home['__name__']}:{next(names, 'catalog')}"


def _require_callable(name: str, part: str, value: object) -> None:
    if not callable(value):
        kind = type(value).__name__
        raise TypeError(f"`{part}` of the entry `{name}` must be callable, but it is a {kind}")
