"""Bash's row."""

import re
from collections.abc import Sequence

from ..sandbox.protocol.jobs import AS_EXPECTED, TOKEN
from ..tasks.problem import Case, Problem
from .common.language import ParsedLanguage
from .common.syntax import Grammar

_WORD = re.compile(r'"[^"]*"')
_LIST = re.compile(r"""\[(?:'"[^"]*"'(?:, )?)*\]""")  # as MultiPL-E shows one: ['"1"', '"2"']
_EXPANSION = re.compile(r"\$\{[#!]?(\w*)[^{}\n]*\}")
_CONDITION = re.compile(r"(?<==~ )[^\n]*?(?= \]\])")


def _simplified(source: str) -> str:
    """The grammar rejects many expansions, such as `${text:$i:1}`, and many patterns."""
    source = _CONDITION.sub(lambda pattern: "x" * len(pattern[0]), source)
    for _ in range(3):  # They may be nested.
        source = _EXPANSION.sub(
            lambda found: f"${found[1] or 'x'}".ljust(len(found[0]), "_"), source
        )
    return source


class Bash(ParsedLanguage):
    grammar = Grammar("tree_sitter_bash", simplified=_simplified)
    has_main = False
    reads_input = r"(?m)\b(?:read|readarray|mapfile)\b|/dev/stdin|^(?:awk|bc|cat|sed|sort|tr)\b"
    stop = ("\n# Example", "\n# Test")
    idle_body = ":"
    greeting = "echo 1"

    def finished(self, problem: Problem, tests: str) -> str:
        """A function named `set` would keep a failed test from ending the script."""
        return f"unset -f set\n{tests}\n[[ $? = 0 ]] && builtin echo {TOKEN}\n"

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        checks = (
            f'got_={case.call}\n[[ $got_ = {case.expected} ]] && got_="{AS_EXPECTED}"\n'
            f'echo "{TOKEN}$got_"\n'
            for case in cases
        )
        return "".join(["set +e\n", *checks])

    def example(self, call: str, expected: str) -> Case | None:
        if _LIST.fullmatch(expected):
            expected = '"' + " ".join(word[1:-1] for word in _WORD.findall(expected)) + '"'
        return Case(call, expected) if call.startswith("$(") and _WORD.fullmatch(expected) else None


BASH = Bash("bash", "Bash", ("sh", "shell"), "bash")
