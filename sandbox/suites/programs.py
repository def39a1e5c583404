"""Tests and probes in a toolchain's language. They are built with a program, and run with it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Generic, TypeVar

from ..judge.process import Failed
from ..judge.trial import Built, Trial
from ..protocol.control import TOOLS
from ..protocol.jobs import AS_EXPECTED, TOKEN, ProgramProbes, ProgramTests
from ..protocol.rendering import MAX_ACCOUNT, clip, render

if TYPE_CHECKING:
    from ..judge.workshop import Workshop

T = TypeVar("T", bound="ProgramTests | ProgramProbes")


class _AppendedSuite(Generic[T]):
    policy = TOOLS

    def __init__(self, tests: T, workshop: Workshop) -> None:
        self.tests, self._workshop, self.most_seconds = tests, workshop, tests.seconds

    def build(self, source: str) -> Built:
        return Built.later(source)

    def close(self) -> None:
        pass

    def _run(self, trial: Trial, program: str, ending: str) -> tuple[list[str], Failed | None]:
        """What was printed, cut at each token, and any failure after the build."""
        token, workshop = os.urandom(12).hex(), self._workshop
        source = f"{program}\n{ending.replace(TOKEN, token)}"
        try:
            executable = workshop.build(trial, source, self.tests.harness)
        except Failed as refusal:
            raise _without(token, refusal) from None
        with workshop.running(trial, executable, self.tests.seconds) as outcome:
            failure = workshop.failure(executable, outcome)
        parts = (outcome.printed + outcome.errors).decode("utf-8", "replace").split(token)
        return parts, failure and _without(token, failure)


def _without(token: str, failure: Failed) -> Failed:
    return Failed(failure.status, **{k: v.replace(token, "") for k, v in failure.detail.items()})


class ProgramSuite(_AppendedSuite[ProgramTests]):
    def run(self, trial: Trial) -> None:
        program = trial.program.source
        program = program.rstrip().removesuffix("}") if self.tests.reopens else program
        parts, failure = self._run(trial, program, self.tests.source)
        if failure:
            raise failure
        if len(parts) == 1:
            message = "ended with status 0 before the tests had finished"
            raise Failed("early_exit", message=message, output=clip(parts[0]))
        if self.tests.is_silent and (printed := "".join(parts).strip()):
            message = "printed something, which this benchmark counts as a failure"
            raise Failed("wrong_answer", message=message, output=clip(printed))


class ProgramProbeSuite(_AppendedSuite[ProgramProbes]):
    def run(self, trial: Trial) -> None:
        tests, answers, account = self.tests, list[str](), ""
        if tests.echo:
            answers = [AS_EXPECTED] * tests.count
        else:
            answers, account = self._answers(trial)
        missing = tests.count - len(answers)
        trial.result.outputs = [*map(render, answers), *[None] * missing]
        if tests.explains:
            accounts = [None if account == "timeout" else account] * missing
            trial.result.accounts = [*(answer[:MAX_ACCOUNT] for answer in answers), *accounts]

    def _answers(self, trial: Trial) -> tuple[list[str], str]:
        """Those that it gave, and why it gave no more, if that is known."""
        tests, program = self.tests, trial.program.source
        try:
            parts, failure = self._run(trial, program, tests.source)
        except Failed:
            if not tests.count:
                raise
            # The fault may lie in an example. If so, the program builds without them.
            self._run(trial, program, tests.without_cases)
            return [], ""
        if failure and (failure.status == "compile_error" or not tests.count):
            raise failure
        answers = [part.partition("\n")[0] for part in parts[1 : tests.count + 1]]
        if failure and failure.status == "timeout":
            return answers, "timeout"
        return answers, failure.detail.get("message", "") if failure else "it ended early"
