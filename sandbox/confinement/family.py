"""The processes that a candidate starts, where its task allows any. Only a container does."""

from __future__ import annotations

import contextlib
import os
import signal
import sys

from . import confine, seccomp, usage


def start() -> confine.Filter:
    """Set this candidate up as the head of a family. Returns the filter that it must install."""
    others = [pid for pid in usage.all_pids() if pid != os.getpid()]
    os.setsid()
    confine.open_to_peers()
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # if the container runs out of memory, the kernel kills these first
    os.environ["PATH"] = f"{os.path.dirname(sys.executable)}:/usr/local/bin:/usr/bin:/bin"
    return confine.Filter(seccomp.family_filter(others))


def members(server: int) -> list[usage.Usage]:
    """Every descendant of a fork server. It adopts orphans, so none can slip away."""
    everyone = usage.of_processes(usage.all_pids())
    descendants = [member for member in everyone if member.parent == server]
    for ancestor in descendants:
        descendants += [member for member in everyone if member.parent == ancestor.pid]
    return descendants


def end() -> None:
    """In the fork server: kill whatever the candidate left running.

    Each round kills every process before it waits for any, so the dead still count against the
    container's limit on processes, and nothing can fork its way ahead for long.
    """
    with contextlib.suppress(ChildProcessError):
        while True:
            killed: set[int] = set()
            while alive := {member.pid for member in members(os.getpid())} - killed:
                for pid in alive:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                killed |= alive
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
