"""Names the parts of a model, and takes one out to be checked alone."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from gradvet._call import Call
from gradvet._training.step import Place
from gradvet._tree import Tree
from gradvet.torch._session import Autocast
from gradvet.torch._training.calls import Site, operator_of
from gradvet.torch._training.cuts import Cut
from gradvet.torch._training.operators import Choices
from gradvet.torch._training.passage import Checkpoint, Watch

_REENTRANT = "A reentrant checkpoint with no input that requires a gradient"


def _callable(site: Site) -> int | None:
    return site.number if site.parent else None


def of_call(site: Site, choices: Choices, draws_anywhere: bool) -> Place:
    """The place of a call. Its backward pass may draw what its forward pass drew."""
    drawn: list[list[Tensor]] = [[], []]
    for (number, is_backward, *_), values in choices.items():  # type: ignore[misc]
        drawn[is_backward] += [values] * (number == site.number)  # type: ignore[has-type]
    before, after = drawn
    is_new = (not any(a.shape == b.shape and torch.equal(a, b) for b in before) for a in after)
    draws = any(is_new) if after else draws_anywhere and site.is_function and not choices
    return Place(site.location(), _callable(site), None, draws)


def of_cut(cut: Cut) -> Place:
    """The place of a `detach` or a `no_grad`."""
    location = cut.site.location(f"{cut.how} at {cut.source}")
    return Place(location, _callable(cut.site), f"`{cut.how}`")


def of_shortcut(shortcut: Site | Checkpoint, draws: bool) -> Place:
    """The place of a checkpoint, or of the first call under the compiler."""
    if isinstance(shortcut, Site):
        site = shortcut
        while site.parent and not _is_compiled(site.callee):
            site = site.parent
        site = site if site.parent else shortcut
        return Place(site.location("torch.compile"), _callable(site), None, draws)
    site = shortcut.called[0] if len(shortcut.called) == 1 else shortcut.site
    cut = _REENTRANT if shortcut.is_cut else None
    return Place(site.location("checkpoint"), _callable(shortcut.site), cut, draws)


def _is_compiled(callee: Any) -> bool:
    held = vars(callee) if isinstance(callee, nn.Module) else {}
    return "_orig_mod" in held.get("_modules", ()) or held.get("_compiled_call_impl") is not None


class Reached(BaseException):
    """Ends a forward pass at the call that was wanted."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.call, self.autocast = call, Autocast()


def stopping_at(wanted: Site) -> Watch:
    """Raises `Reached`, with copies of the arguments that `wanted` gets."""

    def watch(site: Site, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if site is not wanted:
            return
        tree = Tree([("", args), ("", kwargs)], torch.is_tensor)
        with _disable_current_modes():
            copies = {id(x): x.detach().requires_grad_(x.requires_grad) for x in tree.leaves}
        args, kwargs = tree.rebuild([copies[id(x)] for x in tree.leaves])
        if site.is_function and (operator := operator_of(site.callee)):
            raise Reached(Call(operator, args[:-1], args[-1].keyword_only_args))
        raise Reached(Call(site.callee.apply if site.is_function else site.callee, args, kwargs))

    return watch
