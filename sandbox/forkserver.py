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
from typing import NoReturn

from . import candidate, confine, scratch
from .seccomp import CHANNEL

_COMMON_MODULES = ("bisect", "copy", "functools", "heapq", "math", "re", "string", "typing")
_REQUEST, _REPLY = struct.Struct("ii"), struct.Struct("i")
_SPAWN, _REAP = range(2)
_MAX_FILES = 64


class Fault(BaseException):
    """The sandbox failed, not the program. No test can catch this."""


class ForkServer:
    """Starts a server, and is the judge's handle on it."""

    def __init__(
        self, memory: int, ruleset: int | None, untrusted: confine.Filter, with_numpy: bool
    ) -> None:
        self._control, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                confine.restrict(ruleset)
                _serve(theirs, memory, untrusted, with_numpy)
            finally:
                os._exit(0)
        theirs.close()

    def spawn(self, cpu_seconds: int) -> tuple[int, list[int]]:
        """A new candidate's process id, and the descriptors of its channel and its output."""
        return self._ask(_SPAWN, cpu_seconds)

    def reap(self, pid: int) -> int:
        """Kill a candidate if it still runs. Returns its exit status, or minus the signal."""
        return os.waitstatus_to_exitcode(self._ask(_REAP, pid)[0])

    def close(self) -> None:
        """Wait for the server, which kills its candidates as it ends."""
        self._control.close()
        os.waitpid(self._pid, 0)

    def _ask(self, request: int, argument: int) -> tuple[int, list[int]]:
        with contextlib.suppress(OSError):
            self._control.send(_REQUEST.pack(request, argument))
            reply, descriptors, _, _ = socket.recv_fds(self._control, _REPLY.size, 2)
            if reply:
                return _REPLY.unpack(reply)[0], descriptors
        raise Fault("the fork server died")


def _serve(inherited: socket.socket, memory: int, untrusted: confine.Filter, numpy: bool) -> None:
    os.dup2(inherited.detach(), CHANNEL)
    os.closerange(CHANNEL + 1, 2 * _MAX_FILES)
    control = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, CHANNEL)
    if numpy:  # costly, so only once a program needs it
        if not control.recv(1, socket.MSG_PEEK):
            return
        with contextlib.suppress(ImportError):
            importlib.import_module("numpy.random").seed(0)
    for name in _COMMON_MODULES:
        importlib.import_module(name)
    confine.set_limit(resource.RLIMIT_NOFILE, _MAX_FILES)
    gc.freeze()  # or each child's first collection would copy every page
    children = set()
    try:
        while message := control.recv(_REQUEST.size):
            request, argument = _REQUEST.unpack(message)
            if request == _SPAWN:
                children.add(_spawn(control, argument, memory, untrusted))
            else:
                children.remove(argument)
                control.send(_REPLY.pack(_reap(argument)))
    finally:
        for pid in children:
            _reap(pid)


def _spawn(control: socket.socket, seconds: int, memory: int, untrusted: confine.Filter) -> int:
    ours, theirs = socket.socketpair()
    output, printer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.dup2(printer, 1)
            os.dup2(printer, 2)
            os.dup2(theirs.fileno(), CHANNEL)
            os.closerange(CHANNEL + 1, max(output, printer) + 1)
            _become_candidate(seconds, memory, untrusted)
        finally:
            os._exit(1)
    socket.send_fds(control, [_REPLY.pack(pid)], [ours.fileno(), output])
    ours.close()
    theirs.close()
    os.close(output)
    os.close(printer)
    return pid


def _become_candidate(seconds: int, memory: int, untrusted: confine.Filter) -> NoReturn:
    confine.set_limit(resource.RLIMIT_CPU, seconds)
    confine.set_limit(resource.RLIMIT_AS, memory)
    confine.set_limit(resource.RLIMIT_FSIZE, scratch.MAX_BYTES)
    untrusted.install()
    random.seed(0)
    sys.stderr = sys.stdout
    candidate.serve()


def _reap(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    return os.waitpid(pid, 0)[1]
