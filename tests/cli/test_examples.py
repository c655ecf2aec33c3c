"""The README's example, the programs in examples/, and an installed copy of the library."""

import os
import re
from pathlib import Path

from support import HAWSER, LOCAL_TRANSPORTS, ROOT, Case, run

BUILD = Path(HAWSER).parent
README = (ROOT / "README.md").read_text()
FIRST_EXAMPLE = re.search(r"```cpp\n(.*?)```", README, re.S)[1]

USER_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(hello CXX)
find_package(hawser 0.1 REQUIRED)
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE hawser::hawser)
"""


def on(transport):
    return {**os.environ, "HAWSER_TRANSPORT": transport}


class Examples(Case):
    def test_the_readme_builds_with_its_own_command(self):
        folder = self.folder()
        (folder / "hello.cpp").write_text(FIRST_EXAMPLE)
        (folder / "include").symlink_to(ROOT / "include")
        (folder / "build").symlink_to(BUILD)
        command = re.search(r"^g\+\+ .*", README, re.M)[0]
        self.assertEqual(self.succeeds(run("sh", "-c", command, cwd=folder)), "hello over shm\n")
        self.assertRegex(self.succeeds(run(folder / "hello", env=on("tcp"))), "^hello over tcp")

    def test_an_installed_copy_serves_a_cmake_project(self):
        folder = self.folder()
        (folder / "hello.cpp").write_text(FIRST_EXAMPLE)
        (folder / "CMakeLists.txt").write_text(USER_PROJECT)
        self.succeeds(run("cmake", "--install", BUILD, "--prefix", folder / "prefix"))
        self.assertRegex(self.succeeds(run(folder / "prefix/bin/hawser", "--version")), "^hawser 0")
        self.succeeds(run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={folder}/prefix", cwd=folder))
        self.succeeds(run("cmake", "--build", "build", cwd=folder))
        self.assertEqual(self.succeeds(run(folder / "build/hello")), "hello over shm\n")

    def test_the_echo_server(self):
        server = self.start(BUILD / "echo-server", "127.0.0.1:0")
        address = server.stdout.readline().split()[-1].decode()
        sent = os.urandom(1 << 20).hex()
        for transport in LOCAL_TRANSPORTS:
            echoed = self.succeeds(run(HAWSER, "cat", address, input=sent, env=on(transport)))
            self.assertTrue(echoed == sent, transport)

    def test_every_other_example_runs_by_itself(self):
        for source in set((ROOT / "examples").glob("*.cpp")) - {ROOT / "examples/echo_server.cpp"}:
            for transport in LOCAL_TRANSPORTS:
                self.succeeds(run(BUILD / source.stem.replace("_", "-"), env=on(transport)))
