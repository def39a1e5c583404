"""One running worker, however it is contained: lines of JSON go in and come out."""

import functools
import json
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from ..support.blobs import Blob
from ..support.errors import RunError
from ..support.locations import bundled
from ..support.records import Row
from ..tasks.verdicts import Result

# A fixed hash seed, and the same text handling and memory use on every machine.
ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "MALLOC_ARENA_MAX": "1", "LC_ALL": "C"}
# The worker's source arrives on standard input, so that any image with a Python can run it.
BOOTSTRAP = """
import importlib, importlib.machinery, json, sys
if sys.version_info < (3, 9):
    sys.exit("the sandbox needs Python 3.9 or later")
sources, options = json.loads(sys.stdin.buffer.readline())
class Sent:
    def find_spec(name, path=None, target=None):
        if name in sources:
            return importlib.machinery.ModuleSpec(name, Sent, is_package="." not in name)
    def create_module(spec):
        pass
    def exec_module(module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Sent)
importlib.import_module("_sandbox.worker").main(**options)
"""
_START_SECONDS = 120.0
_BLOBS_HELD = 3


class WorkerFailure(RunError):
    """A worker died or could not start. Its job can be tried again."""


class Connection(Protocol):
    def send(self, data: bytes) -> None: ...

    def read_line(self, timeout: float) -> bytes:
        """Raises `OSError`, with any last words, once the worker has gone."""

    def close(self) -> None:
        """Stop the worker and remove all trace of it. Safe to call twice, from any thread."""


class Launcher(Protocol):
    """Starts workers in one kind of sandbox."""

    kind: str
    cores: int
    fixed_by: str | None  # what settles all that its workers say of themselves, if anything does

    def identity(self, paths: list[str]) -> str:
        """What sets the environment apart beyond its versions, given the paths it imports from."""

    def connect(self) -> tuple[Connection, dict[str, Any]]:
        """A started interpreter, and the options for the worker's `main`."""


@dataclass(frozen=True)
class Environment:
    """What programs run on."""

    kind: str
    python: str
    libraries: dict[str, str]
    identity: str = ""


class _Hello(Struct):
    python: str
    libraries: dict[str, str]
    paths: list[str]


class JobReply(Struct):
    """A worker's answer to a job. Programs that differ only in layout share a list of indices."""

    done: list[tuple[list[int], Result]] | None = None
    rest: list[list[int]] = []  # the programs that it had no time for
    slow: list[list[int]] = []  # those that it gave up on, to run in a job of their own
    broken_suite: str = ""  # why the tests cannot run
    judge_signal: int = 0  # what ended the judge, if it died


@functools.cache
def worker_sources() -> dict[str, str]:
    paths = sorted(bundled("sandbox").glob("*.py"))
    return {
        f"_sandbox.{path.stem}".removesuffix(".__init__"): path.read_text(encoding="utf-8")
        for path in paths
    }


def python_flags(all_libraries: bool) -> list[str]:
    return ["-B", *([] if all_libraries else ["-S"]), "-c", BOOTSTRAP]


class Worker:
    def __init__(self, launcher: Launcher, memory_limit: int) -> None:
        self._connection, options = launcher.connect()
        self._held: list[str] = []  # the keys of the blobs that the worker has, the oldest first
        try:
            options["memory"] = memory_limit << 20
            hello = self._ask([worker_sources(), options], _START_SECONDS)
        except BaseException:
            self.close()
            raise
        self._launcher, self._hello = launcher, msgspec.convert(hello, _Hello)

    def describe(self) -> Environment:
        hello, launcher = self._hello, self._launcher
        return Environment(
            launcher.kind, hello.python, hello.libraries, launcher.identity(hello.paths)
        )

    def run(self, suite: Row, programs: list[str]) -> JobReply:
        """After a suite that is marked `trusted`, the worker's judge goes on to the next job."""
        suite, seconds = {"trusted": False} | suite, suite["seconds"]
        if blob := suite.get("blob"):
            self._hand_over(blob)
            suite, seconds = suite | {"blob": blob.key}, 100 * seconds  # which is for each test
        job = [suite.pop("trusted"), suite, programs]  # the worker looks at how its JSON starts
        # The time-out is far past any limit. It is for a frozen worker, not for a busy machine.
        return msgspec.convert(self._ask(job, 300 + 50 * seconds), JobReply)

    def _hand_over(self, blob: Blob) -> None:
        if blob.key in self._held:
            self._held.remove(blob.key)
        else:
            data, drop = blob.load(), self._held[: -(_BLOBS_HELD - 1)]
            self._held = self._held[len(drop) :]
            self._send(
                json.dumps({"key": blob.key, "size": len(data), "drop": drop}).encode() + b"\n"
            )
            self._send(data)
        self._held.append(blob.key)

    def _send(self, data: bytes) -> None:
        try:
            self._connection.send(data)
        except OSError as error:
            raise WorkerFailure(f"the worker stopped: {error}") from None

    def _ask(self, message: object, timeout: float) -> Row:
        self._send(json.dumps(message).encode() + b"\n")
        try:
            line = self._connection.read_line(timeout)
        except OSError as error:
            raise WorkerFailure(f"the worker stopped: {error}") from None
        if not line.startswith(b"{"):
            raise WorkerFailure(
                f"the worker stopped: {line[:300].decode(errors='replace').strip()}"
            )
        reply: dict[str, Any] = json.loads(line)
        if "fault" in reply:
            raise WorkerFailure(reply["fault"])
        return reply

    def close(self) -> None:
        self._connection.close()
