"""`sample-tests`: asks a model for asserts, and writes them in the `--tests` format."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .. import syntax
from ..benchmarks import Benchmark
from ..errors import InputError
from ..files import StrPath, read_records, refuse_existing, write_lines
from ..probing.cases import from_assert
from ..probing.examples import without_examples
from ..tasks import Problem
from .prompts import NAMES, Template
from .sampler import Job, SamplingResult, make_job, run_job
from .settings import SamplingSettings

_PER_REPLY = 5  # as in CodeT
_TEMPLATES = {
    "chat": Template(
        user="Write five Python assert statements, one on each line, that test the function "
        "{entry_point}. Do not write the function.\n\n```python\n{prompt}\n```"
    ),
    "completion": Template(
        "{prompt}    pass\n\n# Check that {entry_point} is correct.\nassert",
        stop=("\nclass", "\ndef", "\nif", "\nprint"),
    ),
}


def tests_job(
    benchmark: StrPath | Benchmark,
    settings: SamplingSettings,
    split: str | None,
    tasks: Sequence[str | int],
) -> Job:
    name = settings.prompt.lower()
    if name in NAMES and name not in _TEMPLATES:
        raise InputError("tests are sampled with --prompt chat, completion, or a template file")
    job = make_job(benchmark, settings, split, tasks)
    if job.benchmark.is_text:
        raise InputError("text tasks have no function to test")
    return replace(job, template=_TEMPLATES.get(name, job.template), prepare=_without_answers)


def replies_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}.replies.jsonl")


def sample_tests(
    benchmark: StrPath | Benchmark,
    settings: SamplingSettings,
    out: StrPath,
    *,
    split: str | None = None,
    tasks: Sequence[str | int] = (),
) -> SamplingResult:
    """Draws n replies a task into a file beside `out`, which is resumed as samples are."""
    job, out = tests_job(benchmark, settings, split, tasks), Path(out)
    refuse_existing(out, overwrite=replies_path(out).exists(), advice="")
    result = run_job(job, replies_path(out))
    opening = "assert" if job.template.text.endswith("assert") else ""
    tests: dict[str, list[str]] = {}
    for row in read_records(replies_path(out)):
        problem = job.benchmark.tasks[row.values["task_id"]].problem
        found = _asserts(opening + row.values["completion"], problem.entry_point)
        tests.setdefault(problem.task_id, []).extend(list(found)[:_PER_REPLY])
    ordered = (task_id for task_id in job.benchmark.tasks if task_id in tests)
    write_lines(out, ({"task_id": task_id, "tests": tests[task_id]} for task_id in ordered))
    return result


def _without_answers(problem: Problem) -> Problem:
    """A signature and its docstring with no examples, so that tests are evidence of their own."""
    if problem.style == "function":
        return replace(problem, prompt=without_examples(problem))
    calls = (n for n in ast.walk(syntax.parse(problem.shown_test)) if isinstance(n, ast.Call))
    arguments = next((c.args for c in calls if ast.unparse(c.func) == problem.entry_point), [])
    kinds = [type(getattr(node, "value", node)).__name__.lower() for node in arguments]
    parameters = ", ".join(f"{kind}_{number}" for number, kind in enumerate(kinds, start=1))
    prompt = f'def {problem.entry_point}({parameters}):\n    """{problem.prompt}"""\n'
    return replace(problem, prompt=prompt, shown_test="")


def _asserts(text: str, entry_point: str) -> Iterator[str]:
    """Each assert that parses and calls the entry point. One may run over a few lines."""
    for match in re.finditer(r"^[ \t]*(?=assert\b)", text, re.MULTILINE):
        lines = text[match.end() : match.end() + 5000].split("\n")
        sources = ("\n".join(lines[:count]).strip() for count in range(1, min(len(lines), 10) + 1))
        if source := next((s for s in sources if from_assert(s, entry_point)), None):
            yield source
