//! Tensors with composable autodiff, vmap and tracing.
