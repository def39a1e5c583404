"""The sealed judge of contest problems. Each test gets a fresh process, and only its input."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ..judge.process import Failed
from ..judge.remote import Program
from ..judge.trial import Built, Trial
from ..protocol.harnesses import CONTEST
from ..protocol.jobs import Shortcuts, TableProbes, TableTests
from ..protocol.rendering import MAX_ACCOUNT, clip, render, show, show_at_length
from ..protocol.tables import Table, arguments_in, with_plain_newlines
from ..shortcuts import fail_fast
from . import checkers
from .python import PythonSuite

if TYPE_CHECKING:
    from ..judge.workshop import Executable, Workshop

T = TypeVar("T", bound="TableTests | TableProbes")


class _ContestSuite(PythonSuite[T]):
    modules = (".script",)

    def __init__(
        self, tests: T, shortcuts: Shortcuts, workshop: Workshop | None, table: Table
    ) -> None:
        """With a workshop, the programs are in its language."""
        super().__init__(tests, shortcuts)
        self._workshop = workshop
        self._executable: Executable | None = None  # of the program whose turn it is
        getattr(sys, "set_int_max_str_digits", int)(0)
        self._table, self._rules = table, tests.rules
        self.most_seconds = tests.seconds * max(len(table), 1)
        leniency = tests.rules.leniency
        self._matches: Callable[[Any, Any], bool] = (
            leniency.same_value if tests.rules.function else leniency.same_output
        )

    def build(self, source: str) -> Built:
        return Built.later(source) if self._workshop else super().build(source)

    def _begin(self, trial: Trial) -> None:
        if self._workshop:
            self._executable = self._workshop.build(trial, trial.program.source, CONTEST)

    def _answer(self, trial: Trial, given: str, time_slice: float | None = None) -> Any:
        rules, code = self._rules, trial.program.code
        if self._workshop and self._executable:
            return self._built_answer(trial, self._workshop, self._executable, given)
        with trial.start(self.tests.seconds, None, time_slice, not rules.function) as program:
            trial.put_in_file(program, "solution.py")
            if rules.function:
                program.request("call once", code, rules.function, given, rules.integer_keys)
                return program.expect("value")
            return _output_of(program, code, given, rules.input_file, rules.output_file)

    def _built_answer(
        self, trial: Trial, workshop: Workshop, executable: Executable, given: str
    ) -> str:
        rules, data = self._rules, given.encode("utf-8", "surrogatepass")
        stdin, files = (b"", {rules.input_file: data}) if rules.input_file else (data, {})
        seconds = self.tests.seconds
        if isinstance(self.tests, TableProbes):  # Their limits leave no time for starting.
            seconds += workshop.toolchain.start_seconds
        with workshop.running(trial, executable, seconds, stdin, files) as outcome:
            if failure := workshop.failure(executable, outcome):
                raise failure
            printed = _written(rules.output_file) if rules.output_file else outcome.printed
        return printed.decode("utf-8", "replace")

    def _expected(self, text: str) -> Any:
        return json.loads(text) if self._rules.function else text


def _output_of(program: Program, code: bytes, given: str, input_file: str, output_file: str) -> str:
    stdin, stdout = program.process.files
    with open(input_file or os.dup(stdin), "wb") as file:
        os.pwrite(file.fileno(), given.encode("utf-8", "surrogatepass"), 0)
    program.request("run script", code)
    try:
        program.expect("value")
    except Failed:
        if program.process.exit_status != 0:  # `os._exit(0)` is as good an end as any
            raise
    printed = _written(output_file) if output_file else _whole(stdout)
    return printed.decode("utf-8", "replace")


def _written(name: str) -> bytes:
    if os.path.islink(name) or not os.path.isfile(name):
        raise Failed("wrong_answer", message=f"did not write {name}")
    with open(name, "rb") as file:
        return _whole(file.fileno())


def _whole(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


class TableSuite(_ContestSuite[TableTests]):
    def __init__(
        self, tests: TableTests, shortcuts: Shortcuts, workshop: Workshop | None, table: Table
    ) -> None:
        if not table:
            raise ValueError("there are none, so any program would pass")
        if not tests.rules.function and table.has_calls:
            raise ValueError("they call a function that the row does not name in 'fn_name'")
        super().__init__(tests, shortcuts, workshop, table)
        self._outputs = [self._expected(output) for _, output in table]
        for given, _ in table:
            if len(given) < 10_000:  # A long one is only read by the program's process.
                self._arguments(given)
        load = checkers.from_script if tests.is_script else checkers.from_function
        self._check = load(tests.checker) if tests.checker else None
        for (given, _), expected in zip(table, self._outputs):
            said = not self._check or self._check(self._arguments(given), expected, expected)
            if not checkers.is_acceptance(said):
                raise ValueError(
                    f"the checker must return True for the expected answer to "
                    f"{given[:80]!r}, and not {show(said)}"
                )

    def run(self, trial: Trial) -> None:
        self._begin(trial)
        if self.tests.all_tests:
            return self._run_all(trial)
        # Each test has a process of its own, so their order cannot change whether a program passes.
        numbers = sorted(range(len(self._table)), key=lambda n: len(self._table[n][0]) > 1000)
        passed: set[int] = set()

        def run_from(start: int, time_slice: float | None) -> None:
            for trial.reached, number in enumerate(numbers[start:], start):
                if number not in passed and (failure := self._failure(trial, number, time_slice)):
                    raise failure
                passed.add(number)

        if self.may_fail_fast(trial) and not self._workshop:
            return fail_fast.run(trial, run_from, len(numbers))
        run_from(0, None)

    def _run_all(self, trial: Trial) -> None:
        """Runs every test, and goes on past any failure but a time-out."""
        first = None
        for number in range(len(self._table)):
            failure = self._failure(trial, number, None)
            trial.record(str(number), failure is None)
            first = first or failure
            if failure and failure.status == "timeout":
                break
        trial.record_unreached(range(len(self._table)))
        if first:
            raise first

    def _failure(self, trial: Trial, number: int, time_slice: float | None) -> Failed | None:
        given, expected = self._table[number][0], self._outputs[number]
        try:
            got = self._answer(trial, given, time_slice)
            objection = self._objection(given, got, expected)
            if objection is None:
                return None
            shown = show if self._rules.function else clip
            failure = Failed(
                "wrong_answer", expected=shown(expected), got=shown(got), message=objection
            )
        except Failed as error:
            failure = error
            if failure.status == "compile_error":  # An interpreter finds this only as it starts.
                return failure
        failure.detail.update(test=f"test {number + 1} of {len(self._table)}", call=clip(given))
        return failure

    def _objection(self, given: str, got: Any, expected: Any) -> str | None:
        """None for a right answer. For a wrong one, the checker's reason, if it gave any."""
        if self._check:
            with contextlib.suppress(Exception):  # it has read the expected answer without fault
                said = self._check(self._arguments(given), got, expected)
                if checkers.is_acceptance(said):
                    return None
                return (
                    "" if isinstance(said, (bool, type(None))) else f"the checker said {show(said)}"
                )
            return ""
        is_right = self._matches(got, expected) or (
            self.tests.is_wrapped and self._matches(got, expected[0])
        )
        return None if is_right else ""

    def _arguments(self, given: str) -> Any:
        rules = self._rules
        return arguments_in(given, rules.integer_keys) if rules.function else given


class ProbeTableSuite(_ContestSuite[TableProbes]):
    proves_loops = False

    def __init__(self, tests: TableProbes, shortcuts: Shortcuts, workshop: Workshop | None) -> None:
        super().__init__(tests, shortcuts, workshop, with_plain_newlines(tests.table))

    def run(self, trial: Trial) -> None:
        trial.patience, slow_calls = None, 0  # Its limits are too short to be worth handing back.
        if not self.tests.echo:
            self._begin(trial)
        for given, text in self._table:
            expected = self._expected(text) if text else None
            try:
                if slow_calls >= self.tests.max_slow_calls:
                    raise Failed("timeout")
                got = expected if self.tests.echo else self._answer(trial, given)
            except Failed as failure:
                if failure.status == "compile_error":
                    raise
                slow_calls += failure.status == "timeout"
                error = failure.detail.get("message") or failure.status.replace("_", " ")
                self._note(trial, None, None if failure.status == "timeout" else error)
                continue
            account = None
            if self.tests.explains:
                account = show_at_length(got) if self._rules.function else str(got)[:MAX_ACCOUNT]
            got = expected if text and self._matches(got, expected) else got
            got = got if self._rules.function else " ".join(str(got).split())
            self._note(trial, render(got), account)

    def _note(self, trial: Trial, output: str | None, account: str | None) -> None:
        trial.result.outputs.append(output)
        if self.tests.explains:
            trial.result.accounts.append(account)
