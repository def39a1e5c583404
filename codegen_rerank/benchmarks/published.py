"""The benchmarks that go by a name. Each is a manifest in `datasets/`."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from ..support.errors import unknown
from ..support.locations import bundled
from ..support.records import Record, Row, read_toml
from ..tasks.columns import id_of
from ..tasks.task import Task, in_split
from .downloads import Source, announce
from .kinds import kind_named, read_task
from .own_rows import rows_in
from .row_index import indexed_rows


@functools.cache
def _manifests() -> dict[str, Row]:
    """A manifest with `members` is a family, in which each member adds to the shared keys."""
    manifests: dict[str, Row] = {}
    for path in bundled("datasets").glob("*.toml"):
        shared = read_toml(path).values
        members = shared.pop("members", {path.stem: {}})
        manifests |= {name: shared | member for name, member in members.items()}
    for name, manifest in manifests.items():
        manifest["url"] = manifest["url"].format(name=name, **manifest)
    return manifests


def benchmark_names() -> list[str]:
    return sorted(_manifests())


def published_name(spelling: str) -> str | None:
    name = spelling.lower().replace("+", "-plus").replace("_", "-")
    return name if name in benchmark_names() else None


def manifest_of(name: str) -> Row:
    return _manifests()[name]


def sources_of(manifest: Row, split: str) -> list[Source]:
    """The files that a split needs."""
    if "parts" not in manifest:
        if split not in manifest["splits"]:
            raise unknown("split", split, manifest["splits"])
        name = manifest.get("file", manifest["url"].rpartition("/")[2])
        is_of_unzipped = manifest.get("checksum_is_of_unzipped", False)
        return [Source(manifest["url"], manifest["sha256"], name, is_of_unzipped)]
    # `release_v3` is the first three parts, `v3` the third alone, and `v2_v4` a range.
    names = list(manifest["parts"])
    first, _, last = split.replace("latest", names[-1]).replace("release", names[0]).partition("_")
    if not {first, last or first} <= set(names) or names.index(first) > names.index(last or first):
        raise unknown("split", split, [*(f"release_{name}" for name in names), *names, "v4_v5"])
    parts = (
        manifest["parts"][n] for n in names[names.index(first) : names.index(last or first) + 1]
    )
    return [
        Source(
            f"{manifest['url']}/{part['file']}",
            part["sha256"],
            part["file"],
            size=part["bytes"],
            dates=tuple(part["dates"]),
        )
        for part in parts
    ]


def published_tasks(manifest: Row, split: str, sources: list[Source]) -> Iterator[Task]:
    announce(sources)
    for source in sources:
        path, lazy = source.fetch(), manifest.get("read_when_needed")
        for row in indexed_rows(path, source.sha256, lazy) if lazy else rows_in(path):
            if task := _task(row, manifest, split):
                columns = {name: row.values[name] for name in manifest.get("columns", [])}
                yield replace(task, is_published=True, columns=columns)


def _task(row: Record, manifest: Row, split: str) -> Task | None:
    if "prefix" not in manifest:
        task = read_task(row, id_of(row))
        is_faulty = task.problem.task_id in manifest.get("faulty_references", ())
        return replace(task, solution=None) if is_faulty else task
    number, (first, last) = int(id_of(row).rpartition("/")[2]), manifest["splits"][split]
    if not first <= number <= last:
        return None
    kind = kind_named(manifest["kind"])
    task = kind.read(in_split(row, split), f"{manifest['prefix']}/{number}")
    limit = manifest.get("time_limits", {}).get(str(number), 0)
    return replace(task, tests=task.tests.adjusted(manifest, number), least_time_limit=limit)
