"""How often a request is sent again when its response held no reply of the model's.

Such a response may still cost tokens, so it goes back to the dispatcher as an empty answer.
"""

import threading

from ..support.errors import RunError
from .http import backoff
from .receiving import STOPPED_BY_FILTER
from .replies import Request, Unanswerable

_TRIES_PAST_FILTER = 3


class Faults:
    def __init__(self, retries: int, stopping: threading.Event) -> None:
        self._retries, self._stopping = retries, stopping
        self._seen: dict[tuple[str, int], list[str]] = {}  # by task and first sample
        self._has_worked = False

    def note(self, request: Request, fault: str | None) -> None:
        key = request.task_id, request.indices[0]
        earlier = self._seen.pop(key, [])
        if fault:
            self._seen[key] = [*earlier, fault]
        else:
            self._has_worked = True

    def wait_or_give_up(self, request: Request) -> None:
        key = request.task_id, request.indices[0]
        if not (faults := self._seen.get(key)):
            return
        if faults.count(STOPPED_BY_FILTER) >= min(_TRIES_PAST_FILTER, self._retries + 1):
            raise Unanswerable(
                "the server's content filter stops every reply. --keep-filtered counts such "
                "replies as samples."
            )
        if len(faults) > self._retries or self._stopping.wait(backoff(len(faults) - 1)):
            raise (Unanswerable if self._has_worked else RunError)(
                f"the server keeps failing ({faults[-1]}). What has arrived is kept; run the same "
                "command to go on."
            )
