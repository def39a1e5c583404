"""What candidates give on a list of cases. Every reranker that runs code reads these."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..execution.sandbox import Sandbox
from ..execution.scheduler import Batch
from ..samples.evidence import Evidence
from ..sandbox.protocol.results import Result
from ..support.errors import RunError
from ..tasks.problem import Budget, Case, Problem

Outputs = tuple[str | None, ...]


# Each kind of probe has a process and a budget of its own, so that none can affect another.
BUDGETS = {
    Evidence.EXAMPLE_INPUTS: Budget(seconds_per_call=0.1, max_slow_calls=1, seconds=1.0),
    Evidence.NEW_INPUTS: Budget(seconds_per_call=0.01, max_slow_calls=3, seconds=1.0),
    Evidence.GENERATED_TESTS: Budget(seconds_per_call=0.02, max_slow_calls=5, seconds=2.0),
}


@dataclass(frozen=True)
class Probe:
    """What each candidate gave for each case, as text that is the same for equal values.

    An output is None where the call raised or ran out of time, as is an unknown expected value.
    """

    cases: Sequence[Case]
    expected: Outputs | None  # None for a reranker that has not declared the examples' outputs
    outputs: Sequence[Outputs]  # a row for each candidate
    loaded: Sequence[bool]  # whether the program itself ran
    seconds: float = 0.0  # of CPU, for the distinct programs
    extras: ExtraProbes | None = None  # only after new inputs
    missing: Sequence[str] = ()  # for each candidate, any module that it could not import

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        """Candidates × cases. Equal outputs have equal numbers, and a failure has -1."""
        numbers: dict[str | None, int] = {None: -1}
        flat = [numbers.setdefault(text, len(numbers)) for row in self.outputs for text in row]
        return np.array(flat, np.int64).reshape(len(self.outputs), len(self.cases))

    @cached_property
    def passes(self) -> NDArray[np.bool_]:
        """Candidates × the cases whose expected value is known."""
        if self.expected is None:
            raise ValueError("to read `passes`, declare Evidence.EXAMPLE_OUTPUTS in `needs`")
        known = [(i, text) for i, text in enumerate(self.expected) if text is not None]
        flat = [row[i] == text for row in self.outputs for i, text in known]
        return np.array(flat, bool).reshape(len(self.outputs), len(known))

    def subset(self, rows: Sequence[int]) -> Probe:
        outputs, loaded = [self.outputs[i] for i in rows], [self.loaded[i] for i in rows]
        extras = self.extras and self.extras.subset(rows)
        missing = self.missing and [self.missing[i] for i in rows]
        return replace(self, outputs=outputs, loaded=loaded, extras=extras, missing=missing)

    def without_answers(self) -> Probe:
        return replace(self, cases=[Case(case.call) for case in self.cases], expected=None)

    def columns(self, kept: Sequence[int]) -> Probe:
        """The same probe, with only the cases at these places."""
        return replace(
            self,
            cases=[self.cases[i] for i in kept],
            expected=self.expected and tuple(self.expected[i] for i in kept),
            outputs=[tuple(map(row.__getitem__, kept)) for row in self.outputs],
        )


@dataclass(frozen=True)
class ExtraProbes:
    """Cases that are less sure to be valid than new inputs. They run after those, in the same
    process, so they cannot affect them."""

    edges: Probe
    claims: Probe  # the example calls in the replies themselves
    authors: Sequence[frozenset[int]]  # for each candidate, the claims that its reply made

    def subset(self, rows: Sequence[int]) -> ExtraProbes:
        authors = [self.authors[i] for i in rows]
        return ExtraProbes(self.edges.subset(rows), self.claims.subset(rows), authors)


class _Row(NamedTuple):
    outputs: Outputs | None  # None if the program itself did not run
    seconds: float
    missing: str  # a module that it could not import


def run_probes(
    sandbox: Sandbox,
    requests: Sequence[tuple[Problem, Sequence[Case], Sequence[str]]],
    budget: Budget,
    description: str,
) -> list[Probe]:
    """A probe for each (problem, cases, programs)."""
    batches = []
    for problem, cases, programs in requests:
        calls, answers = (list(distinct.values()) for distinct in _distinct(cases))
        trying = problem.style.probes(problem, calls, budget, "outputs")
        echoing = problem.style.probes(problem, answers, budget, "expected")
        batches += [Batch(trying, programs, True), Batch(echoing, [""] * bool(answers), True)]
    rows = sandbox.run(batches, description, _compact)
    return list(map(_probe, (cases for _, cases, _ in requests), rows[::2], rows[1::2]))


def _distinct(cases: Sequence[Case]) -> tuple[dict[str, Case], dict[str | None, Case]]:
    """A case for each distinct call, and one for each distinct expected value."""
    return {case.call: case for case in cases}, {c.expected: c for c in cases if c.expected}


def _probe(cases: Sequence[Case], rows: list[_Row], echoed: list[_Row]) -> Probe:
    calls, answers = _distinct(cases)
    expected = dict(zip(answers, echoed[0].outputs or ())) if echoed else {}
    distinct = {id(row): row for row in rows}  # Copies of a program share one row.
    places = {call: place for place, call in enumerate(calls)}
    columns = [places[case.call] for case in cases]
    spread = {
        outputs: tuple(outputs[column] if outputs else None for column in columns)
        for outputs in {row.outputs for row in distinct.values()}
    }
    return Probe(
        cases,
        tuple(expected.get(case.expected) for case in cases),
        [spread[row.outputs] for row in rows],
        [row.outputs is not None for row in rows],
        sum(row.seconds for row in distinct.values()),
        missing=[row.missing for row in rows],
    )


def _compact(result: Result) -> _Row:
    if result.broken:
        raise RunError(f"a program cannot be tried: {result.broken}")
    outputs = tuple(text and sys.intern(text) for text in result.outputs)
    return _Row(
        outputs if result.status == "passed" else None,
        result.seconds,
        result.detail.get("module", ""),
    )
