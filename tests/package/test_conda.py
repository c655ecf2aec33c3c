"""Builds, installs and uses Hawser with the tools and libraries of environment.yml. It downloads them."""

import shutil
import unittest

from consumers import Consumer, block, command, copy_checkout, project


@unittest.skipUnless(shutil.which("micromamba"), "micromamba is not installed")
class Conda(Consumer):
    def test_the_steps_of_the_manual(self):
        copy_checkout(self.here / "hawser")
        (self.here / "CMakeLists.txt").write_text(
            project("CXX", block("docs/install.md", "cmake", "find_package"))
        )
        script = f"""
            eval "$(micromamba shell hook --shell bash)"
            cd hawser
            {block("docs/install.md", "sh", "micromamba")}
            cd ..
            cmake -B build
            cmake --build build
            # This standard library times its waits by the system clock, where "forever" can overflow.
            for _ in $(seq 50); do timeout 60 build/hello >by-cmake; done
            {command("docs/c.md", "pkg-config")} >by-pkg-config
            timeout 60 hawser perf --self --transport shm -t 0.1 msg_lat >measured
            ldd "$(command -v hawser)" build/hello hello >libraries
        """
        self.shell(
            script,
            timeout=3000,
            MAMBA_ROOT_PREFIX=self.here / "conda",
            MAMBA_ALWAYS_YES="true",
            MAMBA_REGISTER_ENVS="false",
        )
        for name in "by-cmake", "by-pkg-config":
            self.assertEqual((self.here / name).read_text(), "hello over shm\n")
        self.assertIn("latency", (self.here / "measured").read_text())
        libraries = (self.here / "libraries").read_text()
        self.assertIn(f"libibverbs.so.1 => {self.here}/conda/", libraries)
        self.assertNotRegex(libraries, r"lib(hawser|fmt|ibverbs|rdmacm|stdc)\S* => /(usr/)?lib")
