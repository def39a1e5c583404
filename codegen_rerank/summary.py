"""A run's `summary.json` and `tasks.jsonl`. Every figure in the first derives from the second."""

import collections
import datetime
from collections.abc import Iterable, Sequence
from dataclasses import asdict

import numpy as np

from . import __version__, extraction
from .execution import sandbox
from .execution.settings import SandboxSettings
from .execution.verdicts import Verdict
from .execution.worker import Environment
from .files import digest_of
from .graders import CURVE, Statistics, TextGrader
from .metrics import Estimate, mean
from .plan import INHERITED, Plan
from .rerankers import ORACLE, find_reranker
from .rerankers.pool import Evidence
from .run_folder import Row
from .scoring import RANDOM, TaskScores
from .tasks import Task

Values = dict[str, list[float]]  # for each metric, each task's value

_SIGNED_SETTINGS = ("model", "prompt", "temperature", "top_p", "max_tokens")


def describe_protocol(
    plan: Plan, settings: SandboxSettings, environment: Environment | None
) -> Row:
    """Two runs are comparable when they agree on all of this."""
    task_ids = sorted(plan.sample_set.by_task)
    protocol: Row = {
        "benchmark": plan.benchmark.checksum[:12],
        "tasks": f"{len(task_ids)}@{digest_of(task_ids)[:8]}",
    }
    if plan.benchmark.is_text:
        return protocol
    extract = plan.options.extract
    protocol["extraction"] = f"auto.{extraction.VERSION}" if extract == "auto" else extract
    default = sandbox.SECONDS_PER_INPUT if plan.benchmark.is_plus else sandbox.SECONDS_PER_PROGRAM
    each = "input" if plan.benchmark.is_plus else "program"
    protocol["limits"] = (
        f"{plan.options.time_limit or default:g}s/{each},{settings.memory_limit}MiB"
    )
    protocol["judge"] = sandbox.JUDGE_VERSION
    return protocol | (describe_environment(environment) if environment else {})


def describe_environment(environment: Environment) -> Row:
    return {"python": environment.python.rpartition(".")[0], "libraries": environment.libraries}


def summarise(
    plan: Plan,
    protocol: Row,
    environment: Environment | None,
    verdicts: dict[str, list[Verdict]],
    scores: dict[str, TaskScores],
) -> tuple[Row, list[Row]]:
    every = list(scores.values())
    failures = {name: text for own in every[::-1] for name, text in own.failures.items()}
    names = [name for name in every[0].outcomes if name not in failures]
    unranked = _values(plan, [own.unranked for own in every])
    values = {
        name: _values(plan, [own.outcomes[name].statistics for own in every]) for name in names
    }
    against = plan.against if plan.against in values else RANDOM
    rerankers = {
        name: _about(plan, name, every)
        | _figures(plan, values[name])
        | _gains(values, name, against)
        for name in plan.shown
        if name in values
    }
    tasks = [_task(plan, own, verdicts) for own in plan.tasks]
    for index, (row, own) in enumerate(zip(tasks, every)):
        row["metrics"] = {metric: column[index] for metric, column in unranked.items()}
        row["rerankers"] = {
            n: {m: column[index] for m, column in values[n].items()} for n in rerankers
        }
        if isinstance(own.grader, TextGrader):
            row["alone"] = {name: mean(alone.tolist()) for name, alone in own.grader.alone.items()}
        row["reasons"] = {n: own.outcomes[n].reasons for n in rerankers if own.outcomes[n].reasons}
    sizes = [row["n"] for row in tasks]
    summary: Row = {
        "signature": "",
        **_figures(plan, unranked),
        "rerankers": rerankers,
        "against": against,
        "failed_rerankers": failures,
        "benchmark": {
            "name": plan.benchmark.name,
            "split": plan.benchmark.split,
            "tasks": len(plan.benchmark.tasks),
        },
        "tasks": len(tasks),
        "samples": sum(sizes),
        "n": {"least": min(sizes), "most": max(sizes)},
        "subsample": asdict(plan.protocol) if plan.protocol.subsample else None,
        **{key: sum(row[key] for row in tasks) for key in ("empty", "cut_off")},
        **_verdict_counts([verdict for own in verdicts.values() for verdict in own]),
        "tokens": plan.candidates.tokenizer,
        "options": {key: getattr(plan.options, key) for key in INHERITED},
        "protocol": protocol,
        "sandbox": environment and asdict(environment),
        "sampling": plan.sample_set.sampling,
        "version": __version__,
        "finished": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
    }
    return summary | {"signature": _signature(summary)}, tasks


def _values(plan: Plan, statistics: Sequence[Statistics]) -> Values:
    if plan.metrics:
        return {m.name: m.task_values([own[m.name] for own in statistics]) for m in plan.metrics}
    metrics = (metric for metric in statistics[0] if metric != CURVE)
    return {metric: [round(float(own[metric]), 12) for own in statistics] for metric in metrics}


def _figures(plan: Plan, values: Values) -> Row:
    figures: Row = {}
    if plan.metrics:
        figures["metrics"] = {metric: mean(column) for metric, column in values.items()}
    else:
        for suite in ("", "base_") if plan.benchmark.is_plus else ("",):
            figures[f"{suite}pass_at_k"] = {
                str(k): mean(values[f"{suite}pass@{k}"]) for k in plan.ks
            }
        figures["mrr"] = mean(values["mrr"])
    return figures | {"estimates": {m: asdict(Estimate.of(column)) for m, column in values.items()}}


def _gains(values: dict[str, Values], name: str, against: str) -> Row:
    gains, closed = {}, {}
    for metric, column in values[name].items():
        start = values[against][metric]
        gains[metric] = asdict(Estimate.of([ours - theirs for ours, theirs in zip(column, start)]))
        gap = mean(values[ORACLE][metric]) - mean(start)
        closed[metric] = gains[metric]["value"] / gap if gap > 1e-9 else None
    return {"gain": gains, "gap_closed": closed}


def _about(plan: Plan, name: str, every: list[TaskScores]) -> Row:
    outcomes = [own.outcomes[name] for own in every]
    about: Row = {
        "description": "The best candidate first, by the hidden answers: the ceiling.",
        "evidence": ["hidden references" if plan.metrics else "hidden tests"],
        "version": 1,
        "seconds": 0.0,
    }
    if name != ORACLE:
        reranker = find_reranker(name)
        used = [
            kind.value for kind in plan.candidates.uses(reranker) if kind is not Evidence.TOKENS
        ]
        seconds = sum(o.seconds for o in outcomes) + plan.candidates.probe_seconds(reranker)
        about = {
            "description": reranker.description,
            "evidence": [] if name == RANDOM else ["text", *used],
            "version": reranker.version,
            "seconds": round(seconds, 3),
        }
        if reranker.is_gsc and not plan.metrics:
            about["score_ratio"] = _score_ratio(name, every)
    if not plan.metrics:
        curves = [outcome.statistics[CURVE] for outcome in outcomes]
        about["curve"] = [round(mean(column), 6) for column in zip(*curves)]
    return about


def _score_ratio(name: str, every: list[TaskScores]) -> float | None:
    """Mean GSC of correct candidates over that of wrong ones, on the tasks that have both."""
    correct, wrong = [], []
    for own in every:
        passed, scores = own.grader.qualities > 0, np.asarray(own.outcomes[name].scores)
        if passed.any() and not passed.all():
            correct.append(mean(scores[passed].tolist()))
            wrong.append(mean(scores[~passed].tolist()))
    return mean(correct) / mean(wrong) if wrong and mean(wrong) > 0 else None


def _task(plan: Plan, task: Task, verdicts: dict[str, list[Verdict]]) -> Row:
    problem = task.problem
    samples = plan.candidates.samples(problem)
    row = asdict(problem) | {
        "n": len(samples),
        "empty": sum(not own.has_code for own in plan.candidates.extractions[problem.task_id]),
        "cut_off": sum(sample.is_cut_off for sample in samples),
    }
    if verdicts:
        own = verdicts[problem.task_id]
        row["passed"] = sum(verdict.passed for verdict in own)
        row["statuses"] = _most_first(verdict.status for verdict in own)
        if plan.benchmark.is_plus:
            row["base_passed"] = sum(bool(verdict.base_passed) for verdict in own)
    return row


def _verdict_counts(verdicts: list[Verdict]) -> Row:
    modules = (v.detail.get("module", "") for v in verdicts if v.status == "missing_module")
    return {
        "statuses": _most_first(verdict.status for verdict in verdicts),
        "missing_modules": _most_first(modules),
        "close_to_limit": sum(verdict.close_to_limit for verdict in verdicts),
    }


def _most_first(names: Iterable[str]) -> dict[str, int]:
    return dict(collections.Counter(sorted(names)).most_common())


def _signature(summary: Row) -> str:
    parts = dict(summary["protocol"])
    parts["benchmark"] = f"{summary['benchmark']['name']}@{parts['benchmark']}"
    if libraries := parts.pop("libraries", None):
        listed = [f"{name}-{version}" for name, version in libraries.items()]
        parts["libraries"] = listed[0] if len(listed) == 1 else digest_of(listed)[:8]
    parts["n"] = "-".join(map(str, dict.fromkeys(summary["n"].values())))
    if draws := summary["subsample"]:
        parts["subsample"] = f"{draws['subsample']}x{draws['rounds']}.{draws['seed']}"
    if rerankers := summary["rerankers"]:
        versions = {name: about["version"] for name, about in rerankers.items()}
        parts["rerankers"] = digest_of(versions)[:8]
    sampling = summary["sampling"] or {}
    sampling = sampling | (sampling["extra"] if isinstance(sampling.get("extra"), dict) else {})
    parts |= {key: sampling[key] for key in _SIGNED_SETTINGS if key in sampling}
    return "|".join(f"{key}:{value}" for key, value in parts.items())
