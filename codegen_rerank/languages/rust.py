"""Rust's row."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..sandbox.protocol.harnesses import HUMANEVAL_X
from ..sandbox.protocol.jobs import AS_EXPECTED, TOKEN
from ..tasks.problem import Case, Problem
from .common.language import ParsedLanguage
from .common.outline import items_of
from .common.syntax import Grammar, is_comment, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MAIN = re.compile(r"^fn main\(\)", re.MULTILINE)
_ASSERT = re.compile(r"(?<![\w:])assert(?:_eq|_ne)?!")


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
        """A name may be imported or defined only once, so each gets a line of its own."""
        defined = {name for item in items_of(self.grammar, code) for name in item.defines}
        lines: dict[str, str] = {}  # by the name that each imports
        for item in items_of(self.grammar, "\n".join([*given, *own])):
            tree = item.node.child_by_field_name("argument")
            for path in _paths(tree) if tree else ():
                name = path if path.endswith(("*", " _")) else re.split(r"::| ", path)[-1]
                if name not in defined:
                    lines.setdefault(name, f"use {path};")
            if not tree:
                lines[item.bare_text] = item.bare_text
        return "\n".join(sorted(lines.values(), key=lambda line: not line.startswith("#!")))


def _paths(tree: Node) -> Iterator[str]:
    """The whole path of each thing that a `use` imports."""
    pending = [("", tree)]
    while pending:
        start, node = pending.pop()
        if node.type == "scoped_use_list":
            path = node.child_by_field_name("path")
            pending.append((f"{start}{text_of(path) if path else ''}::", node.named_children[-1]))
        elif node.type == "use_list":
            pending += [(start, part) for part in reversed(node.named_children)]
        elif not is_comment(node):
            yield re.sub(r"::self\b", "", start + text_of(node))


RUST = Rust("rust", "Rust", ("rs",), "rust")
