"""The dtypes in which PyTorch's CPU kernels run: those of the catalog's entry, less these.

`u32` is never claimed: PyTorch documents only limited support for it.
"""

from gradvet._libraries.calls import Op

_WITHOUT_HALF = """quantile cdist cholesky_inverse cholesky_solve stft
    linalg.cholesky linalg.solve linalg.solve_triangular linalg.inv linalg.det linalg.slogdet
    linalg.qr linalg.svd linalg.eigh linalg.lstsq linalg.pinv
    special.zeta special.erfcx special.ndtri special.log_ndtr
    fft.fft fft.ifft fft.rfft fft.irfft fft.fftn"""

_LACKS = {
    **dict.fromkeys(_WITHOUT_HALF.split(), ("f16", "bf16")),
    "complex": ("bf16",),
    "mvlgamma": ("bool",),
    "one_hot": ("i32", "i16", "i8", "u8"),
}


def dtypes(op: Op) -> list[str]:
    """The dtypes that `op` runs in. It has a gradient in each that is floating or complex."""
    return [dtype for dtype in op.dtypes if dtype not in ("u32", *_LACKS.get(op.name, ()))]
