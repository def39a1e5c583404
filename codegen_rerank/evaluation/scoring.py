"""Scores a task with our light rerankers, which any process may run, and then with the others."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..rerankers.pool import Pool
from ..rerankers.pooling import Attempts, background_of, make_pool
from ..rerankers.registry import Reranker
from ..support.terminal import progress_bar
from ..tasks.verdicts import Verdict
from .plan import Plan
from .ranking import TaskScores
from .sizes import replay


@dataclass(frozen=True)
class Evaluated:
    """All that is known about one task at the end of a run."""

    attempts: Attempts
    verdicts: Sequence[Verdict]  # none, for a task that is not judged in a sandbox
    scores: TaskScores


def score_lightly(plan: Plan, attempts: Attempts, verdicts: Sequence[Verdict]) -> TaskScores:
    tests = plan.setup.benchmark.tasks[attempts.problem.task_id].tests
    texts = [sample.text for sample in attempts.samples]
    scores = TaskScores(plan.scheme.grader(tests, texts, verdicts))
    if plan.shown:
        light = [reranker for reranker in plan.rerankers if reranker.is_light]
        pool, order = make_pool(attempts, plan.supply, light)
        scores.add_baselines(pool, order, plan.draws)
        _add(plan, Evaluated(attempts, verdicts, scores), pool, order, light)
    return scores


def score_heavily(plan: Plan, done: Sequence[Evaluated]) -> None:
    """Adds the rerankers that load models, and users' own. One that fails is not tried again."""
    heavy = [reranker for reranker in plan.rerankers if not reranker.is_light]
    if not heavy:
        return
    background = background_of(own.attempts for own in done)
    with progress_bar("Reranking with models and plugins", len(done), "tasks") as bar:
        for own in done:
            _add(plan, own, *make_pool(own.attempts, plan.supply, heavy, background), heavy)
            heavy = [reranker for reranker in heavy if reranker.name not in own.scores.failures]
            bar.update()


def _add(
    plan: Plan, task: Evaluated, pool: Pool, order: list[int], rerankers: Sequence[Reranker]
) -> None:
    scores, samples = task.scores, task.attempts.samples
    scores.add_rerankers(pool, order, rerankers, plan.draws)
    scores.add_split(pool, order)
    if plan.sizes:
        working = [reranker for reranker in rerankers if reranker.name not in scores.failures]
        scores.by_size |= replay(plan, pool, order, samples, scores.grader, working)
