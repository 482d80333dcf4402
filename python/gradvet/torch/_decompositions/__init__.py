"""The checks `trace`, `decomposition` and `dynamic-shapes`, on PyTorch."""
