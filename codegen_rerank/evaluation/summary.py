"""A run's records. Every figure in the summary derives from the values kept for each task."""

import collections
import datetime
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

import msgspec
import numpy as np

from ..execution.worker import Environment
from ..ranking.supply import probe_kinds
from ..rerankers import find_reranker
from ..rerankers.groups import behaviours, split_of
from ..runs.records import (
    ORACLE,
    RANDOM,
    BenchmarkName,
    Figures,
    RerankerFigures,
    ResultRow,
    Sizes,
    Split,
    Summary,
    TaskRow,
)
from ..runs.ties import best_first
from ..samples.evidence import Evidence
from ..support.estimators import Estimate, mean
from ..support.files import digest_of
from ..support.records import Row
from ..support.version import VERSION
from ..tasks.grading import CURVE, Metric, Statistics
from .costs import repair_figures, size_rows
from .plan import INHERITED, Plan
from .protocol import signature_of
from .stages import Evaluated

_OF_VERDICT = ("passed", "status", "detail", "base_passed", "tests", "close_to_limit")

Values = dict[Metric, list[float]]  # each task's value of each metric


def summarise(
    plan: Plan,
    protocol: Row,
    environment: Environment | None,
    done: Sequence[Evaluated],
    failures: dict[str, str],
    drafts: Sequence[Evaluated] = (),
) -> tuple[Summary, list[TaskRow]]:
    """`drafts` are the results of repaired samples' first drafts."""
    by_size = size_rows(plan, done)
    unranked = _values(plan, [task.unranked for task in done])
    values = {
        name: _values(plan, [task.performances[name].statistics for task in done])
        for name in done[0].performances
    }
    against = plan.against if plan.against in values else RANDOM
    shown = {name: values[name] for name in plan.shown if name in values}
    tasks = [_task_row(plan, task, index, unranked, shown) for index, task in enumerate(done)]
    verdicts = [verdict for task in done for verdict in task.verdicts]
    errata = plan.setup.benchmark.about.get("errata", {})
    benchmark, sizes = plan.setup.benchmark, [row.n for row in tasks]
    summary = Summary(
        **Figures.fields_of(unranked),
        signature="",
        rerankers={name: _reranker_figures(plan, name, done, values, against) for name in shown},
        against=against,
        failed_rerankers=failures,
        benchmark=BenchmarkName(
            benchmark.name,
            benchmark.split,
            len(benchmark.tasks),
            *benchmark.window,
            benchmark.language,
        ),
        name=plan.setup.options.name,
        by_size=by_size,
        repair=repair_figures(plan, by_size, drafts) if drafts else None,
        by=list(plan.setup.options.by),
        errata={t: why for why, ids in errata.items() for t in ids if t in plan.sample_set.by_task},
        tasks=len(tasks),
        samples=sum(sizes),
        n=Sizes(min(sizes), max(sizes)),
        subsample=plan.draws if plan.draws.subsample else None,
        empty=sum(row.empty for row in tasks),
        cut_off=sum(row.cut_off for row in tasks),
        statuses=_most_first(verdict.status for verdict in verdicts),
        missing_modules=_most_first(v.detail["module"] for v in verdicts if "module" in v.detail),
        close_to_limit=sum(verdict.close_to_limit for verdict in verdicts),
        broken=plan.broken,
        tokens="model" if plan.supply.has(Evidence.TOKENS) else "words",
        options={key: getattr(plan.setup.options, key) for key in INHERITED},
        protocol=protocol,
        sandbox=asdict(environment) if environment else None,
        sampling=plan.sample_set.sampling,
        version=VERSION,
        finished=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
    )
    return msgspec.structs.replace(summary, signature=signature_of(summary)), tasks


def _values(plan: Plan, statistics: Sequence[Statistics]) -> Values:
    scheme = plan.scheme
    return {m: scheme.task_values(m, [task[m] for task in statistics]) for m in scheme.metrics}


def _reranker_figures(
    plan: Plan, name: str, done: Sequence[Evaluated], values: dict[str, Values], against: str
) -> RerankerFigures:
    performances = [task.performances[name] for task in done]
    curves = [performance.statistics.get(CURVE, ()) for performance in performances]
    starts = values[against]
    gains = {m: Estimate.of(np.subtract(values[name][m], starts[m]).tolist()) for m in starts}
    gaps = {m: mean(values[ORACLE][m]) - mean(starts[m]) for m in starts}
    return RerankerFigures(
        **Figures.fields_of(values[name]),
        **_about(plan, name, done),
        curve=[round(mean(column), 6) for column in zip(*curves)],
        gain={metric.key: gain for metric, gain in gains.items()},
        gap_closed={m.key: gains[m].value / gap if gap > 1e-9 else None for m, gap in gaps.items()},
    )


def _about(plan: Plan, name: str, done: Sequence[Evaluated]) -> Row:
    """What a reranker is, what it used, and how long it and its probes took."""
    if name == ORACLE:
        description = "The best candidate first, by the hidden answers: the ceiling."
        return {
            "description": description,
            "evidence": [plan.scheme.hidden],
            "version": 1,
            "seconds": 0.0,
        }
    reranker = find_reranker(name)
    used = [kind for kind in plan.supply.uses(reranker) if kind is not Evidence.TOKENS]
    # A user's own copy of a benchmark is known by its tasks' ids, such as HumanEval/0.
    benchmark = plan.setup.benchmark
    labels = [task_id for task_id in plan.sample_set.by_task if "/" in task_id]
    labels += [] if benchmark.own_rows else [benchmark.name]
    seconds = sum(task.performances[name].seconds for task in done)
    seconds += sum(task.attempts.probes[k].seconds for k in probe_kinds(used) for task in done)
    return {
        "description": reranker.description,
        "evidence": [] if name == RANDOM else ["text", *(kind.value for kind in used)],
        "version": reranker.version,
        "checksum": reranker.checksum(**reranker.parameters) if reranker.checksum else "",
        "is_fitted_here": any(label.lower().startswith(reranker.fitted_on) for label in labels),
        "seconds": round(seconds, 3),
        "score_ratio": _score_ratio(name, done)
        if reranker.is_gsc and plan.judged
        else msgspec.UNSET,
    }


def _score_ratio(name: str, done: Sequence[Evaluated]) -> float | None:
    """Mean GSC of correct candidates over that of wrong ones, on the tasks that have both."""
    correct, wrong = [], []
    for task in done:
        passed, scores = task.grader.qualities > 0, np.asarray(task.performances[name].keys)
        if passed.any() and not passed.all():
            correct.append(mean(scores[passed].tolist()))
            wrong.append(mean(scores[~passed].tolist()))
    return mean(correct) / mean(wrong) if wrong and mean(wrong) > 0 else None


def _task_row(
    plan: Plan, task: Evaluated, index: int, unranked: Values, shown: dict[str, Values]
) -> TaskRow:
    def at_index(values: Values) -> dict[str, float]:
        return {metric.key: column[index] for metric, column in values.items()}

    attempts, problem = task.attempts, task.attempts.problem
    bases = [verdict.base_passed for verdict in task.verdicts if verdict.base_passed is not None]
    reasons = {name: task.performances[name].reasons for name in shown}
    return TaskRow(
        task_id=problem.task_id,
        prompt=problem.prompt,
        style=problem.style.name,
        language=problem.language.name,
        split=_split(plan, task),
        entry_point=problem.entry_point,
        shown_test=problem.shown_test,
        columns=dict(plan.tasks[index].columns),
        n=len(attempts.samples),
        empty=sum(not extraction.has_code for extraction in attempts.extractions),
        characters=sum(len(sample.text) + len(sample.reasoning) for sample in attempts.samples),
        cut_off=sum(sample.is_cut_off for sample in attempts.samples),
        passed=sum(verdict.passed for verdict in task.verdicts) if task.verdicts else None,
        statuses=_most_first(verdict.status for verdict in task.verdicts),
        base_passed=sum(bases) if bases else None,
        metrics=at_index(unranked),
        rerankers={name: at_index(values) for name, values in shown.items()},
        alone={key: mean(values.tolist()) for key, values in task.grader.alone.items()},
        reasons={name: terms for name, terms in reasons.items() if terms},
    )


def _split(plan: Plan, task: Evaluated) -> Split | None:
    """The input on which the leading candidates differ. They are in the order of the last
    reranker that gives a confidence, or else of the last of all."""
    worked = [each for each in plan.rerankers if each.name in task.performances]
    if not worked or not task.attempts.probes:
        return None
    leader = max(reversed(worked), key=lambda reranker: bool(reranker.confidence))
    keys = np.asarray(task.performances[leader.name].keys).tolist()
    best = best_first(keys, task.attempts.programs)
    return split_of(task.attempts.probes, best, range(len(best)))


def result_rows(task: Evaluated, rerankers: Iterable[str]) -> Iterator[ResultRow]:
    shown = [(name, task.performances[name]) for name in rerankers]
    label = functools.cache(lambda outputs: digest_of(outputs)[:8] if outputs else None)
    for number, outputs in enumerate(behaviours(task.attempts.probes, len(task.attempts.samples))):
        yield ResultRow(
            task_id=task.attempts.problem.task_id,
            sample=number,
            metrics={key: float(values[number]) for key, values in task.grader.alone.items()},
            behaviour=label(outputs),
            scores={name: float(p.keys[number]) for name, p in shown if p.keys is not None},
            scores_before_selection={
                name: float(p.scores[number]) for name, p in shown if p.scores is not None
            },
            **{
                key: getattr(v, key)
                for v in task.verdicts[number : number + 1]
                for key in _OF_VERDICT
            },
        )


def _most_first(names: Iterable[str]) -> dict[str, int]:
    return dict(collections.Counter(sorted(names)).most_common())
