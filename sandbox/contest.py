"""The sealed judge of contest problems. Each test gets a fresh process, and only its input."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import answers, checkers
from .process import Failed, Overran
from .remote import Program
from .rendering import clip, render, show
from .tables import Table, arguments_in, with_plain_newlines
from .trial import Suite, Trial

_SLICE = 0.1  # seconds that each test gets before any gets its whole limit
_MOST_SLICES_LOST = 5  # after which the program is taken to be slow on all that remain


class _Contest(Suite):
    """With a `function`, an input is its arguments as lines of JSON. Otherwise it is piped in."""

    modules = (".script",)

    def __init__(
        self, table: Table, function: str, seconds_per_test: float, leniency: list[Any]
    ) -> None:
        getattr(sys, "set_int_max_str_digits", int)(0)
        self._table, self._function, self._seconds_per_test = table, function, seconds_per_test
        self.seconds = seconds_per_test * max(len(table), 1)
        rules = answers.Leniency(*leniency)
        self._matches: Callable[[Any, Any], bool] = (
            rules.same_value if function else rules.same_output
        )
        self._integer_keys: list[list[int]] = []
        self._files = ["", ""]  # that stand for standard input and output, if any do

    def _answer(self, trial: Trial, given: str) -> Any:
        with trial.start(self._seconds_per_test, with_files=not self._function) as program:
            trial.put_in_file(program, "solution")
            if self._function:
                program.request("call once", trial.code, self._function, given, self._integer_keys)
                return program.expect("value")
            return _output_of(program, trial.code, given, *self._files)

    def _expected(self, text: str) -> Any:
        return json.loads(text) if self._function else text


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
    if output_file and not os.path.isfile(output_file):
        raise Failed("wrong_answer", message=f"did not write {output_file}")
    with open(output_file or os.dup(stdout), "rb") as written:
        size = os.fstat(written.fileno()).st_size
        return os.pread(written.fileno(), size, 0).decode("utf-8", "replace")


class ContestSuite(_Contest):
    """`checker` defines `check(input, output, expected)`, for tasks with several right answers,
    or `is_script`. `files` may name those that a program reads and writes."""

    def __init__(
        self,
        table: Table,
        function: str,
        seconds: float,
        checker: str,
        is_script: bool,
        files: list[str],
        is_wrapped: bool,
        integer_keys: list[list[int]],
        leniency: list[Any],
        all_tests: bool,
    ) -> None:
        if not table:
            raise ValueError("there are none, so any program would pass")
        if not function and table.has_calls:
            raise ValueError("they call a function that the row does not name in 'fn_name'")
        super().__init__(table, function, seconds, leniency)
        self._files = files
        self._is_wrapped, self._integer_keys, self._all_tests = is_wrapped, integer_keys, all_tests
        self._outputs = [self._expected(output) for _, output in table]
        for given, _ in table if function else ():
            if len(given) < 10_000:  # a long one is only read by the program's process
                self._arguments(given)
        self._check = None
        if checker:
            self._check = (checkers.from_script if is_script else checkers.from_function)(checker)
            for (given, _), expected in zip(table, self._outputs):
                said = self._check(self._arguments(given), expected, expected)
                if not checkers.is_acceptance(said):
                    raise ValueError(
                        f"the checker must return True for the expected answer to "
                        f"{given[:80]!r}, and not {show(said)}"
                    )

    def run(self, trial: Trial) -> None:
        is_alone, failures = trial.slice_seconds == math.inf, []
        numbers = list(range(len(self._table)))
        try:
            if self._all_tests:
                trial.slice_seconds = math.inf if is_alone else _SLICE
            else:
                numbers = list(self._unsettled_in_a_slice(trial, numbers, is_alone))
                trial.slice_seconds = math.inf
            for number in numbers:
                failure = self._failure(trial, number)
                if self._all_tests:
                    trial.record(str(number), failure is None)
                failures += [failure] if failure else []
                if failure and (failure.status == "timeout" or not self._all_tests):
                    break
        finally:
            if self._all_tests:
                trial.record_unreached(map(str, range(len(self._table))))
        if failures:
            raise failures[0]

    def _unsettled_in_a_slice(
        self, trial: Trial, numbers: list[int], is_alone: bool
    ) -> Iterator[int]:
        """One wrong answer settles the verdict, so look for a quick one before waiting for any.

        The tests are independent, so their order cannot change whether a program passes.
        """
        trial.slice_seconds, lost = min(_SLICE, self._seconds_per_test), 0
        for number in sorted(numbers, key=lambda number: len(self._table[number][0]) > 1000):
            if lost < _MOST_SLICES_LOST:
                try:
                    if failure := self._failure(trial, number):
                        raise failure
                    continue
                except Overran:
                    if not is_alone:
                        raise
                    lost += 1
            yield number

    def _failure(self, trial: Trial, number: int) -> Failed | None:
        given, expected = self._table[number][0], self._outputs[number]
        try:
            got = self._answer(trial, given)
            objection = self._objection(given, got, expected)
            if objection is None:
                return None
            shown = show if self._function else clip
            failure = Failed("wrong_answer", expected=shown(expected), got=shown(got))
            failure.detail["message"] = objection
        except Failed as error:
            failure = error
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
            self._is_wrapped and self._matches(got, expected[0])
        )
        return None if is_right else ""

    def _arguments(self, given: str) -> Any:
        return arguments_in(given, self._integer_keys) if self._function else given


class ContestProbes(_Contest):
    """A program's answers to public inputs. With `echo`, the expected answers in the same form."""

    proves_loops = False

    def __init__(
        self,
        table: Table,
        function: str,
        seconds: float,
        max_slow_calls: int,
        echo: bool,
        leniency: list[Any],
    ) -> None:
        super().__init__(with_plain_newlines(table), function, seconds, leniency)
        self._max_slow_calls, self._echo = max_slow_calls, echo

    def run(self, trial: Trial) -> None:
        outputs: list[str | None] = []
        slow, trial.slice_seconds = 0, math.inf
        for given, text in self._table:
            got = expected = self._expected(text) if text else None
            try:
                if not self._echo and slow >= self._max_slow_calls:
                    raise Failed("timeout")
                got = got if self._echo else self._answer(trial, given)
            except Failed as failure:
                slow += failure.status == "timeout"
                outputs.append(None)
                continue
            got = expected if text and self._matches(got, expected) else got
            outputs.append(render(got if self._function else " ".join(str(got).split())))
        trial.findings["outputs"] = outputs
