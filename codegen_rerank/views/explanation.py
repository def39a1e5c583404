"""`explain`: one task of a run, for a terminal."""

import textwrap

from ..benchmarks.benchmark import task_finder
from ..runs.folder import Run
from ..support.errors import some, unknown
from ..support.files import StrPath
from ..support.terminal import printable
from .tables import Table
from .task_details import flags_of, groups, picks, split_terms

_MOST_CHARACTERS = 4000


def explain(run: StrPath | Run, task: str | int, *, every_program: bool = False) -> str:
    """Shows each group's commonest program and any that a reranker picked, or else all of them."""
    run = Run.of(run)
    task_id = task_finder(run.task_rows)(task)
    if task_id is None:
        raise unknown("task of this run", str(task), run.task_rows)
    row, samples = run.task_rows[task_id], run.samples_by_task(task_id)[task_id]
    chosen = picks(run, row, samples)
    passing = "" if row.passed is None else f", of which {row.passed} pass"
    parts = [f"{task_id}: {row.n} samples{passing}", _block(row.statement)]
    for number, group in enumerate(groups(samples), start=1):
        lines = [f"Group {number}: {group.size} × {group.status}"]
        hidden = []
        for place, copies in enumerate(group.copies):
            sample, numbers = copies[0], [copy.result.sample for copy in copies]
            pickers = [pick.reranker for pick in chosen if pick.sample in numbers]
            if every_program or pickers or not place:
                remarks = [
                    *flags_of(sample),
                    *([f"picked by {', '.join(pickers)}"] if pickers else []),
                ]
                lines.append(
                    f"  Sample {', '.join([some(list(map(str, numbers)), 12), *remarks])}:"
                )
                lines += [
                    textwrap.indent(f"{k}: {text}", "    ")
                    for k, text in sample.result.detail.items()
                ]
                is_cited = sample.result.status in (
                    "syntax_error",
                    "compile_error",
                )  # its message has a line's number
                lines.append(
                    _block(sample.program if is_cited else sample.code or sample.text, is_cited)
                )
            else:
                hidden += numbers
        if hidden:
            lines.append(
                f"  Also sample {some(list(map(str, sorted(hidden))), 20)} (--all shows them)"
            )
        parts.append("\n".join(lines))
    if terms := split_terms(row.split):
        parts.append(
            "\n".join(["Where the leading groups differ", *(f"  {k}: {text}" for k, text in terms)])
        )
    if chosen:
        rows = [[name, str(sample), status, why] for name, sample, status, why in chosen]
        parts.append(Table(["reranker", "sample", "verdict", "why"], rows).render())
        about = run.record.rerankers
        parts.append("\n".join(f"{name}: {about[name].description}" for name, *_ in chosen))
    return printable("\n\n".join(parts))


def _block(text: str, is_numbered: bool = False) -> str:
    cut = text[:_MOST_CHARACTERS].rstrip("\n") + (" ..." if len(text) > _MOST_CHARACTERS else "")
    lines = printable(cut if is_numbered else cut.lstrip("\n")).split("\n")
    return "\n".join(
        f"{n if is_numbered else '':>3} | {line}".rstrip() for n, line in enumerate(lines, 1)
    )
