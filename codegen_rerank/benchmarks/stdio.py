"""Contest problems in which a program in any language reads standard input, and prints."""

from dataclasses import dataclass, replace
from typing import Any

from ..languages import language_of
from ..support.records import Record
from ..tasks.contest import Contest, read_contest, statement_of
from ..tasks.contest_styles import Script, shown_examples
from ..tasks.problem import Language, Problem
from ..tasks.task import Task


@dataclass(frozen=True)
class Stdio(Contest):
    @classmethod
    def read(cls, row: Record, task_id: str) -> Task:
        statement = statement_of(row)
        problem = Problem(
            task_id, statement, Script(language_of(row)), public_tests=shown_examples(statement)
        )
        return read_contest(cls, row, problem, lambda given, output: (_text(given), _text(output)))


def in_language(task: Task, language: Language) -> Task:
    """A reference solution in another language is of no use."""
    if task.problem.language is language:
        return task
    problem = replace(task.problem, style=Script(language), preamble="")
    return replace(task, problem=problem, solution=None)


def _text(value: Any) -> str:
    """APPS writes some inputs and outputs as a list of lines."""
    return "".join(f"{line}\n" for line in value) if isinstance(value, list) else str(value)
