"""Writes a user's call as the body of a script's function."""

from typing import TYPE_CHECKING

from gradvet._script.program import Code
from gradvet._script.writer import Writer

if TYPE_CHECKING:
    from gradvet._driver.subject import Subject


def body(checked: "Subject", writer: Writer, name: str) -> list[str] | None:
    """The lines of `f` or of `reference`."""
    subject = checked if name == "f" else checked.reference
    if subject is None:
        return None
    leaves, program, adapter = subject.leaves, writer.program, writer.adapter
    call, xs = leaves.call, [Code(f"xs[{at}]") for at in range(len(leaves.values))]
    scopes = []
    for module, places in leaves.modules:
        parts = [Code(program.named(module, "module")), {n: xs[at] for n, at in places.items()}]
        scopes.append(program.call(program.expression(adapter.using), parts))
    roots, count = leaves.arguments.rebuild(xs[: leaves.held.start]), len(call.args)
    args, kwargs = roots[:count], dict(zip(call.kwargs, roots[count:], strict=True))
    fn, *args = [call.around, call.fn, *args] if call.around else [call.fn, *args]
    line = f"output = {program.call(program.expression(fn), args, kwargs)}"
    return [
        *([f"{program.expression(adapter.seed)}(0)"] if subject.draws else []),
        f"with {', '.join(scopes)}: {line}" if scopes else line,
        f"return [{', '.join(subject.output_paths)}]",
    ]
