"""Jobs on a Ray cluster: each Ray worker process keeps one sandbox worker warm, on its own node."""

import functools
import os
import threading
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ..sandbox.protocol.jobs import Job
from ..sandbox.protocol.results import JobReply
from ..support.errors import Error, RunError, import_extra
from ..support.files import digest_of
from .crew import Crew
from .settings import SandboxSettings
from .worker import Environment, worker_sources

_RETRIES = 10  # of a job whose node or process has died

Identity = tuple[Environment, str]  # The string is a checksum of the worker's source.


class Cluster:
    def __init__(self, settings: SandboxSettings, toolchain: str = "") -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray = self._ray = import_extra("ray", "ray")
        self._owns_connection, self._is_closed = not ray.is_initialized(), False
        self._settings = replace(settings, ray=None, workers=1)
        self._toolchain = toolchain
        self._running: dict[Any, Future[JobReply]] = {}  # by Ray's reference
        try:
            if self._owns_connection:
                ray.init(settings.ray, logging_level="error", log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise RunError(f"cannot reach Ray at {settings.ray}: {str(error)[:200]}") from None
        try:
            nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
            self._identity = self._agreed_identity(nodes)
        except BaseException:
            self.close()
            raise
        self.environment = replace(
            self._identity[0], kind=f"{self._identity[0].kind} on Ray", identity=self._marks
        )
        self.size = settings.workers or int(sum(node["Resources"]["CPU"] for node in nodes))
        # Ray would queue further jobs at one node, perhaps behind a slow program.
        self._room = threading.Semaphore(self.size)
        self._task = ray.remote(max_retries=_RETRIES, retry_exceptions=[RunError])(_run)

    def submit(self, job: Job) -> Future[JobReply]:
        """Waits until a CPU is free."""
        while not self._room.acquire(timeout=0.1):
            if self._is_closed:
                raise RunError("the sandbox has been closed")
        try:
            reference = self._task.remote(self._settings, self._identity, job)
        except BaseException:
            self._room.release()
            raise
        outcome = self._running[reference] = Future()

        def settle(done: Future[JobReply]) -> None:
            self._room.release()
            self._running.pop(reference, None)
            if not outcome.set_running_or_notify_cancel():
                return
            if error := done.exception():
                outcome.set_exception(_ours(error))
            else:
                outcome.set_result(done.result())

        reference.future().add_done_callback(settle)
        return outcome

    def close(self) -> None:
        self._is_closed = True
        for reference, outcome in self._running.copy().items():
            outcome.cancel()  # or a thread might wait for it for ever
            self._ray.cancel(reference, force=True)
        if self._owns_connection:
            self._ray.shutdown()  # which ends its worker processes, and with them their sandboxes

    def _agreed_identity(self, nodes: list[dict[str, Any]]) -> Identity:
        if not nodes:
            raise RunError("the Ray cluster has no node with a CPU")
        pinned = import_extra(
            "ray.util.scheduling_strategies", "ray"
        ).NodeAffinitySchedulingStrategy
        task = self._ray.remote(num_cpus=0)(_identify)  # with a CPU, it would wait on a full node
        asked = [
            task.options(scheduling_strategy=pinned(node["NodeID"], soft=False)) for node in nodes
        ]
        try:
            identities: list[Identity] = self._ray.get(
                [one.remote(self._settings, self._toolchain) for one in asked]
            )
        except self._ray.exceptions.RayError as error:
            raise _ours(error) from None
        self._marks = ",".join(sorted({environment.identity for environment, _ in identities}))
        for identity in identities:
            _require_same(identities[0], identity)
        if identities[0][1] != digest_of(worker_sources()):
            raise RunError("the nodes have another release of codegen-rerank than this machine")
        return identities[0]


def _ours(error: BaseException) -> Error:
    cause = getattr(error, "cause", None)
    return (
        cause if isinstance(cause, Error) else RunError(f"Ray failed: {str(cause or error)[:300]}")
    )


def _require_same(agreed: Identity, found: Identity) -> None:
    # The times of a local interpreter's files differ from node to node, but an image does not.
    ignored = ("kind", "identity") if found[0].kind == "local" else ("kind",)
    alike = replace(found[0], **{key: getattr(agreed[0], key) for key in ignored})
    if alike != agreed[0] or found[1] != agreed[1]:
        first, second = (
            f"Python {environment.python} with {environment.libraries}, worker {source[:8]}"
            for environment, source in (agreed, found)
        )
        raise Error(f"the nodes' sandboxes differ: one has {first}, and another {second}")


@functools.cache
def _crew(settings: SandboxSettings, toolchain: str) -> Crew:
    return Crew(settings, toolchain=toolchain)


def _identify(settings: SandboxSettings, toolchain: str) -> Identity:
    return _crew(settings, toolchain).environment, digest_of(worker_sources())


def _run(settings: SandboxSettings, agreed: Identity, job: Job) -> JobReply:
    toolchain = job.tests.toolchain
    _require_same(agreed, _identify(settings, toolchain))  # a node may have joined since the start
    return _crew(settings, toolchain).submit(job).result()
