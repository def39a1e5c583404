"""Draws one night's samples: n of each task, a large baseline, or rounds until the gate decides."""

import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..execution.sandbox import Sandbox, raise_for
from ..runs.comparison import Comparison
from ..runs.folder import Run
from ..runs.gate import Gate
from ..runs.nights import BASELINE
from ..runs.sequential import Counts, Design, baseline_size
from ..sampling.sampler import Job, make_job, model_now, run_job, sampling
from ..support.errors import InputError, NotComparableError, some
from ..tasks.benchmarks import Benchmark
from .config import Entry
from .live_judge import LiveJudge

BASELINE_DESIGN, SEQUENTIAL_DESIGN = "baseline", "sequential"  # as a sample file's settings say
_HOURS_TO_FINISH = 36  # An unfinished set of samples older than this is not resumed.
_HOURS_TO_JUDGE = 12  # Finished samples older than this belong to an earlier night.


def job_for(entry: Entry, benchmark: Benchmark, night: int, n: int | None = None) -> Job:
    """With a seed, each night still draws fresh samples."""
    assert entry.sampling
    seed = entry.sampling.seed
    settings = replace(
        entry.sampling, n=n or entry.sampling.n, seed=None if seed is None else seed + night
    )
    return make_job(benchmark, settings, None, entry.options.tasks)


def baseline_n(gate: Gate, tasks: int) -> int:
    assert gate.detect
    if min(gate.budget or tasks, gate.baseline_budget or tasks) < tasks:
        raise InputError(f"a budget must be at least {tasks}, as every task is tried every night")
    budget = gate.baseline_budget or 10 * (gate.budget or sys.maxsize)
    return min(baseline_size(tasks, gate.detect / 100, gate.alpha), budget // tasks)


def is_large_baseline(runs: Sequence[Run]) -> bool:
    return any((run.record.sampling or {}).get("design") == BASELINE_DESIGN for run in runs)


def design_from(baselines: Sequence[Run], gate: Gate) -> tuple[list[str], Design]:
    """The baseline's tasks, and the design, whose arrays are in their order."""
    assert gate.detect
    task_ids = list(baselines[0].task_rows)
    rows = [[run.task_rows[task_id] for run in baselines] for task_id in task_ids]
    passes = np.array([sum(row.passes("") for row in own) for own in rows])
    sizes = np.array([sum(row.n for row in own) for own in rows])
    return task_ids, Design.of(passes, sizes, gate.detect / 100, gate.alpha, gate.budget)


def can_resume(job: Job, samples: Path, design: str | None) -> bool:
    """Not if the settings or the model have changed, nor after so long that the model may have."""
    try:
        file = job.open(samples)
        if samples.exists():
            file.require_model(model_now(job.settings))
    except InputError:
        return False
    if not samples.exists():
        return True
    hours = _HOURS_TO_FINISH if job.missing(file) else _HOURS_TO_JUDGE
    is_recent = time.time() - samples.stat().st_mtime < 3600 * hours
    return is_recent and file.settings.get("design") == design


def draw(
    entry: Entry,
    job: Job,
    out: Path,
    sandbox: Sandbox | None,
    design: str | None,
    baselines: Sequence[Run],
) -> tuple[bool | None, int] | None:
    """For a sequential night, returns what `Design.run` does. Tasks that are judged in no sandbox
    are only sampled."""
    if sandbox is None:
        run_job(job, out)
        return None
    with LiveJudge(sandbox, job.tasks, entry.options) as judge:
        raise_for({} if entry.options.skip_broken else judge.broken)  # before anything is bought
        if design == SEQUENTIAL_DESIGN:
            task_ids, plan = design_from(baselines, entry.gate)
            usable = {task.problem.task_id for task in job.tasks if task not in judge.broken}
            if odd := sorted(usable.symmetric_difference(task_ids)):
                raise NotComparableError(
                    f"only tonight or the baseline has {some(odd)}. Delete the entry's {BASELINE} "
                    "to draw a new baseline."
                )
            job = replace(job, tasks=[task for task in job.tasks if task not in judge.broken])
        with sampling(job, out, judge.add) as sampler:
            if design:
                sampler.file.settings["design"] = design
            judge.add(sampler.file.rows())

            def passes_of(counts: Counts) -> Counts:
                sizes = dict(zip(task_ids, counts.tolist()))
                sampler.draw(sizes)
                return np.array(judge.passes(sizes))

            if design == SEQUENTIAL_DESIGN:
                return plan.run(passes_of)
            sampler.draw()
            judge.passes({})
    return None


def decided(comparison: Comparison, has_regressed: bool | None, rounds: int) -> Comparison:
    """The comparison with the sequential gate's decision, in place of the fixed test's."""
    lead, *others = comparison.changes
    gate = comparison.gate
    lead = replace(
        lead, alpha=gate.alpha, detectable=gate.detect, is_regression=bool(has_regressed)
    )
    changes = [
        replace(c, alpha=None, detectable=None, is_regression=False, can_fire=False) for c in others
    ]
    changes.insert(0, replace(lead, can_fire=lead.baseline > (gate.detect or 0)))
    return replace(comparison, changes=changes, rounds=rounds, is_unfinished=has_regressed is None)
