"""Reference values from mpmath, at a precision that is raised until the answer stops changing."""

from collections.abc import Callable

from mpmath import mp, mpf

Function = Callable[..., mpf]


def hurwitz(s: mpf, q: mpf) -> mpf:
    """ζ(s, q). mpmath's own has an absolute tolerance, and takes time in proportion to s or −q."""
    if q < 0:
        # At half-integers the direct sum cancels by more digits than any working precision has.
        if q > -40 and mp.frac(q) != 0.5:
            steps = int(mp.ceil(-q))
            return mp.fsum((q + k) ** -int(s) for k in range(steps)) + hurwitz(s, q + steps)
        part, sign = mp.frac(q), (-1) ** int(s)
        return hurwitz(s, part) + sign * hurwitz(s, 1 - part) - sign * hurwitz(s, 1 - q)
    if s > 20 and s * mp.log(1 + 200 / q, 2) > mp.prec + 20:
        return mp.fsum((q + k) ** -s for k in range(200))
    if s == int(s):
        return abs(mp.psi(int(s) - 1, q)) / mp.factorial(s - 1)
    with mp.extraprec(max(0, int(s * mp.log(q, 2)))):
        return mp.zeta(s, q)


def polygamma(n: mpf, x: mpf) -> mpf:
    if n == 0:
        return mp.digamma(x)
    if n <= 200 and x > 0:
        return mp.psi(int(n), x)
    return (-1) ** (int(n) + 1) * mp.factorial(n) * hurwitz(n + 1, x)


def lgamma(x: mpf) -> mpf:
    return mp.loggamma(x).real


def erfc(x: mpf) -> mpf:
    return mp.erfc(x) if x < 1e100 else erfcx(x) * mp.exp(-x * x)


def erfcx(x: mpf) -> mpf:
    if x > 1e6:
        return mp.hyp2f0(0.5, 1, -1 / (x * x)) / (x * mp.sqrt(mp.pi))
    return mp.exp(x * x) * mp.erfc(x)


def ndtr(x: mpf) -> mpf:
    return erfc(-x / mp.sqrt(2)) / 2


def ndtri(p: mpf) -> mpf:
    if p > 1e-5:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda x: mp.log(ndtr(x) / p), -mp.sqrt(-2 * mp.log(p)))


def gamma_tail(a: mpf, x: mpf) -> mpf:
    """The integral of the gamma density from x, away from its peak. For large a."""
    with mp.extraprec(int(mp.log(a, 2)) + 10):
        width = x / (abs(x - a) + mp.sqrt(a)) * (1 if x >= a else -1)
        at_x = mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))

    def relative(t: mpf) -> mpf:
        with mp.extraprec(int(mp.log(a, 2))):
            return mp.exp((a - 1) * mp.log1p(t * width / x) - t * width)

    return at_x * abs(width) * mp.quad(relative, [0, 4, 16, 90], method="gauss-legendre")


def igamma(a: mpf, x: mpf) -> mpf:
    if a > 1e4:
        return gamma_tail(a, x) if x < a else 1 - gamma_tail(a, x)
    return mp.gammainc(a, 0, x, regularized=True) if x < a + 1 else 1 - igammac(a, x)


def igammac(a: mpf, x: mpf) -> mpf:
    if a > 1e4:
        return gamma_tail(a, x) if x >= a else 1 - gamma_tail(a, x)
    if x >= a + 1 and a < 100:
        return mp.gammainc(a, x, mp.inf, regularized=True)
    # The complement loses as many bits as it has leading zeros.
    lost = (x - a - a * mp.log(x / a)) / mp.ln2 if x > a else 0
    if lost > 1e4:
        return mpf(0)
    with mp.extraprec(int(lost + abs(mp.log(a, 2))) + 20):
        series = mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return 1 - mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * series


def mvlgamma(p: mpf, x: mpf) -> mpf:
    return p * (p - 1) / 4 * mp.log(mp.pi) + mp.fsum(lgamma(x - j / 2) for j in range(int(p)))


def derivative(function: Function) -> Function:
    """Takes the order before the argument."""
    return lambda order, x: mp.diff(function, x, int(order))


def igamma_derivative(in_a: mpf, in_x: mpf, a: mpf, x: mpf) -> mpf:
    # Differences of the side that is close to 1 would need hundreds of digits.
    function, sign = (igamma, 1) if x < a else (igammac, -1)
    return sign * mp.diff(function, (a, x), (int(in_a), int(in_x)))


def zeta_derivative(in_s: mpf, in_q: mpf, s: mpf, q: mpf) -> mpf:
    return mp.diff(hurwitz, (s, q), (int(in_s), int(in_q)))


FUNCTIONS: dict[str, Function] = {
    "erf": mp.erf,
    "erfc": erfc,
    "erfcx": erfcx,
    "erfinv": mp.erfinv,
    "ndtr": ndtr,
    "ndtri": ndtri,
    "log_ndtr": lambda x: mp.log(ndtr(x)) if x < 0 else mp.log1p(-ndtr(-x)),
    "lgamma": lgamma,
    "digamma": mp.digamma,
    "trigamma": lambda x: polygamma(1, x),
    "polygamma": polygamma,
    "mvlgamma": mvlgamma,
    "zeta": hurwitz,
    "igamma": igamma,
    "igammac": igammac,
    "i0": lambda x: mp.besseli(0, x),
    "i1": lambda x: mp.besseli(1, x),
    "i0e": lambda x: mp.besseli(0, abs(x)) * mp.exp(-abs(x)),
    "i1e": lambda x: mp.sign(x) * mp.besseli(1, abs(x)) * mp.exp(-abs(x)),
    "logit": lambda x: mp.log(x / (1 - x)),
    "expit": lambda x: 1 / (1 + mp.exp(-x)),
    "sinc": mp.sincpi,
    "entr": lambda x: -x * mp.log(x),
    "xlog1py": lambda x, y: x * mp.log1p(y),
    "derivative_igamma": igamma_derivative,
    "derivative_zeta": zeta_derivative,
}
for _name in ["erfcx", "log_ndtr", "sinc", "i0", "i1", "i0e", "i1e"]:
    FUNCTIONS[f"derivative_{_name}"] = derivative(FUNCTIONS[_name])


def agree(first: mpf, second: mpf) -> bool:
    """Whether two values share 20 digits, or lie beyond the same end of f64."""
    close = abs(first - second) <= 1e-20 * abs(first)
    return bool(close or float(first) == float(second) in (0, mp.inf, -mp.inf))


def value(name: str, arguments: tuple[float, ...]) -> mpf:
    """The function at these exact arguments, to at least 20 digits."""
    previous = None
    for bits in [90, 130, 250, 500, 1200, 2400]:
        with mp.workprec(bits):
            current = FUNCTIONS[name](*map(mpf, arguments))
            if previous is not None and agree(current, previous):
                return current
            # A zero may be a difference that cancelled entirely.
            previous = current if current or bits > 200 else None
    raise ArithmeticError(f"{name}{arguments} did not converge")
