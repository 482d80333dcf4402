"""The dtypes in which MLX's functions run on the CPU: those of the catalog's entry, less these."""

LACKS: dict[str, tuple[str, ...]] = {}
