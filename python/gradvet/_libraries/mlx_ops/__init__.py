"""How each operator of the catalog is called in MLX."""

from gradvet._libraries.mlx_ops import arrays, elementwise, layers

TABLE = {**elementwise.TABLE, **arrays.TABLE, **layers.TABLE}
