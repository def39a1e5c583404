"""Has a judge run each job that the host sends, and answers with one line of JSON.

A judge runs users' tests, so it is a process of its own that cannot write to the host.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import resource
import select
import signal
import socket
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

from ..confinement import confine, seccomp
from ..judge.job import run_job
from ..judge.servers import Nursery
from ..protocol import tables
from ..protocol.jobs import Header, decode, encode
from ..protocol.results import Hello, JobReply
from ..suites import open_suite
from . import nursery

if TYPE_CHECKING:
    from ..judge.workshop import Workshop


@dataclass
class Supervisor:
    jobs: BinaryIO
    replies: BinaryIO
    control: socket.socket  # the nursery's, or with a toolchain the warden's
    ruleset: int | None  # the judges' Landlock ruleset. In a container there is none
    judge_memory: int
    workshop: Workshop | None  # in a worker for another language
    # Each table of tests, or why it cannot be read. It is held so that it is sent only once.
    _tables: dict[str, tables.Table | Exception] = field(default_factory=dict)
    _judge: tuple[int, socket.socket] | None = None  # its process id and its socket

    def serve(self, libraries: dict[str, str], paths: list[str]) -> None:
        """Returns when the input closes, or when a judge dies and so leaves the worker in doubt."""
        gc.freeze()
        self._reply(encode(Hello(sys.version.split()[0], libraries, paths)))
        try:
            while line := self.jobs.readline():
                header: Header = decode(line)
                if header.new_bytes is not None:
                    self._hold(header.tables, self.jobs.read(header.new_bytes))
                reply = self._judged(self.jobs.readline())
                if not reply.endswith(b"\n"):
                    return self._reply(encode(JobReply(judge_signal=-self._dismiss_judge())))
                if not header.keeps_judge:
                    self._dismiss_judge()
                self._reply(reply)
        finally:
            self._dismiss_judge()

    def _reply(self, line: bytes) -> None:
        self.replies.write(line)
        self.replies.flush()

    def _hold(self, keys: list[str], data: bytes) -> None:
        self._dismiss_judge()  # A judge has only the tables that it inherited.
        self._tables = {key: self._tables[key] for key in keys[:-1]}
        try:
            self._tables[keys[-1]] = tables.read(data)
        except Exception as error:  # The job that uses the table reports this.
            self._tables[keys[-1]] = error

    def _judged(self, job: bytes) -> bytes:
        """The judge's line, or less if it died."""
        _, channel = self._judge = self._judge or nursery.fork(self._be_judge)
        with contextlib.suppress(ConnectionError), channel.makefile("rb") as answers:
            channel.sendall(job)
            # The host sends nothing during a job, so readable input means that it has gone.
            if self.jobs not in select.select([answers, self.jobs], [], [])[0]:
                return answers.readline()
        return b""

    def _dismiss_judge(self) -> int:
        """Returns its exit status, or minus the signal that ended it."""
        if self._judge is None:
            return 0
        (pid, channel), self._judge = self._judge, None
        os.kill(pid, signal.SIGKILL)
        channel.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _be_judge(self, channel: socket.socket) -> None:
        os.close(self.replies.fileno())
        jobs = channel.makefile("rb")
        try:
            confine.restrict(self.ruleset)
            confine.set_limit(resource.RLIMIT_AS, self.judge_memory)
            confine.Filter(seccomp.untrusted_filter()).install()
        except (OSError, ValueError) as error:
            jobs.readline()
            return channel.sendall(
                encode(JobReply(fault=f"a judge could not be confined: {error}"))
            )
        # Only a container can bound and hide the processes that a program starts.
        servers = Nursery(self.control, allows_processes=self.ruleset is None)
        for job in map(decode, jobs):
            suite_for = functools.partial(open_suite, job, self._tables, self.workshop)
            channel.sendall(encode(run_job(job.programs, suite_for, servers)))
