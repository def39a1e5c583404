"""Bash, with the system's usual commands."""

from __future__ import annotations

import os

from .base import Recipe, Toolchain, on_path, output_of, version_in


class Bash(Toolchain):
    products = "program.sh"
    signs = {
        "compile_error": r"^program\.sh: line \d+: (?:syntax error|unexpected EOF)"
        r"(?s:.*)^exit status 2\Z",
        "wrong_answer": r"\A\n(?s:.*)^exit status 1\Z",  # A test that fails says nothing.
    }
    programs_fork = True

    def find(self) -> None:
        for name in ("bc", "awk", "bash"):
            program = on_path(name, "Bash programs often call it, so install it.")
            self.use(name, program)
            self.allow_beside(program)
        self.allow_beside("/usr/bin/env")
        self.readable.append("/bin")
        self.versions["bash"] = version_in(output_of(self.places["bash"], "--version"))
        self.versions["awk"] = os.path.basename(self.places["awk"])  # mawk and gawk differ

    def recipes(self, source: str, harness: str) -> list[Recipe]:
        return [Recipe({"program.sh": source}, [])]

    def command(self, harness: str, memory: int) -> list[str]:
        return [self.places["bash"], "program.sh"]

    def environment(self, memory: int) -> dict[str, str]:
        return {"LC_CTYPE": "C.UTF-8"}


TOOLCHAIN = Bash
