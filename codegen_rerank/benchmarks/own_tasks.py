"""From a user's row, in any layout, to its task."""

import collections
from dataclasses import replace
from typing import NamedTuple

from ..support.errors import InputError
from ..support.records import Record, with_long_integers
from ..tasks.columns import ID_KEYS, id_of, public_columns
from ..tasks.task import MAX_TIME_LIMIT, Task, in_split
from .kinds import read_task
from .sets import Columns, translated
from .sets.values import is_blank, value_at


class Read(NamedTuple):
    task: Task
    row: Record  # in our own columns, with the task's id
    gold: list[str]  # the data set's own answers


def read_row(record: Record, task_id: str, columns: Columns, split: str | None = None) -> Read:
    try:
        return with_long_integers(lambda: _read(record, task_id, columns, split))
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise record.error(f"a value is not of the form that its column needs ({error})") from None


def _read(record: Record, task_id: str, columns: Columns, split: str | None) -> Read:
    row, gold = translated(record, columns)
    limits = {
        key: row.get(key, int | float, default=0) for key in ("time_limit", "usual_time_limit")
    }
    if key := next((k for k, limit in limits.items() if not 0 <= limit <= MAX_TIME_LIMIT), None):
        raise row.error(f"{key!r} must be between 0 and {MAX_TIME_LIMIT} seconds")
    task = read_task(in_split(row, split), task_id)
    task = replace(
        task,
        least_time_limit=limits["time_limit"],
        usual_time_limit=limits["usual_time_limit"] or task.usual_time_limit,
        columns=public_columns(row),
    )
    return Read(task, Record(row.where, row.values | {"task_id": task_id}), gold)


def name_of(record: Record, number: int | str, columns: Columns) -> str:
    """A row's id, or else its number from 0."""
    mapped = {
        ours: value_at(record.values, path) for ours, path in columns.items() if ours in ID_KEYS
    }
    given = {key: (record.values | mapped).get(key) for key in ID_KEYS}
    ids = {key: value for key, value in given.items() if not is_blank(value)}
    return id_of(Record(record.where, ids)) if ids else str(number)


def distinct_ids(records: list[Record], columns: Columns) -> list[str]:
    """Rows that share a name get their numbers after it. Two with one `task_id` are an error."""
    names = [name_of(record, number, columns) for number, record in enumerate(records)]
    counts, seen = collections.Counter(names), set()
    for record, name in zip(records, names):
        if "task_id" in record and name in seen:
            raise record.error(f"a second task with the id {name!r}")
        seen.update([name] * ("task_id" in record))
    return [name if counts[name] == 1 else f"{name}#{n}" for n, name in enumerate(names)]
