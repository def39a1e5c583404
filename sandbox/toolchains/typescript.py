"""TypeScript. Up to version 6, a compiler stays resident, with the standard declarations parsed.

A contest program needs Node's own declarations, which tsc lacks, so its types are not checked.
"""

from __future__ import annotations

import os
import re

from ..protocol.harnesses import CONTEST
from .base import MESSAGES, Recipe, Step, Unusable, on_path
from .javascript import GUARD, JavaScript

_OPTIONS = "--target esnext --strict false --skipLibCheck"
_NEEDS_MODULE = re.compile(r"^(?:for |(?:const|let|var) [^=\n]*= \(?)?await\b|import\.meta", re.M)


class TypeScript(JavaScript):
    resident = "node"
    build_environment = {"OPENSSL_CONF": os.devnull, "GOMAXPROCS": "1"}

    def find(self) -> None:
        super().find()
        tsc = os.path.realpath(on_path("tsc", "Run: npm install -g typescript@5.9"))
        if not self.find_module("typescript", os.path.normpath(f"{tsc}/../../..")):
            raise Unusable(f"{tsc} is not in a package named typescript")
        if self._version < [5, 6]:
            raise Unusable(f"{tsc} is older than version 5.6. Run: npm install -g typescript@5.9")
        package = self.places["typescript"]
        self.places["tsc"] = f"{package}/bin/tsc"
        self.readable += [package, os.path.normpath(f"{package}/../@typescript")]

    def recipes(self, source: str, harness: str) -> list[Recipe]:
        node, options = self.places["node"], _OPTIONS
        if harness == CONTEST:
            form = "esnext" if _NEEDS_MODULE.search(source) else "commonjs"
            options += f" --noCheck --esModuleInterop --module {form}"
        if self._version >= [7]:  # It is a native program, with no such interface.
            step = Step([node, self.places["tsc"], *options.split(), "program.ts"])
        else:
            package = self.places["typescript"]
            compiler = [node, "--max-old-space-size=1024", self.path("typescript_compiler.cjs")]
            step = Step([*compiler, package, MESSAGES, GUARD], options)
        return [Recipe({"program.ts": source}, [step])]

    @property
    def _version(self) -> list[int]:
        return [int(part) for part in self.versions["typescript"].split(".")[:2]]


TOOLCHAIN = TypeScript
