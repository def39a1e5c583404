"""The ways of asking for a function in a language other than Python."""

import re
from collections.abc import Sequence
from typing import ClassVar

from ...sandbox.protocol.harnesses import HUMANEVAL_X, MULTIPL_E
from ...sandbox.protocol.jobs import ProgramProbes, Tests
from ...tasks.problem import Budget, Case, Problem, Style, Wanted
from ...tasks.template import Template
from .language import ParsedLanguage

_EXAMPLE = re.compile(r"^\W*>>> (.+)\n[ \t]*(?:(?:/{2,}|#|\*)[ \t]*)?+(?!>>>)(\S.*)", re.MULTILINE)
_IS_PYTHONS = re.compile(r"\b(?:True|False|None)\b")
_STRING = re.compile(r"\"(?:\\.|[^\"\\])*\"")
_PROBE_SECONDS = 2.0  # at least, as a program's start counts too


class _Calling(Style):
    """A case is a call and its value, as expressions in the language."""

    language: ParsedLanguage
    harness: ClassVar[str] = MULTIPL_E

    def prompts(self, problem: Problem) -> dict[str, Template]:
        language = self.language
        return self.code_prompts(
            f"Complete this {language.title} function. {{fenced}}\n\n"
            f"```{language.name}\n{{prompt}}\n```",
            Template("{prompt}", stop=problem.stop or language.stop),
        )

    def examples(self, problem: Problem) -> list[Case]:
        """Some prompts keep Python's examples, which mean nothing here, or something else."""
        shown = _EXAMPLE.findall(problem.prompt.replace("\r\n", "\n"))
        if any(_IS_PYTHONS.search(_STRING.sub("", " ".join(pair))) for pair in shown):
            return []
        cases = (self.language.example(call.strip(), value.strip()) for call, value in shown)
        return [
            case
            for case in cases
            if case and re.search(rf"\b{re.escape(problem.entry_point)}\b", case.call)
            if self.language.grammar.parses(self.language.probing(problem, [case]))
        ]

    def probes(
        self, problem: Problem, cases: Sequence[Case], budget: Budget, wanted: Wanted
    ) -> Tests:
        return ProgramProbes(
            max(budget.seconds, _PROBE_SECONDS),
            False,
            self.language.toolchain,
            self.harness,
            self.language.probing(problem, cases),
            len(cases),
            self.language.probing(problem, []),
            echo=wanted == "expected",
            explains=wanted == "accounts",
        )


class MultiplE(_Calling):
    """The prompt ends in a function's signature."""

    name = MULTIPL_E
    continues_prompt = True


class HumanEvalX(_Calling):
    name = harness = HUMANEVAL_X
    continues_prompt = True

    def examples(self, problem: Problem) -> list[Case]:
        """Its examples were written by hand, and many are not expressions of the language."""
        return []


class Described(_Calling):
    """The prompt describes a function, and has no signature."""

    name = "described"

    def prompts(self, problem: Problem) -> dict[str, Template]:
        opening = f"{{prompt}}\n\n```{self.language.name}\n"
        return self.code_prompts("{prompt}\n\n{fenced}", Template(opening, stop=("\n```",)))
