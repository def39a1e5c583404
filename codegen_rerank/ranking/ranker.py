"""The one path from samples to rankings: extract, probe, and rank."""

import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..execution.sandbox import Sandbox, opened
from ..execution.settings import SandboxSettings, usable_cores
from ..extraction import extract_each
from ..probing.cases import ProbeCases, cases_for
from ..probing.probes import BUDGETS, Probe, run_probes
from ..rerankers.pool import Pool
from ..rerankers.registry import Reranker, RerankerError
from ..samples.evidence import Evidence
from ..samples.sample import SAW_TESTS
from ..support.parallel import map_tasks
from ..tasks.problem import Extraction, Problem
from .attempts import Attempts, candidate_of, fingerprint_of
from .pools import Pools
from .supply import Supply, probe_kinds

_BACKGROUND = 1000  # candidates for other problems


@dataclass(frozen=True)
class Ranker:
    """It is given only public problems, so nothing here can show a reranker what is hidden."""

    supply: Supply
    rerankers: Sequence[Reranker]
    extraction: str = "auto"
    workers: int = field(default_factory=usable_cores)

    @cached_property
    def _probe_kinds(self) -> list[Evidence]:
        return probe_kinds({kind for each in self.rerankers for kind in self.supply.uses(each)})

    def extract(self) -> list[Attempts]:
        """Each problem's programs, with the cases that the rerankers need them tried on."""
        problems = self.supply.problems
        readings = map_tasks(self._read, problems, "Extracting", self.workers)
        return [
            Attempts(problem, self.supply.sample_set.of(problem.task_id), *reading)
            for problem, reading in zip(problems, readings)
        ]

    def probe(
        self, tasks: list[Attempts], sandbox: SandboxSettings | Sandbox | None
    ) -> list[Attempts]:
        """The same attempts, with their probes. A sandbox is started only if one is needed."""
        if not self._probe_kinds:
            return tasks
        probes: dict[Evidence, list[Probe]] = {}
        with opened(sandbox) as running:
            for kind in self._probe_kinds:
                probes[kind] = _probes_of(kind, tasks, running, next(iter(probes.values()), None))
        return [
            replace(task, probes={k: task.cases[k].apart(probes[k][number]) for k in probes})
            for number, task in enumerate(tasks)
        ]

    def rank[T](
        self, tasks: list[Attempts], on_pool: Callable[[int, Reranker, Pool], T]
    ) -> dict[str, list[T] | RerankerError]:
        """For each reranker, what `on_pool` gives for each task's number and pool, or its error.

        Our light rerankers run in helper processes. Models and users' plugins run in this one.
        """
        background, errors = self._background(tasks), dict[str, RerankerError]()

        def outcomes_of(rerankers: list[Reranker], number: int) -> list[T | RerankerError]:
            task_id = tasks[number].problem.task_id
            others = [code for owner, code in background if owner != task_id]
            pools, outcomes = Pools(tasks[number], self.supply, others), list[T | RerankerError]()
            for reranker in rerankers:
                try:
                    outcome = errors.get(reranker.name) or on_pool(
                        number, reranker, pools.of(reranker)
                    )
                except RerankerError as error:  # One that has failed is not tried again.
                    outcome = errors[reranker.name] = error
                outcomes.append(outcome)
            return outcomes

        columns: dict[str, Any] = {}
        for is_light, workers in ((True, self.workers), (False, 1)):
            group = [reranker for reranker in self.rerankers if reranker.is_light == is_light]
            numbers = range(len(tasks) if group else 0)
            rows = map_tasks(functools.partial(outcomes_of, group), numbers, "Reranking", workers)
            for reranker, column in zip(group, zip(*rows)):
                failures = (outcome for outcome in column if isinstance(outcome, RerankerError))
                columns[reranker.name] = next(failures, list(column))
        return columns

    def _read(
        self, problem: Problem
    ) -> tuple[list[Extraction], list[bytes], dict[Evidence, ProbeCases]]:
        samples = self.supply.sample_set.of(problem.task_id)
        extractions = extract_each(problem, samples, self.extraction)
        candidates = (candidate_of(*pair, self.supply) for pair in zip(samples, extractions))
        generated = self.supply.generated_tests.get(problem.task_id, [])
        # The cases that a reply gives are evidence only if they cannot be copies of hidden tests.
        replies = ["" if sample.numbers.get(SAW_TESTS) else sample.text for sample in samples]
        cases = {kind: cases_for(kind, problem, generated, replies) for kind in self._probe_kinds}
        return extractions, list(map(fingerprint_of, candidates)), cases

    def _background(self, tasks: list[Attempts]) -> list[tuple[str, str]]:
        """A seeded draw of (task id, code), for rerankers that compare across problems."""
        if not any(Evidence.MODEL in self.supply.uses(reranker) for reranker in self.rerankers):
            return []
        codes = sorted({(t.problem.task_id, e.code) for t in tasks for e in t.extractions})
        return random.Random(0).sample(codes, min(len(codes), _BACKGROUND))


def _probes_of(
    kind: Evidence, tasks: list[Attempts], sandbox: Sandbox, earlier: list[Probe] | None
) -> list[Probe]:
    """A probe with no cases shows only which programs build, so an earlier one will do for it."""
    reused = {
        number: replace(probe.columns([]), seconds=0.0)
        for number, (task, probe) in enumerate(zip(tasks, earlier or ()))
        if task.problem.language.toolchain and not task.cases[kind].cases
    }
    requests = [
        (task.problem, task.cases[kind].cases, task.programs)
        for number, task in enumerate(tasks)
        if number not in reused
    ]
    fresh = iter(run_probes(sandbox, requests, BUDGETS[kind], f"Probing {kind.value}"))
    return [reused.get(number) or next(fresh) for number in range(len(tasks))]
