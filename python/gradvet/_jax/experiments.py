"""Ways to watch a JAX function, and to run it without some of its operators or cuts."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Literal

from gradvet._call import Around, Call
from gradvet._jax.kinds import is_floating
from gradvet._jax.subject import subject
from gradvet._jax.training.rewriting import Bypassing, Rewriter, bind, body_of, equations, has_rule
from gradvet._jax.training.rules import is_jaxs, origin_of, rule_of
from gradvet._report import Finding


def _around(rewriter: Rewriter) -> Around:
    def staged(x: Any) -> Any:
        # JAX 0.4 strips the tangent from an outer tracer, and leaves no `stop_gradient` to undo.
        return jnp.copy(x) if isinstance(x, jax.core.Tracer) else x

    def rewritten(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            return fn(*map(staged, args), **kwargs)

        program, shapes = jax.make_jaxpr(run, return_shape=True)()
        return jax.tree.unflatten(jax.tree.structure(shapes), rewriter.run(program, []))

    return rewritten


def _operator(equation: Any) -> str | None:
    """The name of what `equation` applies, if that is JAX's own and holds no code of the user's."""
    body = body_of(equation)
    if body is None:
        name = str(equation.primitive.name)
        has_code = any(callable(it) or "Jaxpr" in repr(type(it)) for it in equation.params.values())
        is_plain = not has_code and name not in ("cond", "stop_gradient")
        return f"jax.lax.{name}" if is_plain else None
    name, source = origin_of(equation)
    is_own = is_jaxs(source) and not any(map(rule_of, equations(body)))
    return f"JAX's {name}" if is_own else None


def _place(equation: Any) -> str | None:
    rule = rule_of(equation) if equation.primitive.name == "stop_gradient" else None
    return rule and f"stop_gradient at {rule.source}"


class _Keeping(Rewriter):
    """Keeps every derivative rule."""

    def apply(self, equation: Any, xs: list[Any]) -> list[Any]:
        if has_rule(equation) or _operator(equation):
            return bind(equation, xs, dict(equation.params))
        return super().apply(equation, xs)


class _Recording(_Keeping):
    def __init__(self) -> None:
        self.operators: dict[Hashable, tuple[str, Call]] = {}
        self.cuts: dict[str | None, None] = {}

    def apply(self, equation: Any, xs: list[Any]) -> list[Any]:
        self.cuts[_place(equation)] = None
        name, pairs = _operator(equation), enumerate(zip(equation.invars, xs, strict=True))
        moving = [at for at, (atom, x) in pairs if not isinstance(atom, Literal) and is_floating(x)]

        def alone(*moved: Any) -> list[Any]:
            given = dict(zip(moving, moved, strict=True))
            arguments = [given.get(at, x) for at, x in enumerate(xs)]
            return bind(equation, arguments, dict(equation.params))

        if name and moving and not any(isinstance(x, jax.core.Tracer) for x in xs):
            key = name, *map(jnp.shape, xs)
            self.operators[key] = name, Call(alone, [jnp.asarray(xs[at]) for at in moving], {})
        return super().apply(equation, xs)


def _recorded(call: Call, finding: Finding) -> _Recording:
    recording = _Recording()
    watched = dataclasses.replace(call, around=_around(recording))
    # Not every function can be traced, and the inputs of a batched call may not fit it.
    with contextlib.suppress(Exception), subject(watched) as function:
        recording.operators, function.eager = {}, True
        arrays = [array for _, array, _ in finding._fields["inputs"]]
        function.evaluate((), arrays[: len(function.inputs)])
    return recording


def operators(call: Call, finding: Finding) -> list[tuple[str, Call]]:
    """Each operator that runs at the inputs of `finding`, with its arguments."""
    every = _recorded(call, finding).operators.values()
    # Each takes a compilation to check, and a function of many primitives is the likelier.
    return sorted(every, key=lambda it: it[0].startswith("jax.lax."))


def cuts(call: Call, finding: Finding) -> list[str]:
    """The places where the gradient is stopped."""
    return list(filter(None, _recorded(call, finding).cuts))


def uncut(places: Collection[str]) -> Around:
    """Lets the gradient through at these places."""
    return _around(Bypassing(lambda equation: _place(equation) in places))


class _Without(_Keeping):
    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def apply(self, equation: Any, xs: list[Any]) -> list[Any]:
        if _operator(equation) not in self._names:
            return super().apply(equation, xs)
        reals = [x for x in map(jnp.asarray, xs) if jnp.issubdtype(x.dtype, jnp.floating)]

        def stand_in(y: jax.Array) -> jax.Array:
            if not jnp.issubdtype(y.dtype, jnp.floating):
                return y
            terms = (x.reshape(y.shape) if x.size == y.size else x.mean() for x in reals if x.size)
            return sum((jnp.tanh(term).astype(y.dtype) for term in terms), jnp.zeros_like(y))

        return list(map(stand_in, super().apply(equation, jax.lax.stop_gradient(xs))))


def without(names: Collection[str]) -> Around:
    """Puts a simple smooth function of the same inputs in the place of these operators."""
    return _around(_Without(names))
