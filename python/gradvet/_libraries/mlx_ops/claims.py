"""The dtypes in which MLX's functions run on the CPU: those of the catalog's entry, less these."""

_HALF = ("f16", "bf16")
_COMPLEX = ("complex64",)
_INTEGERS = ("i64", "i32", "i16", "i8", "u32", "u8")

_REAL = """conv1d conv2d conv3d conv_transpose1d conv_transpose2d expm1 sigmoid linalg.det
    linalg.slogdet"""
_FACTORS = "cholesky inv pinv qr solve solve_triangular"

LACKS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("addmm", "dot", "matmul", "mm"), _INTEGERS),
    **dict.fromkeys(_REAL.split(), _COMPLEX),
    **dict.fromkeys(("linalg.eigh", "linalg.svd"), _HALF),
    **{f"linalg.{name}": _HALF + _COMPLEX for name in _FACTORS.split()},
    "cholesky_inverse": _HALF + _COMPLEX,
}
