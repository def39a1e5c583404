"""What `sample` is to ask for, and which of that a file still lacks."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..benchmarks.benchmark import Benchmark, load_benchmark
from ..benchmarks.own_rows import Rows
from ..runs.sampled_with import is_of_the_model
from ..support.credentials import without_secrets
from ..support.files import StrPath
from ..support.records import Row
from ..tasks.task import Task
from ..tasks.template import Prompt, Template
from .prompts import (
    NAMES,
    Fields,
    find_fields,
    find_templates,
    protocol_files,
)
from .repair import require_repairable
from .replies import Request
from .sample_file import SampleFile
from .settings import Decoding, SamplingSettings


@dataclass(frozen=True)
class SamplingJob:
    """What to ask for: the tasks, and the prompt for each."""

    benchmark: Benchmark
    tasks: list[Task]
    settings: SamplingSettings
    templates: dict[str, Template]  # for every task of the benchmark
    fields: dict[str, Fields]  # for each task, the values that fill its template
    adopted: tuple[str, ...] = ()  # the settings in which an earlier file may differ
    notes: Mapping[str, object] = field(default_factory=dict)  # for the file's settings

    @property
    def decoding(self) -> Decoding:
        return self.settings.decoding(next(iter(self.templates.values())))

    def prompt(self, task: Task) -> Prompt:
        prompt = self.templates[task.problem.task_id].fill(self.fields[task.problem.task_id])
        return replace(prompt, stop=(*prompt.stop, *self.settings.stop))

    def as_asked(self, task: Task) -> Task:
        """A template may leave out the task's one public assert. Repair must not show it then."""
        is_shown = task.problem.shown_test.strip() in str(self.prompt(task))
        return task if is_shown else replace(task, problem=replace(task.problem, shown_test=""))

    def open(self, out: Path) -> SampleFile:
        adopted = [*self.adopted, *["max_tokens"] * (not self.settings.max_tokens)]
        return SampleFile(out, self._identity(), adopted)

    def other_setting(self, stored: Row) -> str | None:
        """One that would make other replies than those that were drawn with these settings."""
        ours = json.loads(json.dumps(self._identity()))
        keys = (key for key in ours if is_of_the_model(key) or key in ("template", "extra"))
        return next(
            (f"its {key} has changed" for key in keys if stored.get(key) != ours[key]), None
        )

    def _identity(self) -> Row:
        settings, decoding = self.settings, self.decoding
        name = (settings.prompt or "chat").lower()
        identity = {key: getattr(decoding, key) for key in ("temperature", "top_p", "max_tokens")}
        identity |= {key: getattr(settings, key) for key in ("model", "seed", "logprobs")}
        if settings.protocol:
            identity["protocol"] = settings.protocol.lower()
        else:
            identity["prompt"] = name if name in NAMES else "template"
        identity |= {
            "template": next(iter(self.templates.values())).to_json(),
            "stop": list(settings.stop),
            "repair": settings.repair or None,
            "extra": without_secrets(settings.extra),
            "split": self.benchmark.split,
            "benchmark": f"{self.benchmark.name}@{self.benchmark.checksum[:12]}",
        }
        if self.benchmark.language:
            identity["language"] = self.benchmark.language
        return identity

    def missing(self, file: SampleFile, sizes: Mapping[str, int] | None = None) -> list[Request]:
        """`sizes` gives each task's number of samples, in place of n."""
        requests = []
        for task in self.tasks:
            task_id = task.problem.task_id
            wanted = range(sizes[task_id] if sizes else self.settings.n)
            begun = file.indices[task_id] | {
                i for i in wanted if (task_id, i) in file.drafts.latest
            }
            if indices := [index for index in wanted if index not in begun]:
                requests.append(self.request(task, indices, file))
        return requests

    def request(self, task: Task, indices: list[int], file: SampleFile) -> Request:
        prompt, limit = self.prompt(task), file.settings["max_tokens"]
        decoding = self.settings.decoding(prompt)
        if limit != self.decoding.max_tokens:  # the file was begun under another limit
            decoding = replace(decoding, max_tokens=limit, is_limit_chosen=True)
        return Request(task.problem.task_id, prompt, indices, self.settings.seed, decoding)


def make_job(
    benchmark: StrPath | Rows | Benchmark,
    settings: SamplingSettings,
    split: str | None,
    tasks: Sequence[str | int],
) -> SamplingJob:
    loaded = load_benchmark(benchmark, split)
    templates, chosen = find_templates(settings, loaded), loaded.select(tasks)
    chosen = chosen or list(loaded.tasks.values())
    for task in chosen if settings.repair else ():
        require_repairable(task.problem, templates[task.problem.task_id])
    return SamplingJob(loaded, chosen, settings, templates, find_fields(templates, loaded))


def describe_job(job: SamplingJob, out: Path) -> str:
    """A dry run, which contacts nothing."""
    requests = job.missing(file := job.open(out))
    count, prompt = sum(len(request.indices) for request in requests), job.prompt(job.tasks[0])
    size = 16 if job.settings.url else job.settings.batch_size
    fewest = sum(len(request.split(0, size)) for request in requests)
    what = f"{fewest} batches"
    if job.settings.url:
        what = f"{fewest} requests ({count} where a server gives one reply to each)"
    if rounds := job.settings.repair:
        what += f", and at most {rounds} more for each reply that needs repair"
        what += f". Drafts that are waiting for that: {len(file.drafts.latest)}"
    decoding, source = job.settings.decoding(prompt), ""
    if protocol := job.settings.protocol:
        path = protocol_files(protocol, job.benchmark)[job.tasks[0].problem.task_id]
        source = f"Template: {path}\n"
    return (
        f"{prompt}\n\n{source}Stop strings: {list(prompt.stop)}\n"
        f"Temperature {decoding.temperature:g}, top-p {decoding.top_p:g}, and at most "
        f"{decoding.max_tokens:,} tokens.\n"
        f"{count} samples to draw for {len(requests)} tasks, in {what}."
    )
