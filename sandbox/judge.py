"""One job: compile its programs, and run each distinct one against the job's suite."""

from __future__ import annotations

import marshal
import signal
import time
import types
import warnings
from typing import Any, Protocol

from . import scratch
from .asserts import AssertSuite
from .differential import InputSuite
from .forkserver import Fault, ForkServer
from .probes import ProbeSuite
from .process import Failed
from .rendering import clip
from .trial import Trial, compile_source

# After this long a job hands its remaining programs back. The host then stores what is finished,
# and shares out the rest, so that no worker is left with a long job at the end.
_SLICE_SECONDS = 1.0
_JUDGE_SECONDS = 10.0  # the judge's own CPU allowance for a program, beyond the program's
_CLOSE_TO_LIMIT = 0.5

Result = dict[str, Any]


class Suite(Protocol):
    seconds: float

    def run(self, trial: Trial) -> None:
        """Raise `Failed` unless the program passes."""


_SUITES: dict[str, Any] = {"asserts": AssertSuite, "inputs": InputSuite, "probes": ProbeSuite}


def run_job(
    suite: dict[str, Any], programs: list[str], plain: ForkServer, with_numpy: ForkServer
) -> dict[str, Any]:
    """Returns `done`, pairs of program indices and their result, and `rest`, groups of indices."""
    warnings.simplefilter("ignore")
    _allow(_JUDGE_SECONDS)
    tests: Suite = _SUITES[suite.pop("kind")](**suite)
    done: list[tuple[list[int], Result]] = []
    groups: dict[bytes, tuple[Trial, list[int]]] = {}
    for index, source in enumerate(programs):
        _allow(_JUDGE_SECONDS)
        try:
            code = compile_source(source)
            packed, fingerprint = marshal.dumps(code), marshal.dumps(_without_positions(code), 2)
        except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
            message = clip(f"{type(error).__name__}: {error}")
            done.append(([index], {"status": "syntax_error", "detail": {"message": message}}))
            continue
        server = with_numpy if b"numpy" in fingerprint else plain
        trial = Trial(packed, server, "" if isinstance(tests, ProbeSuite) else source)
        groups.setdefault(fingerprint, (trial, []))[1].append(index)
    deadline = time.monotonic() + _SLICE_SECONDS
    pending = list(groups.values())[::-1]
    while pending and time.monotonic() < deadline:
        trial, indices = pending.pop()
        _allow(tests.seconds + _JUDGE_SECONDS)
        done.append((indices, _result(tests, trial)))
    return {"done": done, "rest": [indices for _, indices in reversed(pending)]}


def _allow(seconds: float) -> None:
    """SIGPROF ends a judge that an answer or a test keeps busy, even inside C code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _without_positions(code: types.CodeType) -> types.CodeType:
    """The same for programs that differ only in comments, spacing and spelling of literals."""
    table = "co_linetable" if hasattr(code, "co_linetable") else "co_lnotab"
    constants = tuple(
        _without_positions(value) if isinstance(value, types.CodeType) else value
        for value in code.co_consts
    )
    changes: dict[str, Any] = {"co_firstlineno": 1, "co_consts": constants, table: b""}
    return code.replace(**changes)


def _result(tests: Suite, trial: Trial) -> Result:
    status, detail = "passed", {}
    try:
        tests.run(trial)
    except Failed as failure:
        status, detail = failure.status, failure.detail
    except MemoryError:
        status, detail = "out_of_memory", {"message": "its answer was too large to check"}
    scratch.wipe(".")
    if status != "passed":
        if not scratch.has_room("."):
            raise Fault("the disk that holds the scratch folder is full")
        detail["output"] = trial.processes[-1].output.decode("utf-8", "replace")
    share = max(process.share_of_limit for process in trial.processes)
    return {
        "status": status,
        "detail": {key: text for key, text in detail.items() if text},
        "seconds": round(sum(process.cpu_seconds for process in trial.processes), 4),
        "close_to_limit": status != "timeout" and share > _CLOSE_TO_LIMIT,
        **trial.findings,
    }
