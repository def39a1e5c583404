"""CPU-bound work on the host, spread over forked processes."""

import contextlib
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from .errors import RunError
from .terminal import progress_bar

T = TypeVar("T")
R = TypeVar("R")

_WORTH_FORKING_SECONDS = 0.3
_this_thread = threading.local()


class Helpers:
    """Processes that run these functions for any thread. They inherit all that the functions hold,
    so only arguments and results are pickled. Where a fork is not safe, the caller does the work.
    """

    def __init__(self, functions: Sequence[Callable[..., Any]], count: int) -> None:
        self._functions = functions
        self._processes: list[Any] = []
        self._pipes: list[Any] = []
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._in_turn = threading.Lock()  # as threads would only slow each other down
        try:
            for _ in range(count if count > 1 and _may_fork() else 0):
                self._fork()
        except BaseException:
            self.close()
            raise

    def call(self, function: Callable[..., R], *arguments: object) -> R:
        if not self._pipes:
            with self._in_turn:
                return function(*arguments)
        request = pickle.dumps((self._functions.index(function), arguments))
        pipe = self._idle.get()
        try:
            pipe.send_bytes(request)
            result, trace = pickle.loads(pipe.recv_bytes())
        except (EOFError, OSError):
            raise RunError("a helper process died, perhaps for lack of memory") from None
        finally:
            self._idle.put(pipe)
        if trace:
            raise result from RuntimeError(trace)
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()
            process.close()
        # A pipe is closed only once no thread is reading it. A later call then fails at once.
        for pipe in [self._idle.get() for _ in self._pipes]:
            pipe.close()
            self._idle.put(pipe)
        self._functions = ()  # which may refer to this object's owner

    def _fork(self) -> None:
        import multiprocess

        context = multiprocess.get_context("fork")
        ours, theirs = context.Pipe()
        self._pipes.append(ours)
        self._idle.put(ours)
        with theirs:
            process = context.Process(target=self._serve, args=[theirs], daemon=True)
            process.start()
        self._processes.append(process)

    def _serve(self, pipe: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for inherited in self._pipes:  # so that this process ends with its parent
            inherited.close()
        with contextlib.suppress(EOFError, OSError):
            while True:
                number, arguments = pickle.loads(pipe.recv_bytes())
                try:
                    reply = pickle.dumps((self._functions[number](*arguments), ""))
                except Exception as error:
                    reply = pickle.dumps((error, traceback.format_exc()))
                pipe.send_bytes(reply)


def _may_fork() -> bool:
    import multiprocess

    is_alone = sys.platform == "linux" and threading.active_count() == 1
    return is_alone and not multiprocess.current_process().daemon


@contextlib.contextmanager
def thread_pool(size: int) -> Iterator[ThreadPoolExecutor]:
    """After an error or an interrupt it does not wait, and its threads `stop_if_abandoned`."""
    abandoned = threading.Event()
    threads = ThreadPoolExecutor(size, "", setattr, (_this_thread, "abandoned", abandoned))
    try:
        yield threads
        threads.shutdown()
    finally:
        abandoned.set()
        threads.shutdown(wait=False, cancel_futures=True)


def stop_if_abandoned() -> None:
    """Long work calls this between its steps, in case nothing waits for its result any more."""
    if hasattr(_this_thread, "abandoned") and _this_thread.abandoned.is_set():
        raise CancelledError


def while_wanted(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        stop_if_abandoned()
        yield item


def map_tasks(function: Callable[[T], R], items: Sequence[T], label: str, workers: int) -> list[R]:
    """`function` of each item, in helper processes once that proves slow enough to need them."""
    results: list[R] = []
    deadline = time.monotonic() + _WORTH_FORKING_SECONDS

    def work(places: Iterable[int]) -> list[R]:
        return [function(items[place]) for place in while_wanted(places)]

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
