"""How many samples a sequential gate's baseline and nights take."""

import sys
from collections.abc import Sequence

import numpy as np

from ..runs.folder import Run
from ..runs.gate import Gate
from ..runs.sequential import Design, baseline_size
from ..support.errors import InputError


def baseline_n(gate: Gate, tasks: int) -> int:
    assert gate.detect
    if min(gate.budget or tasks, gate.baseline_budget or tasks) < tasks:
        raise InputError(f"a budget must be at least {tasks}, as every task is tried every night")
    budget = gate.baseline_budget or 10 * (gate.budget or sys.maxsize)
    return min(baseline_size(tasks, gate.detect / 100, gate.alpha), budget // tasks)


def design_from(
    baselines: Sequence[Run], detect: float, alpha: float, budget: int | None
) -> tuple[list[str], Design]:
    """The baseline's tasks, and the design, whose arrays are in their order."""
    task_ids = list(baselines[0].task_rows)
    rows = [[run.task_rows[task_id] for run in baselines] for task_id in task_ids]
    passes = np.array([sum(row.passes("") for row in pooled) for pooled in rows])
    sizes = np.array([sum(row.n for row in pooled) for pooled in rows])
    return task_ids, Design.of(passes, sizes, detect / 100, alpha, budget)
