"""One program's turn against a suite: the processes that it is given, and its result."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..confinement import scratch
from ..protocol.commands import Outcome
from ..protocol.control import Loop
from ..protocol.results import Result
from .process import Process
from .remote import Program
from .servers import ForkServer, Nursery

_SEEKS_ITS_FILE = re.compile(r"__file__|\bargv\b|\binspect\b|\.py\b")


class Built(NamedTuple):
    """A program that is ready to run."""

    source: str
    code: bytes  # what a candidate is sent
    key: object  # equal for programs that must get the same result
    modules: list[str]  # for the fork server to load ahead
    loops: list[Loop]  # those that the candidate is to watch for a state that repeats

    @classmethod
    def later(cls, source: str) -> Built:
        """A toolchain's build is slow, so it waits for its program's turn."""
        return cls(source, b"", source, [], [])


class Suite(Protocol):
    """A task's tests, ready to build and run one program after another."""

    tests: Any
    policy: str
    most_seconds: float  # the most time that one program may take in all

    def build(self, source: str) -> Built:
        """Raises `Failed` if the program cannot be built."""

    def run(self, trial: Trial) -> None:
        """Raises `Failed` unless the program passes."""

    def close(self) -> None:
        """Called after a job's last program."""


@dataclass
class Trial:
    program: Built
    nursery: Nursery
    policy: str
    # While other programs wait in its job, a process raises `Overran` after this many seconds.
    patience: float | None = None
    result: Result = field(default_factory=Result)
    processes: list[Process] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)  # of the commands of a toolchain
    reached: int = -1  # the number of the last test that was begun

    @property
    def server(self) -> ForkServer:
        return self.nursery.server(self.policy, self.program.modules)

    def put_in_file(self, program: Program, file_name: str) -> None:
        """Few programs look for their own file, so only those that might are given one."""
        if _SEEKS_ITS_FILE.search(self.program.source):
            program.request("in file", file_name, self.program.source)

    def record(self, label: str, passed: bool) -> None:
        """One test's result. The host matches them up by their labels."""
        self.result.labels.append(label)
        self.result.tests.append(passed)

    def record_unreached(self, labels: Iterable[object]) -> None:
        reached = set(self.result.labels)
        for label in map(str, labels):
            if label not in reached:
                self.record(label, False)

    @contextlib.contextmanager
    def start(
        self,
        seconds: float,
        seconds_per_reply: float | None = None,
        time_slice: float | None = None,
        with_files: bool = False,
    ) -> Iterator[Program]:
        """A fresh process. It raises `Overran` after `time_slice` seconds, if that is given."""
        time_slice = time_slice or self.patience
        process = Process(self.server, seconds, seconds_per_reply, time_slice, with_files)
        self.processes.append(process)
        try:
            program = Program(process)
            if self.program.loops:
                program.request("watch", self.program.loops)
            yield program
            process.check_limits()
        finally:
            process.close()
            scratch.wipe(".")
