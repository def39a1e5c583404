"""A run's scores for each value of a column, such as each difficulty, and for each n."""

import collections

from ..runs.folder import Run
from ..runs.groups import groups_by
from ..runs.records import RANDOM, SOLVE
from ..support.estimators import Estimate, mean
from .tables import Table, figure, points, with_interval


def sizes_table(run: Run) -> Table:
    """What n is worth. A method that stops early is followed by the samples and tokens it used."""
    lead, by_n = run.lead_metric, collections.defaultdict(list)
    for size in run.record.by_size:
        by_n[size.n].append(size)
    rows, headers = [], []
    for n, sizes in by_n.items():
        tokens = "tokens" if run.record.tokens == "model" else "words"
        cells = {f"{lead.key} at n": str(n), tokens: figure(sizes[0].tokens)}
        for size in sizes:
            cells[size.name] = points(size.value, lead.scale)
            if size.name == SOLVE:
                cells |= {
                    "its samples": f"{size.samples:.1f}",
                    f"its {tokens}": figure(size.tokens),
                }
        headers = list(cells)
        rows.append(list(cells.values()))
    return Table(headers, rows)


def breakdown_table(run: Run, column: str) -> Table:
    """The lead metric with its interval over tasks, and that metric under each reranker."""
    lead = run.lead_metric
    names = [name for name in run.record.rerankers if name != RANDOM]
    rows = []
    for value, tasks in groups_by(run, column).items():
        estimate = Estimate.of([task.value(lead) for task in tasks]).within(0, 100 / lead.scale)
        ranked = (mean([task.value(lead, name) for task in tasks]) for name in names)
        unranked = with_interval(estimate, lead.scale, signed=False)
        rows.append([value, str(len(tasks)), unranked, *(points(x, lead.scale) for x in ranked)])
    return Table([column, "tasks", f"{lead.key} [95%]", *names], rows)
