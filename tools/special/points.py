"""Random arguments over the whole domain of each function, with weight where it is hard."""

import math
import struct
from collections.abc import Callable, Iterator
from random import Random

import truth
from mpmath import mp, mpf

Point = tuple[float, ...]
Draw = Callable[[Random], float]
Region = Callable[[Random], Point]


def uniform(low: float, high: float) -> Draw:
    return lambda rng: rng.uniform(low, high)


def decades(low: float, high: float) -> Draw:
    return lambda rng: 10 ** rng.uniform(low, high)


def negative(draw: Draw) -> Draw:
    return lambda rng: -draw(rng)


def signed(draw: Draw) -> Draw:
    return lambda rng: rng.choice([-1, 1]) * draw(rng)


def one_of(*values: float) -> Draw:
    return lambda rng: rng.choice(values)


def integers(low: int, high: int) -> Draw:
    return lambda rng: rng.randint(low, high)


def near(centre: Draw, closest: float = -16, farthest: float = -1) -> Draw:
    return lambda rng: centre(rng) + signed(decades(closest, farthest))(rng)


def each(*draws: Draw) -> list[Region]:
    """One region of a function of one argument for each draw."""
    return [joint(draw) for draw in draws]


def joint(*draws: Draw) -> Region:
    return lambda rng: tuple(draw(rng) for draw in draws)


def bisect(function: Callable[[mpf], mpf], low: float, high: float) -> float:
    with mp.workprec(80):
        low_is_positive = function(mpf(low)) > 0
        while low < (middle := (low + high) / 2) < high:
            same = (function(mpf(middle)) > 0) == low_is_positive
            low, high = (middle, high) if same else (low, middle)
    return low


def polygamma_root(n: int, rng: Random) -> float:
    """A root on the negative axis, for even n."""
    pole = -math.ceil(decades(-1, 9 if n == 0 else 1.5)(rng))
    return bisect(lambda x: truth.polygamma(n, x), pole + 0.01, pole + 0.99)


def lgamma_root(rng: Random) -> float:
    pole, side = rng.choice([(-2, -1), *[(-k, side) for k in range(3, 15) for side in (-1, 1)]])
    return bisect(truth.lgamma, *sorted([pole + side * 1e-14, pole + side * 0.4 + 0.06 * side]))


def near_polygamma_root(rng: Random) -> Point:
    n = rng.choice([2, 2, 4, 6, 10, 20])
    return n, near(lambda rng: polygamma_root(n, rng))(rng)


def where_normal(orders: Draw) -> Region:
    """Large orders, at the x for which n! / xⁿ⁺¹ neither overflows nor underflows."""

    def region(rng: Random) -> Point:
        n = round(orders(rng))
        return n, math.exp((math.lgamma(n + 1) + rng.uniform(-700, 700)) / (n + 1))

    return region


def at_half_integers(region: Region) -> Region:
    """Mirrors a region onto the points at which the poles of an even order cancel."""

    def mirrored(rng: Random) -> Point:
        n, x = region(rng)
        return n + n % 2, -math.floor(x) - 0.5

    return mirrored


def around_peak(shapes: Draw, deviations: float) -> Region:
    def region(rng: Random) -> Point:
        a = shapes(rng)
        return a, abs(a + rng.uniform(-deviations, deviations) * math.sqrt(a))

    return region


def above_domain_edge(rng: Random) -> Point:
    p = rng.choice([1, 2, 3, 5, 10, 50])
    return p, (p - 1) / 2 + decades(-5, 5)(rng)


def prefixed(orders: list[Point], region: Region) -> Region:
    return lambda rng: rng.choice(orders) + region(rng)


WHOLE, MIDDLE = decades(-307, 308), decades(-3, 3)
POLES = near(integers(-40, 0), -14)
HALVES = near(lambda rng: -rng.randint(0, 40) - 0.5, -14)
FAR_LEFT = negative(decades(3, 15))
GAMMA_AXIS = [uniform(0, 3), uniform(0, 50), uniform(-30, 0), signed(MIDDLE), WHOLE, POLES]
BESSEL = each(uniform(-12, 12), uniform(-714, 714), signed(MIDDLE), signed(WHOLE))
UNIT = [uniform(0, 1), decades(-323, 0), lambda rng: 1 - decades(-16, 0)(rng), near(one_of(0.5))]
INCOMPLETE_GAMMA = [
    joint(uniform(0, 3), uniform(0, 3)),
    joint(uniform(0, 40), uniform(0, 60)),
    joint(MIDDLE, MIDDLE),
    joint(decades(-300, 1), decades(-300, 2)),
    joint(decades(-20, 1), uniform(0, 3)),
    around_peak(decades(0, 4), 3),
    around_peak(decades(1, 4), 40),
]
LOW, HIGH = integers(2, 20), integers(21, 200)

# Regions on which the other libraries are measured too.
COMMON: dict[str, list[Region]] = {
    "erf": each(uniform(-1.5, 1.5), uniform(-7, 7), signed(WHOLE)),
    "erfc": each(uniform(-6, 6), uniform(0, 27), signed(WHOLE)),
    "erfcx": each(uniform(-3, 6), uniform(-26.6, 0), MIDDLE, WHOLE),
    "erfinv": each(uniform(-1, 1), signed(UNIT[1]), signed(UNIT[2])),
    "ndtr": each(uniform(-9, 9), uniform(-38, 0), signed(WHOLE)),
    "ndtri": each(*UNIT),
    "log_ndtr": each(uniform(-9, 9), uniform(0, 38), negative(MIDDLE), negative(decades(-20, 154))),
    "lgamma": each(*GAMMA_AXIS, near(one_of(1, 2))),
    "digamma": each(*GAMMA_AXIS, near(one_of(1.4616321449683622))),
    "trigamma": each(*GAMMA_AXIS),
    "polygamma": [
        *[joint(LOW, draw) for draw in GAMMA_AXIS[:4]],
        joint(integers(2, 8), uniform(0, 20)),
        joint(integers(2, 8), decades(-40, 40)),
        joint(LOW, POLES),
        joint(HIGH, uniform(0, 300)),
        joint(integers(21, 140), uniform(-100, 3)),
        where_normal(HIGH),
    ],
    "mvlgamma": [above_domain_edge],
    "zeta": [
        joint(uniform(1, 30), MIDDLE),
        joint(lambda rng: 1 + decades(-15, 0)(rng), WHOLE),
        joint(decades(0, 3), uniform(0.3, 3)),
        joint(integers(2, 60), uniform(-50, 0)),
    ],
    "igamma": INCOMPLETE_GAMMA,
    "igammac": INCOMPLETE_GAMMA,
    "i0": BESSEL,
    "i1": BESSEL,
    "i0e": BESSEL,
    "i1e": BESSEL,
    "logit": each(*UNIT),
    "expit": each(uniform(-40, 40), uniform(-710, 0), signed(WHOLE)),
    "sinc": each(uniform(-5, 5), near(integers(-50, 50), -14), signed(decades(-20, 17))),
    "entr": each(uniform(0, 3), WHOLE, near(one_of(1))),
    "xlog1py": [joint(signed(MIDDLE), WHOLE), joint(signed(MIDDLE), negative(UNIT[2]))],
}

HUGE_SHAPES = [around_peak(decades(4, 12), 3), around_peak(decades(4, 34), 38)]
ORDERS = [(1,), (1,), (2,), (2,), (3,), (3,), (4,), (5,), (8,), (13,)]
PARTIALS: list[Point] = [(1, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (1, 2), (0, 4)]
BOTH_SIDES = each(uniform(-4, 4), uniform(-30, 30), signed(MIDDLE), signed(decades(-12, 12)))

# Regions for gradvet alone: at negative roots, where only the conditioning can be asked of a
# library; where the others take time in proportion to an argument; and the derivatives.
EXTREME: dict[str, list[Region]] = {
    "lgamma": each(near(lgamma_root), FAR_LEFT, negative(decades(-323, 0))),
    "digamma": each(near(lambda rng: polygamma_root(0, rng)), FAR_LEFT, negative(UNIT[1])),
    "trigamma": each(FAR_LEFT, HALVES),
    "polygamma": [
        near_polygamma_root,
        joint(LOW, HALVES),
        joint(integers(21, 150), HALVES),
        joint(LOW, FAR_LEFT),
        where_normal(LOW),
        where_normal(decades(2.3, 15)),
        at_half_integers(where_normal(decades(1.4, 9))),
    ],
    "zeta": [
        joint(integers(2, 60), FAR_LEFT),
        joint(integers(2, 600), HALVES),
        joint(decades(3, 15), near(one_of(1), -15, -3)),
    ],
    "igamma": HUGE_SHAPES,
    "igammac": HUGE_SHAPES,
    "derivative_igamma": [prefixed(PARTIALS, INCOMPLETE_GAMMA[k]) for k in (0, 1, 2, 5)],
    "derivative_zeta": [prefixed(PARTIALS, joint(uniform(1, 20), MIDDLE))],
    **{
        f"derivative_{name}": [prefixed(ORDERS, region) for region in BOTH_SIDES]
        for name in ["erfcx", "log_ndtr", "sinc", "i0", "i1", "i0e", "i1e"]
    },
}


def to_f32(value: float) -> float:
    return struct.unpack("f", struct.pack("f", value))[0] if 1e-37 < abs(value) < 1e38 else value


def is_singular(name: str, point: Point) -> bool:
    """Whether rounding has put the point on a pole or on the edge of the domain."""
    last = point[-1]
    if name in ("lgamma", "digamma", "trigamma", "polygamma", "zeta"):
        return (last <= 0 and last == int(last)) or (name == "zeta" and point[0] == 1)
    if name in ("erfinv", "ndtri", "logit", "xlog1py"):
        return abs(last) == 1
    return last == 0


def sample(name: str, regions: list[Region], count: int, seed: int) -> Iterator[Point]:
    """`count` points of each region. Every other one is rounded to f32, to test that dtype too."""
    rng = Random(f"{name} {seed}")
    for region in regions:
        for k in range(count):
            point = tuple(map(to_f32 if k % 2 else float, region(rng)))
            if not is_singular(name, point):
                yield point
