"""FetchContent from a git URL, with Clang. The library is compiled once, for four programs."""

import json
import re

from consumers import CLANG, Consumer, block, copy_checkout, files_in, programs, project

# The outer project knows only C, and its folder cxx/ adds C++.
OUTER = """
set(CMAKE_DISABLE_FIND_PACKAGE_GTest ON)
set(CMAKE_DISABLE_FIND_PACKAGE_nlohmann_json ON)
{fetch}
{programs}
add_subdirectory(cxx)
get_property(targets DIRECTORY ${{hawser_SOURCE_DIR}} PROPERTY BUILDSYSTEM_TARGETS)
get_property(folders DIRECTORY ${{hawser_SOURCE_DIR}} PROPERTY SUBDIRECTORIES)
message(STATUS "targets <${{targets}}> folders <${{folders}}>")
"""
INNER = """
enable_language(CXX)
add_executable(hello ../hello.cpp)
target_link_libraries(hello PRIVATE hawser::hawser)
add_executable(catcher ../catcher.cpp)
target_link_libraries(catcher PRIVATE hawser::shared)
"""


class Fetch(Consumer):
    def test_a_project_gets_the_library_and_nothing_else(self):
        copy_checkout(self.here / "origin")
        self.shell(
            "cd origin; git init -qb main; git add ."
            "; git -c user.name=test -c user.email=test@localhost commit -qm 'Add everything'"
        )
        fetch = block("docs/install.md", "cmake", "FetchContent").replace(
            "<URL>", f"file://{self.here}/origin"
        )
        outer = OUTER.format(fetch=fetch, programs=programs("hello.c", "shared", "static"))
        (self.here / "CMakeLists.txt").write_text(project("C", outer))
        (self.here / "cxx").mkdir()
        (self.here / "cxx/CMakeLists.txt").write_text(INNER)

        configured = self.shell("cmake -B build -G Ninja", **CLANG)
        self.assertIn("targets <hawser-objects;hawser;hawser-shared> folders <>", configured)
        cache = (self.here / "build/CMakeCache.txt").read_text()
        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", cache)
        self.assertEqual(re.findall("^(?:CMAKE_INSTALL_LIBDIR|CPACK_|BUILD_TESTING).*", cache, re.M), [])
        self.assertFalse((self.here / "build/compile_commands.json").exists())
        commands = json.loads(self.shell("ninja -C build -t compdb"))
        theirs = [c["command"] for c in commands if re.search(r"/(hello|catcher)\.c(pp)?$", c["file"])]
        self.assertEqual(len(theirs), 4)
        for line in theirs:
            self.assertNotRegex(line, r" -[WfO]|HAWSER|hawser-src/src")

        self.assertNotIn("warning:", self.shell("cmake --build build -j2"))
        self.greets("build/shared", True)
        self.greets("build/static", False)
        self.greets("build/cxx/hello", False)
        self.assertEqual(self.shell("build/cxx/catcher"), "caught\n")
        # Without optimisation there are far more inline functions to keep private.
        exported = self.shell("nm -DC --defined-only build/_deps/hawser-build/libhawser.so")
        self.assertNotRegex(exported, r" [Wu] |hawser::(core|link|os|memory|service|handshake)::|fmt::")

        self.shell("cmake --install build --prefix prefix")
        self.assertEqual(files_in(self.here / "prefix"), set())
