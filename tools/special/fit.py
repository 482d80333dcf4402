"""Near-minimax rational approximation in multiple precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mpmath import mp, mpf

Real = Callable[[mpf], mpf]

# Reweighting converges linearly, and gains about two digits a round.
ROUNDS = 7


@dataclass(frozen=True)
class Rational:
    """A ratio of polynomials, constant terms first. The denominator's constant term is 1."""

    numerator: list[mpf]
    denominator: list[mpf]

    def __call__(self, x: mpf) -> mpf:
        return horner(self.numerator, x) / horner(self.denominator, x)


def horner(coefficients: Sequence[mpf], x: mpf) -> mpf:
    return mp.polyval(list(reversed(coefficients)), x)


def interval(low: float, high: float) -> Real:
    """Maps (0, 1) evenly onto (low, high)."""
    return lambda t: low + (mpf(high) - low) * t


def half_line(middle: float) -> Real:
    """Maps (0, 1) onto (0, inf), with half of the points below `middle`."""
    return lambda t: middle * t / (1 - t)


def fit(function: Real, domain: Real, degrees: tuple[int, int]) -> tuple[Rational, mpf]:
    """Returns the fit and its worst relative error, measured between the nodes as well as on them.

    This is Sanathanan and Koerner's iteration: minimise (P - fQ) / (f Q_previous) by linear least
    squares at Chebyshev nodes.
    """
    top, bottom = degrees
    count = 8 * (top + bottom + 1)
    points = [domain(mp.sinpi((k + mpf(1) / 2) / (2 * count)) ** 2) for k in range(count)]
    samples = [(x, function(x)) for x in points]
    best = Rational([], [mpf(mp.binomial(bottom, k)) for k in range(bottom + 1)])
    for _ in range(ROUNDS if bottom else 1):
        best = _solve(samples[::3], top, best.denominator)
    return best, max(abs(best(x) / y - 1) for x, y in samples)


def _solve(samples: Sequence[tuple[mpf, mpf]], top: int, previous: Sequence[mpf]) -> Rational:
    rows, targets = [], []
    for x, y in samples:
        weight = 1 / horner(previous, x)
        above = [weight * x**k / y for k in range(top + 1)]
        below = [-weight * x**k for k in range(1, len(previous))]
        rows.append(above + below)
        targets.append(weight)
    columns = list(zip(*rows, strict=True))
    # The normal equations square the condition number, which the working precision can afford.
    gram = mp.matrix([[mp.fdot(u, v) for v in columns] for u in columns])
    solution = list(mp.lu_solve(gram, mp.matrix([mp.fdot(u, targets) for u in columns])))
    return Rational(solution[: top + 1], [mpf(1), *solution[top + 1 :]])
