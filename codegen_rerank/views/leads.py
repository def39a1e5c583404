"""The few plain lines that lead a red result: what fell, and what may lie behind it."""

import json
from collections.abc import Iterable

from ..runs.causes import CUT_OFF, EMPTY, Causes, Example, Shift
from ..runs.comparison import Comparison
from ..runs.health import LABELS
from ..support.errors import some
from .tables import figure

_KINDS = {
    CUT_OFF: "replies that were cut off",
    EMPTY: "replies with no answer in them",
    "wrong_answer": "wrong answers",
    "exception": "exceptions",
    "syntax_error": "syntax errors",
    "compile_error": "compile errors",
    "missing_entry_point": "missing functions",
    "missing_module": "imports of a missing module",
    "timeout": "time-outs",
    "out_of_memory": "programs out of memory",
    "out_of_disk": "programs out of disk",
    "crash": "crashes",
    "early_exit": "early exits",
}
_DETAILS = {
    "call": "{}",
    "got": "gave {}",
    "expected": "and not {}",
    "line": "at: {}",
    "reply": "replied: {}",
}


def lead_lines(comparison: Comparison) -> list[str]:
    """The lines that explain a regression. There are none if nothing has regressed."""
    if not comparison.is_regression:
        return []
    fallen = [change for change in comparison.changes if change.is_regression]
    lines = [
        f"{change.metric} fell {-change.difference:.1f} points, from {change.baseline:.1f} to "
        f"{change.new:.1f}, which is more than noise."
        for change in fallen[:1]
    ]
    if over := [change for change in comparison.health if change.is_over]:
        moves = (
            f"{LABELS[h.name]} went from {figure(h.baseline)} to {figure(h.new)}, "
            f"over its limit of {figure(h.ceiling)}"
            for h in over
        )
        lines.append(f"In cost and health, {'; '.join(moves)}.")
    return [*lines, *(_causes(comparison.causes) if fallen else []), _what_changed(comparison)]


def _causes(causes: Causes) -> list[str]:
    lines = []
    if causes.failures:
        kinds = (f"{_KINDS[s.name]}, {_shares(s)}" for s in causes.failures[:3])
        lines.append(f"Failures that grew, as a share of samples: {'; '.join(kinds)}.")
    if causes.error:
        lines.append(f"The commonest new error, {_shares(causes.error)}: {causes.error.name}")
    lines.append(_example(causes.example))
    hit = [f"by {column}, {_scores(shifts)}" for column, shifts in causes.groups.items() if shifts]
    return lines + [f"Hit hardest: {'; '.join(hit)}."] * bool(hit)


def _shares(shift: Shift) -> str:
    return f"from {shift.baseline:.1f}% to {shift.new:.1f}%"


def _scores(shifts: Iterable[Shift]) -> str:
    return some([f"{s.name[:40]} ({s.baseline:.0f} → {s.new:.0f})" for s in shifts], 4)


def _example(example: Example) -> str:
    detail = example.detail
    parts = [form.format(detail[key][:100]) for key, form in _DETAILS.items() if detail.get(key)]
    if "got" not in detail:
        parts += filter(None, [detail.get("message", "")[:160] or detail.get("test", "")[:100]])
    which = f"For example, sample {example.sample} of {example.task_id}"
    return f"{which}: {' '.join(parts)}" if parts else f"{which}."


def _what_changed(comparison: Comparison) -> str:
    if not comparison.settings:
        is_known = comparison.new.record.sampling and comparison.baselines[-1].record.sampling
        if not is_known:
            return "How the samples were drawn is not on record, so no change in it could be seen."
        return "No setting changed, and the server shows no change of model."
    changes = [
        f"{_named(key)} from {_short(before)} to {_short(after)}"
        for key, before, after in comparison.settings
    ]
    return f"Also changed: {some(changes, 4)}."


def _named(setting: str) -> str:
    if setting == "cut_at":
        return "the length at which the server cuts replies off,"
    return setting.replace("server.", "served ")


def _short(value: object) -> str:
    is_long = isinstance(value, str) and len(value) > 50
    text = json.dumps(
        f"{str(value)[:24]}...{str(value)[-24:]}" if is_long else value, ensure_ascii=False
    )
    return "none" if value is None else text[:60]
