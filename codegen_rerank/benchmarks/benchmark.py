"""Benchmarks by name, from the manifests in `datasets/`, or from a user's own file."""

import datetime
import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..languages import language_named
from ..support.errors import InputError, some, unknown
from ..support.files import StrPath, digest_of
from ..support.records import Row
from ..support.terminal import log
from ..tasks.grading import Scheme
from ..tasks.task import Task
from .downloads import Source
from .own_rows import Rows, rows_in
from .own_tasks import distinct_ids, read_row
from .published import benchmark_names, manifest_of, published_name, published_tasks, sources_of
from .sets import Columns
from .stdio import in_language


@dataclass(frozen=True)
class Benchmark:
    name: str
    checksum: str
    tasks: dict[str, Task] = field(repr=False)  # in the file's order
    split: str | None = None
    own_rows: list[dict[str, Any]] | None = field(default=None, repr=False)  # of a user's file
    about: Row = field(default_factory=dict, repr=False)  # a published one's manifest
    window: tuple[str | None, str | None] = (None, None)  # the dates that its tasks lie between
    # The ids of the tasks outside those dates, or that its language cannot answer.
    outside: frozenset[str] = field(default=frozenset(), repr=False)
    # Some files lie wholly outside the dates, so their tasks' names are not known.
    has_unread_parts: bool = False
    unread: dict[str, str] = field(default_factory=dict, repr=False)  # rows left out, and why
    language: str | None = None  # the one that it has been put into

    @property
    def scheme(self) -> type[Scheme]:
        return next(iter(self.tasks.values())).tests.scheme

    @property
    def variant(self) -> str:
        """What must be said beside its name for a score to mean anything."""
        is_telling = self.own_rows or self.about.get("names_its_split")
        window = "..".join(day or "" for day in self.window) if any(self.window) else ""
        return ",".join(filter(None, [is_telling and self.split, window, self.language]))

    def between(self, since: str | None, until: str | None) -> Benchmark:
        """Both days are inclusive, and are taken at midnight, as LiveCodeBench takes them."""
        if not since and not until:
            return self
        first, last = _window(since, until)
        if undated := [t for t, task in self.tasks.items() if "contest_date" not in task.columns]:
            raise InputError(
                f"--since and --until need a 'contest_date', which {some(undated)} lack"
            )
        tasks = {
            task_id: task
            for task_id, task in self.tasks.items()
            if first <= _moment(task.columns["contest_date"]) <= last
        }
        if not tasks:
            raise InputError(f"{self.name} has no task between those dates")
        outside = self.outside | (self.tasks.keys() - tasks.keys())
        return replace(self, tasks=tasks, window=(since, until), outside=outside)

    def in_language(self, name: str | None) -> Benchmark:
        """Only a problem that reads standard input can be put into another language."""
        language = language_named(name) if name else None
        if not language or all(task.problem.language is language for task in self.tasks.values()):
            return self
        tasks = {
            task_id: in_language(task, language)
            for task_id, task in self.tasks.items()
            if task.problem.style.is_script or task.problem.language is language
        }
        if not tasks:
            raise InputError(
                f"--language is for problems that read standard input, and {self.name} has none. "
                "For functions in other languages, there are benchmarks such as humaneval-cpp."
            )
        if others := self.tasks.keys() - tasks.keys():
            log.warning("Left out, as they do not read standard input: %d tasks", len(others))
        return replace(self, tasks=tasks, outside=self.outside | others, language=language.name)

    def refuse_known_broken(self, task_ids: Collection[str]) -> None:
        """So that nobody waits for an image, and for every reference, to be told the same."""
        causes = []
        for cause, numbers in self.about.get("broken", {}).items():
            listed = (f"{self.about['prefix']}/{number}" for number in numbers)
            if wanted := [task_id for task_id in listed if task_id in task_ids]:
                causes.append(f"{', '.join(wanted)}: {cause}.")
        if causes:
            advice = "--skip-broken leaves out these, and any other whose reference fails."
            raise InputError("\n".join(["some tasks cannot run in the sandbox.", *causes, advice]))

    @cached_property
    def find(self) -> Callable[[str | int], str | None]:
        return task_finder(self.tasks)

    def select(self, spellings: Iterable[str | int]) -> list[Task]:
        tasks = {}
        for spelling in spellings:
            task_id = self.find(spelling)
            if task_id is None:
                raise unknown(f"task of {self.name}", str(spelling), self.tasks)
            tasks[task_id] = self.tasks[task_id]
        return list(tasks.values())


def task_finder(task_ids: Collection[str]) -> Callable[[str | int], str | None]:
    """A function that gives a task's id from `Mbpp/11`, `mbpp_11`, `11` and the like."""
    ids: dict[str, str | None] = {}
    for task_id in task_ids:
        ids[_loose(task_id)] = None if _loose(task_id) in ids else task_id  # None: ambiguous
    return lambda spelling: str(spelling) if spelling in task_ids else ids.get(_loose(spelling))


def _loose(spelling: str | int) -> str:
    return str(spelling).strip().lower().replace("_", "/").removeprefix("mbpp/")


def _window(since: str | None, until: str | None) -> tuple[datetime.datetime, datetime.datetime]:
    return _moment(since or "0001-01-01"), _moment(until or "9999-01-01")


def _moment(text: object) -> datetime.datetime:
    try:
        return datetime.datetime.fromisoformat(str(text).strip()).replace(tzinfo=None)
    except ValueError:
        raise InputError(f"{str(text)[:40]!r} is not a date such as 2025-01-31") from None


def load_benchmark(
    name: StrPath | Rows | Benchmark,
    split: str | None = None,
    *,
    since: str | None = None,
    until: str | None = None,
    columns: Columns | None = None,
    skip_broken: bool = False,
    language: str | None = None,
) -> Benchmark:
    """A benchmark by name, downloaded on first use; or the problems in a file, a folder or rows.

    `columns` maps our names to the rows' own. `skip_broken` leaves out rows that cannot be read.
    `language` is the one to answer in, for problems that read standard input.
    """
    split, columns = split and split.lower(), columns or {}
    if isinstance(name, Benchmark):
        benchmark = name
    elif not isinstance(name, str | os.PathLike):
        benchmark = _load_own(name, "rows", split, columns, skip_broken)
    elif known := published_name(str(name)):
        if columns:
            raise InputError(f"--columns is for your own rows, and not for {known}")
        benchmark = _load_published(known, split, since, until)
    elif (path := Path(name)).exists():
        stem = re.split(r"\.(?:json|csv|tsv|parquet)", path.absolute().name, flags=re.IGNORECASE)[0]
        benchmark = _load_own(path, stem, split, columns, skip_broken)
    else:
        raise unknown("benchmark or file", str(name), benchmark_names())
    return benchmark.between(since, until).in_language(language)


def _load_own(
    source: Path | Rows, name: str, split: str | None, columns: Columns, skip_broken: bool
) -> Benchmark:
    tasks, rows, unread = dict[str, Task](), list[Row](), dict[str, str]()
    records = list(rows_in(source))
    for record, task_id in zip(records, distinct_ids(records, columns)):
        try:
            task, row, _ = read_row(record, task_id, columns, split)
        except InputError as error:
            if not skip_broken:
                raise
            unread[task_id] = str(error)
            continue
        tasks[task_id] = task
        rows.append(row.values)
        if split and split not in task.tests.splits:
            raise unknown(f"split of {name}", split, task.tests.splits)
        if task.tests.scheme is not next(iter(tasks.values())).tests.scheme:
            raise row.error("this task has other metrics than the first. Use one file for each.")
    if not tasks:
        where = source if isinstance(source, Path) else "that"
        raise InputError(next(iter(unread.values()), f"{where} holds no problems"))
    checksum = digest_of(sorted(task.canonical() for task in tasks.values()))
    return Benchmark(name, checksum, tasks, split, own_rows=rows, unread=unread)


def _load_published(
    name: str, split: str | None, since: str | None, until: str | None
) -> Benchmark:
    manifest = manifest_of(name)
    split = split or manifest["default_split"]
    sources, (first, last) = sources_of(manifest, split), _window(since, until)

    def is_needed(source: Source) -> bool:
        start, end = _window(*source.dates or (None, None))
        return start <= last and first.date() <= end.date()

    needed = list(filter(is_needed, sources))
    tasks = {task.problem.task_id: task for task in published_tasks(manifest, split, needed)}
    sums = [source.sha256 for source in sources]
    checksum = digest_of(sums) if sums[1:] else sums[0]
    return Benchmark(
        name, checksum, tasks, split, about=manifest, has_unread_parts=needed != sources
    )
