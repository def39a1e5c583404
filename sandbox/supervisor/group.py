"""One running command: a process group that nothing can leave, so one signal ends all of it."""

from __future__ import annotations

import contextlib
import math
import os
import resource
import signal
import socket
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from ..confinement import confine, scratch, seccomp, usage
from ..protocol.commands import Command

# The JVM, V8 and Go reserve far more addresses than they use, so the limit is on memory in use.
_SPARE_ADDRESSES = 32 << 30
_FIRST_FREE = 3  # descriptor


class Census(NamedTuple):
    states: list[bytes]  # of each thread
    cpu_seconds: float
    memory: int


class Group:
    """With a Landlock ruleset, it is outside a container, where nothing else bounds its processes.
    So each fork then waits at `listener` to be counted."""

    def __init__(self, command: Command, streams: Sequence[int], ruleset: int | None) -> None:
        self.cpu_seconds = 0.0  # of the processes that have been waited for
        self.peak_memory = 0  # of any one of those
        ours, theirs = socket.socketpair()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                _become(command, streams, ruleset, theirs)
            except BaseException as error:
                theirs.send(f"{error}".encode())
            finally:
                os._exit(1)
        theirs.close()
        with ours:  # Its other end closes once the command has been executed.
            message, listeners, _, _ = socket.recv_fds(ours, 500, 1)
            complaint = ours.recv(500) if listeners else message
        self.listener = listeners[0] if listeners else None
        if self.listener is not None:
            os.set_inheritable(self.listener, False)
        if complaint:
            self.end()
            raise OSError(f"{command.arguments[0]} cannot be started: {complaint.decode()}")

    def has_ended(self) -> bool:
        return bool(os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def census(self) -> Census:
        """This also waits for any orphans that have ended, or they would count as running."""
        states, cpu_seconds, memory = list[bytes](), 0.0, 0
        for process in usage.of_processes(filter(self._holds, usage.all_pids())):
            is_orphan = process.parent == os.getpid() and process.pid != self.pid
            if not (is_orphan and self._wait_for(process.pid, os.WNOHANG)[0]):
                threads = usage.of_threads(process.pid)
                states += [thread.state for thread in threads]
                cpu_seconds += process.cpu_seconds
                # A process whose first thread has ended shows its size only under the others.
                memory += max((thread.memory for thread in threads), default=0)
        return Census(states, cpu_seconds + self.cpu_seconds, memory)

    def end(self) -> int:
        """Kills all that is left. Returns the command's exit status, or minus its signal."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(-self.pid, signal.SIGKILL)
        _, status = self._wait_for(self.pid)
        with contextlib.suppress(ChildProcessError):
            while True:
                self._wait_for(-self.pid)
        if self.listener is not None:
            os.close(self.listener)
        return os.waitstatus_to_exitcode(status)

    def _holds(self, pid: int) -> bool:
        try:
            return os.getpgid(pid) == self.pid
        except OSError:
            return False

    def _wait_for(self, which: int, options: int = 0) -> tuple[int, int]:
        pid, status, used = os.wait4(which, options)
        if pid:
            self.cpu_seconds += used.ru_utime + used.ru_stime
            self.peak_memory = max(self.peak_memory, used.ru_maxrss << 10)
        return pid, status


def _become(
    command: Command, streams: Sequence[int], ruleset: int | None, parent: socket.socket
) -> NoReturn:
    os.setpgid(0, 0)
    confine.die_with_parent()
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python
        signal.signal(ignored, signal.SIG_DFL)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    limits = {
        resource.RLIMIT_AS: command.memory + _SPARE_ADDRESSES,
        resource.RLIMIT_STACK: command.stack,
        resource.RLIMIT_FSIZE: scratch.MAX_BYTES,
        resource.RLIMIT_NOFILE: 256,
    }
    if not command.is_resident:  # This is the backstop, in case the warden dies.
        limits[resource.RLIMIT_CPU] = math.ceil(2 * command.seconds) + 1
    for kind, limit in limits.items():
        ceiling = resource.getrlimit(kind)[1] if kind != resource.RLIMIT_CPU else limit
        confine.set_limit(kind, limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling))
    confine.restrict(ruleset)
    if command.may_fork and ruleset is not None:
        listener = confine.Filter(seccomp.fork_filter()).install_with_listener()
        socket.send_fds(parent, [b"."], [listener])
    confine.Filter(seccomp.command_filter(os.getpid(), command.may_fork)).install()
    os.closerange(_FIRST_FREE, parent.fileno())
    os.closerange(parent.fileno() + 1, 64)
    os.execve(command.arguments[0], command.arguments, command.environment)
