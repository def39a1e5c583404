"""`compare`: a new run against a baseline, and the gate that tells a regression from noise."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..support.errors import InconclusiveError, NotComparableError, some, unknown
from ..support.estimators import Estimate, mean, pass_at_k
from ..support.files import StrPath
from ..support.records import Row
from ..tasks.grading import MRR, Metric
from . import significance
from .folder import Run
from .gate import Gate, Prices
from .health import HealthChange, health_changes
from .records import ORACLE, RANDOM, SAMPLING_TOTALS
from .sampled_with import as_sent
from .significance import Difference

_NOT_SETTINGS = (
    *SAMPLING_TOTALS,
    "scoring_seconds",
    "n",
    "design",
    "fingerprints",
    "tests_checksum",
)
_OF_THE_MODEL = re.compile(
    r"model|temperature|top_p|prompt|protocol|max_tokens|stop|(?:template|extra)\..*|server\.revision"
)
_UNLIKE = 1e-6  # a p-value below which two baselines are taken to be of different models
CANNOT_FIRE = (
    "the gate could not fire even if every sample failed, as the baseline has too few passing "
    "samples. Use more tasks or samples"
)


@dataclass(frozen=True)
class Change:
    """One metric, in points from 0 to 100."""

    metric: str
    baseline: float
    new: float
    difference: float
    low: float  # of the 95% interval over samples, which is for these very tasks
    high: float
    p_value: float  # one-sided, of a drop
    p_of_rise: float
    over_tasks: tuple[float | None, float | None]  # the interval for other tasks like these
    alpha: float | None = None  # its share of the gate's, if it is gated
    detectable: float | None = None  # the drop that the gate would catch 9 times in 10
    is_regression: bool = False
    is_improvement: bool = False
    can_fire: bool = False  # whether it is gated, and the worst possible run would have failed it


@dataclass(frozen=True)
class TaskChange:
    """The share of a task's samples that pass, or else their mean score, in points."""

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
    health: list[HealthChange]
    rounds: int | None = None  # how many a sequential gate took
    is_unfinished: bool = False  # that gate ran out of samples before the answer was clear

    @property
    def is_regression(self) -> bool:
        return any(c.is_regression for c in self.changes) or any(h.is_over for h in self.health)

    @property
    def doubt(self) -> str | None:
        """Why the gate can neither pass nor fail the run, if it cannot."""
        if self.is_regression:
            return None
        if self.is_unfinished:
            return "the samples ran out before the answer was clear. Raise the budget, or detect"
        if unmeasured := [change.name for change in self.health if change.is_unmeasured]:
            return f"{some(unmeasured)} is gated, but was not measured in both runs"
        return None if any(change.can_fire for change in self.changes) else CANNOT_FIRE

    @property
    def is_inconclusive(self) -> bool:
        return self.doubt is not None

    @property
    def exit_status(self) -> int:
        return 3 if self.is_regression else InconclusiveError.exit_status * self.is_inconclusive

    @property
    def broke(self) -> list[str]:
        """Tasks that had a passing sample and now have none."""
        return [t.task_id for t in self.worse if self.new.task_rows[t.task_id].passed == 0]

    @property
    def fixed(self) -> list[str]:
        rows = self.new.task_rows
        return [t.task_id for t in self.better if not t.baseline and rows[t.task_id].passed]

    def to_json(self) -> Row:
        return {
            "regression": self.is_regression,
            "inconclusive": self.is_inconclusive,
            "gate": asdict(self.gate),
            "changes": [asdict(change) for change in self.changes],
            "broke": self.broke,
            "fixed": self.fixed,
            "settings": self.settings,
            "health": [asdict(change) | {"is_over": change.is_over} for change in self.health],
            "rounds": self.rounds,
        }


def compare(
    baseline: StrPath | Run | Sequence[StrPath | Run], new: StrPath | Run, gate: Gate | None = None
) -> Comparison:
    """Several baseline runs are pooled, which evens out the luck of any one."""
    given = [baseline] if isinstance(baseline, str | os.PathLike | Run) else baseline
    *baselines, run = map(Run.of, [*given, new])
    for earlier in baselines[1:]:
        _require_one_model(baselines[0], earlier)
    return compare_runs(baselines, run, gate or Gate())


def _require_one_model(first: Run, other: Run) -> None:
    require_comparable(first, other)
    changed = [key for key, *_ in _changed_settings(first, other) if _OF_THE_MODEL.fullmatch(key)]
    lead = next(_measure([first], other), None)
    if changed or (lead and lead.difference.p_of_either < _UNLIKE):
        cause = (
            f"differ in {some(changed)}" if changed else "score too differently to be of one model"
        )
        raise NotComparableError(
            f"the baselines {first.path} and {other.path} {cause}, so they cannot be pooled. "
            "`leaderboard` compares several models."
        )


def compare_runs(
    baselines: list[Run], run: Run, gate: Gate, prices: Prices | None = None
) -> Comparison:
    for earlier in baselines:
        require_comparable(earlier, run)
    measured = list(_measure(baselines, run))
    if not measured:
        raise NotComparableError("the runs have no metric in common")
    changes = judge_changes(measured, gate, run.lead_metric.scale)
    moves = sorted(_moves(baselines, run), key=lambda move: move.new - move.baseline)
    return Comparison(
        *(baselines, run, gate, changes),
        [move for move in moves if move.new < move.baseline],
        [move for move in reversed(moves) if move.new > move.baseline],
        list(_changed_settings(baselines[-1], run)),
        health_changes(baselines, run, gate, prices),
    )


def require_comparable(baseline: Run, new: Run) -> None:
    old, now = baseline.record.protocol, new.record.protocol
    differences = [
        f"{key} ({old.get(key)} and {now.get(key)})"
        for key in old | now
        if old.get(key) != now.get(key)
    ]
    if differences:
        odd = sorted(baseline.task_rows.keys() ^ new.task_rows.keys())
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
    worst: Callable[[], Difference]  # what it would be if every new sample had failed
    unit: float  # the most that one sample can move the metric
    is_fair: bool = True  # whether both runs were on the same footing


def measure_counts(name: str, counts: Sequence[tuple[int, int, int, int]], k: int) -> Measured:
    before = [pass_at_k(m, b, k) for m, b, _, _ in counts]
    after = [pass_at_k(n, c, k) for _, _, n, c in counts]
    unit = mean([k / min(m, n) for m, _, n, _ in counts]) / len(counts)
    worst = functools.partial(significance.of_counts, [(m, b, n, 0) for m, b, n, _ in counts], k)
    return Measured(name, before, after, significance.of_counts(counts, k), worst, unit)


def measure_values(
    name: str, before: Sequence[float], after: Sequence[float], unit: float, is_fair: bool = True
) -> Measured:
    worst = functools.partial(significance.of_values, before, [0.0] * len(before))
    difference = significance.of_values(before, after)
    return Measured(name, before, after, difference, worst, unit, is_fair)


def comparable_metrics(measured: Sequence[Metric]) -> list[Metric]:
    """Each pass rate, with pass@1 first since the counts always give it; or else the scores."""
    rates = [metric for metric in measured if metric.k]
    rates += [replace(metric, k=1) for metric in rates]
    return sorted(set(rates), key=lambda metric: (metric.part, metric.k)) or list(measured)


def _measure(baselines: list[Run], new: Run) -> Iterator[Measured]:
    runs, rows = [*baselines, new], new.task_rows
    shared = [m for m in new.record.measured if all(m in run.record.measured for run in runs)]

    def by_values(metric: Metric, reranker: str | None = None, is_fair: bool = True) -> Measured:
        before = [mean([b.task_rows[t].value(metric, reranker) for b in baselines]) for t in rows]
        after = [row.value(metric, reranker) for row in rows.values()]
        name = f"{reranker} {metric.key}" if reranker else metric.key
        return measure_values(name, before, after, 1 / len(after) if metric.k else 0.0, is_fair)

    always = [replace(metric, k=1) for metric in new.record.measured if metric.k]
    for metric in comparable_metrics([*shared, *always]):
        if metric.k:
            counts = [_counts(baselines, t, metric) + _counts([new], t, metric) for t in rows]
            yield measure_counts(metric.key, counts, metric.k)
        else:
            yield by_values(metric)
    for name, version in new.record.versions.items():
        is_same = all(run.record.versions.get(name) == version for run in baselines)
        if is_same and name not in (RANDOM, ORACLE):
            is_fair = all(_footing(run, name) == _footing(new, name) for run in baselines)
            yield from (by_values(m, name, is_fair) for m in shared if m != MRR and not m.part)


def _counts(runs: list[Run], task_id: str, metric: Metric) -> tuple[int, int]:
    """A task's samples and passes, over some runs."""
    rows = [run.task_rows[task_id] for run in runs]
    return sum(row.n for row in rows), sum(row.passes(metric.part) for row in rows)


def _footing(run: Run, reranker: str) -> object:
    """What a reranker had to work with. With more samples or evidence it should do better."""
    sizes = {task_id: row.n for task_id, row in run.task_rows.items()}
    evidence = set(run.record.rerankers[reranker].evidence)
    return run.record.subsample or sizes, run.record.tokens, evidence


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
        gap, baseline = own.difference, scale * mean(own.baseline)
        gaps = Estimate.of(
            [scale * (after - before) for before, after in zip(own.baseline, own.new)]
        )
        gaps, alpha = gaps.within(-baseline, 100 - baseline), alphas.get(name)
        is_better = gap.p_of_rise < (alpha or gate.alpha) and scale * gap.value > gate.tolerance
        change = Change(
            own.name,
            baseline=baseline,
            new=scale * mean(own.new),
            difference=scale * gap.value,
            low=max(scale * (gap.value - gap.margin), -baseline),
            high=min(scale * (gap.value + gap.margin), 100 - baseline),
            p_value=gap.p_of_drop,
            p_of_rise=gap.p_of_rise,
            over_tasks=(gaps.low, gaps.high),
            is_improvement=is_better and own.is_fair,
        )
        if alpha:
            tolerance = gate.tolerance / scale
            fails = _fires(gap, alpha, tolerance)
            change = replace(change, alpha=alpha, is_regression=fails)
            if fails or _fires(own.worst(), alpha, tolerance):
                detectable = min(scale * gap.detectable(alpha, tolerance, own.unit), baseline)
                change = replace(change, detectable=detectable, can_fire=True)
        changes.append(change)
    return changes


def _fires(gap: Difference, alpha: float, tolerance: float) -> bool:
    return gap.p_of_drop < alpha and -gap.value > tolerance + 1e-11


def _moves(baselines: list[Run], new: Run) -> Iterator[TaskChange]:
    for task_id, row in new.task_rows.items():
        earlier = [run.task_rows[task_id] for run in baselines]
        before = sum(own.points * own.n for own in earlier) / sum(own.n for own in earlier)
        if abs(row.points - before) > 1e-7:
            yield TaskChange(task_id, before, row.points)


def _changed_settings(baseline: Run, new: Run) -> Iterator[tuple[str, Any, Any]]:
    def flat(run: Run) -> Row:
        settings = {k: v for k, v in as_sent(run.record.sampling).items() if k not in _NOT_SETTINGS}
        for key in [key for key, value in settings.items() if isinstance(value, dict)]:
            settings |= {f"{key}.{inner}": value for inner, value in settings.pop(key).items()}
        return settings | {"n": run.record.n.spelled()}

    old, now = flat(baseline), flat(new)
    for key in old | now:
        is_unknown = key.startswith("server.") and None in (old.get(key), now.get(key))
        if old.get(key) != now.get(key) and not is_unknown:
            yield key, old.get(key), now.get(key)
