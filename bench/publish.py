"""Writes the stored results between the markers of docs/performance.md, and draws its charts."""

import re
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import charts
from hosts import Failed
from results import HEADINGS, Result, Results
from rows import BANDWIDTH, KIB, LATENCY, MIB, RATE

# A row goes into the first table that has a pattern for it.
TABLES = {
    "simulated": "simulated-*",
    "costs": "*-allocations *-resident *-system-calls *-work-requests *-copied *-connections",
    "crowds": "*-crowd-*",
    "rdma": "rdma-*",
    "shm-messages": "shm-msg_* shm-stream_*",
    "shm-bulk": "shm-*_bw-* shm-*_lat-* shm-atomic_* shm-batch",
    "shm-patterns": "shm-*",
    "tcp-messages": "tcp-*_bw-* tcp-*_lat-* tcp-more-*",
    "tcp-patterns": "tcp-*",
    "commands": "cat-* qperf-*",
    "erlang": "erlang-*",
    "interfaces": "*",
}


def table_of(result: Result) -> str:
    return next(name for name, all in TABLES.items() if any(fnmatch(result.name, one) for one in all.split()))


def markdown(headings: list[str], lines: list[list[str]]) -> str:
    """Leaves out the columns that are empty."""
    if not lines:
        return "Not measured."
    used = [column for column in range(len(headings)) if any(line[column] for line in lines)]
    lines = [headings, ["---"] * len(headings), *lines]
    return "\n".join("| " + " | ".join(line[column] for column in used) + " |" for line in lines)


def counts_table(results: list[Result]) -> str:
    """The rows `simulated-PATTERN-SIZE-COUNT`, with a line for each pattern."""
    patterns: dict[str, list[str]] = {}
    for result in results:
        value = "not measured" if result.ours is None else f"{result.ours:.3g}"
        patterns.setdefault(f"`{'-'.join(result.name.split('-')[:3])}-*`", []).append(value)
    counts = dict.fromkeys(result.figure.replace("_", " ").capitalize() for result in results)
    return markdown(["Per message", *counts], [[name, *values] for name, values in patterns.items()])


def summary(setting: dict[str, str], results: list[Result], names: list[str]) -> str:
    pairs = Counter(result.pairs for result in results if result.ratio is not None).most_common(1)
    targets = [result for result in results if result.target]
    lines = [[name, text] for name, text in setting.items()]
    if pairs:
        lines.append(
            ["Pairs of runs", f"{pairs[0][0]}" + " (**a trial: too few to rely on**)" * (pairs[0][0] < 9)]
        )
    lines.append(["Rows measured", f"{len({result.name for result in results})} of {len(names)}"])
    lines.append(["Targets met", f"{sum(result.met for result in targets)} of {len(targets)}"])
    return markdown(["Measured", "With `make bench`"], lines)


def size_of(result: Result) -> int:
    text = result.name.split("-")[-1]
    return int(text.rstrip("KM")) * {"K": KIB, "M": MIB}.get(text[-1], 1)


def curves(results: list[Result], ours: dict[str, str], peers: dict[str, tuple[str, str]]) -> charts.Curves:
    """`ours` names the curves of rows by their prefix; `peers` by that and by a pattern for the peer."""
    lines: charts.Curves = {name: {} for name in (*ours, *peers)}
    for result in results:
        prefix = result.name.rpartition("-")[0]
        if result.ours is None or result.theirs is None or prefix not in ours.values():
            continue
        size = size_of(result)
        scale = size if result.figure == RATE else 1
        lines[next(name for name in ours if ours[name] == prefix)][size] = result.ours * scale
        for name, (rows, peer) in peers.items():
            if rows == prefix and fnmatch(result.peer, peer):
                lines[name][size] = result.theirs * scale
    return {name: points for name, points in lines.items() if points}


def drawings(results: list[Result], emulated: bool) -> dict[str, str]:
    def tcp(rows: str) -> charts.Curves:
        peers = {"The better socket": (rows, "*ing socket"), "UCX": (rows, "UCX*")}
        return curves(results, {"Hawser": rows}, peers)

    bandwidth = curves(
        results,
        {"Hawser messages": "shm-msg_bw", "Hawser stream": "shm-stream_bw"},
        {"UCX messages": ("shm-msg_bw", "UCX*"), "UCX stream": ("shm-stream_bw", "UCX*")},
    )
    latency = curves(results, {"Hawser": "shm-msg_lat"}, {"UCX": ("shm-msg_lat", "UCX*")})
    speeds = [result for result in results if result.ratio and table_of(result) != "crowds"]
    return {
        "shm-bandwidth": charts.against_size("Shared memory: bandwidth", BANDWIDTH, bandwidth),
        "shm-latency": charts.against_size("Shared memory: one-way latency", LATENCY, latency),
        "tcp-bandwidth": charts.against_size("TCP: bandwidth", BANDWIDTH, tcp("tcp-msg_bw")),
        "tcp-latency": charts.against_size("TCP: one-way latency", LATENCY, tcp("tcp-msg_lat")),
        "ratios": charts.ratios(
            [result for result in speeds if result.target or charts.lead(result) < 1], emulated
        ),
    }


def publish(stored: Results, names: list[str], docs: Path) -> None:
    """`names` are those of today's rows, in their order."""
    results = [result for name in names for result in stored.rows if result.name == name]
    if not results:
        raise Failed(f"{stored.path} holds no results; run `make bench` first")
    blocks = {"setting": summary(stored.setting, results, names)}
    counts = [result for result in results if table_of(result) == "simulated" and not result.target]
    for table in TABLES:
        lines = [result.cells() for result in results if table_of(result) == table and result not in counts]
        blocks[table] = markdown(list(HEADINGS), lines)
    blocks["simulated"] += "\n\n" + counts_table(counts)

    page = docs / "performance.md"
    text = page.read_text()
    for name, block in blocks.items():
        begin, end = f"<!-- generated: {name} -->", "<!-- end -->"
        text, found = re.subn(
            f"{begin}.*?{end}", lambda _: f"{begin}\n{block}\n\n{end}", text, flags=re.DOTALL
        )
        if not found:
            raise Failed(f"{page} lacks the marker {begin}")
    page.write_text(text)
    (docs / "charts").mkdir(exist_ok=True)
    for name, drawing in drawings(results, "emulated" in stored.setting["RDMA"]).items():
        (docs / "charts" / f"{name}.svg").write_text(drawing)
