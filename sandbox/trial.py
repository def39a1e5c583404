"""One program's turn: the processes that it is given, and what is recorded about it."""

from __future__ import annotations

import contextlib
import marshal
import types
from collections.abc import Iterator
from typing import Any

from .forkserver import ForkServer
from .loops import watchable_loops
from .process import Process
from .remote import Program


def compile_source(source: str, mode: str = "exec") -> types.CodeType:
    code: types.CodeType = compile(source, "<program>", mode, dont_inherit=True)
    return code


def packed(source: str) -> bytes:
    return marshal.dumps(compile_source(source))


class Trial:
    def __init__(self, code: bytes, server: ForkServer, source: str = "") -> None:
        """Given its source, a program is watched for loops that can never end."""
        self.code, self.server, self._source = code, server, source
        self.processes: list[Process] = []
        self.findings: dict[str, Any] = {}  # joins the result, whether or not the program passes

    @contextlib.contextmanager
    def start(self, seconds: float, seconds_per_reply: float | None = None) -> Iterator[Program]:
        process = Process(self.server, seconds, seconds_per_reply or seconds)
        self.processes.append(process)
        try:
            program = Program(process)
            if loops := watchable_loops(self._source):
                program.request("watch", loops)
            yield program
            process.check_limits()
        finally:
            process.close()
