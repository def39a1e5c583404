"""Judges programs on public examples alone, so that a model may be shown the verdicts."""

import collections
import re
from collections.abc import Sequence
from dataclasses import replace

from ..execution.sandbox import Sandbox, opened
from ..execution.scheduler import Batch
from ..execution.settings import SandboxSettings
from ..sandbox.protocol.results import Result
from ..support.errors import InputError
from ..tasks.contest_styles import SLOWER, ContestStyle
from ..tasks.problem import Budget, Case, Problem
from ..tasks.task import Task
from ..tasks.verdicts import Verdict

_LEAST_SECONDS = 2.0  # for a call. A model must not be told that a right program is too slow.
_MANY_ANSWERS = re.compile(
    r"\brandom|also (?:an? )?(?:valid|correct|accept)"
    r"|(?:print|output|return) any\b(?! (?:value|thing|extra|other))"
    r"|any (?:one )?of them|(?:multiple|several) (?:\w+ )?(?:answers|solutions)",
    re.IGNORECASE,
)
# An example may need a file or a network that is not there, or write a tree or a chain as a list.
_UNMET_NEED = re.compile(
    r"(?:FileNotFound|Permission|Connection\w*|URL)Error|gaierror"
    r"|AttributeError: 'list' object has no attribute '(?:next|val|value|data|left|right)'"
)
_PLACE = re.compile(r"(?: \(detected at line \d+\))? \(<program>, line (\d+)\)\Z")


def judge_examples(
    programs: Sequence[tuple[Problem | Task, str]],
    *,
    sandbox: SandboxSettings | Sandbox | None = None,
) -> list[Verdict | None]:
    """A verdict for each (task or problem, whole program), with the first example that it fails.

    Nothing hidden is run or shown. There is no verdict for a program that compiles, if no example
    can tell whether it is right.
    """
    places = collections.defaultdict(list)
    for place, (asked, _) in enumerate(programs):
        places[asked].append(place)
    examples, batches = list(map(_examples_of, places)), []
    for (asked, group), cases in zip(places.items(), examples):
        problem, budget = problem_of(asked), _budget_of(asked)
        trying = problem.style.probes(problem, cases, budget, "accounts")
        echoing = problem.style.probes(problem, cases, budget, "expected")
        sources = [programs[place][1] for place in group]
        batches += [Batch(trying, sources, True), Batch(echoing, [""], True)]
    with opened(sandbox) as running:
        results = running.run(batches, "Trying the examples", lambda result: result)
    verdicts = {
        place: _verdict(problem_of(asked), cases, echoed.outputs, result)
        for asked, cases, tried, (echoed,) in zip(places, examples, results[::2], results[1::2])
        for place, result in zip(places[asked], tried)
    }
    return [
        verdict and _with_its_line(verdict, program)
        for verdict, (_, program) in zip(map(verdicts.get, range(len(programs))), programs)
    ]


def problem_of(asked: Problem | Task) -> Problem:
    return asked.problem if isinstance(asked, Task) else asked


def _examples_of(asked: Problem | Task) -> list[Case]:
    problem = problem_of(asked)
    if not problem.language.is_code:
        raise InputError(f"{problem.task_id} asks for text, so there is no program to judge")
    if isinstance(asked, Task) and not asked.tests.has_plain_examples:
        return []
    return [case for case in problem.style.examples(problem) if case.expected]


def _budget_of(asked: Problem | Task) -> Budget:
    limits = (asked.usual_time_limit, asked.least_time_limit) if isinstance(asked, Task) else ()
    # A contest's style multiplies the limit that it is given.
    is_contest = isinstance(problem_of(asked).style, ContestStyle)
    seconds = max([_LEAST_SECONDS, *(limit / (SLOWER if is_contest else 1) for limit in limits)])
    return Budget(seconds_per_call=seconds, max_slow_calls=1, seconds=5 * seconds)


def _verdict(
    problem: Problem, cases: Sequence[Case], expected: Sequence[str | None], result: Result
) -> Verdict | None:
    if result.broken:
        return None
    if result.status in ("syntax_error", "compile_error"):
        return Verdict(result.status, result.detail)
    module = result.detail.get("module")
    if all(answer is None for answer in expected) or (module and problem.expects(module)):
        return None
    if result.status != "passed":
        is_unmet = _UNMET_NEED.match(result.detail.get("message", ""))
        return None if is_unmet else Verdict(result.status, result.detail)
    is_sure = True
    for case, answer, output, account in zip(cases, expected, result.outputs, result.accounts):
        if answer is None or output == answer:
            continue
        detail = problem.style.failed_example(case, None if output is None else account)
        if output is not None and not _MANY_ANSWERS.search(problem.prompt):
            return Verdict("wrong_answer", detail)
        if output is None and account is None:
            return Verdict("timeout", detail)
        if output is None and account and not _UNMET_NEED.match(account):
            return Verdict("exception", detail | {"message": account})
        is_sure = False
    return Verdict("passed") if is_sure else None


def _with_its_line(verdict: Verdict, program: str) -> Verdict:
    """A program may begin with text that its author never wrote, so line numbers mislead."""
    message = verdict.detail.get("message", "")
    if not (place := _PLACE.search(message)):
        return verdict
    line = "".join(program.split("\n")[int(place[1]) - 1 :][:1]).strip()[:200]
    message = f"{message[: place.start()]}, in the line: {line}"
    return replace(verdict, detail=verdict.detail | {"message": message})
