"""Prints what a program may rely on in the `gradvet` package of a folder, one fact on a line.

A compatible package prints every line that an earlier version printed: a new optional parameter,
or a wider type for a parameter, only adds lines. `griffe check` would not compare the types.
"""

import sys
from collections.abc import Iterator

import griffe
from griffe import ParameterKind as Kind

Annotation = str | griffe.Expr | None

POSITIONAL = (Kind.positional_only, Kind.positional_or_keyword)
VARIADIC = {Kind.var_positional: "*", Kind.var_keyword: "**"}
MODULES = griffe.ModulesCollection()


def members(path: str, parent: griffe.Object) -> Iterator[str]:
    """The lines of a module's or a class's public members."""
    for name, member in parent.all_members.items():
        if is_public(name, member):
            yield from item(f"{path}.{name}", member)


def is_public(name: str, member: griffe.Object | griffe.Alias) -> bool:
    # Only the interpreter and pytest use these.
    if name in ("__all__", "__main__") or (name.startswith("pytest_") and not member.is_module):
        return False
    # A constructor that takes private fields is the package's own.
    if name == "__init__" and isinstance(member, griffe.Function):
        return not any(it.name.startswith("_") for it in member.parameters)
    return member.is_public or name == "__version__"


def item(path: str, member: griffe.Object | griffe.Alias) -> Iterator[str]:
    yield path
    if isinstance(member, griffe.Alias):
        if not member.target_path.startswith("gradvet."):
            yield f"{path} is {member.target_path}"
            return
        member = member.final_target

    if isinstance(member, griffe.Module):
        yield from members(path, member)
    elif isinstance(member, griffe.Class):
        yield from (f"{path} is a {text(base)}" for base in member.bases)
        if "NamedTuple" in map(text, member.bases):
            fields = (name for name, it in member.members.items() if it.is_attribute)
            yield f"{path} unpacks to {', '.join(fields)}"
        yield from members(path, member)
    elif isinstance(member, griffe.Function):
        yield from signature(path, member.parameters)
        yield f"{path} -> {text(member.returns)}"
    elif isinstance(member, griffe.Attribute) and member.annotation:
        yield f"{path}: {text(member.annotation)}"


def signature(path: str, parameters: griffe.Parameters) -> Iterator[str]:
    for index, parameter in enumerate(parameters):
        name = index if parameter.kind is Kind.positional_only else parameter.name
        label = f"{path}({VARIADIC.get(parameter.kind, name)})"
        if parameter.annotation:
            yield from (f"{label} takes {each}" for each in alternatives(parameter.annotation))
        if parameter.kind is Kind.positional_or_keyword:
            yield f"{label} is at position {index}"
        if parameter.kind not in VARIADIC and not parameter.required:
            yield f"{label} = {parameter.default}"

    # The shortest calls. A new required parameter removes these lines.
    positional = [it for it in parameters if it.kind in POSITIONAL]
    keywords = [f"{it.name}=" for it in parameters if it.kind is Kind.keyword_only and it.required]
    for count in range(sum(it.required for it in positional), len(positional) + 1):
        yield f"{path}({', '.join(['_'] * count + keywords)}) is a call"


def alternatives(annotation: Annotation) -> list[str]:
    """The members of a union."""
    annotation = expanded(annotation)
    if isinstance(annotation, griffe.ExprBinOp):
        return alternatives(annotation.left) + alternatives(annotation.right)
    return [text(annotation)]


def text(annotation: Annotation) -> str:
    annotation = expanded(annotation)
    if not isinstance(annotation, griffe.Expr) or isinstance(annotation, griffe.ExprName):
        return str(annotation)
    # `torch.Tensor` and `Tensor` are one type.
    if isinstance(annotation, griffe.ExprAttribute):
        return text(annotation.last)
    return "".join(map(text, annotation.iterate(flat=False)))


def expanded(annotation: Annotation) -> Annotation:
    """What a type alias of the package stands for, since its name may be private."""
    if isinstance(annotation, griffe.ExprName) and annotation.canonical_path.startswith("gradvet."):
        target = MODULES[annotation.canonical_path]
        if target.is_attribute and not isinstance(target.value, griffe.ExprCall):
            return expanded(target.value)
    return annotation


if __name__ == "__main__":
    package = griffe.load(
        "gradvet", search_paths=[sys.argv[1]], modules_collection=MODULES, allow_inspection=False
    )
    print(*item("gradvet", package), sep="\n")
