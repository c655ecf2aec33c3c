"""The Debian packages, the tarball and `cmake --install`, each used through CMake and pkg-config."""

import gzip
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from consumers import BUILD, CLANG, GCC, VERSION, Consumer, block, command, files_in, programs, project
from support import ROOT


def output(*words):
    return subprocess.check_output([str(word) for word in words], text=True)


ARCHITECTURE = output("dpkg", "--print-architecture").strip()
DEBIAN_LIB = "lib/" + output("gcc", "-print-multiarch").strip()
SECTIONS = {"libhawser0": "libs", "libhawser-dev": "libdevel", "hawser": "net"}


def deb(name):
    return WORK / f"packages/{name}_{VERSION}_{ARCHITECTURE}.deb"


def setUpModule():
    global WORK
    WORK = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", WORK / "packages")
    for name in SECTIONS:
        output("dpkg-deb", "--extract", deb(name), WORK / "debian")
        output("dpkg-deb", "--extract", deb(name), WORK / name)
    (tarball,) = (WORK / "packages").glob(f"hawser-{VERSION}-linux-*.tar.gz")
    output("tar", "-xf", tarball, "--strip-components=1", f"--one-top-level={WORK}/tarball")
    output("cmake", "--install", BUILD, "--prefix", WORK / "first")
    (WORK / "first").rename(WORK / "moved")


class Contents(Consumer):
    def field(self, name, field):
        return output("dpkg-deb", "--field", deb(name), field).strip()

    def test_each_package_describes_itself(self):
        self.assertEqual(set((WORK / "packages").glob("*.deb")), set(map(deb, SECTIONS)))
        for name, section in SECTIONS.items():
            self.assertEqual(self.field(name, "Section"), section)
            licence = WORK / name / "usr/share/doc" / name / "copyright"
            self.assertEqual(licence.read_text(), (ROOT / "LICENSE").read_text())
            owners = {line.split()[1] for line in output("dpkg-deb", "--contents", deb(name)).splitlines()}
            self.assertEqual(owners, {"root/root"})
        self.assertIn(
            f"libhawser 0 libhawser0 (>= {VERSION})", output("dpkg-deb", "-I", deb("libhawser0"), "shlibs")
        )
        self.assertIn("ldconfig", output("dpkg-deb", "-I", deb("libhawser0"), "postinst"))

    def test_the_dependencies_are_named_and_can_be_met(self):
        for name in "libhawser0", "hawser":
            self.assertRegex(
                self.field(name, "Depends"), r"libc6 .*libfmt\d.*libibverbs1 .*librdmacm1 .*libstdc"
            )
        self.assertIn(f"libhawser0 (= {VERSION})", self.field("libhawser-dev", "Depends"))
        output("apt-get", "--simulate", "--no-install-recommends", "install", *map(deb, SECTIONS))

    def test_each_file_is_in_one_package(self):
        self.assertEqual(sum(len(files_in(WORK / name)) for name in SECTIONS), len(files_in(WORK / "debian")))
        library = {name for name in files_in(WORK / "libhawser0/usr") if not name.startswith("share/doc")}
        self.assertEqual(library, {f"{DEBIAN_LIB}/libhawser.so.{end}" for end in ("0", VERSION)})
        self.assertEqual(files_in(WORK / "libhawser-dev/usr/include"), files_in(ROOT / "include"))
        expected = {"bin/hawser", "share/man/man1/hawser-perf.1.gz", "share/zsh/vendor-completions/_hawser"}
        self.assertLessEqual(expected, files_in(WORK / "hawser/usr"))

    def test_the_tarball_holds_what_is_installed(self):
        self.assertEqual(files_in(WORK / "tarball"), files_in(WORK / "moved"))
        self.assertEqual(files_in(WORK / "tarball/bin"), {"hawser"})
        self.assertIn("share/doc/hawser/LICENSE", files_in(WORK / "tarball"))

    def test_no_file_names_a_folder_of_the_build(self):
        folders = re.compile(b"|".join(re.escape(bytes(folder)) + b"/" for folder in (ROOT, BUILD, WORK)))
        for tree in WORK / "debian", WORK / "tarball":
            for name in files_in(tree):
                data = (tree / name).read_bytes()
                self.assertIsNone(
                    folders.search(gzip.decompress(data) if name.endswith(".gz") else data), name
                )

    def test_the_command_runs(self):
        for prefix in "debian/usr", "tarball", "moved":
            self.assertEqual(output(WORK / prefix / "bin/hawser", "--version"), f"hawser {VERSION}\n")


class FromC:
    def setUp(self):
        super().setUp()
        prefix = WORK / self.prefix
        self.libraries = next(prefix.rglob("libhawser.a")).parent
        self.environment |= self.compilers
        self.environment |= {
            "CMAKE_PREFIX_PATH": str(prefix),
            "PKG_CONFIG_PATH": f"{self.libraries}/pkgconfig",
        }

    def build(self, language, body):
        (self.here / "CMakeLists.txt").write_text(project(language, body))
        self.shell("cmake -B build -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON && cmake --build build")
        self.assertIn(f"hawser_DIR:PATH={self.libraries}/", (self.here / "build/CMakeCache.txt").read_text())
        self.assertNotRegex((self.here / "build/compile_commands.json").read_text(), r" -[WfO]")

    def compile(self, line, shared):
        """Runs a command of the manual with this route's compiler."""
        line = re.sub(r"^g\+\+", "$CXX", re.sub("^cc", "$CC", line))
        self.shell(
            line if shared else line.replace(" hawser)", " hawser-static)"), LD_LIBRARY_PATH=self.libraries
        )
        self.greets("./hello", shared, **({"LD_LIBRARY_PATH": self.libraries} if shared else {}))

    def test_find_package_from_c_alone(self):
        self.build("C", "find_package(hawser REQUIRED)\n" * 2 + programs("hello.c", "shared", "static"))
        self.greets("build/shared", True)
        self.greets("build/static", False)

    def test_pkg_config_from_c(self):
        for shared in True, False:
            self.compile(command("docs/c.md", "pkg-config"), shared)

    def test_pkg_config_names_what_the_archive_needs(self):
        flags = self.shell("pkg-config --static --libs-only-l hawser").split()
        self.assertLessEqual({"-lhawser", "-lstdc++", "-lfmt", "-libverbs", "-lrdmacm"}, set(flags))


class FromBoth(FromC):
    def test_find_package(self):
        more = programs("hello.cpp", "static") + programs("catcher.cpp", "shared")
        self.build("CXX", block("docs/install.md", "cmake", "find_package") + more)
        self.greets("build/hello", True)
        self.greets("build/static", False)
        self.assertEqual(self.shell("build/shared"), "caught\n")

    def test_pkg_config(self):
        for shared in True, False:
            self.compile(command("docs/install.md", "g++"), shared)


class Debian(FromBoth, Consumer):
    prefix, compilers = "debian/usr", GCC


class Tarball(FromBoth, Consumer):
    prefix, compilers = "tarball", CLANG


class InstalledAndMoved(FromC, Consumer):
    prefix, compilers = "moved", GCC


class Uninstalled(Consumer):
    def test_the_readme_builds_with_its_own_command(self):
        (self.here / "include").symlink_to(ROOT / "include")
        (self.here / "build").symlink_to(BUILD)
        self.shell(command("README.md", "g++"))
        self.greets("./hello", False)

    def test_pkg_config_finds_the_build_folder(self):
        self.shell(command("docs/c.md", "pkg-config"), PKG_CONFIG_PATH=BUILD)
        self.greets("./hello", False)
