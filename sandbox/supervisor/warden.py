"""Runs each command that a judge sends, and holds it to its limits.

In another language's worker it takes the nursery's place. It outlives the judges, so it is also
what keeps a compiler resident.
"""

from __future__ import annotations

import contextlib
import gc
import marshal
import os
import select
import signal
import socket
import time
from dataclasses import dataclass
from typing import NamedTuple

from ..confinement import confine, scratch, seccomp, usage
from ..protocol.commands import Command, Outcome
from ..protocol.control import TOOLS
from ..protocol.results import Status
from . import forkserver, nursery
from .group import Group

_ERRORS_KEPT = 4000  # bytes from each end
# Time that no clock of ours shows, such as that of children whom nobody waits for, has this bound.
_MOST_WALL_TIME = 30  # times the limit

Exceeded = tuple[Status, str]


def start(folder: str, readable: list[str] | None) -> tuple[int, socket.socket]:
    """The warden's process id and its socket. In a container, `readable` is None."""

    def work(inherited: socket.socket) -> None:
        control = forkserver.keep_only(inherited)
        ruleset = None
        if readable is not None:
            confine.restrict(confine.landlock_ruleset([*readable, "/proc"], [], folder, True))
            ruleset = confine.landlock_ruleset(readable, [], folder, True)
        confine.Filter(seccomp.allow_list(TOOLS)).install()
        confine.adopt_orphans()
        _Warden(control, ruleset).serve()

    return nursery.fork(work)


@dataclass
class _Meter:
    """Time is CPU time plus time asleep, as for a Python program."""

    command: Command
    cpu_before: float = 0.0  # what a resident compiler had used already
    cpu_seconds: float = 0.0
    asleep: float = 0.0
    threads: int = 1  # at most

    @property
    def share_of_limit(self) -> float:
        return (self.cpu_seconds + self.asleep) / self.command.seconds

    @property
    def has_too_many(self) -> bool:
        return self.threads > usage.MAX_THREADS + self.command.more_threads

    def read(self, group: Group, is_tick: bool) -> Exceeded | None:
        census, before = group.census(), self.cpu_seconds
        self.cpu_seconds = max(before, census.cpu_seconds - self.cpu_before)
        self.threads = len(census.states)
        if is_tick:
            self.asleep += usage.time_asleep(census.states, self.cpu_seconds - before)
        return self.exceeded(census.memory)

    def exceeded(self, memory: int) -> Exceeded | None:
        if self.has_too_many:
            return "crash", usage.TOO_MANY_THREADS
        if memory > self.command.memory:
            return "out_of_memory", f"used more than {self.command.memory >> 20} MiB"
        if self.share_of_limit > 1:
            return "timeout", ""
        if scratch.is_over_quota("."):
            return "out_of_disk", "filled its scratch folder"
        return None


class _Resident(NamedTuple):
    group: Group
    channel: socket.socket
    errors: int  # a file in memory


class _Warden:
    def __init__(self, control: socket.socket, ruleset: int | None) -> None:
        self._control, self._ruleset = control, ruleset
        self._resident: _Resident | None = None
        self._deaths, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)

    def serve(self) -> None:
        """Each reply is an outcome, or else says why the command could not be run."""
        requests = self._control.makefile("rb")
        gc.freeze()
        try:
            while True:
                command = Command(*marshal.load(requests))
                try:
                    run = self._ask_resident if command.is_resident else self._run
                    reply = marshal.dumps(tuple(run(command)))
                except OSError as error:
                    reply = marshal.dumps(str(error))
                self._control.sendall(reply)
                del command, reply  # or the next command's size would start with these in it
        finally:
            self._dismiss_resident()

    def _run(self, command: Command) -> Outcome:
        with contextlib.ExitStack() as files:
            streams = [confine.memory_file() for _ in range(3)]
            for descriptor in streams:
                files.callback(os.close, descriptor)
            os.pwrite(streams[0], command.given, 0)
            group, meter = Group(command, streams, self._ruleset), _Meter(command)
            try:
                exceeded = self._watch(group, meter)
            finally:
                status = group.end()
            meter.cpu_seconds = max(meter.cpu_seconds, group.cpu_seconds)
            printed, errors = (os.pread(fd, os.fstat(fd).st_size, 0) for fd in streams[1:])
        if max(len(printed), len(errors)) >= scratch.MAX_BYTES:
            exceeded = "out_of_disk", f"printed more than {scratch.MAX_BYTES >> 20} MiB"
        exceeded = exceeded or meter.exceeded(group.peak_memory)
        if len(errors) > 2 * _ERRORS_KEPT:
            errors = errors[:_ERRORS_KEPT] + errors[-_ERRORS_KEPT:]
        printed = b"" if exceeded else printed
        return Outcome(status, exceeded, printed, errors, meter.cpu_seconds, meter.share_of_limit)

    def _ask_resident(self, command: Command) -> Outcome:
        """A compiler that fails in any way but by refusing a program is not used again."""
        if self._resident and self._resident.group.has_ended():
            self._dismiss_resident()
        if not self._resident:
            (ours, theirs), errors = socket.socketpair(), confine.memory_file()
            with theirs:
                group = Group(command, [theirs.fileno(), theirs.fileno(), errors], self._ruleset)
            self._resident = _Resident(group, ours, errors)
        group, channel, _ = self._resident
        meter = _Meter(command, group.census().cpu_seconds)
        channel.sendall(command.given + b"\n")
        exceeded, answer = self._watch(group, meter, channel), b""
        if not exceeded:
            exceeded = meter.read(group, is_tick=False)
            with contextlib.suppress(ConnectionError):
                answer = channel.recv(100).strip()
        is_sound = answer in (b"0", b"1") and not exceeded
        status, said = (int(answer), b"") if is_sound else self._dismiss_resident()
        return Outcome(status, exceeded, b"", said, meter.cpu_seconds, meter.share_of_limit)

    def _dismiss_resident(self) -> tuple[int, bytes]:
        """Returns its exit status, and the start of its last words."""
        if not self._resident:
            return 0, b""
        (group, channel, errors), self._resident = self._resident, None
        status, said = group.end(), os.pread(errors, _ERRORS_KEPT, 0)
        channel.close()
        os.close(errors)
        return status or 1, said

    def _watch(
        self, group: Group, meter: _Meter, channel: socket.socket | None = None
    ) -> Exceeded | None:
        """Until the command ends, or reaches a limit, or answers on `channel`."""
        poll = select.poll()
        for source in (self._control, self._deaths, group.listener, channel):
            if source is not None:
                poll.register(source, select.POLLIN)
        next_tick = time.monotonic() + usage.TICK
        deadline = next_tick + _MOST_WALL_TIME * max(meter.command.seconds, 1)
        while not group.has_ended():
            ready = dict(poll.poll(1000 * max(next_tick - time.monotonic(), 0)))
            if self._control.fileno() in ready:
                raise EOFError  # The judge sends nothing while it waits, so the worker is ending.
            if channel and channel.fileno() in ready:
                break
            if self._deaths.fileno() in ready:
                self._deaths.recv(1 << 12)
            is_tick = time.monotonic() >= next_tick
            if (is_tick or meter.has_too_many) and (exceeded := meter.read(group, is_tick)):
                return exceeded
            if is_tick:
                next_tick = time.monotonic() + usage.TICK
            if next_tick > deadline:
                return "timeout", ""
            if group.listener is not None and ready.get(group.listener, 0) & select.POLLIN:
                confine.let_through(group.listener)
                meter.threads += 1
        meter.threads = 0  # The last forks have not been counted, and some of them have ended.
        return None
