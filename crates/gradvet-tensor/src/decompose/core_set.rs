//! The core set: what is left after lowering with the standard table.
//!
//! Every primitive of the engine is here, or stands for an operator that has a decomposition. The
//! `decomposition` check fails on one that is neither.

/// Names, separated by spaces, in the groups that the manual lists.
static GROUPS: &[&str] = &[
    // Arithmetic
    "abs add div floor floor_divide fmod maximum minimum mul neg pow remainder round sqrt sub",
    // Elementary functions
    "acos acosh asin asinh atan atan2 cos exp expm1 log log1p sin tanh",
    // Special functions
    "digamma erf erfc erfinv igamma igammac lgamma polygamma",
    "special.erfcx special.i0e special.i1e special.ndtri special.zeta",
    // Comparison and choice
    "eq le lt where",
    // Conversion
    "complex contiguous detach imag real to to_device",
    // Creation
    "iota rand size",
    // Shapes
    "cat diagonal expand permute reshape slice split",
    // Indexing
    "gather scatter scatter_add scatter_extreme",
    // Reductions and scans
    "amax cumprod cumsum logcumsumexp sum",
    // Sorting and searching
    "argsort nonzero repeat_positions searchsorted unique",
    // Products and transforms
    "convolution fourier matmul",
    // Linear algebra
    "linalg.cholesky linalg.det linalg.eigh linalg.pinv linalg.qr linalg.slogdet linalg.solve",
    "linalg.solve_triangular linalg.svd matrix_exp",
    // Pieces of other operators
    "check_divisor check_fractions clamp_max clamp_min complex_sinc log1p_exp normal_cdf",
    "scatter_predecessor trunc_divide wrap_index",
    // Pieces of derivative rules
    "cofactors convolution_input convolution_weight diagonal_backward gate if_positive",
    "linear_recurrence one_minus_square scaled_sech_squared share slice_backward unfold_backward",
    "erfcx_derivative i0e_derivative i1_derivative i1e_derivative igamma_derivative",
    "log_ndtr_derivative sinc_derivative zeta_derivative",
];

/// The names of the operators and primitives that a lowered graph is made of.
pub fn core_set() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|group| group.split(' '))
}

/// Whether `name` is in the [`core_set`]. A primitive's name may lack its operator's `special.`.
pub fn is_core(name: &str) -> bool {
    core_set().any(|core| core == name || core.strip_prefix("special.") == Some(name))
}
