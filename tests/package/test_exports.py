"""The shared library exports what the public headers declare and leave undefined: no less, and no more."""

import json
import re

from consumers import BUILD
from support import ROOT, Case, run

FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl"}
SCOPES = {"NamespaceDecl", "CXXRecordDecl", "FriendDecl", "LinkageSpecDecl"}
# It is all inline, and needs Asio.
HEADER_ONLY = "hawser/asio"
PRIVATE = re.compile(r"hawser::(c|core|link|os|memory|service|handshake|verbs::detail)::|fmt::")
EXCEPTION = {f"{part} for hawser::Exception" for part in ("typeinfo", "typeinfo name", "vtable")}


def documents(text):
    decoder, at = json.JSONDecoder(), 0
    while (at := text.find("{", at)) >= 0:
        node, at = decoder.raw_decode(text, at)
        yield node


def functions(node):
    """Each function's mangled name, and whether the header also defines it."""
    inner = node.get("inner", [])
    if node.get("kind") in SCOPES:
        for child in inner:
            yield from functions(child)
    elif node.get("kind") in FUNCTIONS and "mangledName" in node:
        provided = {"isImplicit", "explicitlyDefaulted", "explicitlyDeleted", "pure"} & set(node)
        yield node["mangledName"], bool(provided) or any(
            child.get("kind") == "CompoundStmt" for child in inner
        )


class Exports(Case):
    def readable(self, names):
        return set(self.succeeds(run("c++filt", input="\n".join(names))).splitlines())

    def declared(self):
        headers = [str(path.relative_to(ROOT / "include")) for path in (ROOT / "include").rglob("*.h*")]
        unit = "".join(f"#include <{name}>\n" for name in sorted(headers) if not name.startswith(HEADER_ONLY))
        dump = (
            "-std=c++20 -xc++ -fsyntax-only -Xclang -ast-dump=json -Xclang -ast-dump-filter=hawser -".split()
        )
        tree = self.succeeds(run("clang++-19", f"-I{ROOT}/include", *dump, input=unit))
        found = [function for node in documents(tree) for function in functions(node)]
        return self.readable({name for name, _ in found} - {name for name, defined in found if defined})

    def test_the_exports_are_the_public_declarations(self):
        table = self.succeeds(run("nm", "-D", "--defined-only", "-j", BUILD / "libhawser.so")).split()
        table.remove("HAWSER_0.1")
        self.assertEqual({symbol.partition("@@")[2] for symbol in table}, {"HAWSER_0.1"})
        exported = self.readable(symbol.partition("@@")[0] for symbol in table)
        public = {name for name in self.declared() if not PRIVATE.search(name)}
        self.assertLessEqual({"hawser_send", "hawser::version()"}, public)
        self.assertEqual(sorted(public - exported), [], "not defined, or missing from cmake/exports.map")
        self.assertEqual(exported - public, EXCEPTION)

    def test_it_names_every_library_that_it_needs(self):
        report = run("ldd", "-r", BUILD / "libhawser.so")
        self.assertNotRegex(self.succeeds(report) + report.stderr, "undefined|not found")
