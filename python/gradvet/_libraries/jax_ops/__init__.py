"""How each operator of the catalog is called in JAX."""

from gradvet._libraries.jax_ops import elementwise, indexing, layers, linalg, reductions, shape

TABLE = {
    name: row
    for family in (elementwise, reductions, shape, indexing, linalg, layers)
    for name, row in family.TABLE.items()
}
