"""The warm sandbox: judges and probes batches of programs for as long as it is open."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..cache import Cache
from ..errors import InputError, RunError, some
from ..files import digest_of
from ..locations import cache_folder
from ..options import check_time_limit
from ..tasks import Asserts, Inputs, Task
from ..terminal import log
from .crew import Crew, Runner, Suite
from .scheduler import Batch, Result, Scheduler
from .settings import SandboxSettings
from .verdicts import Verdict
from .worker import Environment, worker_sources

JUDGE_VERSION = 1  # raise it when any program may get another verdict
SECONDS_PER_PROGRAM = 3.0
SECONDS_PER_INPUT = 4.0
SECONDS_PER_PLUS_SUITE = 60.0


class Sandbox:
    """Use it in a `with` block. Any number of threads may call it at once."""

    def __init__(self, settings: SandboxSettings | None = None) -> None:
        self.settings = settings = settings or SandboxSettings()
        self._runner: Runner
        if settings.ray:
            from .cluster import Cluster

            self._runner = Cluster(settings)
        else:
            self._runner = Crew(settings)
        self.environment: Environment = self._runner.environment
        self.workers: int = self._runner.size
        self._cache = Cache(cache_folder() / "results.sqlite" if settings.cache else None)
        about = vars(self.environment) | {"kind": None, "memory": settings.memory_limit}
        self._scheduler = Scheduler(self._runner, self._cache, digest_of([about, worker_sources()]))
        self._references: dict[tuple[Task, float | None, bool], Result] = {}
        log.info(
            "Sandbox: %s, Python %s, %d workers",
            *(self.environment.kind, self.environment.python, self.workers),
        )

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._runner.close()
        self._cache.close()

    def judge(
        self,
        programs: Sequence[tuple[Task, str]],
        *,
        time_limit: float | None = None,
        all_tests: bool = False,
    ) -> list[Verdict]:
        """A verdict for each (task, whole program), once the tasks' references have passed here.

        `time_limit` is in seconds: for a program, or for one input on a plus benchmark.
        `all_tests` goes on past a failure, and records each test's result.
        """
        check_time_limit(time_limit)
        groups: dict[Task, list[int]] = {}
        for index, (task, _) in enumerate(programs):
            groups.setdefault(task, []).append(index)
        references = self._check_references(list(groups), time_limit, all_tests)
        batches = []
        for (task, indices), reference in zip(groups.items(), references):
            suite = _suite(task, time_limit, all_tests)
            if "expected" in reference:
                suite["expected"] = reference["expected"]
            batches.append(Batch(task.problem.task_id, suite, [programs[i][1] for i in indices]))
        results = self._scheduler.run(batches, "Judging", lambda result: Verdict(**result))
        verdicts: dict[int, Verdict] = {}
        for (task, indices), reference, own in zip(groups.items(), references, results):
            count = _test_count(task, reference) if all_tests else None
            verdicts.update(zip(indices, (_completed(verdict, task, count) for verdict in own)))
        return [verdicts[index] for index in range(len(programs))]

    def run_batches(
        self, batches: Sequence[Batch], description: str, convert: Any
    ) -> list[list[Any]]:
        """The scheduler's `run`, for suites that are not a task's tests."""
        return self._scheduler.run(batches, description, convert)

    def _check_references(
        self, tasks: list[Task], time_limit: float | None, all_tests: bool
    ) -> list[Result]:
        """Run each task's reference. On a plus benchmark this also gives the expected outputs."""
        new = [
            t for t in tasks if t.solution and (t, time_limit, all_tests) not in self._references
        ]
        batches = [
            Batch(task.problem.task_id, _suite(task, time_limit, all_tests), [task.solution or ""])
            for task in new
        ]
        results = self._scheduler.run(batches, "Checking references", dict, cache_failures=False)
        failed = {t.problem.task_id: r for t, (r,) in zip(new, results) if r["status"] != "passed"}
        if failed:
            task_id, result = next(iter(failed.items()))
            advice = "Raise --time-limit. " if result["status"] == "timeout" else ""
            raise RunError(
                f"the reference solution of {some(list(failed))} fails in this sandbox, so its "
                f"verdicts could not be trusted. {advice}"
                f"{task_id}: {Verdict(result['status'], result['detail']).describe()}"
            )
        for task, (result,) in zip(new, results):
            self._references[task, time_limit, all_tests] = result
        return [self._references.get((task, time_limit, all_tests), {}) for task in tasks]


def _suite(task: Task, time_limit: float | None, all_tests: bool) -> Suite:
    tests = task.tests
    if isinstance(tests, Asserts):
        seconds = float(max(time_limit or SECONDS_PER_PROGRAM, task.least_time_limit))
        return {"kind": "asserts", **vars(tests), "seconds": seconds, "all_tests": all_tests}
    if not isinstance(tests, Inputs):
        raise InputError(f"{task.problem.task_id} is a text task, which has no tests to run")
    seconds = float(max(time_limit or SECONDS_PER_INPUT, task.least_time_limit))
    return {
        "kind": "inputs",
        "entry_point": task.problem.entry_point,
        "reference": task.solution,
        "inputs": {"base": tests.base, "plus": tests.plus},
        "conversion": tests.conversion,
        "comparison": tests.comparison,
        "atol": tests.atol,
        "seconds_per_input": seconds,
        "seconds": max(seconds, SECONDS_PER_PLUS_SUITE),
        "all_tests": all_tests,
    }


def _test_count(task: Task, reference: Result) -> int:
    if isinstance(task.tests, Inputs):
        return len(json.loads(task.tests.base)) + len(json.loads(task.tests.plus))
    return len(reference.get("tests", []))


def _completed(verdict: Verdict, task: Task, test_count: int | None) -> Verdict:
    """Whatever a program never reached has failed."""
    if isinstance(task.tests, Inputs) and verdict.base_passed is None:
        verdict = replace(verdict, base_passed=False)
    if test_count is not None:
        reached = verdict.tests or []
        missing = 0 if verdict.passed else max(test_count - len(reached), int(all(reached)))
        verdict = replace(verdict, tests=reached + [False] * missing)
    return verdict
