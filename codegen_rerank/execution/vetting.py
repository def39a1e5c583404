"""Tries each task's tests before any sample does.

Its reference must pass. For a user's own task, a stub that does no work must fail too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..languages import LANGUAGES
from ..languages.common.language import ParsedLanguage
from ..sandbox.protocol.answers import Leniency
from ..sandbox.protocol.jobs import Blob, ContestRules, TableTests
from ..sandbox.protocol.results import Result
from ..support.errors import Error, InputError, RunError
from ..tasks.task import Judged, Task
from ..tasks.verdicts import Verdict
from .scheduler import Batch

RunBatches = Callable[[Sequence[Batch], str, Callable[[Result], Result]], list[list[Result]]]


@dataclass(frozen=True)
class Limits:
    time_limit: float | None = None
    all_tests: bool = False

    def batch(self, task: Task, programs: list[str], reference: Result | None = None) -> Batch:
        tests = judged(task)
        suite = tests.suite(task, tests.limit(task, self.time_limit), self.all_tests, reference)
        usual_seconds = reference.seconds if reference else 0.0
        return Batch(suite, programs, task.is_published, task.solution, usual_seconds)


@dataclass(frozen=True)
class Vetted:
    error: Error | None = None  # why the task's verdicts could not be trusted
    reference: Result | None = None
    labelled_run: Result | None = None  # the reference's or a stub's; it lists the task's tests
    cause: str = ""  # of the error, in words that are the same for every task


def judged(task: Task) -> Judged:
    if not isinstance(task.tests, Judged):
        raise InputError(f"{task.problem.task_id} has no tests to run")
    return task.tests


def cannot_run(task: Task, reason: str) -> InputError:
    return InputError(f"the tests of {task.problem.task_id} cannot run: {reason}")


def try_toolchain(run: RunBatches, toolchain: str) -> None:
    """A toolchain that cannot build or run anything would otherwise fail every program."""
    language = LANGUAGES[toolchain]
    assert isinstance(language, ParsedLanguage)
    rules, table = ContestRules("", Leniency(), toolchain), b'[{"input": "", "output": "1"}]'
    tests = TableTests(10, False, rules, Blob.of(table), "", False, False)
    batch = Batch(tests, [language.greeting], True, reference=language.greeting)
    ((result,),) = run([batch], "Trying the toolchain", lambda result: result)
    if result.status != "passed":
        reason = result.broken or Verdict.of(result).describe()
        raise RunError(f"the toolchain for {toolchain} does not work in this sandbox: {reason}")


def vet(run: RunBatches, tasks: Sequence[Task], limits: Limits) -> list[Vetted]:
    stubs = [[] if task.is_published else judged(task).stubs() for task in tasks]
    flaws = [None if task.is_published else judged(task).flaw() for task in tasks]
    programs = [
        [] if flaw else [*filter(None, [task.solution]), *task_stubs[:1]]
        for task, task_stubs, flaw in zip(tasks, stubs, flaws)
    ]
    results = _run(run, tasks, programs, limits)
    # One stub may pass by luck, as when a test expects None. Only then are the others tried.
    others = [task_stubs[1:] * _all_pass(first[-1:]) for task_stubs, first in zip(stubs, results)]
    later = _run(run, tasks, others, limits)
    return [
        _refused(task, flaw) if flaw else _assessed(task, first + rest)
        for task, flaw, first, rest in zip(tasks, flaws, results, later)
    ]


def _run(
    run: RunBatches, tasks: Sequence[Task], programs: list[list[str]], limits: Limits
) -> list[list[Result]]:
    batches = [
        limits.batch(task, task_programs)
        for task, task_programs in zip(tasks, programs)
        if task_programs
    ]
    results = iter(run(batches, "Checking the tests", lambda result: result))
    return [next(results) if task_programs else [] for task_programs in programs]


def _all_pass(results: Sequence[Result]) -> bool:
    return bool(results) and all(result.status == "passed" for result in results)


def _refused(task: Task, flaw: str) -> Vetted:
    return Vetted(
        InputError(f"{task.problem.task_id} is refused: {flaw}"),
        cause="its tests are not a sound check",
    )


def _assessed(task: Task, results: list[Result]) -> Vetted:
    reference, stubs = (results[0], results[1:]) if task.solution else (None, results)
    if reason := next((result.broken for result in results if result.broken), None):
        return Vetted(cannot_run(task, reason), cause="its tests cannot run")
    is_proved = reference and reference.status == "passed"
    if reason := next(
        filter(None, map(judged(task).fault_shown_by, [] if is_proved else stubs)), None
    ):
        return Vetted(cannot_run(task, reason), cause="its tests cannot run")
    if reference and reference.status != "passed":
        advice = "Raise --time-limit. " if reference.status == "timeout" else ""
        return Vetted(
            RunError(
                f"the reference solution of {task.problem.task_id} fails in this sandbox, so its "
                f"verdicts could not be trusted. {advice}{Verdict.of(reference).describe()}"
            ),
            cause="its gold answer fails",
        )
    if _all_pass(stubs):
        return _refused(task, "a program that does nothing passes its tests")
    return Vetted(
        None,
        reference,
        reference or max(stubs, key=lambda result: len(result.labels), default=None),
    )
