"""A user's samples, matched with a benchmark's tasks."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..benchmarks.benchmark import Benchmark
from ..benchmarks.own_rows import Rows
from ..benchmarks.tabular import as_json
from ..runs.folder import SAMPLES, Run, is_run
from ..runs.records import UNFINISHED
from ..support.credentials import without_secrets
from ..support.errors import InputError, some
from ..support.files import StrPath
from ..support.records import Record, Row, read_record
from ..support.spilling import Spill
from ..support.terminal import log
from .formats import read_rows
from .grouping import labels_of, task_of_each
from .sample import LOGPROB_FLOOR, SPENT, Sample, read_sample, settings_path


@dataclass(frozen=True)
class SampleSet:
    samples: Sequence[Sample]  # in the file's order
    sampling: dict[str, Any] | None = None  # how they were drawn, where known
    # The file's rows, with `keep_rows`. Their token lists are left out until `row` is called.
    rows: Sequence[Row] = ()
    prompts: Mapping[str, str] = field(default_factory=dict)  # by task, where the rows give them

    @cached_property
    def by_task(self) -> dict[str, list[int]]:
        """Each task's places in `samples`."""
        places: dict[str, list[int]] = {}
        for place, sample in enumerate(self.samples):
            places.setdefault(sample.task_id, []).append(place)
        return places

    @property
    def checksum(self) -> str:
        """Run folders record it, so it must never change."""
        digest = hashlib.sha256()
        for sample in self.samples:
            digest.update(json.dumps(sample.to_json()).encode())
        return digest.hexdigest()

    @cached_property
    def is_repaired(self) -> bool:
        """Whether any sample was repaired, and the cost of every one is known."""
        has_history = any(sample.history for sample in self.samples)
        return has_history and all(SPENT in sample.numbers for sample in self.samples)

    def first_drafts(self) -> SampleSet:
        """The samples as they were before any repair, which is how plain sampling draws them."""
        drafts = [
            replace(s.history[0], task_id=s.task_id) if s.history else s for s in self.samples
        ]
        return SampleSet(drafts, self.sampling)

    def of(self, task_id: str) -> list[Sample]:
        return [self.samples[place] for place in self.by_task[task_id]]

    def row(self, place: int) -> Row:
        """A sample's row as it was written."""
        row, sample = self.rows[place], self.samples[place]
        lists = {"tokens": sample.tokens, "token_logprobs": sample.logprobs}
        return row | {key: list(lists[key] or ()) for key in lists if row.get(key) is ...}

    def only(self, task_ids: Iterable[str]) -> SampleSet:
        kept = set(task_ids)
        return SampleSet(
            [sample for sample in self.samples if sample.task_id in kept], self.sampling
        )


def load_samples(
    source: StrPath | Run | Iterable[Sample] | Rows,
    benchmark: Benchmark | None = None,
    skip_unknown: bool = False,
    keep_rows: bool = False,
) -> SampleSet:
    """From a file or folder in any known format, from a run folder, or from memory.

    `keep_rows` is for commands that write the samples out again.
    """
    rows, sampling = _opened(source, benchmark)
    if sampling and "extra" in sampling:
        sampling = sampling | {"extra": without_secrets(sampling["extra"])}
    if benchmark and sampling and (language := sampling.get("language")):
        languages = {task.problem.language.name for task in benchmark.tasks.values()}
        if language not in languages:
            raise InputError(f"these samples are in {language}, so pass --language {language}")
    unmatched = ((read_sample(row, default_id="0"), row) for row in rows)
    samples, kept, labels, spill = [], [], [], Spill()
    for sample, row in _matched(rows, benchmark, skip_unknown) if benchmark else unmatched:
        if sample.tokens or sample.logprobs:
            lists: Row = {key: spill.keep(getattr(sample, key)) for key in ("tokens", "logprobs")}
            sample = replace(sample, **lists)
        samples.append(sample)
        labels += [] if benchmark else [labels_of(row)]
        if keep_rows:
            kept.append(_without_lists(row.as_written()))
    if benchmark:
        return SampleSet(samples, sampling, kept)
    samples = [replace(sample, task_id=name) for sample, name in zip(samples, task_of_each(labels))]
    prompts = {sample.task_id: row.prompt for sample, row in zip(samples, labels) if row.prompt}
    return SampleSet(samples, sampling, kept, prompts)


def _without_lists(row: Row) -> Row:
    """The sample holds its tokens and log-probabilities in a fraction of the memory."""
    is_whole = min(row.get("token_logprobs") or [0]) >= LOGPROB_FLOOR
    held = ("tokens", "token_logprobs") if is_whole else ("tokens",)
    return row | {key: ... for key in held if type(row.get(key)) is list}


def _opened(
    source: StrPath | Run | Iterable[Sample] | Rows, benchmark: Benchmark | None
) -> tuple[Iterable[Record], Row | None]:
    """The rows, and how they were drawn."""
    if isinstance(source, Iterable) and not isinstance(source, str):
        values = (item.to_json() if isinstance(item, Sample) else as_json(item) for item in source)
        return (
            Record.of(f"sample {number}", value) for number, value in enumerate(values, 1)
        ), None
    if isinstance(source, Run) or is_run(Path(source)):
        run = Run.of(source)
        return read_rows(run.path / SAMPLES, benchmark), run.record.sampling
    path = Path(source)
    has_settings = path.is_file() and settings_path(path).is_file()
    sampling = read_record(settings_path(path)).values if has_settings else None
    if sampling and sampling.get(UNFINISHED):
        raise InputError(
            f"{path} is not finished. It lacks the replies that are still to be repaired, so its "
            "scores would be too high. Run the same `sample` command to go on."
        )
    return read_rows(path, benchmark), sampling


def _matched(
    rows: Iterable[Record], benchmark: Benchmark, skip_unknown: bool
) -> Iterator[tuple[Sample, Record]]:
    has_samples, strangers = False, dict[str, str]()
    for row in rows:
        sample = read_sample(row)
        task_id = benchmark.find(sample.task_id)
        if sample.task_id in benchmark.outside or sample.task_id in benchmark.unread:
            continue
        if task_id is None:
            strangers.setdefault(sample.task_id[:60], row.where)
        else:
            has_samples = True
            yield sample if task_id == sample.task_id else replace(sample, task_id=task_id), row
    name = benchmark.name + (f" (split {benchmark.split})" if benchmark.split else "")
    if strangers and has_samples and benchmark.has_unread_parts:
        log.info("Left out the samples for %s, as beyond those dates.", some(list(strangers)))
        return
    if strangers and not (skip_unknown and has_samples):
        advice = ", or leave such samples out with --skip-unknown" if has_samples else ""
        raise InputError(
            f"{next(iter(strangers.values()))}: {name} has no task {some(list(strangers))}. "
            f"Check --benchmark and --split{advice}."
        )
    if strangers:
        log.warning("Left out the samples for %s, which %s lacks.", some(list(strangers)), name)
    if not has_samples:
        raise InputError("there are no samples")
