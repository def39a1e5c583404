"""Java's row. The toolchain starts tests and probes at the class `Ending_`."""

import re
from collections.abc import Sequence

from ..sandbox.protocol.jobs import AS_EXPECTED, TOKEN
from ..tasks.problem import Case, Problem
from .common.language import ParsedLanguage
from .common.outline import function_named, items_of
from .common.syntax import Grammar

_START = "public static void main(String[] arguments) throws Throwable"


class Java(ParsedLanguage):
    grammar = Grammar("tree_sitter_java")
    has_classes = True
    reads_input = r"System\.in\b"
    stop = ("\npublic class Main", "\n    public static void main")
    given_names = r"[A-Z]\w*|java|javax|org|toString|hashCode|equals|getClass"
    idle_body = "throw new RuntimeException();"
    greeting = "class Main { public static void main(String[] a) { System.out.print(1); } }"

    def finished(self, problem: Problem, tests: str) -> str:
        if not re.search(r"\bvoid\s+main\s*\(", tests):
            raise ValueError("have no `main`")
        classes = (item for item in items_of(self.grammar, tests) if item.members)
        holders = [min(item.names) for item in classes if function_named(item.members, "main")]
        holder = holders[0] if holders else self.class_name(problem)
        return (
            f"{tests}\nclass Ending_ {{ {_START} {{ java.io.PrintStream out = System.out; "
            f'{holder}.main(arguments); out.println("{TOKEN}"); }} }}'
        )

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        checks = "".join(f"show_({case.call}, {case.expected});\n" for case in cases)
        parent = f"extends {self.class_name(problem)}" if cases else ""
        return f"""class Ending_ {parent} {{
    {_START} {{ new Ending_().try_(); }}
    void try_() throws Throwable {{\n{checks}}}
    static String text_(Object value) {{
        String listed = java.util.Arrays.deepToString(new Object[] {{value}});
        return listed.substring(1, listed.length() - 1);
    }}
    static void show_(Object got, Object expected) {{
        boolean isSame = java.util.Objects.equals(got, expected);
        isSame |= text_(got).equals(text_(expected));
        System.out.println("{TOKEN}".concat(isSame ? "{AS_EXPECTED}" : text_(got)));
    }}
}}"""

    def imports(self, given: list[str], own: list[str], code: str) -> str:
        return super().imports(given, [line for line in own if line.startswith("import")], code)


JAVA = Java("java", "Java", (), "java")
