"""Suites of inputs whose expected outputs come from a reference solution: the plus benchmarks.

Expected outputs are the reference's own reply lines, so an identical line passes undecoded. A
large output is kept only as its digest; when digests differ, the reference is asked for the value.
"""

from __future__ import annotations

import contextlib
import functools
import json
import pickle
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ..judge.process import Failed
from ..judge.remote import Program, failure_of
from ..judge.trial import Trial
from ..protocol.jobs import InputTests, Shortcuts
from ..protocol.rendering import clip, show
from ..shortcuts import fail_fast, warm
from ..shortcuts.purity import is_stateless
from . import rules
from .python import PythonSuite, packed

_DEFAULT_TOLERANCE = 1e-6
_SECONDS_PER_PART = 60.0
_DIGEST = b'["digest"'


class InputSuite(PythonSuite[InputTests]):
    def __init__(self, tests: InputTests, shortcuts: Shortcuts) -> None:
        super().__init__(tests, shortcuts)
        self.most_seconds = max(tests.seconds, _SECONDS_PER_PART)
        self.modules = warm.modules_for(tests.reference.encode("utf-8", "surrogatepass"))
        self._accepts = rules.COMPARISONS[tests.comparison]
        self._prepared: dict[str, tuple[list[Any], bytes, list[bytes]]] = {}

    def run(self, trial: Trial) -> None:
        if self.tests.expected is None:
            trial.result.expected = {part: self._record(trial, part) for part in self.tests.inputs}
            return
        failure = self._first_failure(trial, "base")
        trial.result.base_passed = failure is None
        if failure is None or (self.tests.all_tests and failure.status != "timeout"):
            failure_in_plus = self._first_failure(trial, "plus")
            failure = failure or failure_in_plus
        if failure:
            raise failure

    def _prepare(self, part: str) -> tuple[list[Any], bytes, list[bytes]]:
        """A part's inputs, their pickle and its expected lines. Many jobs need only `base`."""
        if part not in self._prepared:
            inputs = list(
                map(rules.CONVERSIONS[self.tests.conversion], json.loads(self.tests.inputs[part]))
            )
            expected = (self.tests.expected or {}).get(part, "").encode("utf-8", "surrogatepass")
            self._prepared[part] = inputs, pickle.dumps(inputs), expected.split(b"\n")
        return self._prepared[part]

    @contextlib.contextmanager
    def _streaming(
        self, trial: Trial, inputs: bytes, time_slice: float | None = None, digests: bool = True
    ) -> Iterator[Program]:
        with trial.start(self.most_seconds, self.tests.seconds, time_slice) as program:
            program.load(trial.program.code, packed(""), [self.tests.entry_point])
            program.request("each", inputs, digests)
            yield program

    def _record(self, trial: Trial, part: str) -> str:
        inputs, pickled, _ = self._prepare(part)
        lines = []
        with self._streaming(trial, pickled) as program:
            for arguments in inputs:
                line = program.process.receive()
                if line.startswith(_DIGEST):
                    program.request("enough")
                else:
                    # Decoded twice, as NaN and proxies equal only themselves.
                    got, again = _value(program, line), _value(program, line)
                    if not self._accepts(arguments, got, again, self.tests.atol):
                        raise Failed("wrong_answer", call=self._call(arguments), got=show(got))
                lines.append(line)
        return b"\n".join(lines).decode("utf-8", "surrogatepass")

    def _first_failure(self, trial: Trial, part: str) -> Failed | None:
        run_from = functools.partial(self._run_from, trial, part)
        try:
            if self.may_fail_fast(trial) and is_stateless(trial.program.source):
                fail_fast.run(trial, run_from, len(self._prepare(part)[0]))
            else:
                run_from(0, None)
        except Failed as failure:
            return failure
        return None

    def _run_from(self, trial: Trial, part: str, start: int, time_slice: float | None) -> None:
        """Raises the first failure in a part, from one of its inputs on."""
        inputs, pickled, expected = self._prepare(part)
        pickled = pickle.dumps(inputs[start:]) if start else pickled
        failures: list[tuple[int | None, Failed]] = []  # each with the number of its input
        index = None
        try:
            with self._streaming(trial, pickled, time_slice) as program:
                for index in range(start, len(inputs)):
                    trial.reached, failure = index, None
                    line = program.process.receive()
                    if line != expected[index]:
                        failure = self._compare(trial, program, part, index, line)
                    elif line.startswith(_DIGEST):
                        program.request("enough")
                    failures += [(index, failure)] if failure else []
                    if self.tests.all_tests:
                        trial.result.tests.append(failure is None)
                    elif failure:
                        break
        except Failed as error:
            failures.append((index, error))
        for index, first in failures[:1]:
            first.detail["call"] = "" if index is None else self._call(inputs[index])
            raise first

    def _compare(
        self, trial: Trial, program: Program, part: str, index: int, line: bytes
    ) -> Failed | None:
        inputs, _, lines = self._prepare(part)
        if line.startswith(_DIGEST):
            program.request("value")
            line = program.process.receive()
        reply = program.decode(line)
        if reply[0] != "value":
            return failure_of(reply)
        if lines[index].startswith(_DIGEST):
            reference = Trial(self.build(self.tests.reference), trial.nursery, trial.policy)
            with self._streaming(reference, pickle.dumps([inputs[index]]), digests=False) as source:
                expected = source.expect("value")
        else:
            expected = _value(program, lines[index])
        # As in EvalPlus, the default tolerance stays for the rest of a part once a float needs it.
        earlier = (_value(program, line) for line in lines[:index] if not line.startswith(_DIGEST))
        with contextlib.suppress(Exception):  # an answer that cannot be compared is wrong
            if self._accepts(inputs[index], reply[1], expected, self.tests.atol):
                return None
            is_close = self._accepts(inputs[index], reply[1], expected, _DEFAULT_TOLERANCE)
            if (
                is_close
                and not self.tests.atol
                and any(map(rules.is_floats, chain([expected], earlier)))
            ):
                return None
        return Failed("wrong_answer", expected=show(expected), got=show(reply[1]))

    def _call(self, arguments: list[Any]) -> str:
        return clip(f"{self.tests.entry_point}({', '.join(map(show, arguments))})")


def _value(program: Program, line: bytes) -> Any:
    reply = program.decode(line)
    if reply[0] != "value":
        raise failure_of(reply)
    return reply[1]
