"""What a language's row has, if tree-sitter reads it and a toolchain builds it."""

from collections.abc import Sequence
from typing import ClassVar

from ...tasks.problem import Anatomy, Case, Extraction, Problem
from .anatomy import anatomy_of
from .extraction import extract_function, extract_script
from .outline import items_of
from .readable import Readable


class ParsedLanguage(Readable):
    stop: ClassVar[tuple[str, ...]]  # what ends a continuation that closes its own function
    seconds: ClassVar[float] = 15.0  # MultiPL-E's time limit
    bare_preamble: ClassVar[str] = ""  # what probes need before a function that has no prompt
    greeting: ClassVar[str]  # a whole program that prints 1

    def finished(self, problem: Problem, tests: str) -> str:
        """The tests, made to print `TOKEN` once they have all passed.

        Raises `ValueError` if they lack the part that would run them.
        """
        raise NotImplementedError

    def probing(self, problem: Problem, cases: Sequence[Case]) -> str:
        """Code to put after a program, as `ProgramProbes` describes it."""
        raise NotImplementedError

    def entry_point_of(self, prompt: str) -> str:
        """The function whose signature a prompt ends in, if it does."""
        source = self.closed(prompt)
        items = items_of(self.grammar, source) if self.parses(source) else []
        last = items[-1].members[-1:] if items and self.has_classes else items[-1:]
        is_open = last and last[0].kind == "function" and last[0].end > len(prompt)
        return min(last[0].names, default="") if is_open else ""

    def example(self, call: str, expected: str) -> Case | None:
        """A case from the two lines that show it in a prompt."""
        return Case(call, expected)

    def extract(self, problem: Problem, text: str, is_solution: bool) -> Extraction:
        if problem.style.is_script:
            return extract_script(self, problem, text)
        return extract_function(self, problem, text, is_solution)

    def anatomy(self, problem: Problem, code: str, program: str) -> Anatomy:
        return anatomy_of(self, problem, code, program)
