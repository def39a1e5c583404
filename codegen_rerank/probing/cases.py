"""Calls to try a program on, read from asserts. Nothing here is run on the host."""

import ast
import functools
from collections.abc import Iterable
from dataclasses import dataclass

from .. import syntax
from ..benchmarks import Benchmark
from ..errors import InputError
from ..files import Record

MAX_TESTS_PER_TASK = 10_000


@dataclass(frozen=True)
class Case:
    """Two Python expressions. The second is None where only the input is known."""

    call: str
    expected: str | None = None


def from_assert(source: str, entry_point: str) -> Case | None:
    """The case in an assert, unless it does not parse or does not call the entry point."""
    tree = syntax.try_parse(source.strip())
    if not tree or len(tree.body) != 1 or not isinstance(tree.body[0], (ast.Assert, ast.Expr)):
        return None
    test = tree.body[0].test if isinstance(tree.body[0], ast.Assert) else tree.body[0].value
    if entry_point not in syntax.names_called(test):
        return None
    text_of = functools.partial(ast.get_source_segment, source.strip())
    if isinstance(test, ast.Compare) and list(map(type, test.ops)) == [ast.Eq]:
        for call, expected in ((test.left, *test.comparators), (*test.comparators, test.left)):
            if entry_point not in syntax.names_read(expected):
                return Case(f"({text_of(call)})", f"({text_of(expected)})")
    return Case(f"bool(({text_of(test)}))", "True")


def generated_tests(rows: Iterable[Record], benchmark: Benchmark) -> dict[str, list[Case]]:
    """Each task's cases in a `--tests` file. Duplicates stay, as they are votes."""
    tests: dict[str, list[Case]] = {}
    for row in rows:
        task_id, sources = benchmark.find(row.get("task_id", str, int)), row.strings("tests")
        if task_id is None:  # one file may serve several splits
            continue
        own = tests.setdefault(task_id, [])
        if len(own) + len(sources) > MAX_TESTS_PER_TASK:
            raise row.error(f"{task_id} has over {MAX_TESTS_PER_TASK:,} tests")
        entry_point = benchmark.tasks[task_id].problem.entry_point
        own.extend(filter(None, (from_assert(source, entry_point) for source in sources)))
    if not any(tests.values()):
        raise InputError(f"--tests holds no assert that calls a function of {benchmark.name}")
    return tests
