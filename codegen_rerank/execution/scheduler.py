"""Turns batches of programs into jobs: each distinct program runs once, and results are cached."""

import collections
import hashlib
import json
import math
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from ..support.cache import Cache
from ..support.parallel import stop_if_abandoned
from ..support.records import Row
from ..support.terminal import progress_bar
from ..tasks.verdicts import Result, Status
from .crew import Runner
from .worker import JobReply

T = TypeVar("T")

_MAX_JOB_PROGRAMS = 500
_MAX_JOB_CHARACTERS = 8 << 20
_ENDLESS_SHARE = 0.02  # of the programs that have a `while` loop
_SIGPROF = 27  # on Linux, whatever the host is


@dataclass(frozen=True)
class Batch:
    suite: Row
    programs: Sequence[str]
    must_pass: str | None = None  # a reference, whose failure may be mended and so is not cached
    usual_seconds: float = 0.0  # what the reference takes

    @property
    def likely_seconds(self) -> float:
        """A guess, so that long work can start first."""
        limit = self.suite.get("seconds_per_input") or self.suite["seconds"]
        loops = sum("while " in program for program in self.programs)
        return float(len(self.programs) * self.usual_seconds + _ENDLESS_SHARE * loops * limit)


@dataclass(frozen=True)
class _Job:
    batch: Batch
    programs: list[tuple[bytes, str]]  # each with its key


class Scheduler:
    """`salt` stands for everything but the suite and the program that a result depends on."""

    def __init__(self, runner: Runner, cache: Cache, salt: str, is_quiet: bool) -> None:
        self._is_quiet = is_quiet
        self._runner, self._cache, self._salt = runner, cache, salt
        self._submitted: set[Future[JobReply]] = set()  # by any thread

    def run(
        self,
        batches: Sequence[Batch],
        description: str,
        convert: Callable[[Result], T],
    ) -> list[list[T]]:
        """For each batch, `convert` of each program's result."""
        keys = [self._keys(batch) for batch in batches]
        results: dict[bytes, T] = {}
        unknown = []
        for batch, own_keys in zip(batches, keys):
            distinct = dict(zip(own_keys, batch.programs))
            cached = self._cache.get(list(distinct))
            for key, value in cached.items():
                results[key] = convert(msgspec.convert(json.loads(value), Result))
            unknown.append(
                _Job(batch, [pair for pair in distinct.items() if pair[0] not in cached])
            )

        def store(job: _Job, finished: list[tuple[list[bytes], Result]]) -> None:
            entries = {}
            references = {key for key, program in job.programs if program == job.batch.must_pass}
            for same, result in finished:
                results.update(dict.fromkeys(same, convert(result)))
                if not result.broken and (result.status == "passed" or references.isdisjoint(same)):
                    stored = json.dumps(msgspec.to_builtins(result)).encode()
                    entries.update(dict.fromkeys(same, stored))
            self._cache.put(entries)

        self._work_through([job for job in unknown if job.programs], description, store)
        return [[results[key] for key in own_keys] for own_keys in keys]

    def _keys(self, batch: Batch) -> list[bytes]:
        suite = json.dumps([self._salt, batch.suite], default=lambda blob: blob.key)
        shared = hashlib.sha256(suite.encode()).digest()
        texts = (program.encode("utf-8", "surrogatepass") for program in batch.programs)
        return [hashlib.sha256(shared + text).digest()[:20] for text in texts]

    def _work_through(self, jobs: list[_Job], description: str, store: Callable[..., None]) -> None:
        size = self._runner.size
        pieces = math.ceil((size - len(self._submitted)) / max(len(jobs), 1))  # for idle workers
        jobs = sorted(jobs, key=lambda job: job.batch.likely_seconds, reverse=True)
        waiting = collections.deque(piece for job in jobs for piece in _divide(job, pieces))
        running: dict[Future[JobReply], _Job] = {}
        answered: queue.SimpleQueue[Future[JobReply]] = queue.SimpleQueue()
        with progress_bar(
            description, sum(len(job.programs) for job in jobs), "programs", self._is_quiet
        ) as bar:
            while waiting or running:
                stop_if_abandoned()
                while waiting and len(running) <= size:  # one spare, so that no worker waits
                    job = waiting.popleft()
                    future = self._runner.submit(job.batch.suite, [p for _, p in job.programs])
                    running[future] = job
                    self._submitted.add(future)
                    future.add_done_callback(self._submitted.discard)
                    future.add_done_callback(answered.put)
                future = answered.get()
                job = running.pop(future)
                finished, rest = _read_reply(job, future.result())
                store(job, finished)
                waiting.extendleft(rest)
                bar.update(sum(len(same) for same, _ in finished))


def _divide(job: _Job, pieces: int) -> list[_Job]:
    """The judge merges programs that differ only in layout, so those are kept side by side."""
    characters = sum(len(program) for _, program in job.programs)
    count = len(job.programs)
    pieces = max(pieces, -(-count // _MAX_JOB_PROGRAMS), -(-characters // _MAX_JOB_CHARACTERS))
    if pieces == 1:
        return [job]
    ordered = sorted(job.programs, key=lambda pair: "".join(pair[1].split()))
    step = math.ceil(count / pieces)
    return [_Job(job.batch, ordered[start : start + step]) for start in range(0, count, step)]


def _read_reply(job: _Job, reply: JobReply) -> tuple[list[tuple[list[bytes], Result]], list[_Job]]:
    """What a job finished, and the jobs that remain of it."""
    if reply.broken_suite:
        return [([key for key, _ in job.programs], Result("crash", broken=reply.broken_suite))], []
    if reply.done is not None:
        finished = [([job.programs[i][0] for i in same], result) for same, result in reply.done]
        groups = reply.rest
    elif len(job.programs) > 1:  # one of them brought its judge down; halve until it is found
        finished, groups = [], [[index] for index in range(len(job.programs))]
    else:
        status: Status = "timeout" if reply.judge_signal == _SIGPROF else "crash"
        detail = {"message": "compiling it or checking its answer overwhelmed the judge"}
        return [([job.programs[0][0]], Result(status, detail))], []
    halves = ([job.programs[i] for same in groups[half::2] for i in same] for half in (0, 1))
    slow = ([job.programs[i] for i in same] for same in reply.slow)
    return finished, [_Job(job.batch, programs) for programs in (*halves, *slow) if programs]
