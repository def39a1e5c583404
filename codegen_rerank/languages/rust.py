"""Rust's row."""

import re
from collections.abc import Sequence

from ..sandbox.protocol.harnesses import HUMANEVAL_X
from ..sandbox.protocol.jobs import AS_EXPECTED, TOKEN
from ..tasks.problem import Case, Problem
from .common.language import ParsedLanguage
from .common.syntax import Grammar

_MAIN = re.compile(r"^fn main\(\)", re.MULTILINE)
_ASSERT = re.compile(r"(?<![\w:])assert(?:_eq|_ne)?!")
_IMPORTED = re.compile(r"(?<![\w])(\w+)\s*(?=[,;}])")  # the last name of each path in a `use`


class Rust(ParsedLanguage):
    grammar = Grammar("tree_sitter_rust")
    reads_input = r"\bstdin\b"
    stop = ("\nfn main", "\n#[cfg(test)]")
    idle_body = "unimplemented!()"
    seconds = 5.0
    greeting = 'fn main() { print!("1"); }'

    def finished(self, problem: Problem, tests: str) -> str:
        tests = _ASSERT.sub(r"::std::\g<0>", tests)  # A program may have macros of these names.
        ending = f'::std::println!("{TOKEN}");'
        if problem.style.name == HUMANEVAL_X:  # Tests run in the order of their names.
            return f"{tests}\n#[test] fn zzz_{TOKEN}() {{ {ending} }}"
        if not _MAIN.search(tests):
            raise ValueError("have no `fn main()`")
        return f"{_MAIN.sub('fn tests_()', tests)}\nfn main() {{ tests_(); {ending} }}"

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        checks = "".join(
            f'{{ let got_ = {case.call}; if got_ == {case.expected} {{ println!("{TOKEN}'
            f'{AS_EXPECTED}") }} else {{ println!("{TOKEN}{{:?}}", got_) }} }}\n'
            for case in cases
        )
        return f"fn main() {{\n{checks}}}"

    def imports(self, given: list[str], own: list[str], code: str) -> str:
        """To import a name twice is an error, so a reply's lose those that the prompt's have."""
        known = {name for line in given for name in _IMPORTED.findall(line)} - {"self"}
        lines = list(given)
        for line in dict.fromkeys(own):
            for name in known.intersection(_IMPORTED.findall(line)):
                line = re.sub(rf"(?:\w+::)*\b{name}\s*(?:,|(?=[;}}]))", "", line)
            lines += [line] * (not re.fullmatch(r"use\s*;", line))
        return "\n".join(lines)


RUST = Rust("rust", "Rust", ("rs",), "rust")
