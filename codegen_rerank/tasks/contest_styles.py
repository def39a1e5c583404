"""How a contest problem asks for a program, and which inputs that can be tried on."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from ..replies.blocks import markdown_blocks
from ..sandbox.protocol.jobs import ContestRules, TableProbes, Tests
from .leniency import leniency_of
from .markdown import without_markup
from .problem import Budget, Case, Problem, Style, Wanted
from .template import Template

_EXAMPLE = re.compile(  # as Codeforces, AtCoder and CodeChef lay one out
    r"^-*(?:Sample |Example )?Input(?: ?\d*:?-*)[ \t]*\n+((?:.+\n)+?)\s*"
    r"^-*(?:Sample |Example )?Output(?: ?\d*:?-*)[ \t]*\n+((?:.+(?:\n|\Z))+"
    # An output goes on past a blank line if what follows is plainly more of it.
    r"(?:\n+(?:(?:[-.\d ]*\d[-.\d ]*|YES|NO|Yes|No|Case #?\d.*)(?:\n|\Z))+)*)",
    re.MULTILINE,
)
_EXAMPLES_START = re.compile(r"^-*(?:Examples?\b|Sample Input)", re.MULTILINE)


SLOWER = 5  # than a call to a function, since each example starts a process


class ContestStyle(Style):
    """A case's `call` is an input as the table holds it, and its `expected` the output."""

    input_is: ClassVar[str]  # how a model is told to write one

    def examples(self, problem: Problem) -> list[Case]:
        return list(problem.public_tests)

    def new_inputs(self, problem: Problem, generated: Sequence[Case]) -> list[Case]:
        """Only a model can tell which inputs keep to a statement's constraints."""
        return list(dict.fromkeys(generated))

    def read_case(self, problem: Problem, source: str) -> Case | None:
        return Case(source) if source.strip() else None

    def probes(
        self, problem: Problem, cases: Sequence[Case], budget: Budget, wanted: Wanted
    ) -> Tests:
        table = [(case.call, case.expected or "") for case in cases]
        seconds = SLOWER * budget.seconds_per_call
        modes = wanted == "expected", wanted == "accounts"
        return TableProbes(seconds, False, rules_of(problem), table, budget.max_slow_calls, *modes)

    def test_prompts(self) -> dict[str, Template]:
        request = (
            "{prompt}\n\nWrite five new, small inputs for this problem that keep to every "
            f"constraint, with its edge cases among them. Each is {self.input_is}. Put each in "
            "a code block of its own, and write no outputs and no program."
        )
        return {"chat": Template(user=request)}

    def tests_in(self, problem: Problem, reply: str) -> Iterator[str]:
        for block in markdown_blocks(reply):
            if block.label not in self.language.labels and self.read_case(problem, block.text):
                yield textwrap.dedent(block.text)


def rules_of(
    problem: Problem, grader: str = "lines", tolerance: float | None = None
) -> ContestRules:
    leniency = leniency_of(problem.prompt, grader)
    if tolerance is not None:
        leniency = replace(leniency, tolerance=tolerance, is_relative=True)
    return ContestRules(
        problem.entry_point.rpartition(".")[2],
        leniency,
        problem.language.toolchain,
    )


class Script(ContestStyle):
    name = "script"
    is_script = True
    input_is = "the whole of standard input, in the problem's format"

    def prompts(self, problem: Problem) -> dict[str, Template]:
        title, fence = self.language.title, f"```{self.language.name}"
        request = (
            f"Write a {title} program that reads the input from standard input and "
            "prints the answer."
        )
        opening = f"A {title} program that solves it, reading standard input:\n{fence}\n"
        return self.code_prompts(
            f"{{prompt}}\n\n{request} {{fenced}}",
            Template(f"{{prompt}}\n\n{opening}", stop=("\n```",)),
        )


def shown_examples(statement: str) -> tuple[Case, ...]:
    start = _EXAMPLES_START.search(statement)
    pairs = _EXAMPLE.findall(statement, start.start()) if start else []
    return tuple(Case(given, output) for given, output in pairs)


def script_examples(prompt: str) -> tuple[Case, ...]:
    """With no heading above them, an `Input:` and an `Output:` count unless they hold prose."""
    text = re.sub(r"(?m)^#+ +", "", without_markup(prompt.replace("\r\n", "\n")))
    unheaded = shown_examples(f"Example\n{text}") if "Input:" in text else ()
    is_prose = re.compile(r"(?:[A-Za-z]+ ){4}|^[A-Z][a-z]+ [a-z]").search
    return shown_examples(text) or tuple(
        c for c in unheaded if not is_prose(f"{c.call}") and not is_prose(f"{c.expected}")
    )
