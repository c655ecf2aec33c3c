"""What the manual points to exists."""

import re
from fnmatch import filter as matching

from support import ROOT, Case

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(Case):
    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                self.assertTrue(not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}")

    def test_every_promise_names_tests_that_exist(self):
        sources = "".join(file.read_text() for file in (ROOT / "tests").rglob("*.cpp"))
        tests = [".".join(name) for name in re.findall(r"^TEST\w*\((\w+),\s*(\w+)\)", sources, re.M)]
        named = re.findall(r"`([A-Z]\w+\.[\w*]+)`", (ROOT / "docs/promises.md").read_text())
        self.assertGreater(len(named), 40)
        for pattern in named:
            self.assertTrue(matching(tests, pattern), pattern)
