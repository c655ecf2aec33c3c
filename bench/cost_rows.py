"""The rows that count what a message or a connection costs. Their programs start both ends on one host."""

from functools import partial

from programs import Programs
from rows import LATENCY, Figures, Measure, Row


def per_message(name: str, count: str, measure: Measure, at_most: float) -> Row:
    def divided() -> Figures:
        figures = measure()
        return {"per_message": figures[count] / figures["messages"]}

    return Row(name, "per_message", divided, at_most=at_most)


def memory(run: Programs, transport: str) -> list[Row]:
    small, resident = (partial(run.own, "costs", command, transport) for command in ("small", "resident"))
    return [
        per_message(f"{transport}-allocations", "allocations", small, 0),
        Row(f"{transport}-resident", "KiB", lambda: {"KiB": resident()["kibibytes"]}, at_most=1024),
    ]


def host_costs(run: Programs) -> list[Row]:
    calls = per_message("shm-system-calls", "system_calls", partial(run.system_calls, "shm"), 0)
    return [*memory(run, "shm"), calls, *memory(run, "tcp")]


def device_costs(run: Programs) -> list[Row]:
    return [
        *memory(run, "rdma"),
        per_message("rdma-work-requests", "work_requests", partial(run.own, "costs", "small", "rdma"), 1),
        Row("rdma-copied", "bytes_copied", partial(run.own, "remote", "copied", "rdma"), at_most=0),
        Row("rdma-connections", "connections", partial(run.own, "costs", "connections", "rdma"), at_least=32),
    ]


def crowds(run: Programs) -> list[Row]:
    rows = []
    for transport in "shm", "tcp":
        many, few, beside, alone = (
            partial(run.own, "crowd", command, transport) for command in ("many", "few", "beside", "alone")
        )
        for name, figure in ("time", "ms"), ("cpu", "ms_of_CPU"), ("memory", "KiB"):
            tenth: dict[str, Measure] = {"200 connections": few}
            rows.append(Row(f"{transport}-crowd-{name}", figure, many, tenth, at_most=10, most_pairs=5))
        one: dict[str, Measure] = {"1 connection": alone}
        rows.append(Row(f"{transport}-crowd-stalled", LATENCY, beside, one, at_most=1.25, most_pairs=5))
    return rows
