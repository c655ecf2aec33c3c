"""Runs rows in turn with their peers. The machine's speed drifts, so only neighbouring runs are compared."""

from collections.abc import Hashable
from functools import partial
from statistics import median
from typing import Any

from results import Result
from rows import BANDWIDTH, CPU, RATE, Figures, Measure, Named, Row, higher_is_better

# Seconds that a run takes with its start-up, by a part of the row's name. Only the estimate uses them.
RUN_SECONDS = {"idle": 8, "rdma-batch": 7, "rdma-": 1.5, "erlang": 1.2, "qperf": 1.2, "batch": 0.7, "": 0.2}
UCX_START_SECONDS = 0.9
UCX_TRIAL_SECONDS = 8


def identity(measure: Any) -> Hashable:
    return (measure.func, measure.args) if isinstance(measure, partial) else (measure,)


def runs_of(rows: list[Row]) -> dict[Hashable, Measure]:
    return {identity(each): each for row in rows for each in (row.ours, *row.peers.values())}


def pairs_of(row: Row, pairs: int) -> int:
    return row.repeats * min(pairs, row.most_pairs or pairs) if row.peers else 1


def grouped(rows: list[Row]) -> list[list[Row]]:
    """Neighbours that share a run, as groups. Those with a target come first."""
    groups: list[list[Row]] = []
    for row in rows:
        if groups and runs_of(groups[-1]).keys() & runs_of([row]).keys():
            groups[-1].append(row)
        else:
            groups.append([row])
    return sorted(groups, key=lambda group: not any(row.target for row in group))


def estimated_seconds(group: list[Row], pairs: int) -> float:
    each = next(seconds for part, seconds in RUN_SECONDS.items() if part in group[0].name)
    with_ucx = sum("UCX" in row.peers for row in group)
    one_round = each * len(runs_of(group)) + UCX_START_SECONDS * with_ucx
    return UCX_TRIAL_SECONDS * with_ucx + one_round * pairs_of(group[0], pairs)


def measure(group: list[Row], pairs: int) -> list[Result]:
    """Each round has every run of the group once. A run that fails is tried once more, then given up."""
    runs = runs_of(group)
    taken: dict[Hashable, list[Figures]] = {key: [] for key in runs}
    failures: dict[Hashable, list[str]] = {key: [] for key in runs}
    for _ in range(pairs_of(group[0], pairs)):
        for key, run in runs.items():
            while len(failures[key]) < 2:
                try:
                    taken[key].append(run())
                    break
                except Exception as failure:  # Whatever a peer prints or lacks costs only its own rows.
                    failures[key].append(f"{type(failure).__name__}: {failure}")

    results = []
    for row in group:
        result = Result(row.name, row.figure, row.target, peer=" or ".join(row.peers))
        complaints = [failures[key] for key in runs_of([row])]
        result.failure = next((each[-1] for each in sorted(complaints, key=len, reverse=True) if each), "")
        if all(len(each) < 2 for each in complaints):
            peers = {name: taken[identity(peer)] for name, peer in row.peers.items()}
            try:
                compare(row, taken[identity(row.ours)], peers, result)
            except (KeyError, ZeroDivisionError) as failure:
                result.failure = f"a run gave no figure: {failure}"
        results.append(result)
    return results


def compare(row: Row, ours: list[Figures], peers: dict[str, list[Figures]], result: Result) -> None:
    def middle(runs: list[Figures], figure: str = row.figure) -> float:
        return median(run[figure] for run in runs)

    def cpu(runs: list[Figures]) -> float | None:
        return (
            middle(runs, CPU) if row.figure in (RATE, BANDWIDTH) and all(CPU in run for run in runs) else None
        )

    if peers:
        best = max if higher_is_better(row.figure) else min
        name, theirs = best(peers.items(), key=lambda peer: middle(peer[1]))
        ratios = [mine[row.figure] / other[row.figure] for mine, other in zip(ours, theirs)]
        result.peer = theirs[0].name if isinstance(theirs[0], Named) else name
        result.theirs, result.their_cpu = middle(theirs), cpu(theirs)
        result.ratio, result.least, result.most = median(ratios), min(ratios), max(ratios)
    result.ours, result.our_cpu, result.pairs = middle(ours), cpu(ours), len(ours)
    result.met = row.meets_target(result.ours if result.ratio is None else result.ratio)
