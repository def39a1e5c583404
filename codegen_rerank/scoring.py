"""Ranks one task's pool with each reranker, and grades each ranking."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .files import digest_of
from .graders import Grader, Statistics
from .metrics import Floats
from .rerankers import ORACLE
from .rerankers.pool import Pool
from .rerankers.registry import Ranking, Reranker, RerankerError

RANDOM = "random"


@dataclass(frozen=True)
class Protocol:
    """With `subsample`, each of `rounds` reranks that many, drawn without replacement."""

    depth: int
    subsample: int | None = None
    rounds: int = 1
    seed: int = 0


@dataclass
class Outcome:
    """How one reranker did on one task."""

    statistics: Statistics
    scores: Floats | None = None  # of the whole pool, in the samples' order
    seconds: float = 0.0
    reasons: dict[str, float] = field(default_factory=dict)  # the top pick's lead, term by term


class TaskScores:
    """In each method, `order` gives each member of the pool's place among the task's samples."""

    def __init__(self, grader: Grader) -> None:
        count = len(grader.qualities)
        self.grader = grader
        self.unranked = grader.grade(np.zeros(count), list(range(count)))
        self.outcomes: dict[str, Outcome] = {}
        self.failures: dict[str, str] = {}
        self.behaviours: list[str] = []  # shared by samples with the same outputs on every probe

    def add_baselines(self, pool: Pool, order: list[int], protocol: Protocol) -> None:
        """`random` and `oracle`, on the same draws as every reranker."""
        draws = [[order[i] for i in rows] for rows in _draws(pool, protocol)]
        for name in (RANDOM, ORACLE):
            grades = (
                self.grader.grade(np.zeros(len(d)) if name == RANDOM else None, d) for d in draws
            )
            self.outcomes[name] = Outcome(_average([(1 / len(draws), grade) for grade in grades]))
        rows = list(zip(*(probe.outputs for probe in pool.probes.values())))
        labels = {outputs: digest_of(outputs)[:8] for outputs in set(rows)}
        self.behaviours = [labels[rows[i]] for i in np.argsort(order)] if rows else []

    def add_rerankers(
        self, pool: Pool, order: list[int], rerankers: Sequence[Reranker], protocol: Protocol
    ) -> None:
        pool = replace(pool, depth=protocol.depth)
        draws = _draws(pool, protocol)
        pools = [pool.subset(rows) for rows in draws] if protocol.subsample else [pool]
        for reranker in rerankers:
            start = time.perf_counter()
            try:
                whole = reranker.rank(pool)
                seconds = time.perf_counter() - start
                rankings = [whole if own is pool else reranker.rank(own) for own in pools]
            except RerankerError as error:
                self.failures[reranker.name] = str(error)
                continue
            grades = [
                (share / len(draws), self.grader.grade(scores, [order[i] for i in rows]))
                for ranking, rows in zip(rankings, draws)
                for share, scores in ranking.outcomes
            ]
            scores = whole.scores[np.argsort(order)]
            self.outcomes[reranker.name] = Outcome(
                _average(grades), scores, seconds, _reasons(whole)
            )


def _draws(pool: Pool, protocol: Protocol) -> list[list[int]]:
    rows = range(len(pool))
    if not protocol.subsample:
        return [list(rows)]
    generator = random.Random(f"{protocol.seed} {pool.problem.task_id}")
    return [sorted(generator.sample(rows, protocol.subsample)) for _ in range(protocol.rounds)]


def _average(grades: list[tuple[float, Statistics]]) -> Statistics:
    if len(grades) == 1:
        return grades[0][1]
    return {key: np.asarray(sum(s * grade[key] for s, grade in grades)) for key in grades[0][1]}


def _reasons(ranking: Ranking) -> dict[str, float]:
    top = int(np.argmax(ranking.scores))
    leads = {name: part[top] - part.mean() for name, part in ranking.parts.items()}
    return {name: round(float(lead), 3) for name, lead in leads.items() if np.isfinite(lead)}
