"""The run folder: its files, who may write to it, and reading it back. See docs/run-folder.md."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import StrPath, digest_of, file_digest, locked, reading, write_json, write_lines

FORMAT = 1
MARKER, SUMMARY, REPORT = "run.json", "summary.json", "report.html"
SAMPLES, RESULTS, PROGRAMS = "samples.jsonl", "results.jsonl", "programs.jsonl"
TASKS, PROBLEMS, TESTS = "tasks.jsonl", "problems.jsonl", "generated-tests.jsonl"
_DATA_FILES = (SAMPLES, RESULTS, PROGRAMS, TASKS, PROBLEMS, TESTS)
_KIND = "codegen-rerank run"

Row = dict[str, Any]


def is_run(path: Path) -> bool:
    return _marker(path).get("kind") == _KIND


def _marker(path: Path) -> Row:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((path / MARKER).read_bytes()))
    return {}


class Run:
    """A finished run, checked against its own checksums."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not is_run(self.path):
            raise InputError(f"{path} is not a run folder: it has no readable {MARKER}")
        _refuse_newer(self.path)
        if not (self.path / SUMMARY).exists():
            raise InputError(f"{path} is an unfinished run. Repeat its command to finish it.")
        with reading(self.path / SUMMARY):
            text = (self.path / SUMMARY).read_bytes()
        try:
            self.summary: Row = json.loads(text)
            sums = dict(self.summary["files"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged: {SUMMARY} cannot be read") from None
        if self.summary.get("checksum") != _own_checksum(self.summary):
            raise InputError(f"{path} is damaged: {SUMMARY} has been changed")
        for name in filter(sums.get, _DATA_FILES):
            if not (self.path / name).is_file() or file_digest(self.path / name) != sums[name]:
                raise InputError(f"{path} is damaged: {name} is missing or has been changed")

    @classmethod
    def of(cls, run: "StrPath | Run") -> "Run":
        return run if isinstance(run, Run) else cls(run)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def is_text(self) -> bool:
        return "metrics" in self.summary

    @property
    def scale(self) -> float:
        """What turns its figures into points, from 0 to 100."""
        return 1.0 if self.is_text else 100.0

    @property
    def lead_metric(self) -> str:
        return str(next(iter(self.summary["estimates"])))

    @property
    def sizes(self) -> str:
        """The number of samples for each task, or its range."""
        return " to ".join(map(str, dict.fromkeys(self.summary["n"].values())))

    def pass_at_k(self, k: int = 1, reranker: str | None = None) -> float:
        """From 0 to 1. With a reranker, its ranked pass@k."""
        source = self.summary["rerankers"][reranker] if reranker else self.summary
        return float(source["pass_at_k"][str(k)])

    @cached_property
    def tasks(self) -> dict[str, Row]:
        return {row["task_id"]: row for row in self.rows(TASKS)}

    def results(self) -> Iterator[Row]:
        """Each sample's verdict and scores, in the samples' order."""
        return self.rows(RESULTS)

    def everything(self) -> Iterator[Row]:
        """Each result, with the sample's `text`, and the `program` and `code` taken from it."""
        for sample, program, result in zip(*map(self.rows, (SAMPLES, PROGRAMS, RESULTS))):
            yield result | program | {"text": sample.get("solution", sample.get("completion"))}

    def rows(self, name: str) -> Iterator[Row]:
        with (self.path / name).open("rb") as file:
            yield from map(json.loads, file)

    def file(self, name: str) -> Path | None:
        return self.path / name if name in self.summary["files"] else None


@contextlib.contextmanager
def claim(path: Path, identity: str, overwrite: bool) -> Iterator[None]:
    """Take a folder that is new, empty, unfinished, or holds a run of these same inputs."""
    if is_run(path):
        _refuse_newer(path)
        if (path / SUMMARY).exists() and _marker(path).get("inputs") != identity and not overwrite:
            raise InputError(
                f"{path} holds a run of other samples or settings. "
                "Choose another --out, or pass --overwrite."
            )
    elif path.exists() and (not path.is_dir() or any(map(_is_foreign, path.iterdir()))):
        raise InputError(f"{path} already holds something that is not a run. Choose another --out.")
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with locked(path / MARKER):
            yield
    finally:
        if is_new and not any(path.iterdir()):
            path.rmdir()


def _is_foreign(path: Path) -> bool:
    return not path.name.startswith((f".{MARKER}.", ".DS_Store"))


def write_run(
    path: Path, identity: str, files: Mapping[str, Iterable[object]], summary: Row
) -> Run:
    """The summary goes last, so that no folder looks complete before it is.

    Every file is written in full before any is replaced, as a run may be scored again in place.
    """
    if not is_run(path):
        write_json(path / MARKER, {"kind": _KIND, "format": FORMAT})
    is_same = _marker(path).get("inputs") == identity and (path / SUMMARY).exists()
    if is_same and (path / TESTS).exists():  # they outlast a scoring that does not use them
        files = {TESTS: list(Run(path).rows(TESTS)), **files}
    staged = {name: path / f".{name}.new" for name in files}
    try:
        for name, rows in files.items():
            write_lines(staged[name], rows)
        summary = {"format": FORMAT, **summary}
        summary["files"] = {name: file_digest(file) for name, file in staged.items()}
        summary["checksum"] = _own_checksum(summary)
        staged[MARKER], staged[SUMMARY] = path / f".{MARKER}.new", path / f".{SUMMARY}.new"
        write_json(staged[MARKER], {"kind": _KIND, "format": FORMAT, "inputs": identity})
        write_json(staged[SUMMARY], summary)
        for name in (SUMMARY, REPORT, *set(_DATA_FILES).difference(files)):
            (path / name).unlink(missing_ok=True)
        for name, file in staged.items():
            file.replace(path / name)
    finally:
        for file in staged.values():
            file.unlink(missing_ok=True)
    return Run(path)


def _own_checksum(summary: Row) -> str:
    return digest_of(summary | {"checksum": None})


def _refuse_newer(path: Path) -> None:
    version = _marker(path).get("format")
    if version != FORMAT:
        raise InputError(
            f"{path} is in format {version}, and this release reads format {FORMAT}. "
            "Upgrade codegen-rerank."
        )
