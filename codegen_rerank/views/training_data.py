"""A run's replies as training data, in the conversational columns that TRL reads."""

import re
from collections.abc import Iterator

from ..runs.folder import PROBLEMS, Run
from ..runs.records import StoredSample, TaskRow
from ..support.records import Row
from ..support.terminal import log
from ..tasks.task import template_fields
from ..tasks.template import Template
from ..training.examples import examples_of

_MOST_PAIRS = 8  # for one task, so that a few tasks with many samples do not swamp the rest


def sft_rows(run: Run) -> Iterator[Row]:
    for task, prompt, passing, _ in _conversations(run):
        yield from (task | {"prompt": prompt, "completion": reply} for reply in passing)


def dpo_rows(run: Run) -> Iterator[Row]:
    """Each reply is used once before any is used again."""
    for task, prompt, passing, failing in _conversations(run):
        count = min(max(len(passing), len(failing)), _MOST_PAIRS) if passing and failing else 0
        for i in range(count):
            pair = {"chosen": passing[i % len(passing)], "rejected": failing[i % len(failing)]}
            yield task | {"prompt": prompt} | pair


def hard_negative_rows(run: Run) -> Iterator[Row]:
    for example in examples_of([run]):
        task = {"task_id": example.problem.task_id, "prompt": example.problem.statement.strip()}
        for code in example.positives:
            yield task | {"positive": code, "hard_negatives": example.negatives[:7]}


def warn_if_test_set(run: Run) -> None:
    about = run.record.benchmark
    is_published = not run.file(PROBLEMS) or any(map(_PUBLISHED_ID.fullmatch, run.task_rows))
    if is_published and about.split not in ("train", "prompt"):
        log.warning(
            "These rows come from a benchmark's test set (%s). A model that is trained on them "
            "can no longer be scored on it.",
            about.name,
        )


_PUBLISHED_ID = re.compile(
    r"(?:HumanEval|Mbpp|BigCodeBench|CPP|Java|JavaScript|Go|Rust)[/_]\d+(?:_\w+)?|a[brg]c\d+_\w",
    re.IGNORECASE,
)


def _conversations(run: Run) -> Iterator[tuple[Row, list[Row], list[list[Row]], list[list[Row]]]]:
    """For each task: its columns, its prompt, and its distinct passing and failing replies."""
    given = [name for task in run.task_rows.values() for name in task.columns]
    # Trainers take any of these as the conversation itself.
    names = {n: f"task_{n}" if n in ("messages", "chosen", "rejected") else n for n in given}
    for task_id, samples in run.samples_by_task().items():
        task, replies = run.task_rows[task_id], dict[bool, dict[str, str]]({True: {}, False: {}})
        for sample in samples:
            is_passed = bool(sample.result.passed)
            # A verdict that another machine might not give, or a torn reply, teaches nothing sure.
            is_doubtful = sample.result.status == "missing_module" or (
                is_passed and sample.is_cut_off
            )
            if not is_doubtful and sample.text.strip():
                whole = _whole(sample, task.language)
                replies[is_passed].setdefault(" ".join(whole.split()), whole)
        passing, failing = (
            [[{"role": "assistant", "content": text}] for text in texts.values()]
            for texts in replies.values()
        )
        columns = {"task_id": task_id} | {new: task.columns.get(old) for old, new in names.items()}
        yield columns, _prompt(run, task), passing, failing


def _whole(sample: StoredSample, language: str) -> str:
    """A continuation of the prompt is no answer in a chat, so its whole program stands in."""
    is_continuation = sample.text[:1].isspace() and "```" not in sample.text
    fenced = f"```{language}\n{sample.program.strip()}\n```"
    if sample.is_repaired:  # Its prose and reasoning are about a draft that the export leaves out.
        return fenced
    text = fenced if is_continuation else sample.text
    return f"<think>{sample.reasoning}</think>\n\n{text}" if sample.reasoning else text


def _prompt(run: Run, task: TaskRow) -> list[Row]:
    """The chat that the samples were drawn with, if it was a user's template; or else ours."""
    sampling, problem = run.record.sampling or {}, task.problem
    template = problem.style.prompts(problem)["chat"]
    fields = template_fields(problem, task.columns)
    if sampling.get("prompt") == "template" and sampling["template"].get("user"):
        users = Template(system=sampling["template"]["system"], user=sampling["template"]["user"])
        template = users if users.fields <= fields.keys() else template
    return [dict(message) for message in template.fill(fields).messages]
