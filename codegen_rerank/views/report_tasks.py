"""What the report's script is given: a row for each task, and each task's details."""

import re
from collections.abc import Iterator, Sequence

from ..languages import STYLES
from ..runs.comparison import Comparison
from ..runs.folder import Run
from ..runs.records import ORACLE, RANDOM, StoredSample
from ..support.files import natural_order
from ..support.records import Row
from ..support.terminal import printable
from ..tasks.problem import Style
from .differences import run_label
from .task_details import (
    FirstPick,
    Group,
    flags_of,
    groups,
    is_miss,
    picks,
    split_terms,
)

_MOST_CHARACTERS = 30_000  # shown of one program or reply
_MOST_CHOICES = 60  # values of a column that is offered as a filter


def task_rows(run: Run, comparison: Comparison | None) -> list[Row]:
    """A row for each task. The tasks that got worse come first."""
    moves, tags = {}, {}
    if comparison:
        moves = {m.task_id: m.new - m.baseline for m in comparison.worse + comparison.better}
        tags = dict.fromkeys(comparison.broke, "broke") | dict.fromkeys(comparison.fixed, "fixed")
    names = [name for name in run.record.rerankers if name not in (RANDOM, ORACLE)]
    rows: list[Row] = []
    for place, (task_id, task) in enumerate(run.task_rows.items()):
        change = moves.get(task_id, 0.0)
        share = "none" if not task.passed else "all" if task.passed == task.n else "some"
        outcomes = [
            share,
            tags.get(task_id),
            "worse" if change < 0 else "better" if change else None,
        ]
        flags = {"cut off": task.cut_off, "empty": task.empty}
        rows.append({
            "id": printable(task_id),
            "name": printable(str(task.columns.get("question_title", task.entry_point))),
            "score": task.points,
            "count": f"{task.points:.1f}" if task.passed is None else f"{task.passed} of {task.n}",
            "change": change,
            "outcomes": list(filter(None, outcomes)),
            "statuses": [*task.statuses, *(flag for flag, count in flags.items() if count)],
            "missed": [printable(name) for name in names if is_miss(run, task, name)],
            "columns": {printable(name): _choices(value) for name, value in task.columns.items()},
            "place": place,
        })  # fmt: skip
    return sorted(rows, key=lambda row: min(row["change"], 0))


def _choices(value: object) -> list[str]:
    return [printable(str(item)[:200]) for item in (value if isinstance(value, list) else [value])]


def filters(
    run: Run, rows: Sequence[Row], is_comparison: bool
) -> list[tuple[str, str, dict[str, str]]]:
    """Each select's name in the address, its label, and its choices."""
    outcomes = {share: f"{share} pass" for share in ("none", "some", "all") if run.record.statuses}
    outcomes |= {word: word for word in ("broke", "fixed", "worse", "better") if is_comparison}
    missed = {name: name for row in rows for name in row["missed"]}
    found = [
        ("outcome", "Outcome", outcomes),
        ("missed", "Missed by", dict(sorted(missed.items()))),
    ]
    for name in dict.fromkeys(name for row in rows for name in row["columns"]):
        values = sorted(
            {value for row in rows for value in row["columns"].get(name, [])}, key=natural_order
        )
        if 1 < len(values) <= min(_MOST_CHOICES, len(rows) - 1):
            found.append((f"by:{name}", name, {value: value for value in values}))
    return [select for select in found if select[2]]


def task_details(run: Run, comparison: Comparison | None) -> Iterator[Row]:
    """In a comparison, the latest baseline's samples stand beside the new ones."""
    runs = {"Baseline: ": comparison.baselines[-1], "New: ": run} if comparison else {"": run}
    by_task = {title: side.samples_by_task() for title, side in runs.items()}
    for task_id, task in run.task_rows.items():
        prompt, sides, chosen = _shown(task.statement), [], list[FirstPick]()
        for title, side in runs.items():
            row, samples = side.task_rows[task_id], by_task[title].pop(task_id)
            chosen = picks(side, row, samples)
            passing = "" if row.passed is None else f", of which {row.passed} pass"
            name = f"{title}{run_label(side)}. " if comparison else ""
            found = [_group(group, prompt, chosen) for group in groups(samples)]
            sides.append({"title": printable(f"{name}{row.n} samples{passing}"), "groups": found})
        yield {
            "prompt": prompt,
            "isCode": STYLES.get(task.style, Style).continues_prompt and "```" not in task.prompt,
            "picks": [
                [printable(pick.reranker), *pick[1:3], printable(pick.why)] for pick in chosen
            ],
            "split": [[key, printable(text)] for key, text in split_terms(task.split)],
            "sides": sides,
        }


def _group(group: Group, prompt: str, chosen: Sequence[FirstPick]) -> Row:
    samples = [_sample(copies, prompt, chosen) for copies in group.copies]
    samples.sort(key=lambda sample: not sample["picked"])
    return {
        "status": group.status,
        "size": group.size,
        "reason": printable(group.reason),
        "samples": samples,
    }


def _sample(copies: Sequence[StoredSample], prompt: str, chosen: Sequence[FirstPick]) -> Row:
    """A program is stored without its prompt, and a reply only if it differs from the program."""
    sample, numbers = copies[0], [copy.result.sample for copy in copies]
    program, detail = _shown(sample.program), sample.result.detail
    start = prompt.removesuffix("\n")
    # The script counts in UTF-16 units.
    given = len(start.encode("utf-16-le")) // 2 if program.startswith(start) else 0
    program = program.removeprefix(start)
    reply = _shown(f"{sample.reasoning}\n\n{sample.text}" if sample.reasoning else sample.text)
    line = re.search(r"<program>, line (\d+)", detail.get("message", ""))
    return {
        "numbers": numbers,
        "picked": [printable(pick.reranker) for pick in chosen if pick.sample in numbers],
        "flags": flags_of(sample),
        "detail": [[key, printable(text)] for key, text in detail.items()],
        "given": given,
        "program": program,
        "line": int(line[1]) if line else 0,
        "reply": None if reply == program else reply,
    }


def _shown(text: str) -> str:
    return printable(text[:_MOST_CHARACTERS]) + " ..." * (len(text) > _MOST_CHARACTERS)
