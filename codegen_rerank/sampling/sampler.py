"""`sample`: exactly n replies for each task, resuming whatever the file already holds."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..benchmarks.benchmark import Benchmark
from ..benchmarks.own_rows import Rows
from ..execution.sandbox import Sandbox, opened
from ..execution.settings import SandboxSettings
from ..extraction import extract
from ..runs.outputs import JSON_LINES, output
from ..samples.sample import SAW_TESTS, Sample
from ..support.errors import InputError, RunError
from ..support.files import StrPath
from ..support.records import Row
from ..support.terminal import log, progress_bar
from .dispatch import Allowance, SomeRefused, answer_all
from .drafts import Key, key_of
from .job import SamplingJob, make_job
from .prompts import (
    shows_hidden_tests,
    warn_if_unpublished,
)
from .repair import feedback_on, follow_up, is_beyond_repair, priced, repaired, rounds_of
from .replies import Answer, Backend, Request, to_row, trimmed
from .sample_file import SampleFile
from .settings import SamplingSettings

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
    repaired: int = 0  # the samples that went back to the model at least once


def sample(
    benchmark: StrPath | Rows | Benchmark,
    settings: SamplingSettings,
    out: StrPath,
    *,
    split: str | None = None,
    tasks: Sequence[str | int] = (),
    sandbox: SandboxSettings | Sandbox | None = None,
) -> SamplingResult:
    """Bring a sample file up to n samples for each task. Only repair needs the sandbox."""
    job = make_job(benchmark, settings, split, tasks)
    if not isinstance(sandbox, Sandbox):
        sandbox = (sandbox or SandboxSettings()).with_default_image(
            job.benchmark.about.get("image")
        )
    # A sandbox that cannot start must fail before any purchase.
    with opened(sandbox) if settings.repair else contextlib.nullcontext() as running:
        for language in {task.problem.language for task in job.tasks}:
            if running:
                running.environment_for(language)
        return run_job(job, Path(out), running)


def open_backend(settings: SamplingSettings) -> Backend:
    if settings.url:
        from .server import Server

        return Server(settings, settings.url)
    from .local import LocalModel

    return LocalModel(settings)


def run_job(job: SamplingJob, out: Path, sandbox: Sandbox | None = None) -> SamplingResult:
    with sampling(job, out, sandbox) as sampler:
        sampler.draw()
    return sampler.result()


@contextlib.contextmanager
def sampling(
    job: SamplingJob,
    out: Path,
    sandbox: Sandbox | None = None,
    on_rows: Callable[[list[Row]], None] | None = None,
) -> Iterator[Sampler]:
    """`on_rows` is given each request's samples once they are on disk."""
    with output(out, JSON_LINES, overwrite=True):  # a sample file is only ever added to
        warn_if_unpublished(job.settings.protocol, job.benchmark)
        sampler = Sampler(job, job.open(out), sandbox, on_rows)
        sampler.file.settings |= job.notes
        yield sampler
    _warn(job, sampler.file)


class Sampler:
    """Fills one sample file, in one round or several. The model is opened only if it is needed."""

    def __init__(
        self,
        job: SamplingJob,
        file: SampleFile,
        sandbox: Sandbox | None,
        on_rows: Callable[[list[Row]], None] | None,
    ) -> None:
        self._job, self.file, self._on_rows = job, file, on_rows
        self._sandbox, self._new_samples = sandbox, 0
        self._feedback: dict[Key, str] = {}  # on the drafts that are going back to the model
        self._refused: set[Key] = set()  # the drafts that the server will not take back

    @cached_property
    def _backend(self) -> Backend:
        backend = open_backend(self._job.settings)
        self.file.require_model(backend.about)
        self.file.note_model(backend.about)
        self.file.settings["n"] = self._job.settings.n
        if self._job.settings.keep_filtered:
            self.file.settings["keep_filtered"] = True
        return backend

    def draw(self, sizes: Mapping[str, int] | None = None) -> None:
        requests = self._job.missing(self.file, sizes)
        if self._job.settings.repair:
            self.file.close_drafts()
        if not requests and not self._drafts():
            # With nothing to draw, check the model anyway, or it might get another's samples.
            if "_backend" not in vars(self):
                self.file.require_model(model_now(self._job.settings))
        elif self._job.settings.repair:
            self._draw_and_repair(requests)
        else:
            self._ask(requests, "Sampling")

    def _draw_and_repair(self, requests: list[Request]) -> None:
        refusal = None
        try:
            try:
                self._ask(requests, "Sampling")
            except SomeRefused as error:  # The other tasks' drafts can still be repaired.
                refusal = error
            while requests := self._sort_out_drafts():
                self._ask(requests, "Repairing")
        except RunError as error:
            self._sort_out_drafts()
            if isinstance(error, SomeRefused) and not self._job.settings.keep_filtered:
                advice = "--keep-filtered keeps a draft whose repair is refused."
                raise RunError(f"{error} {advice}") from None
            raise
        if refusal:
            raise refusal

    def _drafts(self) -> list[Row]:
        task_ids = {task.problem.task_id for task in self._job.tasks}
        return [row for row in self.file.drafts.latest.values() if row["task_id"] in task_ids]

    def _sort_out_drafts(self) -> list[Request]:
        """Files the drafts that are finished, and returns a request to repair each of the rest."""
        assert self._sandbox
        job, tasks, drafts = self._job, self._job.benchmark.tasks, self._drafts()
        open_ones = [
            row
            for row in drafts
            if rounds_of(row) < job.settings.repair and key_of(row) not in self._refused
        ]
        replies = []
        for row in open_ones:
            task = job.as_asked(tasks[row["task_id"]])
            replies.append((task, extract(task.problem, Sample(row["task_id"], row["completion"]))))
        feedback = feedback_on(open_ones, replies, self._sandbox)
        self._feedback = dict(zip(map(key_of, open_ones), feedback))
        finished = [row for row in drafts if not self._feedback.get(key_of(row))]
        self._finish(finished)
        self.file.close_drafts(map(key_of, finished))
        return [
            follow_up(job.request(tasks[row["task_id"]], [], self.file), row, text)
            for row, text in zip(open_ones, feedback)
            if text
        ]

    def _ask(self, requests: list[Request], label: str) -> None:
        if not requests:
            return
        spent = self.file.settings["prompt_tokens"] + self.file.settings["completion_tokens"]
        allowance = Allowance(self._job.settings.token_cap, spent)
        answers = answer_all(self._backend, requests, allowance, self._excuses)
        start, tokens = time.monotonic(), 0
        total = sum(len(request.indices) for request in requests)
        with progress_bar(label, total, "samples") as bar, contextlib.closing(answers):
            for answer in answers:
                self._store(answer)
                tokens += answer.completion_tokens
                rate = tokens / max(time.monotonic() - start, 1e-3)
                bar.set_postfix_str(f"{rate:.0f} tokens/s", refresh=False)
                bar.update(len(answer.replies))

    def _excuses(self, request: Request, error: Exception) -> bool:
        if not is_beyond_repair(request, error, self._job.settings):
            return False
        if not self._refused:
            log.warning("Drafts that the model cannot be shown stay unrepaired: %s", error)
        self._refused.add((request.task_id, request.indices[0]))
        return True

    def _store(self, answer: Answer) -> None:
        request, job, drafts = answer.request, self._job, self.file.drafts
        problem = job.benchmark.tasks[request.task_id].problem
        mark = {SAW_TESTS: 1} if shows_hidden_tests(job.templates[request.task_id]) else {}
        rows = [
            {"task_id": request.task_id, "sample": index}
            | trimmed(to_row(reply, request.prompt, problem), problem)
            | mark
            for index, reply in zip(request.indices, answer.replies)
        ]
        self.file.charge(answer)
        if request.repairs:
            key = request.task_id, request.indices[0]
            rows = priced(rows, answer)
            drafts.add([repaired(drafts.latest[key], self._feedback[key], row) for row in rows])
        elif job.settings.repair:
            drafts.add(priced(rows, answer))
        else:
            self._finish(rows)

    def _finish(self, rows: list[Row]) -> None:
        if rows:
            self.file.append(rows)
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
            repaired=file.repaired,
            **{
                key: file.settings[key] for key in ("prompt_tokens", "completion_tokens", "retries")
            },
        )


def model_now(settings: SamplingSettings) -> Row:
    """What can be learned of the model without loading it. Nothing, if it cannot be reached."""
    from .checkpoints import find_checkpoint
    from .http import NoServer

    try:
        if settings.url:
            return open_backend(settings).about
        return {"revision": find_checkpoint(settings.model).revision}
    except (NoServer, InputError) as error:
        log.warning("The stored samples could not be matched with the model: %s", error)
        return {}


def _warn(job: SamplingJob, file: SampleFile) -> None:
    later = sum(len(indices) - 1 for indices in file.indices.values() if indices)
    new = sum(len(texts) - 1 for texts in file.texts.values() if texts)
    if job.decoding.temperature > 0 and later >= 4 and new <= _COPIES * later:
        log.warning(
            "Nearly all of each task's samples are copies. The server may be ignoring the "
            "temperature, fixing a seed or caching replies."
        )
    if job.settings.logprobs and file.without_logprobs:
        log.warning(
            "%d samples have no log-probabilities: none came, or they did not fit the text. "
            "`score` can add them.",
            file.without_logprobs,
        )
