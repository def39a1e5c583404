"""One job: build its programs, and run each distinct one against the job's suite."""

from __future__ import annotations

import contextlib
import signal
import sys
import time
import warnings
from collections.abc import Callable

from ..confinement import scratch
from ..protocol.commands import Outcome
from ..protocol.control import PROCESSES
from ..protocol.rendering import clip
from ..protocol.results import JobReply, Result
from .process import Failed, LacksLibrary, Overran, Process
from .servers import Fault, Nursery
from .trial import Built, Suite, Trial

# After this long a job hands its remaining programs back. The host then stores what is finished,
# and shares out the rest, so that no worker is left with a long job at the end.
_JOB_SECONDS = 1.0
# A program that uses this share of its limit is handed back too, to run in a job of its own.
_PATIENCE = 0.02
_JUDGE_SECONDS = 10.0  # the judge's own CPU allowance for a program, beyond the program's
_CLOSE_TO_LIMIT = 0.5
_MAX_DIGITS = getattr(sys, "get_int_max_str_digits", int)()
_NEEDS_DOCKER = "they need processes, sockets or file modes, which only --sandbox docker can allow"


def run_job(programs: list[str], open_suite: Callable[[], Suite], nursery: Nursery) -> JobReply:
    warnings.simplefilter("ignore")
    getattr(sys, "set_int_max_str_digits", int)(_MAX_DIGITS)  # A contest's suite lifts this limit.
    _allow(_JUDGE_SECONDS)
    try:
        with contextlib.closing(open_suite()) as suite:
            if suite.policy != PROCESSES or nursery.allows_processes:
                return _run_programs(programs, suite, nursery)
        reason = _NEEDS_DOCKER
    except Fault as fault:
        return JobReply(fault=str(fault))
    except BaseException as error:  # A program's own failure is a result, so this is the tests'.
        reason = clip(f"{type(error).__name__}: {error}")
    finally:
        _allow(0)  # This stops the timer, as the judge may be given another job.
    return JobReply([(list(range(len(programs))), Result("crash", broken=reason))])


def _run_programs(sources: list[str], suite: Suite, nursery: Nursery) -> JobReply:
    reply, groups = JobReply(), dict[object, tuple[Built, list[int]]]()
    for index, source in enumerate(sources):
        _allow(_JUDGE_SECONDS)
        try:
            built = suite.build(source)
            groups.setdefault(built.key, (built, []))[1].append(index)
        except Failed as failure:
            reply.done.append(([index], Result(failure.status, failure.detail)))
    deadline = time.monotonic() + _JOB_SECONDS
    patience = _PATIENCE * suite.tests.seconds if len(groups) > 1 else None
    for built, indices in groups.values():
        if time.monotonic() > deadline:
            reply.rest.append(indices)
            continue
        trial = Trial(built, nursery, suite.policy, patience)
        _allow(suite.most_seconds + _JUDGE_SECONDS)
        try:
            reply.done.append((indices, _result(suite, trial)))
        except Overran:
            reply.slow.append(indices)
    return reply


def _allow(seconds: float) -> None:
    """SIGPROF ends a judge that an answer or a test keeps busy, even inside C code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _result(suite: Suite, trial: Trial) -> Result:
    result, detail = trial.result, {}
    try:
        suite.run(trial)
    except Failed as failure:
        result.status, detail = failure.status, failure.detail
    except LacksLibrary as lack:
        result.status, result.broken = "missing_module", str(lack)
    except MemoryError:
        result.status, detail = "out_of_memory", {"message": "its answer was too large to check"}
    if result.status != "passed":
        if not scratch.has_room("."):
            raise Fault("the disk that holds the scratch folder is full")
        for process in trial.processes[-1:]:
            detail.setdefault("output", process.output.decode("utf-8", "replace"))
    runs: list[Process | Outcome] = [*trial.processes, *trial.outcomes]
    share = max((run.share_of_limit for run in runs), default=0)
    result.detail = {key: text for key, text in detail.items() if text}
    result.seconds += sum(run.cpu_seconds for run in runs)
    result.close_to_limit = result.status != "timeout" and share > _CLOSE_TO_LIMIT
    return result
