"""`sample`: exactly n replies for each task, resuming whatever the file already holds."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from ..runs.outputs import JSON_LINES, output
from ..support.credentials import without_secrets
from ..support.errors import InputError
from ..support.files import StrPath
from ..support.records import Row
from ..support.terminal import log, progress_bar
from ..tasks.benchmarks import Benchmark, load_benchmark
from ..tasks.own_rows import Rows
from ..tasks.task import Problem, Task
from ..tasks.template import Prompt, Template
from .prompts import NAMES, find_templates
from .replies import Answer, Backend, Request, to_row
from .sample_file import SampleFile
from .settings import CHAT_TOKENS, SamplingSettings

_SAVE_EVERY = 2.0  # seconds between updates of the totals in the settings file
_COPIES = 0.1  # warn when no more than this share of the samples past each task's first are new


@dataclass(frozen=True)
class SamplingResult:
    samples: int  # in the file, for the tasks asked for
    new_samples: int
    cut_off: int
    prompt_tokens: int
    completion_tokens: int
    retries: int
    filtered: int = 0  # by the server's content filter


@dataclass(frozen=True)
class Job:
    """What to ask for: the tasks, and the prompt for each."""

    benchmark: Benchmark
    tasks: list[Task]
    settings: SamplingSettings
    templates: dict[str, Template]  # for every task of the benchmark
    prepare: Callable[[Problem], Problem] = lambda problem: problem

    def prompt(self, task: Task) -> Prompt:
        fields = task.fields | self.prepare(task.problem).fields
        prompt = self.templates[task.problem.task_id].fill(fields)
        return replace(prompt, stop=(*prompt.stop, *self.settings.stop))

    def open(self, out: Path) -> SampleFile:
        settings = self.settings
        first = next(iter(self.templates.values()))
        keys = ("model", "temperature", "top_p", "seed", "logprobs")
        identity = {key: getattr(settings, key) for key in keys} | {
            "prompt": settings.prompt.lower() if settings.prompt.lower() in NAMES else "template",
            "max_tokens": settings.token_limit(is_chat=not first.text),
            "template": asdict(first),
            "stop": list(settings.stop),
            "extra": without_secrets(settings.extra),
            "split": self.benchmark.split,
            "benchmark": f"{self.benchmark.name}@{self.benchmark.checksum[:12]}",
        }
        return SampleFile(out, identity, adopted=[] if settings.max_tokens else ["max_tokens"])

    def settings_for(self, file: SampleFile) -> SamplingSettings:
        """A file that was begun under another token limit goes on under that one."""
        limit = file.settings["max_tokens"]
        return self.settings if limit == CHAT_TOKENS else replace(self.settings, max_tokens=limit)

    def missing(self, file: SampleFile, sizes: Mapping[str, int] | None = None) -> list[Request]:
        """`sizes` gives each task's number of samples, in place of n."""
        requests = []
        for task in self.tasks:
            task_id = task.problem.task_id
            size = sizes[task_id] if sizes else self.settings.n
            if indices := [i for i in range(size) if i not in file.indices[task_id]]:
                requests.append(Request(task_id, self.prompt(task), indices, self.settings.seed))
        return requests


def make_job(
    benchmark: StrPath | Rows | Benchmark,
    settings: SamplingSettings,
    split: str | None,
    tasks: Sequence[str | int],
) -> Job:
    loaded = load_benchmark(benchmark, split)
    every = list(loaded.tasks.values())
    return Job(
        loaded, loaded.select(tasks) or every, settings, find_templates(settings.prompt, every)
    )


def sample(
    benchmark: StrPath | Rows | Benchmark,
    settings: SamplingSettings,
    out: StrPath,
    *,
    split: str | None = None,
    tasks: Sequence[str | int] = (),
) -> SamplingResult:
    """Bring a sample file up to n samples for each task."""
    return run_job(make_job(benchmark, settings, split, tasks), Path(out))


def describe_job(job: Job, out: Path) -> str:
    """A dry run, which contacts nothing."""
    requests = job.missing(job.open(out))
    count, prompt = sum(len(request.indices) for request in requests), job.prompt(job.tasks[0])
    size = 16 if job.settings.url else job.settings.batch_size
    fewest = sum(len(request.split(0, size)) for request in requests)
    what = f"{fewest} batches"
    if job.settings.url:
        what = f"{fewest} requests ({count} where a server gives one reply to each)"
    return (
        f"{prompt}\n\nStop strings: {list(prompt.stop)}\n"
        f"{count} samples to draw for {len(requests)} tasks, in {what}."
    )


def open_backend(settings: SamplingSettings) -> Backend:
    if settings.url:
        from .server import Server

        return Server(settings, settings.url)
    from .local import LocalModel

    return LocalModel(settings)


def run_job(job: Job, out: Path) -> SamplingResult:
    with sampling(job, out) as sampler:
        sampler.draw()
    return sampler.result()


@contextlib.contextmanager
def sampling(
    job: Job, out: Path, on_rows: Callable[[list[Row]], None] | None = None
) -> Iterator["Sampler"]:
    """`on_rows` is given each request's samples once they are on disk."""
    with output(out, JSON_LINES, overwrite=True):  # a sample file is only ever added to
        sampler = Sampler(job, job.open(out), on_rows)
        yield sampler
    _warn(job.settings, sampler.file)


class Sampler:
    """Fills one sample file, in one round or several. The model is opened only if it is needed."""

    def __init__(
        self, job: Job, file: SampleFile, on_rows: Callable[[list[Row]], None] | None
    ) -> None:
        self._job, self.file, self._on_rows = job, file, on_rows
        self._new_samples = 0

    @cached_property
    def _backend(self) -> Backend:
        backend = open_backend(self._job.settings_for(self.file))
        _check_same_model(self.file, backend)
        self.file.settings |= {"server": backend.about, "n": self._job.settings.n}
        return backend

    def draw(self, sizes: Mapping[str, int] | None = None) -> None:
        requests = self._job.missing(self.file, sizes)
        pieces = [
            piece for own in requests for piece in own.split(0, self._backend.most_per_request)
        ]
        start = saved = time.monotonic()
        tokens, total = 0, sum(len(piece.indices) for piece in pieces)
        with progress_bar("Sampling", total, "samples") as bar:
            try:
                for answer in self._backend.answer_all(pieces) if pieces else ():
                    self._store(answer)
                    tokens, now = tokens + answer.completion_tokens, time.monotonic()
                    bar.set_postfix_str(
                        f"{tokens / max(now - start, 1e-3):.0f} tokens/s", refresh=False
                    )
                    bar.update(len(answer.replies))
                    if now > saved + _SAVE_EVERY:
                        self.file.save_settings()
                        saved = now
            finally:
                if self._new_samples:
                    self.file.save_settings()

    def _store(self, answer: Answer) -> None:
        if not self._new_samples:  # only now, so that a wrong key or model leaves no file behind
            self.file.prepare()
        request = answer.request
        rows = [
            {"task_id": request.task_id, "sample": index} | to_row(reply, request.prompt)
            for index, reply in zip(request.indices, answer.replies)
        ]
        self.file.append(rows)
        self.file.count_cost(answer)
        self._new_samples += len(rows)
        if self._on_rows:
            self._on_rows(rows)

    def result(self) -> SamplingResult:
        file = self.file
        return SamplingResult(
            samples=sum(len(file.indices[task.problem.task_id]) for task in self._job.tasks),
            new_samples=self._new_samples,
            cut_off=file.cut_off,
            filtered=file.filtered,
            **{
                key: file.settings[key] for key in ("prompt_tokens", "completion_tokens", "retries")
            },
        )


def _check_same_model(file: SampleFile, backend: Backend) -> None:
    """A server may move to another address between two sittings, but not to another model."""
    earlier = file.settings.get("server") or backend.about
    for key in ("kind", "serves", "revision", "dtype"):
        if earlier.get(key) != backend.about.get(key):
            raise InputError(
                f"{file.path} was sampled from {earlier.get(key)}, not {backend.about.get(key)}. "
                "Choose another --out."
            )


def _warn(settings: SamplingSettings, file: SampleFile) -> None:
    later = sum(len(indices) - 1 for indices in file.indices.values() if indices)
    new = sum(len(texts) - 1 for texts in file.texts.values() if texts)
    if settings.temperature > 0 and later >= 4 and new <= _COPIES * later:
        log.warning(
            "Nearly all of each task's samples are copies. The server may be ignoring the "
            "temperature, fixing a seed or caching replies."
        )
    if settings.logprobs and file.without_logprobs:
        log.warning(
            "%d samples have no log-probabilities: none came, or they did not fit the text. "
            "`score` can add them.",
            file.without_logprobs,
        )
