"""Turns what a library returns into the outputs that the catalog describes."""

from typing import Any

from gradvet._libraries.catalog import Op


def as_list(result: Any) -> list[Any]:
    """One output or several, as a list."""
    return list(result) if isinstance(result, tuple | list) else [result]


def without_free_phase(op: Op, outputs: list[Any]) -> list[Any]:
    """Makes vectors unique that are so only up to a phase, as `gradvet_catalog::FreePhase` says."""
    if op.free_phase is None:
        return outputs
    columns, rows = op.free_phase
    assert columns is not None
    phases = outputs[columns][..., :1, :]
    outputs[columns] = outputs[columns] * phases.conj()
    if rows is not None:
        outputs[rows] = outputs[rows] * phases.mT
    return outputs
