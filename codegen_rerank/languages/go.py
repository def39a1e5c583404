"""Go's row. The toolchain starts tests and probes at the function `RunTests_`.

An import that is not used is an error in Go, so imports take more care than in other languages.
"""

import re
from collections.abc import Iterable, Sequence

from ..sandbox.protocol.jobs import AS_EXPECTED, TOKEN
from ..tasks.problem import Case, Problem
from .common import syntax
from .common.language import ParsedLanguage
from .common.outline import items_of

# HumanEval-X imports any of these that a program names. Each is given with one of its functions.
_SUPPLIED = {
    **{"math": "Abs", "strings": "Join", "fmt": "Sprint", "strconv": "Itoa", "time": "Now"},
    **{"bytes": "Join", "regexp": "Compile", "sort": "Ints", "math/rand": "Int"},
    "crypto/md5": "New",
}
_FOR_TESTS = {"testing": "Short", "github.com/stretchr/testify/assert": "New", "reflect": "TypeOf"}
_IMPORTED = re.compile(r'(?:(?!import\b)\b(\w+|\.)[ \t]+)?"([^"\n]+)"')
_TEST = re.compile(r"^func (Test\w*)\(\w+ \*testing\.T\)", re.MULTILINE)


class Go(ParsedLanguage):
    grammar = syntax.Grammar("tree_sitter_go")
    reads_input = r"os\.Stdin|fmt\.Scan"
    stop = ("\nfunc main", "\nfunc Test")
    idle_body = "panic(0)"
    bare_preamble = 'package main\n\nimport "fmt"\n'
    seconds = 30.0
    greeting = 'package main\nimport "fmt"\nfunc main() { fmt.Print(1) }'

    def finished(self, problem: Problem, tests: str) -> str:
        if not (names := _TEST.findall(tests)):
            raise ValueError("have no function such as `func TestIt(t *testing.T)`")
        listed = "".join(f'{{Name: "{name}", F: {name}}}, ' for name in names)
        ending = f'{{Name: "Ending", F: func(t *testing.T) {{ println("{TOKEN}") }}}}'
        return (
            f"{tests}\nfunc RunTests_() {{ testing.Main(func(string, string) (bool, error) "
            f"{{ return true, nil }}, []testing.InternalTest{{{listed}{ending}}}, nil, nil) }}\n"
        )

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        head = problem.preamble or problem.prompt
        given = [
            (path, name) for path, name in (_SUPPLIED | _FOR_TESTS).items() if f'"{path}"' in head
        ]
        uses = "".join(f"var _ = {_name_of('', path)}.{name}\n" for path, name in given)
        checks = "".join(f"show_({case.call}, {case.expected})\n" for case in cases)
        showing = f"""func show_(got, expected interface{{}}) {{
    text := fmt.Sprint(got)
    if text == fmt.Sprint(expected) {{ text = "{AS_EXPECTED}" }}
    fmt.Println("{TOKEN}" + text)
}}\n"""
        return f"{uses}{showing if cases else ''}func RunTests_() {{\n{checks}}}\n"

    def imports(self, given: list[str], own: list[str], code: str) -> str:
        """All that the prompt imports, for its tests, and those of the reply's that are used."""
        packages = [line for line in (*given, *own) if line.startswith("package")]
        used = self._qualifiers(code)
        wanted = (pair for pair in _imported(own) if _name_of(*pair) in {*used, "_", "."})
        lines = (
            f'import {f"{alias} " if alias else ""}"{path}"'
            for alias, path in dict.fromkeys([*_imported(given), *wanted])
        )
        return "\n".join([*packages[:1], *lines])

    def with_preamble(self, preamble: str, program: str) -> str:
        """The preamble has the package and the tests' imports."""
        if not preamble or not program:
            return program
        heading = [item for item in items_of(self.grammar, program) if item.kind == "import"]
        for item in reversed(heading):
            program = program[: item.node.start_byte] + program[item.end :]
        given = [item.bare_text for item in items_of(self.grammar, preamble)]
        own = [item.bare_text for item in heading]
        named = {_name_of(*pair) for pair in _imported(own)}
        supplied = [f'import "{path}"' for path in _SUPPLIED if _name_of("", path) not in named]
        return f"{self.imports(given, [*own, *supplied], program)}\n{program}"

    def _qualifiers(self, code: str) -> set[str]:
        """The names that stand before a dot and a capital, as a package's does."""
        nodes = syntax.walk(self.grammar.parse(code))
        dotted = (node for node in nodes if node.type in ("selector_expression", "qualified_type"))
        pairs = (map(syntax.text_of, (node.children[0], node.children[-1])) for node in dotted)
        return {owner for owner, member in pairs if member[:1].isupper()}


def _imported(lines: Iterable[str]) -> list[tuple[str, str]]:
    """Each import's alias, if it has one, and its path."""
    return [pair for line in lines for pair in _IMPORTED.findall(line)]


def _name_of(alias: str, path: str) -> str:
    return alias or re.sub(r"/v\d+$", "", path).rpartition("/")[2]


GO = Go("go", "Go", ("golang", "go_test.go"), "go")
