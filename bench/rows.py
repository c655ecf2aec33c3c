"""What a row is: a figure of ours, the peer that it is compared with, and a target."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field

KIB = 1 << 10
MIB = 1 << 20
LATENCY = "latency_ns"
P99 = "p99_ns"
RATE = "msg_per_sec"
BANDWIDTH = "bytes_per_sec"
CPU = "cpu_seconds_per_gb"

Figures = dict[str, float]
Measure = Callable[[], Figures]


class Named(Figures):
    """The figures of a peer whose full name is known only once it has run."""

    def __init__(self, name: str, figures: Figures) -> None:
        super().__init__(figures)
        self.name = name


@dataclass
class Row:
    """One line of a table. Rows of one name are measured together, and so are neighbours that share a run.

    The bounds apply to our figure over that of the best of the peers or, with no peer, to our own.
    """

    name: str
    figure: str
    ours: Measure
    peers: dict[str, Measure] = field(default_factory=dict)
    _: KW_ONLY
    at_least: float | None = None
    at_most: float | None = None
    above: float | None = None
    below: float | None = None
    most_pairs: int | None = None  # For the few rows that take seconds a run.
    repeats: int = 1  # A noisy row takes so many times the usual pairs.

    @property
    def target(self) -> str:
        bounds = {"≥": self.at_least, "≤": self.at_most, ">": self.above, "<": self.below}
        return ", ".join(f"{sign} {bound:g}" for sign, bound in bounds.items() if bound is not None)

    def meets_target(self, value: float) -> bool:
        return (
            (self.at_least is None or value >= self.at_least)
            and (self.at_most is None or value <= self.at_most)
            and (self.above is None or value > self.above)
            and (self.below is None or value < self.below)
        )


def higher_is_better(figure: str) -> bool:
    return figure in (RATE, BANDWIDTH)


def figure_of(test: str, size: int) -> str:
    if test.endswith("lat") or test in ("think", "setup"):
        return LATENCY
    return RATE if size <= 64 or test == "many" else BANDWIDTH


def from_rate(per_second: float, size: int) -> Figures:
    return {RATE: per_second, BANDWIDTH: per_second * size}


def label(size: int) -> str:
    for scale, letter in (MIB, "M"), (KIB, "K"):
        if size >= scale and size % scale <= 1:
            return f"{size // scale}{letter}" + "+1" * (size % scale)
    return str(size)
