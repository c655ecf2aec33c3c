"""Describes the machine and the peers' versions, for the results file."""

import os
import platform
import re
import shlex
import subprocess
import time
from pathlib import Path

import ucx
from hosts import Host

PROCESSOR = "sed -n 's/^model name[^:]*: //p' /proc/cpuinfo | head -1"
PACKAGES = "qperf rdmacm-utils perftest netcat-openbsd erlang-base golang-go libasio-dev"


def printed(line: str) -> str:
    return subprocess.run(line, shell=True, capture_output=True, text=True).stdout.strip() or "unknown"


def describe(build: Path, peer: Host, emulated: bool) -> dict[str, str]:
    caches = printed("lscpu | sed -n 's/^\\(L[23]\\)[^:]*: *\\([0-9.]* [KM]iB\\).*/\\1 \\2/p'").split("\n")
    virtual = ["virtual"] * ("hypervisor" in Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} CPUs of {printed(PROCESSOR)}", *virtual, *caches
    system = printed('. /etc/os-release && echo "$PRETTY_NAME"')
    settings = dict(re.findall(r"^(\w+):\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE))
    compiler = printed(f"{settings['CMAKE_CXX_COMPILER']} --version | head -1")
    versions = printed(f"dpkg-query -Wf '${{Package}} ${{source:Upstream-Version}}\\n' {PACKAGES}").split(
        "\n"
    )
    if perftest := ucx.find(build):
        info = shlex.quote(str(Path(perftest).with_name("ucx_info")))
        versions.insert(0, f"UCX {printed(f'{info} -v | head -1').split()[-1]}")
    return {
        "Date": time.strftime("%Y-%m-%d"),
        "Machine": ", ".join(machine),
        "System": f"{system}, Linux {platform.release().split('-')[0]}",
        "Build": f"{compiler}, {settings['CMAKE_BUILD_TYPE']}",
        "Peers": ", ".join(versions).replace("+dfsg", ""),
        "Network": f"to a host with {peer.ask('shell', PROCESSOR).strip()}" if peer.is_remote else "loopback",
        "RDMA": "Soft-RoCE in an emulated guest: not hardware figures"
        if emulated
        else "a device of this host",
    }
