"""C++'s row."""

import re
from collections.abc import Sequence

from ..sandbox.protocol.jobs import AS_EXPECTED, TOKEN
from ..tasks.problem import Case, Problem
from .common.language import ParsedLanguage
from .common.syntax import Grammar

_MAIN = re.compile(r"^\s*(?:int|signed)\s+main\s*\([^)]*\)\s*\{", re.MULTILINE)
# A program may have defined these names as macros.
_RESTORE = "#undef main\n#undef NDEBUG\n#include <assert.h>\n"
# It is destroyed when `main` returns, but not by `exit`.
_GUARD = f' struct Ending_ {{ ~Ending_() {{ __builtin_puts("{TOKEN}"); }} }} ending_;'
_SHOWING = """
#include <iostream>
template <class T> void show_(const T&, ...) { std::cout << "another value"; }
template <class T> auto show_(const T& one, int) -> decltype(void(std::cout << one)) {
    std::cout << std::boolalpha << one;
}
template <class T> auto show_(const T& all, long) -> decltype(void(all.begin())) {
    const char* gap = "";
    std::cout << "{";
    for (const auto& one : all) { std::cout << gap; show_(one, 0); gap = ", "; }
    std::cout << "}";
}
"""


class Cpp(ParsedLanguage):
    grammar = Grammar("tree_sitter_cpp")
    near_labels = ("c",)
    reads_input = r"\b(?:cin|scanf|getchar|stdin)\b"
    stop = ("\nint main",)
    given_names = r"\w+"  # Its headers give too many to list.
    idle_body = "throw 0;"
    greeting = "#include <iostream>\nint main() { std::cout << 1; }"

    def finished(self, problem: Problem, tests: str) -> str:
        if not (main := _MAIN.search(tests)):
            raise ValueError("have no `int main()`")
        return _RESTORE + tests[: main.end()] + _GUARD + tests[main.end() :]

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        checks = "".join(
            f'{{ auto got_ = {case.call}; std::cout << "{TOKEN}"; if (got_ == {case.expected}) '
            f'std::cout << "{AS_EXPECTED}"; else show_(got_, 0); std::cout << std::endl; }}\n'
            for case in cases
        )
        return f"{_SHOWING if cases else ''}signed main() {{\n{checks}}}"

    def with_preamble(self, preamble: str, program: str) -> str:
        return program if program.startswith(preamble) else preamble + program


CPP = Cpp("cpp", "C++", ("c++", "cc", "cxx", "g++", "cplusplus"), "cpp")
