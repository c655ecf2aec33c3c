"""What a message costs over RDMA, counted on the simulated device."""

import json
import re
import tempfile
from functools import partial

from hosts import Failed, installed, output
from programs import Programs
from rows import Figures, Row

PATTERNS = {"conversation": "8", "flood": "64", "bulk": "1M"}
COUNTS = "send_requests", "receive_requests", "send_posts", "receive_posts", "completions", "copies"
# In a callgrind profile, a call of one of the device's entry points, and all that it cost.
DEVICE_CALL = re.compile(
    r"^cfn=(?:int )?\(anonymous namespace\)::(?:post_chain|poll_queue)\b.*\ncalls=.*\n\S+ (\d+)", re.MULTILINE
)


def counts(run: Programs, pattern: str, *wrapper: str) -> Figures:
    return dict(json.loads(output(*wrapper, run.build / "bench-rdma-costs", pattern)))


def instructions(run: Programs) -> Figures:
    """Of one send and its receive, with the caller's inlined part and the C library's, less the device's."""
    with tempfile.NamedTemporaryFile("r") as file:
        callgrind = installed("valgrind", "valgrind"), "--tool=callgrind", "--fair-sched=yes"
        options = (
            "--toggle-collect=*::counted_*",
            "--compress-strings=no",
            f"--callgrind-out-file={file.name}",
        )
        messages = counts(run, "conversation", *callgrind, *options)["messages"]
        profile = file.read()
    total = re.search(r"^totals: (\d+)", profile, re.MULTILINE)
    device = sum(int(cost) for cost in DEVICE_CALL.findall(profile))
    if total is None or device == 0:
        raise Failed("callgrind's profile shows no calls of the simulated device")
    return {"per_message": (int(total[1]) - device) / messages}


def rdma_cost_rows(run: Programs) -> list[Row]:
    return [Row("simulated-instructions", "per_message", partial(instructions, run), at_most=300)] + [
        Row(f"simulated-{pattern}-{size}-{count.replace('_', '-')}", count, partial(counts, run, pattern))
        for pattern, size in PATTERNS.items()
        for count in COUNTS
    ]
