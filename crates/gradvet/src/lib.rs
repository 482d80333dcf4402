//! Catches silently wrong gradients, with a tensor engine as the reference.
