"""The dtypes in which JAX's functions run on the CPU: those of the catalog's entry, less these."""

_HALF = ("f16", "bf16")
_EXACT = ("i64", "i32", "i16", "i8", "u32", "u8", "bool")

_WITHOUT_HALF = """linalg.cholesky linalg.solve linalg.inv linalg.det linalg.slogdet linalg.qr
    linalg.svd linalg.eigh linalg.lstsq linalg.pinv matrix_exp fft.rfft complex"""

LACKS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_WITHOUT_HALF.split(), _HALF),
    **dict.fromkeys(("special.ndtr", "special.ndtri", "special.log_ndtr"), _HALF + _EXACT),
    **dict.fromkeys(("sign", "scatter_add", "index_add", "index_put"), ("bool",)),
    "sigmoid": _EXACT,
}
