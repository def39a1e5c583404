"""`compare`: a new run against a baseline, and the gate that tells a regression from noise."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from . import significance
from .errors import InputError, NotComparableError, some, unknown
from .files import StrPath
from .metrics import mean, pass_at_k
from .rerankers import ORACLE
from .run_folder import Row, Run
from .scoring import RANDOM
from .significance import Difference

_NOT_SETTINGS = ("retries", "prompt_tokens", "completion_tokens", "scoring_seconds", "n")


@dataclass(frozen=True, kw_only=True)
class Gate:
    tolerance: float = 1.0  # points; a smaller drop never fails
    alpha: float = 0.005  # the chance of a false alarm, over all gated metrics together
    metrics: Sequence[str] = ()  # such as "pass@1" or "ucs pass@1"; by default all that can be

    def __post_init__(self) -> None:
        if not 0 <= self.tolerance <= 100:
            raise InputError("the tolerance must be between 0 and 100 points")
        if not 0 < self.alpha <= 0.5:
            raise InputError("alpha must be above 0 and at most 0.5")


@dataclass(frozen=True)
class Change:
    """One metric, in points from 0 to 100."""

    metric: str
    baseline: float
    new: float
    difference: float
    low: float
    high: float
    p_value: float  # one-sided, of a drop
    alpha: float | None = None  # its share of the gate's, if it is gated
    detectable: float | None = None  # the drop that the gate would catch 9 times in 10
    is_regression: bool = False


@dataclass(frozen=True)
class TaskChange:
    """By the first metric, in points."""

    task_id: str
    baseline: float
    new: float


@dataclass(frozen=True)
class Comparison:
    baselines: list[Run]
    new: Run
    gate: Gate
    changes: list[Change]
    worse: list[TaskChange]  # the worst first
    better: list[TaskChange]
    settings: list[tuple[str, Any, Any]]  # what differs in how the samples were drawn
    replies: dict[str, tuple[float, float]]  # percentages of empty and of cut-off ones

    @property
    def is_regression(self) -> bool:
        return any(change.is_regression for change in self.changes)

    @property
    def broke(self) -> list[str]:
        """Tasks that had a passing sample and now have none."""
        return [] if self.new.is_text else [t.task_id for t in self.worse if not t.new]

    @property
    def fixed(self) -> list[str]:
        return [] if self.new.is_text else [t.task_id for t in self.better if not t.baseline]

    def to_json(self) -> Row:
        return {
            "regression": self.is_regression,
            "gate": asdict(self.gate),
            "changes": [asdict(change) for change in self.changes],
            "broke": self.broke,
            "fixed": self.fixed,
            "settings": self.settings,
            "replies": self.replies,
        }


def compare(
    baseline: StrPath | Run | Sequence[StrPath | Run], new: StrPath | Run, gate: Gate | None = None
) -> Comparison:
    """Several baseline runs are pooled, which evens out the luck of any one."""
    given = [baseline] if isinstance(baseline, str | os.PathLike | Run) else baseline
    *baselines, run = map(Run.of, [*given, new])
    for earlier in baselines:
        require_comparable(earlier, run)
    gate, scale = gate or Gate(), run.scale
    measured = list(_measure(baselines, run))
    if not measured:
        raise NotComparableError("the runs have no metric in common")
    changes = judge_changes(measured, gate, scale)
    lead = measured[0].name
    moves = [
        TaskChange(task_id, scale * before, scale * after)
        for task_id, before, after in zip(run.tasks, measured[0].baseline, measured[0].new)
        if abs(after - before) > 1e-9
    ]
    if run.is_text:  # a corpus metric's values are not scores of single tasks
        moves = list(_text_moves(baselines, run, lead))
    moves.sort(key=lambda move: move.new - move.baseline)
    return Comparison(
        *(baselines, run, gate, changes),
        [move for move in moves if move.new < move.baseline],
        [move for move in reversed(moves) if move.new > move.baseline],
        list(_changed_settings(baselines[-1], run)),
        {key: (_share(baselines, key), _share([run], key)) for key in ("empty", "cut_off")},
    )


def require_comparable(baseline: Run, new: Run) -> None:
    old, now = baseline.summary["protocol"], new.summary["protocol"]
    differences = [
        f"{key} ({old.get(key)} and {now.get(key)})"
        for key in old | now
        if old.get(key) != now.get(key)
    ]
    if differences:
        odd = sorted(baseline.tasks.keys() ^ new.tasks.keys())
        is_same_benchmark = old["benchmark"] == now["benchmark"]
        advice = "Evaluate the baseline's folder again with the new run's settings."
        if odd or not is_same_benchmark:
            advice = f"Only one run has {some(odd)}." if is_same_benchmark else ""
        raise NotComparableError(
            f"{baseline.path} and {new.path} differ in {', '.join(differences)}. {advice}".strip()
        )


@dataclass(frozen=True)
class Measured:
    name: str
    baseline: Sequence[float]  # for each task
    new: Sequence[float]
    difference: Difference
    unit: float  # the most that one sample can move the metric
    is_fair: bool = True  # whether both runs were on the same footing


def measure_counts(name: str, counts: Sequence[tuple[int, int, int, int]], k: int) -> Measured:
    before = [pass_at_k(m, b, k) for m, b, _, _ in counts]
    after = [pass_at_k(n, c, k) for _, _, n, c in counts]
    unit = mean([k / min(m, n) for m, _, n, _ in counts]) / len(counts)
    return Measured(name, before, after, significance.of_counts(counts, k), unit)


def measure_values(
    name: str, before: Sequence[float], after: Sequence[float], unit: float, is_fair: bool = True
) -> Measured:
    return Measured(name, before, after, significance.of_values(before, after), unit, is_fair)


def _measure(baselines: list[Run], new: Run) -> Iterator[Measured]:
    runs = [*baselines, new]
    metrics = [m for m in new.summary["estimates"] if m != "mrr"]
    metrics = [m for m in metrics if all(m in run.summary["estimates"] for run in runs)]

    def by_values(name: str, reranker: str | None, metric: str, is_fair: bool) -> Measured:
        def value(run: Run, task_id: str) -> float:
            task = run.tasks[task_id]
            return float((task["rerankers"][reranker] if reranker else task["metrics"])[metric])

        before = [mean([value(run, task_id) for run in baselines]) for task_id in new.tasks]
        after = [value(new, task_id) for task_id in new.tasks]
        unit = 0.0 if new.is_text else 1 / len(after)
        return measure_values(name, before, after, unit, is_fair)

    if new.is_text:
        yield from (by_values(metric, None, metric, True) for metric in metrics)
    else:
        ks = sorted({1, *(int(metric.partition("@")[2]) for metric in metrics)})
        for suite in ("", "base_") if "base_pass_at_k" in new.summary else ("",):
            counts = [_counts(baselines, t, suite) + _counts([new], t, suite) for t in new.tasks]
            yield from (measure_counts(f"{suite}pass@{k}", counts, k) for k in ks)
    for name, about in new.summary["rerankers"].items():
        versions = {run.summary["rerankers"].get(name, {}).get("version") for run in runs}
        if name not in (RANDOM, ORACLE) and versions == {about["version"]}:
            is_fair = all(_footing(run, name) == _footing(new, name) for run in baselines)
            ranked = (m for m in metrics if not m.startswith("base_"))
            yield from (by_values(f"{name} {m}", name, m, is_fair) for m in ranked)


def _counts(runs: list[Run], task_id: str, suite: str) -> tuple[int, int]:
    """A task's samples and passes, over some runs."""
    rows = [run.tasks[task_id] for run in runs]
    return sum(row["n"] for row in rows), sum(row[f"{suite}passed"] for row in rows)


def _footing(run: Run, reranker: str) -> object:
    """What a reranker had to work with. With more samples or evidence it should do better."""
    summary = run.summary
    sizes = {task_id: row["n"] for task_id, row in run.tasks.items()}
    evidence = summary["rerankers"][reranker]["evidence"]
    return summary["subsample"] or sizes, summary["tokens"], evidence


def judge_changes(measured: Sequence[Measured], gate: Gate, scale: float) -> list[Change]:
    """Half of alpha goes to the first gated metric, and the rest is shared: Bonferroni's bound."""
    names = {own.name.lower(): own for own in measured}
    for name in gate.metrics:
        if name.lower() not in names:
            raise unknown("metric to gate", name, [own.name for own in measured])
        if not names[name.lower()].is_fair:
            raise NotComparableError(f"{name} cannot be gated, as the runs differ in n or evidence")
    fair = [name for name, own in names.items() if own.is_fair]
    gated = [name.lower() for name in gate.metrics] or fair
    alphas = dict.fromkeys(gated, gate.alpha / 2 / max(len(gated) - 1, 1))
    alphas[gated[0]] = gate.alpha / min(len(gated), 2)
    changes = []
    for name, own in names.items():
        gap = own.difference
        change = Change(
            own.name,
            baseline=scale * mean(own.baseline),
            new=scale * mean(own.new),
            difference=scale * gap.value,
            low=scale * (gap.value - gap.margin),
            high=scale * (gap.value + gap.margin),
            p_value=gap.p_of_drop,
        )
        if alpha := alphas.get(name):
            detectable = min(scale * gap.detectable(alpha, gate.tolerance / scale, own.unit), 100)
            fails = gap.p_of_drop < alpha and -change.difference > gate.tolerance + 1e-9
            change = replace(change, alpha=alpha, detectable=detectable, is_regression=fails)
        changes.append(change)
    return changes


def _text_moves(baselines: list[Run], new: Run, metric: str) -> Iterator[TaskChange]:
    for task_id, row in new.tasks.items():
        before = mean([run.tasks[task_id]["alone"][metric] for run in baselines])
        yield TaskChange(task_id, before, row["alone"][metric])


def _changed_settings(baseline: Run, new: Run) -> Iterator[tuple[str, Any, Any]]:
    def flat(run: Run) -> Row:
        settings = {
            k: v for k, v in (run.summary["sampling"] or {}).items() if k not in _NOT_SETTINGS
        }
        for key in [key for key, value in settings.items() if isinstance(value, dict)]:
            settings |= {f"{key}.{inner}": value for inner, value in settings.pop(key).items()}
        return settings | {"n": run.sizes}

    old, now = flat(baseline), flat(new)
    yield from (
        (key, old.get(key), now.get(key)) for key in old | now if old.get(key) != now.get(key)
    )


def _share(runs: list[Run], key: str) -> float:
    count, total = (sum(run.summary[k] for run in runs) for k in (key, "samples"))
    return float(100 * count / total)
