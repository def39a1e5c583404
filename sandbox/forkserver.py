"""A warm process that has never seen a test, and forks one candidate for each program."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import random
import resource
import signal
import socket
import struct
import sys
import threading
from typing import NoReturn

from . import candidate, confine, family, scratch, seccomp
from .seccomp import CHANNEL

_COMMON_MODULES = ("bisect", "copy", "functools", "heapq", "math", "re", "string", "typing")
_REQUEST, _REPLY = struct.Struct("ii"), struct.Struct("i")
_SPAWN, _SPAWN_WITH_FILES, _REAP = range(3)
_MAX_FILES = {seccomp.SEALED: 64, seccomp.FILES: 64, seccomp.PROCESSES: 256}


class Fault(BaseException):
    """The sandbox failed, not the program. No test can catch this."""


class ForkServer:
    """The judge's handle on a server."""

    def __init__(self, control: socket.socket, pid: int, policy: str) -> None:
        self._control, self.pid = control, pid
        self.allows_processes = policy == seccomp.PROCESSES

    def spawn(self, cpu_seconds: int, with_files: bool) -> tuple[int, list[int]]:
        """A new candidate's process id, and the descriptors of its channel and of what it prints.

        `with_files` adds two more: files in memory that are its standard input and output.
        """
        return self._ask(_SPAWN_WITH_FILES if with_files else _SPAWN, cpu_seconds)

    def reap(self, pid: int) -> int:
        """Kill a candidate if it still runs. Returns its exit status, or minus the signal."""
        return os.waitstatus_to_exitcode(self._ask(_REAP, pid)[0])

    def _ask(self, request: int, argument: int) -> tuple[int, list[int]]:
        with contextlib.suppress(OSError):
            self._control.send(_REQUEST.pack(request, argument))
            reply, descriptors, _, _ = socket.recv_fds(self._control, _REPLY.size, 4)
            if reply:
                return _REPLY.unpack(reply)[0], descriptors
        raise Fault("the fork server died")


def keep_only(inherited: socket.socket) -> socket.socket:
    """Move a socket to the channel's descriptor, and close every later one."""
    os.dup2(inherited.detach(), CHANNEL)
    os.closerange(CHANNEL + 1, 256)
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, CHANNEL)


def serve(control: socket.socket, memory: int, policy: str, modules: list[str]) -> None:
    confine.Filter(seccomp.allow_list(policy)).install()
    if policy == seccomp.PROCESSES:
        confine.adopt_orphans()
    _load([*_COMMON_MODULES, *modules])
    if policy != seccomp.PROCESSES and "multiprocessing.context" in sys.modules:
        # Its ThreadPool asks for locks in shared memory. One process needs only those of threads.
        sys.modules["multiprocessing.context"].BaseContext.Lock = staticmethod(threading.Lock)
    confine.set_limit(resource.RLIMIT_NOFILE, _MAX_FILES[policy])
    untrusted = None if policy == seccomp.PROCESSES else confine.Filter(seccomp.untrusted_filter())
    gc.freeze()  # or each child's first collection would copy every page
    children: set[int] = set()
    try:
        while message := control.recv(_REQUEST.size):
            request, argument = _REQUEST.unpack(message)
            if request == _REAP:
                children.remove(argument)
                control.send(_REPLY.pack(_reap(argument, policy)))
            else:
                with_files = request == _SPAWN_WITH_FILES
                children.add(_spawn(control, with_files, argument, memory, untrusted))
    finally:
        for pid in children:
            _reap(pid, policy)


def _load(modules: list[str]) -> None:
    for name in modules:
        # A library that cannot load is left for the program to import, which reports the error.
        with contextlib.suppress(*(() if name.startswith(".") else (Exception,))):
            importlib.import_module(name, __package__)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    scratch.wipe(".")  # of any caches that the libraries wrote


def _spawn(
    control: socket.socket,
    with_files: bool,
    seconds: int,
    memory: int,
    untrusted: confine.Filter | None,
) -> int:
    ours, theirs = socket.socketpair()
    output, printer = os.pipe()
    files = [confine.memory_file(), confine.memory_file()] if with_files else []
    pid = os.fork()
    if pid == 0:
        try:
            for number, descriptor in enumerate([*(files or [0, printer]), printer]):
                os.dup2(descriptor, number)
            os.dup2(theirs.fileno(), CHANNEL, inheritable=False)
            os.closerange(CHANNEL + 1, max(output, printer, *files) + 1)
            _become_candidate(seconds, memory, untrusted)
        finally:
            os._exit(1)
    socket.send_fds(control, [_REPLY.pack(pid)], [ours.fileno(), output, *files])
    ours.close()
    theirs.close()
    for descriptor in (output, printer, *files):
        os.close(descriptor)
    return pid


def _become_candidate(seconds: int, memory: int, untrusted: confine.Filter | None) -> NoReturn:
    confine.set_limit(resource.RLIMIT_CPU, seconds)
    confine.set_limit(resource.RLIMIT_AS, memory)
    confine.set_limit(resource.RLIMIT_FSIZE, scratch.MAX_BYTES)
    (untrusted or family.found()).install()
    random.seed(0)
    candidate.serve()


def _reap(pid: int, policy: str) -> int:
    os.kill(pid, signal.SIGKILL)
    status = os.waitpid(pid, 0)[1]
    if policy == seccomp.PROCESSES:
        family.end()
    if policy != seccomp.SEALED:
        scratch.wipe(".")  # only this process may be able to open the folders up again
    return status
