"""What /proc says about processes: their states, their CPU time and their memory."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import NamedTuple

MAX_THREADS = 64  # for one program, in all its processes
TOO_MANY_THREADS = f"started more than {MAX_THREADS} threads or processes"
TICK = 0.02  # seconds between checks of a program's limits


class Usage(NamedTuple):
    pid: int
    parent: int
    state: bytes
    cpu_seconds: float  # This includes the children that it has waited for.
    memory: int  # its resident size, in bytes


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def of_processes(pids: Iterable[int]) -> list[Usage]:
    return _read("/proc", pids)


def of_threads(pid: int) -> list[Usage]:
    with contextlib.suppress(OSError):  # It has ended, or /proc hides other processes.
        return _read(f"/proc/{pid}/task", map(int, os.listdir(f"/proc/{pid}/task")))
    return []


def time_asleep(states: Iterable[bytes], cpu_seconds: float) -> float:
    """How much of a tick a program slept for, if its threads used this much of it."""
    return 0.0 if {b"R", b"D"}.intersection(states) else max(0.0, TICK - cpu_seconds)


def _read(folder: str, pids: Iterable[int]) -> list[Usage]:
    usages = []
    for pid in pids:
        with contextlib.suppress(OSError, IndexError), open(f"{folder}/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b") ")[2].split()
            seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            memory = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
            usages.append(Usage(pid, int(fields[1]), fields[0], seconds, memory))
    return usages
