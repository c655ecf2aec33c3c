#!/usr/bin/env python3
"""Runs clang-tidy on every file that a build compiles: tidy.py BUILD [FOLDER...]

Nearly all of clang-tidy's time goes into standard headers, so the files of a folder
are checked as one unit. Files whose private names clash are split into smaller units.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Flags = tuple[str, ...]


def sources(compiled: Path) -> list[Path]:
    """The file itself, or those that CMake has joined in it."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(n).resolve() for n in re.findall('"(.*)"', compiled.read_text())]


def units(build: Path, folders: list[Path]) -> list[tuple[Flags, list[Path]]]:
    groups: dict[tuple[Flags, Path], set[Path]] = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags = tuple(w for w in words if re.match("-D(?!NDEBUG)|-I|-isystem|-std=", w))
        for file in sources(Path(entry["file"]).resolve()):
            if build not in file.parents and any(map(file.is_relative_to, folders)):
                groups[flags, file.parent].add(file)
    found = [(flags, sorted(files)) for (flags, _), files in groups.items()]
    return sorted(found, key=lambda unit: -sum(f.stat().st_size for f in unit[1]))


def check(flags: Flags, files: list[Path]) -> str:
    """Returns clang-tidy's objections."""
    with tempfile.NamedTemporaryFile("w", suffix=files[0].suffix) as unit:
        unit.writelines(f'#include "{file}"  // NOLINT\n' for file in files)
        unit.flush()
        result = subprocess.run(
            ["clang-tidy-16", "--quiet", f"--config-file={ROOT}/.clang-tidy"]
            + [f"--header-filter=^{re.escape(str(ROOT))}/", unit.name]
            + ["--", "-w", "-ferror-limit=0", *flags],
            capture_output=True,
            text=True,
        )
    if result.returncode == 0:
        return ""
    if "clang-diagnostic-error" not in result.stdout or len(files) == 1:
        return result.stdout or result.stderr
    clashing = [
        file
        for file in files
        if re.search(rf"^{re.escape(str(file))}:.*diagnostic-error", result.stdout, re.M)
    ]
    if len(clashing) in (0, len(files)):
        clashing = files[: len(files) // 2]
    return check(flags, clashing) + check(flags, [f for f in files if f not in clashing])


def main() -> int:
    build, *folders = (Path(argument).resolve() for argument in sys.argv[1:])
    work = units(build, folders or [ROOT])
    failed = not work
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for objections in pool.map(lambda unit: check(*unit), work):
            print(objections, end="", flush=True)
            failed |= bool(objections)
    return failed


if __name__ == "__main__":
    sys.exit(main())
