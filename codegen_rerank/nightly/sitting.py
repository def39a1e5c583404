"""One entry, open for work: `run` and `promote` both draw, judge and record a night through it."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..evaluation.options import Options
from ..evaluation.pipeline import evaluate
from ..evaluation.protocol import judging_protocol
from ..execution.sandbox import Sandbox
from ..runs.folder import SAMPLES, SUMMARY, Run
from ..runs.health import health_of
from ..runs.nights import RUN, Night, Nights
from ..runs.records import RANDOM, to_json
from ..samples.sample import settings_path
from ..sampling.identity import what_changed
from ..sampling.job import SamplingJob
from ..support.errors import InputError, NotComparableError, RunError
from ..support.files import digest_of, write_json
from ..support.records import Row, read_record
from ..support.terminal import log
from ..tasks.task import Judged
from .config import Entry
from .drawing import Decision, draw, job_for
from .sizing import baseline_n
from .states import Step, Unfinished, mixture_in, why_left


@contextlib.contextmanager
def sitting(entry: Entry, nights: Nights) -> Iterator[Sitting]:
    benchmark = entry.setup.benchmark
    settings = entry.sandbox.with_default_image(benchmark.about.get("image"))
    is_judged = any(isinstance(task.tests, Judged) for task in benchmark.tasks.values())
    with Sandbox(settings) if is_judged else contextlib.nullcontext() as sandbox:
        for language in {task.problem.language for task in benchmark.tasks.values()}:
            if sandbox:  # A toolchain that is missing must fail before any purchase.
                sandbox.environment_for(language)
        yield Sitting(entry, nights, sandbox)


class Sitting:
    def __init__(self, entry: Entry, nights: Nights, sandbox: Sandbox | None) -> None:
        self._entry, self._nights = entry, nights
        self._benchmark, self._sandbox = entry.setup.benchmark, sandbox
        # The benchmark has been cut to these dates, and put in this language, already.
        self._options = replace(entry.options, since=None, until=None, language=None)
        self.number = nights.tonight()

    @property
    def folder(self) -> Path:
        return self._nights.path(self.number)

    def job(self, step: Step) -> SamplingJob:
        job = job_for(self._entry, self.number)
        if step is not Step.LARGE_BASELINE:
            return job
        return replace(
            job, settings=replace(job.settings, n=baseline_n(self._entry.gate, len(job.tasks)))
        )

    def sample(self, step: Step, baselines: Sequence[Run] = ()) -> Decision | None:
        """Into tonight's folder. `baselines` are for a sequential night, under tonight's judge."""
        if (self.folder / SAMPLES).exists():
            if reason := self._why_not_resumed(step):
                log.info("Night %d did not finish, and is left: %s", self.number, reason)
                self.number += 1
            else:
                log.info("Resuming night %d, which did not finish", self.number)
        job, samples = self.job(step), self.folder / SAMPLES
        if step is Step.LARGE_BASELINE:
            log.info("Drawing the baseline, once: %d samples for each task", job.settings.n)
        decision = draw(self._entry, job, samples, self._sandbox, step, baselines)
        if mixture := mixture_in(
            read_record(settings_path(samples)).values, job.settings.concurrency
        ):
            raise RunError(
                f"this night's samples may be of two models, as {mixture}. Run it again."
            )
        return decision

    def _why_not_resumed(self, step: Step) -> str | None:
        job, samples = self.job(step), self.folder / SAMPLES
        try:
            stored, has_same_settings = job.open(samples).settings, True
        except InputError:
            stored, has_same_settings = {}, False
        # A copy may have a later date than its samples, and older files record no time.
        written = samples.stat().st_mtime
        idle = time.time() - min(written, stored.get("last_sample_at", written))
        mixture = mixture_in(stored, job.settings.concurrency)
        night = Unfinished(stored.get("design"), has_same_settings, idle, mixture)
        return why_left(night, step) or what_changed(stored, job)

    def leave(self) -> None:
        """Tonight's samples stay on disk, but no later command resumes them."""
        path = settings_path(self.folder / SAMPLES)
        write_json(path, read_record(path).values | {"design": "refused"})

    def evaluate(self, samples: Path | None = None) -> Run:
        return self._evaluated(samples or self.folder / SAMPLES, self.folder / RUN, self._options)

    def night_of(self, run: Run, outcome: str) -> Night:
        lead, record = run.lead_metric, run.record
        value, health = lead.scale * record.of(lead).value, health_of(run, self._entry.prices)
        night = Night(self.number, record.finished, lead.key, value, None, None, outcome)
        return replace(night, samples=record.samples, health=health)

    def judged_tonight(self, stored: Run) -> Run:
        """An earlier run, with verdicts from tonight's judge. They are usually cached."""
        assert self._sandbox
        if not self._benchmark.checksum.startswith(stored.record.protocol["benchmark"]):
            raise NotComparableError(f"the benchmark has changed. {self._entry.new_baseline}")
        tasks = [task for name, task in self._benchmark.tasks.items() if name in stored.task_rows]
        tonight = judging_protocol(
            self._entry.setup.options, tasks, self._sandbox.settings, self._sandbox
        )
        is_same = to_json(tonight).items() <= stored.record.protocol.items()
        return stored if is_same else self._again(stored, digest_of(tonight))

    def like(self, new: Run, stored: Run) -> Run:
        """An earlier run, judged again if the judge, its environment or the rerankers differ."""

        def how(run: Run) -> object:
            record = run.record
            return to_json(
                [record.protocol, record.versions, record.subsample, [*record.estimates]]
            )

        old, now = stored.record.protocol, new.record.protocol
        if how(stored) == how(new) or any(old[key] != now[key] for key in ("benchmark", "tasks")):
            return stored
        return self._again(stored, digest_of(how(new)))

    def _again(self, stored: Run, digest: str) -> Run:
        out = stored.path.parent / f"rejudged-{digest[:8]}"
        if (out / SUMMARY).exists():
            return Run(out)
        log.info(
            "Judging the baseline's samples again, as the protocol or the rerankers have changed"
        )
        try:
            return self._evaluated(stored.path, out, self._options)
        except InputError:  # its samples are too few, or lack the evidence, for tonight's rerankers
            plain: Row = {"k": None, "subsample": None, "rounds": None, "min_samples": 1}
            options = replace(self._options, rerankers="none", against=RANDOM, **plain)
            return self._evaluated(stored.path, out, options)

    def _evaluated(self, samples: Path, out: Path, options: Options) -> Run:
        return evaluate(
            samples, self._benchmark, out, options, sandbox=self._sandbox, overwrite=True
        )
