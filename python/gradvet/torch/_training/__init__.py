"""A PyTorch model as the checker's `Step`."""
