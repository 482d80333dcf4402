"""Random calls, right and mutated, through PyTorch's `gradcheck` and through the drop-in."""
