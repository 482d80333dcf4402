"""A JAX model as the checker's `Step`."""
