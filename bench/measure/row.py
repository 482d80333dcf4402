"""One measurement, its target, and how it is printed."""

from dataclasses import dataclass, field
from typing import Literal

Unit = Literal["s", "bytes", ""]


@dataclass(frozen=True)
class Row:
    work: str
    own: float
    #: The same measure of each peer, or of whatever else the target is stated against.
    beside: dict[str, float]
    #: For some of those, the least that it may be as a multiple of gradvet's.
    targets: dict[str, float] = field(default_factory=dict)
    unit: Unit = "s"

    def ratios(self) -> dict[str, float]:
        return {name: value / self.own for name, value in self.beside.items()}

    def is_met(self) -> bool:
        return all(self.ratios()[name] >= least for name, least in self.targets.items())

    def markdown(self) -> str:
        beside = "; ".join(
            f"{name} {amount(value, self.unit)} ({value / self.own:.3g}×)"
            for name, value in self.beside.items()
        )
        targets = ", ".join(f"{name} {least:.3g}×" for name, least in self.targets.items())
        met = "yes" if self.is_met() else "**no**"
        return f"| {self.work} | {amount(self.own, self.unit)} | {beside} | {targets} | {met} |"


HEADER = "| Work | gradvet | Beside (÷ gradvet) | Target | Met |\n|---|---|---|---|---|"


def amount(value: float, unit: Unit) -> str:
    if not unit:
        return f"{value:g}"
    if unit == "bytes":
        return f"{value / 2**20:.1f} MiB"
    if value >= 1:
        return f"{value:.1f} s"
    return f"{value * 1e3:.3g} ms" if value >= 1e-3 else f"{value * 1e6:.3g} µs"
