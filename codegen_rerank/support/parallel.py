"""CPU-bound work on the host, spread over forked processes."""

import contextlib
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .errors import RunError
from .terminal import progress_bar

T = TypeVar("T")
R = TypeVar("R")

_WORTH_FORKING_SECONDS = 0.3


class Helpers:
    """Processes that run these functions for any thread. They inherit all that the functions hold,
    so only arguments and results are pickled. Where a fork is not safe, the caller does the work.
    """

    def __init__(self, functions: Sequence[Callable[..., Any]], count: int) -> None:
        self._functions = functions
        self._processes: list[Any] = []
        self._pipes: list[Any] = []
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        if count > 1 and sys.platform == "linux" and threading.active_count() == 1:
            for _ in range(count):
                self._fork()

    def call(self, function: Callable[..., R], *arguments: object) -> R:
        if not self._pipes:
            return function(*arguments)
        request = pickle.dumps((self._functions.index(function), arguments))
        pipe = self._idle.get()
        try:
            pipe.send_bytes(request)
            error, result = pickle.loads(pipe.recv_bytes())
        except (EOFError, OSError):
            raise RunError("a helper process died, perhaps for lack of memory") from None
        finally:
            self._idle.put(pipe)
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()

    def _fork(self) -> None:
        import multiprocess

        context = multiprocess.get_context("fork")
        ours, theirs = context.Pipe()
        self._pipes.append(ours)
        self._idle.put(ours)
        with theirs:
            self._processes.append(context.Process(target=self._serve, args=[theirs], daemon=True))
            self._processes[-1].start()

    def _serve(self, pipe: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for inherited in self._pipes:  # so that this process ends with its parent
            inherited.close()
        with contextlib.suppress(EOFError, OSError):
            while True:
                number, arguments = pickle.loads(pipe.recv_bytes())
                try:
                    reply = None, self._functions[number](*arguments)
                except Exception as error:
                    pipe.send_bytes(pickle.dumps((error, None)))
                else:
                    pipe.send_bytes(pickle.dumps(reply))


@contextlib.contextmanager
def thread_pool(size: int) -> Iterator[ThreadPoolExecutor]:
    """After an error or an interrupt it does not wait, so that what its threads use can close."""
    threads = ThreadPoolExecutor(size)
    try:
        yield threads
        threads.shutdown()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def map_tasks(function: Callable[[T], R], items: Sequence[T], label: str, workers: int) -> list[R]:
    """`function` of each item, in helper processes once that proves slow enough to need them."""
    results: list[R] = []
    deadline = time.monotonic() + _WORTH_FORKING_SECONDS

    def work(places: Iterable[int]) -> list[R]:
        return [function(items[place]) for place in places]

    with progress_bar(label, len(items), "tasks") as bar:
        while len(results) < len(items) and (workers == 1 or time.monotonic() < deadline):
            results += work([len(results)])
            bar.update()
        if rest := range(len(results), len(items)):
            step = -(-len(rest) // (16 * workers))
            shares = [rest[start : start + step] for start in range(0, len(rest), step)]
            helpers = Helpers([work], min(workers, len(shares)))
            with contextlib.closing(helpers), thread_pool(workers) as threads:
                for found in threads.map(lambda share: helpers.call(work, share), shares):
                    results += found
                    bar.update(len(found))
    return results
