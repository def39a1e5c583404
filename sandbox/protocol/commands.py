"""What a judge asks of the warden, which runs compilers and the programs that they build."""

from __future__ import annotations

from typing import NamedTuple

from .control import USUAL_STACK
from .results import Status


class Command(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]
    seconds: float
    memory: int  # the most bytes that all its processes may have in use
    stack: int = USUAL_STACK
    may_fork: bool = False
    more_threads: int = 0  # beyond the usual limit
    given: bytes = b""  # on standard input
    # A resident command keeps running. It is sent `given` as a line, and answers with a line that
    # holds an exit status.
    is_resident: bool = False


class Outcome(NamedTuple):
    exit_status: int  # or minus the signal that ended it
    exceeded: tuple[Status, str] | None  # the status and message of a limit that it reached
    printed: bytes
    errors: bytes  # the start and the end of its standard error
    cpu_seconds: float
    share_of_limit: float
