"""Turns what a library returns into the outputs that the catalog describes. Scripts copy these."""

from typing import Any


def as_list(result: Any) -> list[Any]:
    """One output or several, as a list."""
    return list(result) if isinstance(result, tuple | list) else [result]


def without_free_phase(outputs: list[Any], columns: int, rows: int | None) -> list[Any]:
    """Makes vectors unique that are so only up to a phase."""
    phases = outputs[columns][..., :1, :]
    outputs[columns] = outputs[columns] * phases.conj()
    if rows is not None:
        outputs[rows] = outputs[rows] * phases.mT
    return outputs
