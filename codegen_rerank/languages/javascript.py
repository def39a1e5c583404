"""The rows of JavaScript and TypeScript."""

import re
from collections.abc import Sequence

from ..sandbox.protocol.harnesses import HUMANEVAL_X
from ..sandbox.protocol.jobs import AS_EXPECTED, TOKEN
from ..tasks.problem import Case, Problem
from .common.language import ParsedLanguage
from .common.syntax import Grammar

# As it is, `console.assert` only prints.
_STRICT_ASSERT = (
    ';Object.defineProperty(console, "assert", { writable: false, configurable: false, '
    'value: (holds) => { if (!holds) throw new Error("AssertionError"); } });\n'
)


class JavaScript(ParsedLanguage):
    grammar = Grammar("tree_sitter_javascript")
    has_main = False
    reads_input = r"\bstdin\b|readFileSync\(\s*0"
    stop = ("\nconst test", "\nconsole.log")
    given_names = (
        r"[A-Z]\w*|parseInt|parseFloat|isNaN|isFinite|console|require|process|eval|arguments"
        r"|globalThis|structuredClone|set(?:Timeout|Interval)|(?:en|de)codeURI\w*|atob|btoa"
    )
    idle_body = ";"
    seconds = 5.0
    greeting = "console.log(1)"

    def finished(self, problem: Problem, tests: str) -> str:
        start = _STRICT_ASSERT if "console.assert" in tests else ""
        # The Hub's copy of HumanEval-X never calls three of its tests.
        uncalled = re.findall(r"(?m)^const (test\w+) = \(\)", tests)
        calls = [f"{name}();" for name in uncalled if f"{name}()" not in tests]
        calls = calls if problem.style.name == HUMANEVAL_X else []
        return f'{start}{tests}\n;{"".join(calls)}console.log("{TOKEN}");'

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        checks = "".join(f"show_({case.call}, {case.expected});\n" for case in cases)
        return f""";function show_(got, expected) {{
    let text = "{AS_EXPECTED}";
    try {{ require("node:assert").deepEqual(got, expected); }}
    catch {{ text = JSON.stringify(got) ?? "undefined"; }}
    console.log("{TOKEN}" + text);
}}\n{checks}"""

    def imports(self, given: list[str], own: list[str], code: str) -> str:
        """A reply imports `assert` for its own tests, and ours declare it too."""
        kept = [line for line in own if not re.search(r"^#!|[\"'](?:node:)?assert\b", line)]
        return super().imports(given, kept, code)


class TypeScript(JavaScript):
    grammar = Grammar("tree_sitter_typescript", "language_typescript")
    near_labels = ("javascript", "js")
    idle_body = "return undefined as any;"
    seconds = 15.0

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        return f";declare var require: any{super().probing(problem, cases)}"


JAVASCRIPT = JavaScript("javascript", "JavaScript", ("js", "node", "nodejs"), "javascript")
TYPESCRIPT = TypeScript("typescript", "TypeScript", ("ts",), "typescript")
