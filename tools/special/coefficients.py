"""Derives the constants of gradvet-special: `python tools/special/coefficients.py`."""

import subprocess
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from fit import Rational, Real, fit, half_line, interval
from mpmath import mp, mpf

FOLDER = Path(__file__).parents[2] / "crates/gradvet-special/src/coefficients"
HEADER = "//! {}\n//!\n//! Written by `tools/special/coefficients.py`; do not edit.\n\n"

# A fifth of the spacing of f64 above 1, so that rounding, not the fit, limits the result.
TARGET = 4e-17
FITTED_POLYGAMMA_ORDERS = 8
QUADRATURE_NODES = 32


def smallest_fit(function: Real, domain: Real, top: int, bottom: int) -> tuple[Rational, mpf]:
    """Raises the degrees from those given until the fit meets TARGET."""

    def value(x: mpf) -> mpf:
        with mp.workdps(40):
            return function(x)

    while True:
        rational, error = fit(value, domain, (top, bottom))
        if error <= TARGET:
            return rational, error
        top, bottom = top + 1, bottom + (bottom > 0)


def floats(values: Iterable[mpf]) -> str:
    return "[" + ", ".join(repr(float(v)) for v in values) + "]"


def double(value: mpf) -> str:
    return f"Quad({float(value)!r}, {float(value - float(value))!r})"


def constant(name: str, doc: str, kind: str, value: str) -> str:
    return f"/// {doc}\npub const {name}: {kind} = {value};\n"


def array(name: str, doc: str, values: list[mpf]) -> str:
    return constant(name, doc, f"[f64; {len(values)}]", floats(values))


def double_array(name: str, doc: str, values: list[mpf]) -> str:
    return constant(name, doc, f"[Quad; {len(values)}]", f"[{', '.join(map(double, values))}]")


def ratio(rational: Rational, top: int = 0, bottom: int = 0) -> str:
    """The Rust literal, padded with zeros to the given numbers of coefficients."""
    above = rational.numerator + [0] * (top - len(rational.numerator))
    below = rational.denominator + [0] * (bottom - len(rational.denominator))
    return f"Rational {{ numerator: {floats(above)}, denominator: {floats(below)} }}"


def fitted(name: str, doc: str, function: Real, domain: Real, top: int, bottom: int = 0) -> str:
    rational, error = smallest_fit(function, domain, top, bottom)
    doc = f"{doc} Relative error {float(error):.0e}."
    if not bottom:
        return array(name, doc, rational.numerator)
    kind = f"Rational<{len(rational.numerator)}, {len(rational.denominator)}>"
    return constant(name, doc, kind, ratio(rational))


def error_functions() -> Iterator[str]:
    def central(t: mpf) -> mpf:
        y = mp.sqrt(0.75 - t)
        return mp.erfinv(y) / y

    def tail(t: mpf) -> mpf:
        r = t + 1.375
        return mp.findroot(lambda x: mp.log(mp.erfc(x)) + r * r, r)

    yield "use crate::numeric::Rational;\n"
    yield fitted(
        "ERF",
        "erf(x) / x in x², for |x| ≤ 3/2.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z),
        interval(0, 2.25),
        14,
    )
    yield fitted(
        "ERFC_ROOT",
        "The 16th root of erfc(x) in x − 3/2, for 3/2 ≤ x ≤ 6.",
        lambda t: mp.root(mp.erfc(t + 1.5), 16),
        interval(0, 4.5),
        22,
    )
    yield fitted(
        "ERFCX", "erfcx(x), for x ≥ 0.", lambda x: mp.exp(x * x) * mp.erfc(x), half_line(3), 10, 11
    )
    yield fitted(
        "ERFINV", "erfinv(y) / y in 3/4 − y², for y² ≤ 3/4.", central, interval(0, 0.75), 8, 8
    )
    yield fitted(
        "ERFCINV",
        "erfcinv(exp(−r²)) in r − 11/8, for 1.4 ≤ r ≤ 27.5.",
        tail,
        lambda t: 1.4 * mpf(19.7) ** t - 1.375,
        11,
        10,
    )


def gamma_functions() -> Iterator[str]:
    root = mp.findroot(mp.digamma, 1.46)
    yield "use qd::Quad;\n\nuse crate::numeric::Rational;\n"
    yield constant("DIGAMMA_ROOT", "The positive root of digamma.", "Quad", double(root))
    yield constant("LN_SQRT_TAU", "ln √(2π).", "Quad", double(mp.log(2 * mp.pi) / 2))
    yield fitted(
        "DIGAMMA",
        "x ψ(x) / (x − root), for 0 ≤ x ≤ 10.",
        lambda x: x * mp.digamma(x) / (x - root),
        interval(0, 10),
        9,
        9,
    )
    yield fitted(
        "LGAMMA",
        "ln Γ(x) / ((x − 1)(x − 2)), for 1/2 ≤ x ≤ 10.",
        lambda x: mp.loggamma(x) / ((x - 1) * (x - 2)),
        interval(0.5, 10),
        11,
        11,
    )
    even = range(2, 42, 2)
    for name, doc, divisor, count in [
        ("DIGAMMA_SERIES", "B₂ₖ / 2k", lambda k: k, 16),
        ("STIRLING_SERIES", "B₂ₖ / (2k (2k − 1))", lambda k: k * (k - 1), 16),
        ("EULER_MACLAURIN", "B₂ₖ / (2k)!", mp.factorial, 20),
    ]:
        values = [mp.bernoulli(k) / divisor(k) for k in even[:count]]
        yield double_array(name, f"{doc}, from k = 1.", values)


def polygamma_functions() -> Iterator[str]:
    def scaled(n: int, x: mpf) -> mpf:
        return mp.psi(n, x) * x ** (n + 1)

    fits = [
        smallest_fit(partial(scaled, n), half_line(1 + n / 3), 9 + n * 3 // 4, 8 + n * 3 // 4)
        for n in range(1, FITTED_POLYGAMMA_ORDERS + 1)
    ]
    size = max(len(rational.denominator) for rational, _ in fits)
    worst = float(max(error for _, error in fits))
    yield "use crate::numeric::Rational;\n"
    yield f"/// One size for all orders.\npub type Fit = Rational<{size + 1}, {size}>;\n"
    yield constant(
        "POLYGAMMA",
        f"xⁿ⁺¹ ψₙ(x) from n = 1, for x ≥ 0. Relative error {worst:.0e}.",
        f"[Fit; {len(fits)}]",
        f"[{', '.join(ratio(rational, size + 1, size) for rational, _ in fits)}]",
    )


def bessel_functions() -> Iterator[str]:
    def near(n: int, z: mpf) -> mpf:
        return mp.besseli(n, mp.sqrt(z)) / mp.sqrt(z) ** n

    def far(n: int, t: mpf) -> mpf:
        return mp.besseli(n, 1 / t) * mp.exp(-1 / t) / mp.sqrt(t)

    for n, name in enumerate(["I₀(x)", "I₁(x) / x"]):
        doc = f"{name} in x², for |x| ≤ 10."
        yield fitted(f"I{n}_NEAR", doc, partial(near, n), interval(0, 100), 16)
    for n, name in enumerate(["I₀", "I₁"]):
        doc = f"√x exp(−x) {name}(x) in 1/x, for x ≥ 10."
        yield fitted(f"I{n}_FAR", doc, partial(far, n), interval(0, 0.1), 19)


@cache
def legendre_root(k: int) -> mpf:
    n = QUADRATURE_NODES
    guess = -mp.cospi((k + 0.75) / (n + 0.5))
    return mp.findroot(partial(mp.legendre, n), (guess, guess + 1e-6))


def elementary_functions() -> Iterator[str]:
    n = QUADRATURE_NODES
    ln2_high = mp.floor(mp.ln2 * 2**40) / 2**40
    roots = [legendre_root(k) for k in range(n)]
    weights = [(1 - x * x) / (n * mp.legendre(n - 1, x)) ** 2 for x in roots]
    yield "use qd::Quad;\n"
    yield array(
        "LN_2_PARTS",
        "ln 2 in two parts; the first times any exponent is exact.",
        [ln2_high, mp.ln2 - ln2_high],
    )
    yield fitted(
        "EXP_REMAINDER",
        "(exp(r) − 1 − r) / r², for |r| ≤ 1/2.",
        lambda r: mp.hyp1f1(1, 3, r) / 2,
        interval(-0.5, 0.5),
        11,
    )
    yield double_array(
        "ODD_RECIPROCALS", "1 / (2k + 3), from k = 0.", [1 / mpf(2 * k + 3) for k in range(21)]
    )
    for name, doc, first in [("COSINE", "(2k)!", 0), ("SINE", "(2k + 1)!", 1)]:
        values = [(-1) ** k / mp.factorial(2 * k + first) for k in range(15)]
        yield double_array(name, f"(−1)ᵏ / {doc}, from k = 0.", values)
    yield array("GAUSS_NODES", "Gauss–Legendre nodes on [0, 1].", [(1 + x) / 2 for x in roots])
    yield array("GAUSS_WEIGHTS", "Gauss–Legendre weights on [0, 1].", weights)


def main() -> None:
    mp.dps = 150
    for name, purpose, items in [
        ("elementary", "Series for elementary functions, and a quadrature.", elementary_functions),
        ("erf", "Fits to the error functions and their inverses.", error_functions),
        ("gamma", "Fits and asymptotic series for ln Γ and digamma.", gamma_functions),
        ("polygamma", "Fits to the polygamma functions of low order.", polygamma_functions),
        ("bessel", "Fits to the modified Bessel functions.", bessel_functions),
    ]:
        path = FOLDER / f"{name}.rs"
        path.write_text(HEADER.format(purpose) + "\n".join(items()))
        subprocess.run(["rustfmt", "--edition", "2024", path], check=True)


if __name__ == "__main__":
    main()
