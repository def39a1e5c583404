"""Probes: a program's outputs on public expressions, with nothing to pass or fail."""

from __future__ import annotations

import ast
import marshal
import math
import types

from .process import Failed, Process
from .purity import keeps_to_itself
from .remote import Program, bad_reply
from .rendering import MAX_SHOWN, render
from .trial import Suite, Trial, compile_source, packed

_SHARED_SECONDS = 60.0  # far more than a job takes
_HARMLESS = ("exception", "missing_module")


class ProbeSuite(Suite):
    """Starting a process costs more than most probes, so programs that keep to themselves take
    turns in one. If anything but an exception goes wrong there, the program gets its own."""

    modules = ("statistics",)  # with `fractions` and `decimal`, which take a call's time to load
    proves_loops = False  # a call that never ends costs only its own output

    def __init__(
        self, expressions: list[str], seconds_per_call: float, max_slow_calls: int, seconds: float
    ) -> None:
        codes = list(map(_compile, expressions))
        self._count, self._may_share = len(codes), all(map(keeps_to_itself, codes))
        self._request = ("probe", marshal.dumps(codes), seconds_per_call, max_slow_calls)
        self._setup = packed("import math")  # which examples use freely
        self.seconds = seconds
        self._shared: Process | None = None
        self._literals, self._nothing = _rendered_literals(expressions), packed("")

    def run(self, trial: Trial) -> None:
        if self._literals and trial.code == self._nothing:  # as for expected values
            trial.findings["outputs"] = self._literals
            return None
        if self._may_share and keeps_to_itself(marshal.loads(trial.code)):
            try:
                return self._take_a_turn(trial)
            except Failed as failure:
                if failure.status in _HARMLESS:
                    raise
                self.close()
        with trial.start(self.seconds) as program:
            self._probe(trial, program)

    def close(self) -> None:
        shared, self._shared = self._shared, None
        if shared:
            shared.close()

    def _take_a_turn(self, trial: Trial) -> None:
        if not self._shared:
            self._shared = Process(trial.server, _SHARED_SECONDS, self.seconds, math.inf, False)
        program, before = Program(self._shared), self._shared.cpu_seconds
        program.request("forget")
        self._probe(trial, program)
        self._shared.check_limits()
        trial.findings["seconds"] = round(self._shared.cpu_seconds - before, 4)

    def _probe(self, trial: Trial, program: Program) -> None:
        program.load(trial.code, self._setup, [])
        program.request(*self._request)
        outputs = program.expect("outputs")
        if len(outputs) != self._count or not set(map(type, outputs)) <= {str, type(None)}:
            raise bad_reply()
        trial.findings["outputs"] = [output and output[:MAX_SHOWN] for output in outputs]


def _rendered_literals(expressions: list[str]) -> list[str] | None:
    """Their values, if none of them needs any code to be run."""
    try:
        return [render(ast.literal_eval(expression)) for expression in expressions]
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        return None


def _compile(expression: str) -> types.CodeType:
    try:
        return compile_source(expression, "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return compile_source("1 / 0", "eval")
