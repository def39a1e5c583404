"""Takes tasks from their samples to their scores, in small groups that are at different stages.

Threads only wait, while helper processes extract or rank and the sandbox judges or probes. All
judging starts before any probing, which leaves the other cores work while a slow program runs.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, as_completed
from typing import Any

from ..execution.sandbox import Sandbox
from ..execution.vetting import Vetted
from ..rerankers.pooling import Attempts, probed, read_attempts
from ..runs.records import to_json
from ..samples.evidence import Evidence
from ..support.memo import Memo, packed
from ..support.parallel import Helpers, thread_pool
from ..support.terminal import progress_bar
from ..tasks.task import Task
from ..tasks.verdicts import Verdict
from .plan import Plan
from .scoring import Evaluated, score_lightly

# A group costs about a millisecond, and the last one to finish leaves the other cores idle.
_GROUPS_PER_WORKER = 24
_LEAST_SAMPLES, _MOST_SAMPLES = 40, 2000  # in a group, but for whole tasks

_Outcomes = list[tuple[Attempts, list[Verdict]]]


class Stages:
    """It forks, so make it before any thread starts. Extraction then begins at once, and goes on
    while the caller starts the sandbox and checks the tests."""

    def __init__(self, plan: Plan, workers: int, use_cache: bool) -> None:
        self._plan, self._workers = plan, workers
        self._kinds = plan.supply.probes_for(plan.rerankers)
        self._scoring = [
            [plan.setup.benchmark.checksum, repr(plan.scheme.metrics), to_json(plan.draws)],
            [plan.shown, plan.sizes, *map(plan.supply.has, [Evidence.TOKENS, Evidence.LOGPROBS])],
        ]
        self._tasks, self._memo = plan.setup.benchmark.tasks, Memo(use_cache)
        groups = list(self._grouped(plan.tasks))
        self._helpers = Helpers([self._read, self._score], min(workers, len(groups)))
        self._open = contextlib.ExitStack()
        self._open.callback(self._memo.close)
        self._open.callback(self._helpers.close)
        threads = self._open.enter_context(thread_pool(workers + 1))
        self._extracted = threads.map(self._extract, groups)

    def __enter__(self) -> "Stages":
        return self

    def __exit__(self, *error: object) -> None:
        self._open.__exit__(*error)  # type: ignore[arg-type]

    def finish(
        self, tasks: Sequence[Task], sandbox: Sandbox | None, vetted: Mapping[Task, Vetted]
    ) -> list[Evaluated]:
        """For these of the plan's tasks. Without a sandbox, they are only ranked."""
        limits = self._plan.limits
        attempts = {a.problem.task_id: a for a in itertools.chain.from_iterable(self._extracted)}

        def likely_seconds(task: Task) -> float:
            programs = attempts[task.problem.task_id].programs
            return limits.batch(task, programs, vetted[task].reference).likely_seconds

        def judge(group: list[Task]) -> list[Verdict]:
            programs = [(t, p) for t in group for p in attempts[t.problem.task_id].programs]
            return sandbox.verdicts(programs, vetted, limits) if sandbox else []

        def probe_and_rank(group: list[Task], judging: Future[list[Verdict]]) -> list[Evaluated]:
            every = [attempts[task.problem.task_id] for task in group]
            every = probed(sandbox, every) if sandbox else every
            verdicts = iter(judging.result())
            outcomes = [(own, list(itertools.islice(verdicts, len(own.samples)))) for own in every]
            return self._rank(outcomes, sandbox.scheduler.salt if sandbox else "")

        ordered = sorted(tasks, key=likely_seconds, reverse=True) if sandbox else tasks
        groups = list(self._grouped(ordered))
        with thread_pool(self._workers + (sandbox.workers if sandbox else 1)) as threads:
            judgings = [threads.submit(judge, group) for group in groups]
            rankings = [threads.submit(probe_and_rank, *pair) for pair in zip(groups, judgings)]
            _wait_for(judgings, groups, "Judging")
            _wait_for(rankings, groups, "Reranking")
        done = {own.attempts.problem.task_id: own for one in rankings for own in one.result()}
        return [done[task.problem.task_id] for task in tasks]

    def _grouped(self, tasks: Sequence[Task]) -> Iterator[list[Task]]:
        samples = self._plan.sample_set
        share = len(samples.samples) // (_GROUPS_PER_WORKER * self._workers)
        size = min(max(share, _LEAST_SAMPLES), _MOST_SAMPLES)
        ends = itertools.accumulate(len(samples.by_task[task.problem.task_id]) for task in tasks)
        for _, group in itertools.groupby(zip(tasks, ends), lambda pair: (pair[1] - 1) // size):
            yield [task for task, _ in group]

    def _inputs(self, task_id: str) -> list[object]:
        """All that a task's programs, and the cases that they are probed on, depend on."""
        plan, problem = self._plan, self._tasks[task_id].problem
        public = repr([problem, self._kinds, plan.supply.generated_tests.get(task_id)])
        return [public, plan.setup.options.extract, plan.sample_set.checksums[task_id]]

    def _extract(self, group: list[Task]) -> list[Attempts]:
        ids, samples = [task.problem.task_id for task in group], self._plan.sample_set
        found = self._memo.each(
            list(map(self._inputs, ids)),
            lambda new: self._helpers.call(self._read, [ids[place] for place in new]),
        )
        return [Attempts(t.problem, samples.of(i), *own) for t, i, own in zip(group, ids, found)]

    def _rank(self, outcomes: _Outcomes, environment: str) -> list[Evaluated]:
        inputs = [
            [self._inputs(own.problem.task_id), self._scoring, environment]
            + [(verdict.passed, verdict.base_passed) for verdict in verdicts]
            for own, verdicts in outcomes
        ]
        # The helpers have the samples already, and no more use for the cases.
        light = [(dataclasses.replace(own, samples=(), cases={}), v) for own, v in outcomes]
        scores = self._memo.each(
            inputs, lambda new: self._helpers.call(self._score, [light[place] for place in new])
        )
        return [Evaluated(*outcome, own) for outcome, own in zip(outcomes, scores)]

    # The next two run in the helpers.

    def _read(self, ids: list[str]) -> list[bytes]:
        plan, how = self._plan, str(self._plan.setup.options.extract)
        jobs = ((self._tasks[task_id].problem, plan.sample_set.of(task_id)) for task_id in ids)
        return [packed(read_attempts(*job, how, plan.supply, self._kinds)) for job in jobs]

    def _score(self, outcomes: _Outcomes) -> list[bytes]:
        found = []
        for own, verdicts in outcomes:
            whole = dataclasses.replace(own, samples=self._plan.sample_set.of(own.problem.task_id))
            found.append(packed(score_lightly(self._plan, whole, verdicts)))
        return found


def _wait_for(futures: Sequence[Future[Any]], groups: Sequence[list[Task]], label: str) -> None:
    """Raises the first error that any of them meets."""
    sizes = dict(zip(futures, map(len, groups)))
    with progress_bar(label, sum(sizes.values()), "tasks") as bar:
        for future in as_completed(futures):
            future.result()
            bar.update(sizes[future])
