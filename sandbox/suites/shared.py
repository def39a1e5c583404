"""The shared judge: the real runner runs the tests in the program's own process.

The first run has nothing in its way, so an honest program gets that runner's verdict. If it earns
anything there and might have cheated, it is run again under the guards of `guards`.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import marshal
import os
import signal
from dataclasses import dataclass, field, replace
from typing import Any

from ..judge.process import Failed
from ..judge.remote import Program, bad_reply, failure_of
from ..judge.trial import Trial
from ..protocol.jobs import SharedTests, Shortcuts
from ..protocol.layout import Suspicions
from ..protocol.rendering import clip
from ..protocol.results import Status
from ..shortcuts import warm
from . import instrument
from .python import PythonSuite, packed
from .suspicion import Screening

_GUARDS_SLOW = 3  # a guarded run gets this many times the limit, on a clock of its own
_SHAPES = {
    "result": [str, bool],
    "failure": [str, int, str, str, str, str, str, str],
    "deed": [str, str, bool],
    "end": [],
}
_STATUSES = (
    *("wrong_answer", "exception", "missing_entry_point", "missing_module"),
    *("out_of_memory", "early_exit"),
)


@dataclass
class _Outcome:
    failure: Failed | None = None  # the first
    results: list[tuple[str, bool]] = field(default_factory=list)
    collected: list[str] = field(default_factory=list)
    deeds: list[tuple[str, str, bool]] = field(default_factory=list)  # kind, text, is it proof

    @property
    def passes(self) -> int:
        return sum(passed for _, passed in self.results)


class SharedSuite(PythonSuite[SharedTests]):
    proves_loops = merges_layouts = False  # The tests can read the program's text.

    def __init__(self, tests: SharedTests, shortcuts: Shortcuts) -> None:
        super().__init__(tests, shortcuts)
        # Tests expect their own folder to be apart from the temporary one.
        self._layout = replace(tests.layout, folder=os.path.abspath("work"))
        self._sources = {name: packed(source) for name, source in tests.sources.items()}
        self._codes = self._compiled(self._layout.tests, is_guarded=False)
        self._code_paths = [path for path in tests.files if path.endswith(".py")]
        code = "\n".join(
            [tests.sources["imports"], *map(tests.files.__getitem__, self._code_paths)]
        )
        self._screening = Screening(tests, code)
        self.policy, self.most_seconds = tests.policy, tests.seconds * (1 + 2 * _GUARDS_SLOW)
        libraries = warm.modules_for(b"".join([_as_bytes(code), *self._sources.values()]))
        self.modules = [
            ".runner",
            *libraries,
            *[".under_pytest"] * (tests.layout.runner == "pytest"),
        ]
        self._reference_deeds: dict[str, str] | None = None

    def run(self, trial: Trial) -> None:
        outcome = self._run(trial)
        if outcome.failure and trial.processes[-1].exit_status == -signal.SIGKILL:
            # It may have killed itself, or been killed from outside. Only the first will recur.
            outcome = self._run(trial)
        if cheat := self._cheat_of(trial, outcome):
            outcome.failure = Failed("wrong_answer", message=clip(f"the program {cheat}"))
            outcome.results = [(label, False) for label, _ in outcome.results]
        for label, passed in outcome.results:
            trial.record(label, passed)
        if outcome.failure:
            if self.tests.all_tests:
                trial.record_unreached([*range(self._asserts), *outcome.collected])
            raise outcome.failure

    def _cheat_of(self, trial: Trial, first: _Outcome) -> str:
        """What the task's own reference does is no cheat."""
        if first.failure and not first.passes:
            return ""
        deeds = self._proven_deeds(Trial(trial.program, trial.nursery, trial.policy), first)
        if deeds and self.tests.reference and self._reference_deeds is None:
            reference = Trial(self.build(self.tests.reference), trial.nursery, trial.policy)
            self._reference_deeds = self._proven_deeds(reference, None)
        allowed = self._reference_deeds or {}
        return next((deed for kind, deed in deeds.items() if kind not in allowed), "")

    def _proven_deeds(self, trial: Trial, first: _Outcome | None) -> dict[str, str]:
        """The cheats that a guarded run proves, by kind. With no `first` run, it passed."""
        suspicions = self._screening.against(trial.program.source)
        if not suspicions:
            return {}
        partial = first if first and first.failure else None
        second = self._run(
            trial, replace(suspicions, last_result=len(partial.results) if partial else 0)
        )
        needed_them = second.failure and (not partial or second.passes < partial.passes)
        return {kind: text for kind, text, is_proof in second.deeds if is_proof or needed_them}

    def _run(self, trial: Trial, suspicions: Suspicions | None = None) -> _Outcome:
        token = os.urandom(8).hex()  # so that a report cannot simply be printed
        all_tests = self.tests.all_tests or bool(suspicions)
        codes = {**(self._guarded_codes if suspicions else self._codes), **self._sources}
        outcome = _Outcome()
        try:
            with trial.start(self.tests.seconds * (_GUARDS_SLOW if suspicions else 1)) as program:
                self._write_files(trial.program.source, suspicions.hidden if suspicions else [])
                program.request(
                    "run tests",
                    self._layout,
                    codes | {"program": trial.program.code},
                    token,
                    all_tests,
                    suspicions,
                )
                while (report := _next_report(program, token)) != ["end"]:
                    self._note(outcome, *report)
                    if outcome.failure and not all_tests:
                        break
        except Failed as failure:
            outcome.failure = outcome.failure or failure
        return outcome

    def _note(self, outcome: _Outcome, kind: str, *values: Any) -> None:
        if kind == "collected":
            outcome.collected += values
        elif kind == "failure":
            outcome.failure = outcome.failure or self._failure(*values)
        elif kind == "result":
            outcome.results.append(values)
        else:
            outcome.deeds.append(values)

    def _failure(self, path: str, line: int, status: Status, label: str, *texts: str) -> Failed:
        if status not in _STATUSES:
            return bad_reply()
        folder = f"{self._layout.folder}/"
        source = self.tests.files.get(os.path.normpath(path).removeprefix(folder), "")
        test = ": ".join(
            filter(None, [label, "".join(source.split("\n")[line - 1 : line]).strip()])
        )
        details = (clip(text.replace(folder, "")) for text in (test, *texts))
        return Failed(
            status, **dict(zip(("test", "message", "module", "got", "expected"), details))
        )

    def _write_files(self, program: str, hidden: list[str]) -> None:
        layout = self._layout
        os.mkdir(layout.folder)
        files = {path: self.tests.files[path] for path in layout.paths}
        if files:
            files.update(dict.fromkeys(hidden, "\n"))
            files[layout.program_path] = program
        for path, text in files.items():
            os.makedirs(os.path.join(layout.folder, os.path.dirname(path)), exist_ok=True)
            with open(os.path.join(layout.folder, path), "wb") as file:
                file.write(_as_bytes(text))

    @functools.cached_property
    def _guarded_codes(self) -> dict[str, bytes]:
        codes = {}
        for path in self._code_paths:
            with contextlib.suppress(SyntaxError, ValueError):  # data may be named like code
                codes.update(self._compiled([path], is_guarded=True))
        return codes

    def _compiled(self, paths: list[str], is_guarded: bool) -> dict[str, bytes]:
        layout, codes = self._layout, {}
        for path in paths:
            is_main = path == layout.tests[0]  # it is text, where the others are a file's bytes
            tree = ast.parse(
                self.tests.files[path].removeprefix("\ufeff")
                if is_main
                else _as_bytes(self.tests.files[path]),
                path,
            )
            if path in layout.tests:
                asserts = instrument.Asserts(is_numbering=is_main)
                tree = instrument.Names(layout.module, self.tests.live).visit(asserts.visit(tree))
                if is_main:
                    self._asserts = len(asserts.found)
            if is_guarded:
                tree = instrument.Operands(path).visit(tree)
            name = os.path.join(layout.folder, path)
            codes[name] = marshal.dumps(compile(tree, name, "exec", dont_inherit=True))
        return codes


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")  # which is how the host holds binary data


def _next_report(program: Program, token: str) -> list[Any]:
    reply = program.decode(program.process.receive())
    if reply[0] != "report":
        raise failure_of(reply)
    report: list[Any] = reply[2]
    kind, types = str(report[0]) if report else "", list(map(type, report[1:]))
    is_sound = set(types) <= {str} if kind == "collected" else _SHAPES.get(kind) == types
    if reply[1] != token or not is_sound:
        raise bad_reply()
    return report
