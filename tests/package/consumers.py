"""Programs and projects that use Hawser, taken from the manual."""

import os
import re
import shutil
from pathlib import Path

from support import HAWSER, ROOT, Case, run

BUILD = Path(HAWSER).parent
VERSION = run(HAWSER, "--version").stdout.split()[-1]
CLANG = {"CC": "clang-19", "CXX": "clang++-19"}
GCC = {"CC": "gcc", "CXX": "g++"}


def block(page, language, containing=""):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    return next(text for text in blocks if containing in text)


def command(page, containing):
    return next(line for line in block(page, "sh", containing).splitlines() if containing in line)


# Its exception is thrown in the library, and caught here by type.
CATCHER = """
#include <cstdio>
#include <hawser/connect.hpp>
int main() {
  try {
    hawser::connect("no port").value();
  } catch (const hawser::Exception& failure) {
    std::puts(failure.error() == hawser::Errc::invalid_argument ? "caught" : failure.what());
  }
}
"""
SOURCES = {"hello.cpp": block("README.md", "cpp"), "hello.c": block("docs/c.md", "c"), "catcher.cpp": CATCHER}


def project(language, body):
    return f"cmake_minimum_required(VERSION 3.20)\nproject(hello {language})\n{body}"


def programs(source, *kinds):
    """CMake for one program of each kind, named after it."""
    return "".join(
        f"add_executable({kind} {source})\ntarget_link_libraries({kind} PRIVATE hawser::{kind})\n"
        for kind in kinds
    )


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def copy_checkout(folder):
    """The files as they are now, committed or not."""
    shutil.copytree(
        ROOT, folder, ignore=lambda at, names: [n for n in names if Path(at) == ROOT and unwanted(n)]
    )


def unwanted(name):
    return name.startswith(("build", ".")) or (ROOT / name / "CMakeCache.txt").exists()


class Consumer(Case):
    def setUp(self):
        self.here = self.folder()
        ours = ("HAWSER_", "CMAKE_", "PKG_CONFIG_", "LD_LIBRARY_PATH", "GIT_")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        for name, text in SOURCES.items():
            (self.here / name).write_text(text)

    def shell(self, script, timeout=600, **variables):
        environment = {**self.environment, **{name: str(value) for name, value in variables.items()}}
        return self.succeeds(run("bash", "-ec", script, cwd=self.here, env=environment, timeout=timeout))

    def greets(self, program, shared, **variables):
        self.assertEqual(self.shell(program, **variables), "hello over shm\n")
        self.assertRegex(self.shell(program, HAWSER_TRANSPORT="tcp", **variables), "^hello over tcp")
        self.assertEqual("[libhawser.so.0]" in self.shell(f"readelf -d {program}"), shared, program)
