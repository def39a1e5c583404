"""Rows in MultiPL-E's fields or HumanEval-X's: a function to finish, and tests to put after it."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar

from ..languages import find_language
from ..languages.common.language import ParsedLanguage
from ..languages.common.styles import HumanEvalX, MultiplE
from ..languages.common.syntax import depths
from ..sandbox.protocol.harnesses import HUMANEVAL_X, HUMANEVAL_X_HEADERS, MULTIPL_E
from ..sandbox.protocol.jobs import ProgramTests, Tests
from ..sandbox.protocol.results import Result
from ..support.records import Record
from ..tasks.problem import Problem
from ..tasks.task import Judged, Task

_HUMANEVAL_X_SECONDS = 5.0
_FIRST_BRACE = re.compile(r"\s*\}")
_SIGNATURE = re.compile(r"(\w+)\((?:[^()]|\(\))*\)[^()]*\{\Z")
_PUBLISHED_NAME = re.compile(r"(?:HumanEval|mbpp)_\d+_\w+|(?:CPP|Java|JavaScript|Go|Rust)/\d+")


@dataclass(frozen=True)
class Translation(Judged):
    written: str  # the tests, as their row has them
    source: str  # the same, as they are put after a program
    harness: str
    reopens: bool  # whether they go inside the program's class
    stub: str
    # A benchmark's own tests that never build stay in its score, as they do in its harness.
    must_build: bool

    marks: ClassVar[tuple[str, ...]] = ()
    judge = "shared"

    @classmethod
    def fits(cls, row: Record) -> bool:
        key = "tests" if "tests" in row else "test"
        return isinstance(row.values.get(key), str) and _language_of(row) is not None

    @classmethod
    def read(cls, row: Record, task_id: str) -> Task:
        language = _language_of(row)
        assert language
        written = tests = _text(row, "tests" if "tests" in row else "test")
        is_x = "tests" not in row and "declaration" in row
        problem = (_humaneval_x if is_x else _multipl_e)(row, task_id, language)
        problem = replace(problem, entry_point=_entry_point(problem.prompt, language))
        if not problem.entry_point:
            raise row.error(f"its prompt must end in the signature of a {language.title} function")
        reopens = False
        if brace := _FIRST_BRACE.match(tests):
            problem, tests = replace(problem, closing=f"\n{brace[0]}"), tests[brace.end() :]
        if language.has_classes and any(d < 0 for _, d in depths(language.grammar.parse(tests))):
            problem, reopens = replace(problem, closing=f"{problem.closing}\n}}"), True
        try:
            source = language.finished(problem, tests)
        except ValueError as error:
            raise row.error(f"its tests {error}") from None
        stub = language.with_preamble(problem.preamble, language.closed(problem.prompt))
        must_build = not _PUBLISHED_NAME.fullmatch(task_id)
        return Task(
            problem,
            cls(written, source, HUMANEVAL_X if is_x else MULTIPL_E, reopens, stub, must_build),
            _reference(row, problem),
            usual_time_limit=_HUMANEVAL_X_SECONDS if is_x else language.seconds,
        )

    def canonical(self) -> str:
        return f"Translation(tests={self.written!r}, harness={self.harness!r})"

    def suite(self, task: Task, seconds: float, all_tests: bool, reference: Result | None) -> Tests:
        toolchain = task.problem.language.toolchain
        is_silent = (self.harness, toolchain) == (HUMANEVAL_X, "javascript")
        return ProgramTests(
            seconds, all_tests, toolchain, self.harness, self.source, self.reopens, is_silent
        )

    def stubs(self) -> list[str]:
        return [self.stub]

    def fault_shown_by(self, stub: Result) -> str | None:
        if stub.status != "compile_error" or not self.must_build:
            return None
        advice = "If an answer is to define more than the prompt does, give a reference solution."
        return f"they do not build with the prompt. {advice}\n{stub.detail.get('message')}"


def _language_of(row: Record) -> ParsedLanguage | None:
    """HumanEval-X has it only in its ids, as in `Java/0`."""
    in_id = str(row.values.get("task_id")).partition("/")[0] if "declaration" in row else ""
    language = find_language(str(row.values.get("language") or in_id))
    return language if isinstance(language, ParsedLanguage) else None


def _entry_point(prompt: str, language: ParsedLanguage) -> str:
    """A few of MultiPL-E's own signatures do not parse, as their types were mistranslated."""
    last_line = _SIGNATURE.search(prompt.rstrip().rpartition("\n")[2])
    return language.entry_point_of(prompt) or (last_line[1] if last_line else "")


def _text(row: Record, key: str) -> str:
    return str(row.get(key, str)).replace("\r\n", "\n")


def _multipl_e(row: Record, task_id: str, language: ParsedLanguage) -> Problem:
    stop = tuple(row.nested("stop_tokens", list[str], default=[]))
    return Problem(task_id, _text(row, "prompt"), MultiplE(language), stop=stop)


def _humaneval_x(row: Record, task_id: str, language: ParsedLanguage) -> Problem:
    prompt = _text(row, "prompt")
    if language.name == "rust":  # Its `prompt` is only a comment.
        prompt = _text(row, "declaration") + prompt
    preamble = HUMANEVAL_X_HEADERS if language.name == "cpp" else ""
    preamble = row.get("test_setup", str, default=preamble)
    return Problem(task_id, prompt, HumanEvalX(language), preamble=preamble)


def _reference(row: Record, problem: Problem) -> str | None:
    language = problem.language
    if whole := row.get("reference_solution", str, default=""):
        return language.extract(problem, whole, True).program
    if body := row.get("canonical_solution", str, default=""):
        written = problem.prompt + body + problem.closing
        return language.with_preamble(problem.preamble, written)
    return None
