"""A project's defaults for its checks, from `[tool.gradvet]` in the nearest pyproject.toml."""

import difflib
import functools
import sys
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# The options that are `None` unless they are given, so that a default can stand in for them.
_KEYS = ("budget", "isolate", "library_faults", "progress", "require", "rtol")


def with_defaults(**options: Any) -> dict[str, Any]:
    """`options`, with the project's default for each that is `None`."""
    folder = Path.cwd()
    files = (each / "pyproject.toml" for each in (folder, *folder.parents))
    nearest = next(filter(Path.is_file, files), None)
    table = _read(nearest, nearest.stat().st_mtime_ns) if nearest else {}
    return {name: table.get(name) if value is None else value for name, value in options.items()}


@functools.lru_cache(maxsize=8)
def _read(path: Path, _version: int) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}).get("gradvet", {})
    except ValueError as error:
        raise ValueError(f"cannot read gradvet's defaults from {path}: {error}") from error
    if not isinstance(table, dict):
        raise ValueError(f"`tool.gradvet` in {path} must be a table")
    table = {key.replace("-", "_"): value for key, value in table.items()}
    for key in table.keys() - _KEYS:
        (nearest,) = difflib.get_close_matches(key, _KEYS, 1, 0)
        raise ValueError(
            f"unknown key `{key}` in [tool.gradvet] of {path}; did you mean `{nearest}`?"
        )
    return table
