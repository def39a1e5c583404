"""The whole pipeline: extract, judge, probe, rerank, score, and write the run folder."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import run_folder
from .benchmarks import Benchmark
from .execution.sandbox import Sandbox
from .execution.settings import SandboxSettings, usable_cores
from .execution.verdicts import Verdict
from .files import StrPath, digest_of
from .graders import CodeGrader, Grader, TextGrader
from .options import Options
from .parallel import map_tasks
from .plan import Plan, make_plan
from .rerankers.registry import RerankerError
from .run_folder import Row, Run
from .samples import Sample
from .scoring import TaskScores
from .summary import describe_protocol, summarise
from .tasks import References, Task


def evaluate(
    samples: StrPath | Iterable[Sample],
    benchmark: StrPath | Benchmark | None,
    out: StrPath,
    options: Options | None = None,
    *,
    sandbox: SandboxSettings | Sandbox | None = None,
    overwrite: bool = False,
) -> Run:
    """Evaluate samples, or a run folder's samples again, and write a run folder at `out`.

    If a reranker fails, the folder is written without it, and then `RerankerError` is raised.
    """
    sandbox = sandbox or SandboxSettings()
    settings = sandbox.settings if isinstance(sandbox, Sandbox) else sandbox
    workers = min(settings.workers or usable_cores(), usable_cores())
    plan = make_plan(samples, benchmark, options or Options(), workers)
    identity = digest_of([describe_protocol(plan, settings, None), _checksum(plan)])
    with run_folder.claim(Path(out), identity, overwrite):
        extractions = plan.candidates.extractions
        verdicts: dict[str, list[Verdict]] = {}
        environment = None
        if not plan.benchmark.is_text:
            with _opened(sandbox) as running:
                environment = running.environment
                verdicts = _judge(plan, running)
                plan.candidates.probe(running, plan.candidates.probes_for(plan.rerankers))
        scores = _score(plan, verdicts, workers)
        protocol = describe_protocol(plan, settings, environment)
        summary, tasks = summarise(plan, protocol, environment, verdicts, scores)
        files: dict[str, Iterable[object]] = {
            run_folder.SAMPLES: (sample.to_json() for sample in plan.sample_set.samples),
            run_folder.RESULTS: _results(plan, verdicts, scores, list(summary["rerankers"])),
            run_folder.PROGRAMS: (
                {"program": extractions[task_id][i].program, "code": extractions[task_id][i].code}
                for task_id, i in _positions(plan)
            ),
            run_folder.TASKS: tasks,
        }
        if plan.benchmark.own_rows:
            files[run_folder.PROBLEMS] = plan.benchmark.own_rows
        if plan.test_rows:
            files[run_folder.TESTS] = (row.values for row in plan.test_rows)
        run = run_folder.write_run(Path(out), identity, files, summary)
    if failures := summary["failed_rerankers"]:
        kept = f"The verdicts and the other rerankers' results are in {out}."
        raise RerankerError("\n".join([*failures.values(), kept]))
    return run


def _checksum(plan: Plan) -> str:
    digest = hashlib.sha256()
    for sample in plan.sample_set.samples:
        digest.update(json.dumps(sample.to_json()).encode())
    return digest.hexdigest()


def _opened(sandbox: SandboxSettings | Sandbox) -> contextlib.AbstractContextManager[Sandbox]:
    return contextlib.nullcontext(sandbox) if isinstance(sandbox, Sandbox) else Sandbox(sandbox)


def _judge(plan: Plan, sandbox: Sandbox) -> dict[str, list[Verdict]]:
    extractions = plan.candidates.extractions
    programs = [(task, e.program) for task in plan.tasks for e in extractions[task.problem.task_id]]
    options = plan.options
    judged = iter(
        sandbox.judge(programs, time_limit=options.time_limit, all_tests=options.all_tests)
    )
    return {task_id: [next(judged) for _ in own] for task_id, own in extractions.items()}


def _score(plan: Plan, verdicts: dict[str, list[Verdict]], workers: int) -> dict[str, TaskScores]:
    light = [reranker for reranker in plan.rerankers if reranker.is_light]
    heavy = [reranker for reranker in plan.rerankers if not reranker.is_light]

    def score_lightly(task: Task) -> TaskScores:
        scores = TaskScores(_grader(plan, task, verdicts))
        if plan.shown:
            pool, order = plan.candidates.pool(task.problem, light)
            scores.add_baselines(pool, order, plan.protocol)
            scores.add_rerankers(pool, order, light, plan.protocol)
        return scores

    def score_heavily(task: Task) -> None:
        own = scores[task.problem.task_id]
        own.add_rerankers(*plan.candidates.pool(task.problem, heavy), heavy, plan.protocol)
        heavy[:] = [reranker for reranker in heavy if reranker.name not in own.failures]

    task_ids = [task.problem.task_id for task in plan.tasks]
    scores = dict(zip(task_ids, map_tasks(score_lightly, plan.tasks, "Reranking", workers)))
    if heavy:
        map_tasks(score_heavily, plan.tasks, "Reranking with models and plugins", workers=1)
    return scores


def _grader(plan: Plan, task: Task, verdicts: dict[str, list[Verdict]]) -> Grader:
    if isinstance(task.tests, References):
        texts = [sample.text for sample in plan.candidates.samples(task.problem)]
        return TextGrader(texts, task.tests.texts, plan.metrics)
    return CodeGrader(verdicts[task.problem.task_id], plan.ks)


def _positions(plan: Plan) -> Iterator[tuple[str, int]]:
    """Each sample's task, and its number within that task, in the file's order."""
    seen = dict.fromkeys(plan.sample_set.by_task, 0)
    for sample in plan.sample_set.samples:
        yield sample.task_id, seen[sample.task_id]
        seen[sample.task_id] += 1


def _results(
    plan: Plan, verdicts: dict[str, list[Verdict]], scores: dict[str, TaskScores], names: list[str]
) -> Iterator[Row]:
    for task_id, i in _positions(plan):
        own = scores[task_id]
        row: Row = {"task_id": task_id, "sample": i}
        if isinstance(own.grader, TextGrader):
            row["metrics"] = {name: float(values[i]) for name, values in own.grader.alone.items()}
        else:
            row |= verdicts[task_id][i].to_json()
        if own.behaviours:
            row["behaviour"] = own.behaviours[i]
        ranked = ((name, own.outcomes[name].scores) for name in names)
        row["scores"] = {name: float(values[i]) for name, values in ranked if values is not None}
        yield row
