"""The results file, and how a result reads."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from rows import BANDWIDTH, LATENCY, P99, RATE

TIMES: list[tuple[float, str]] = [(1e6, "ms"), (1e3, "µs"), (1, "ns")]
UNITS: dict[str, list[tuple[float, str]]] = {
    LATENCY: TIMES,
    P99: TIMES,
    RATE: [(1e6, "M/s"), (1e3, "k/s")],
    BANDWIDTH: [(1e9, "GB/s"), (1e6, "MB/s"), (1e3, "kB/s")],
    "cpu_us_per_second": [(1, "µs of CPU a second")],
}
HEADINGS = "Row", "Hawser", "Peer", "Its figure", "Ratio (range)", "CPU s/GB", "Target"


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def shown(value: float, figure: str) -> str:
    units = UNITS.get(figure, [(1, figure.replace("_", " "))])
    scale, unit = next((pair for pair in units if value >= pair[0]), units[-1])
    return f"{digits(value / scale)} {unit}"


@dataclass
class Result:
    """Of one row. `ours` is None if the row could not be measured."""

    name: str
    figure: str
    target: str
    met: bool = False
    failure: str = ""
    pairs: int = 0
    one_host: bool = False  # Although a second was given.
    ours: float | None = None
    our_cpu: float | None = None
    peer: str = ""
    theirs: float | None = None
    their_cpu: float | None = None
    ratio: float | None = None
    least: float = 0
    most: float = 0

    @property
    def title(self) -> str:
        return self.name + " p99" * (self.figure == P99)

    def cells(self) -> list[str]:
        name = f"`{self.name}`" + " p99" * (self.figure == P99) + " (one host)" * self.one_host
        if self.ours is None:
            return [name, "**not measured**", self.peer, "", "", "", self.target]
        theirs = "" if self.theirs is None else shown(self.theirs, self.figure)
        ratio = (
            "" if self.ratio is None else f"{digits(self.ratio)} ({digits(self.least)}-{digits(self.most)})"
        )
        cpu = " / ".join(digits(each) if each else "-" for each in (self.our_cpu, self.their_cpu))
        verdict = self.target and f"{self.target}: {'met' if self.met else '**missed**'}"
        return [
            name,
            shown(self.ours, self.figure),
            self.peer,
            theirs,
            ratio,
            cpu.removesuffix("- / -"),
            verdict,
        ]


class Results:
    """Written after every change, so that a run that is cut short keeps what it has measured."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.setting, self.rows = self.read()

    def read(self) -> tuple[dict[str, str], list[Result]]:
        stored = json.loads(self.path.read_text()) if self.path.exists() else {"setting": {}, "rows": []}
        return stored["setting"], [Result(**row) for row in stored["rows"]]

    def update(self, fresh: list[Result]) -> None:
        names = {result.name for result in fresh}
        self.rows = [result for result in self.read()[1] if result.name not in names] + fresh
        draft = self.path.with_suffix(".part")
        stored = {"setting": self.setting, "rows": [asdict(result) for result in self.rows]}
        draft.write_text(json.dumps(stored, indent=1))
        draft.replace(self.path)
