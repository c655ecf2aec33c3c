"""The installed manual pages and shell completion, against the program's help and its parsers."""

import os
import re
import select
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from consumers import BUILD, VERSION
from support import HAWSER, PATIENCE, ROOT, Case, run

COMMANDS = ("cat", "devices", "doctor", "perf")
OPTION = r"(?<![\w-])--[a-z][\w-]*"


def setUpModule():
    global PREFIX, ENVIRONMENT
    PREFIX = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    subprocess.check_output(["cmake", "--install", BUILD, "--prefix", PREFIX])
    ENVIRONMENT = {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}", "HOME": str(PREFIX), "LANG": "C.UTF-8"}


def help_of(*words):
    return run(HAWSER, *words).stdout


def perf_tests():
    return [line.split()[0] for line in help_of("perf", "--help", "tests").splitlines()[1:]]


class Pages(Case):
    def man(self, *page):
        result = run("man", "--warnings=w", "-M", PREFIX / "share/man", *page, env=ENVIRONMENT)
        self.assertEqual(result.stderr, "")
        self.assertIn(f"Hawser {VERSION}", self.succeeds(result))
        return " ".join(result.stdout.split())

    def holds(self, page, text):
        for line in text.removeprefix("Usage:").splitlines():
            if not line.endswith(":"):
                self.assertIn(" ".join(line.split()), page)

    def test_each_page_holds_all_of_the_help(self):
        for command in [], ["cat"], ["devices"], ["doctor"]:
            page = self.man("1", "-".join(["hawser", *command]))
            self.assertRegex(page, "NAME .*SYNOPSIS .*DESCRIPTION .*OPTIONS .*EXAMPLES .*SEE ALSO")
            self.holds(page, help_of(*command, "--help"))
        page = self.man("hawser-perf")
        for topic in "options", "tests", "examples":
            self.holds(page, help_of("perf", "--help", topic))

    def test_the_overview_has_every_variable_that_the_library_reads(self):
        sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.?pp"))
        page = self.man("7", "hawser")
        self.assertEqual(set(re.findall(r"HAWSER_\w+", page)), set(re.findall(r'"(HAWSER_\w+)"', sources)))
        self.assertNotIn("|", page)


class Shell:
    """`offers` takes a line without the program's name, and completes at its end."""

    def test_commands_options_values_and_tests(self):
        self.assertEqual(self.offers(""), set(COMMANDS))
        self.assertEqual(self.offers("d"), {"devices", "doctor"})
        self.assertEqual(self.offers("doctor --"), {"--help", "--json"})
        self.assertEqual(self.offers("cat --transport "), {"auto", "shm", "rdma", "tcp"})
        self.assertEqual(self.offers("perf --self --transport "), {"auto", "shm", "rdma", "tcp", "each"})
        self.assertEqual(self.offers("perf node7 --loc_cq_poll "), {"0", "1"})
        self.assertEqual(self.offers("perf node7 -m 64 "), set(perf_tests()))


class Bash(Shell, Case):
    def offers(self, line):
        words = shlex.join(["hawser", *re.split(" ", line.replace("=", " = "))])
        script = f"""source {PREFIX}/share/bash-completion/completions/hawser
            COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            $(complete -p hawser | sed 's/.*-F //') && echo "${{COMPREPLY[@]}}"
        """
        return set(self.succeeds(run("bash", "-c", script, env=ENVIRONMENT)).split())

    def test_odd_lines(self):
        self.assertEqual(self.offers("cat --transport=r"), {"rdma"})
        for line in "dog ", "perf node7 -m ", "perf --self --report ", "cat --nothing":
            self.assertEqual(self.offers(line), set(), line)

    def test_every_option_that_is_parsed_is_offered(self):
        parsers = {command: f"{command}/command.cpp" for command in COMMANDS} | {
            "perf": "perf/options/plan.cpp"
        }
        for command, file in parsers.items():
            source = (ROOT / "cli" / file).read_text()
            parsed = set(re.findall(r'"(--\w+)"', source))
            parsed |= {"--" + name for name in re.findall(r'{"([\w-]+)", \w+_argument', source)}
            if command == "perf":
                parsed |= {
                    o for test in perf_tests() for o in re.findall(OPTION, help_of("perf", "--help", test))
                }
            self.assertIn("--help", parsed)
            self.assertLessEqual(parsed, self.offers(f"{command} --"))

    def test_every_option_that_is_offered_is_parsed(self):
        for command in COMMANDS:
            for option in self.offers(f"{command} -"):
                # The last word is refused, or is a bad value, so nothing runs.
                result = run(HAWSER, command, option, "--nothing", "--nothing")
                self.assertNotRegex(result.stderr, f"(^| ){option}(: bad option| is not an option)")


class Fish(Shell, Case):
    def offers(self, line):
        script = (
            f"set fish_complete_path {PREFIX}/share/fish/vendor_completions.d; complete -C 'hawser {line}'"
        )
        lines = self.succeeds(run("fish", "--no-config", "-c", script, env=ENVIRONMENT)).splitlines()
        return {line.split("\t")[0] for line in lines}


class Zsh(Shell, Case):
    """Zsh completes only on a terminal. Ctrl-T is made to complete, save every match, and exit."""

    SETUP = """
        fpath=({prefix}/share/zsh/site-functions $fpath); autoload -U compinit; compinit -u -D
        compadd() {{
          local -a matches
          (( ${{@[(I)-[ODA]]}} )) || {{ builtin compadd -O matches "$@"; print -l -- $matches >>{found} }}
          builtin compadd "$@"
        }}
        finish() {{ zle complete-word; exit }}; zle -N finish; bindkey '^T' finish
        zle-line-init() {{ print -n ready }}; zle -N zle-line-init
    """

    def offers(self, line):
        folder = self.folder()
        (folder / ".zshrc").write_text(self.SETUP.format(prefix=PREFIX, found=folder / "found"))
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
        zsh = self.start("zsh", "-di", env={**ENVIRONMENT, "ZDOTDIR": folder, "TERM": "dumb"}, **terminal)
        os.close(theirs)
        shown = b""
        while b"ready" not in shown:
            self.assertTrue(select.select([ours], [], [], PATIENCE)[0], shown)
            shown += os.read(ours, 4096)
        os.write(ours, f"hawser {line}\x14".encode())
        zsh.wait(PATIENCE)
        return set((folder / "found").read_text().split())
