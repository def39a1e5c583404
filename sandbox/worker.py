"""The supervisor: confines the sandbox, then has a judge run the job in each line of its input.

It answers each job with one line of JSON, and ends when its input closes.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import resource
import select
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any, BinaryIO

from . import confine, interpreter, scratch, seccomp
from .forkserver import Fault
from .nursery import Nursery

_JUDGE_MEMORY = 2 << 30  # at the least
_STACK = 8 << 20
# How a job starts if the host trusts its tests. After any other, its judge is never used again.
_TRUSTED = b"[true,"


def main(folder: str, memory: int, landlock: bool, library_homes: list[str]) -> None:
    try:
        worker = _Worker(folder, memory, landlock, library_homes)
    except (OSError, ValueError) as error:
        os.write(1, _line({"fault": str(error)}))
        return
    try:
        worker.serve()
    finally:
        worker.close()


def _line(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


class _Worker:
    def __init__(self, folder: str, memory: int, landlock: bool, library_homes: list[str]) -> None:
        self._folder, self._memory = folder, memory
        self._held: dict[str, object] = {}
        self._judge: _Judge | None = None
        os.chdir(folder)
        os.umask(0o077)
        self._libraries, self._paths = interpreter.prepare(folder, library_homes)
        candidates = self._ruleset = None
        if landlock:
            readable = self._paths + interpreter.standard_files()
            listable = [interpreter.stdlib_folder()]
            candidates = confine.landlock_ruleset(readable, listable, folder)
            self._ruleset = confine.landlock_ruleset([*readable, "/proc"], listable, folder)
        _set_common_limits(memory)
        confine.drop_privileges()
        self._jobs, self._replies = _take_standard_streams()
        self._nursery = Nursery(memory, candidates)
        confine.Filter(seccomp.allow_list(seccomp.SEALED)).install()
        self._untrusted = confine.Filter(seccomp.untrusted_filter())

    def serve(self) -> None:
        from . import judge  # only now, to keep the fork servers small

        self._run_job = judge.run_job
        gc.freeze()
        about = {"python": sys.version.split()[0], "libraries": self._libraries}
        self._reply(_line({**about, "paths": self._paths}))
        while job := self._jobs.readline():
            if job.startswith(b"{"):
                self._hold(**json.loads(job))
            elif not self._supervise(job):
                break

    def _hold(self, key: str, size: int, drop: list[str]) -> None:
        """Keep a table of tests, whose bytes follow, so that it is sent and unpacked only once."""
        from . import tables

        self._dismiss()  # a judge has only the tables that it inherited
        for old in drop:
            del self._held[old]
        data = self._jobs.read(size)
        try:
            self._held[key] = tables.read(data)
        except Exception as error:  # the job that uses it reports this
            self._held[key] = error

    def close(self) -> None:
        self._dismiss()
        self._nursery.close()
        scratch.wipe(self._folder)
        with contextlib.suppress(OSError):  # in a container it is a mount point
            os.rmdir(self._folder)

    def _reply(self, line: bytes) -> None:
        self._replies.write(line)
        self._replies.flush()

    def _supervise(self, job: bytes) -> bool:
        """Returns whether this worker is fit for another job."""
        judge = self._judge = self._judge or _Judge(self._be_judge)
        reply = b""
        with contextlib.suppress(ConnectionError):
            judge.socket.sendall(job)
            # The host sends nothing during a job, so readable input means that it has gone.
            if self._jobs not in select.select([judge.answers, self._jobs], [], [])[0]:
                reply = judge.answers.readline()
        if not reply.endswith(b"\n"):
            self._reply(_line({"judge_signal": -self._dismiss()}))
            return False
        if not job.startswith(_TRUSTED):
            self._dismiss()
        self._reply(reply)
        return True

    def _dismiss(self) -> int:
        judge, self._judge = self._judge, None
        return judge.end() if judge else 0

    def _be_judge(self, channel: socket.socket) -> None:
        os.close(self._replies.fileno())
        try:
            confine.restrict(self._ruleset)
            confine.set_limit(resource.RLIMIT_AS, max(self._memory, _JUDGE_MEMORY))
            self._untrusted.install()
        except (OSError, ValueError) as error:
            channel.makefile("rb").readline()
            return channel.sendall(_line({"fault": f"a judge could not be confined: {error}"}))
        for job in channel.makefile("rb"):
            try:
                _, suite, programs = json.loads(job)
                reply = _line(self._run_job(suite, programs, self._nursery, self._held))
            except Fault as fault:
                reply = _line({"fault": str(fault)})
            except BaseException as error:
                reply = _line({"broken_suite": f"{type(error).__name__}: {error}"})
            channel.sendall(reply)


class _Judge:
    """The supervisor's hold on a judge's process."""

    def __init__(self, work: Callable[[socket.socket], None]) -> None:
        self.socket, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self.socket.close()
                work(theirs)
            finally:
                os._exit(1)
        theirs.close()
        self.answers = self.socket.makefile("rb")

    def end(self) -> int:
        """Returns its exit status, or minus the signal that ended it."""
        os.kill(self._pid, signal.SIGKILL)
        self.answers.close()
        self.socket.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


def _set_common_limits(memory: int) -> None:
    confine.set_limit(resource.RLIMIT_CORE, 0)
    with contextlib.suppress(ValueError):  # gVisor has no such limit
        confine.set_limit(resource.RLIMIT_MSGQUEUE, 0)  # a container's /dev/mqueue is writable
    resource.setrlimit(
        resource.RLIMIT_STACK, (_STACK, resource.getrlimit(resource.RLIMIT_STACK)[1])
    )
    ceiling = resource.getrlimit(resource.RLIMIT_AS)[1]
    if ceiling != resource.RLIM_INFINITY and ceiling < max(memory, _JUDGE_MEMORY):
        raise OSError(f"this shell limits memory to {ceiling >> 20} MiB (ulimit -v): too little")


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Move the host's streams out of the way of anything that prints or reads."""
    jobs, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)
    return jobs, replies
