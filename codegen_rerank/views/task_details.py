"""One task's candidates, grouped by behaviour, and what each reranker made of them."""

import collections
import json
from collections.abc import Iterable
from dataclasses import dataclass

from ..run_folder import Row, Run


@dataclass(frozen=True)
class Group:
    """Samples that got the same verdict in the same way, and the same outputs on every probe."""

    status: str
    detail: dict[str, str]
    programs: list[tuple[str, list[int]]]  # each distinct one, with its samples' numbers

    @property
    def size(self) -> int:
        return sum(len(numbers) for _, numbers in self.programs)


def samples_by_task(run: Run, only: str | None = None) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = collections.defaultdict(list)
    for row in run.everything():
        if only in (None, row["task_id"]):
            # What a person wants to see: the model's own code, or its reply if that held none.
            code, text, _ = row.pop("code"), row.pop("text"), row.pop("program")
            rows[row["task_id"]].append(row | {"code": code if code.strip() else text})
    return rows


def status_of(row: Row) -> str:
    scores = (f"{metric} {value:.1f}" for metric, value in row.get("metrics", {}).items())
    return str(row.get("status") or ", ".join(scores))


def groups(samples: Iterable[Row]) -> list[Group]:
    """The largest first; or for text, the best."""
    members: dict[str, list[Row]] = {}
    for row in samples:
        detail = {key: text for key, text in row.get("detail", {}).items() if key != "output"}
        key = json.dumps([status_of(row), detail, row.get("behaviour")])
        members.setdefault("" if status_of(row) == "syntax_error" else key, []).append(row)
    found = []
    for rows in sorted(members.values(), key=_standing, reverse=True):
        programs: dict[str, list[int]] = {}
        for row in rows:
            programs.setdefault(row["code"], []).append(row["sample"])
        commonest = sorted(programs.items(), key=lambda item: -len(item[1]))
        found.append(Group(status_of(rows[0]), rows[0].get("detail", {}), commonest))
    return found


def _standing(rows: list[Row]) -> float:
    return float(next(iter(rows[0].get("metrics", {}).values()), len(rows)))


def picks(run: Run, task: Row, samples: list[Row]) -> list[tuple[str, int, str, str]]:
    """For each reranker: its name, its top pick's number and verdict, and why that one."""
    found = []
    for name in samples[0]["scores"]:
        best = max(row["scores"][name] for row in samples)
        top = [row for row in samples if row["scores"][name] == best]
        runner_up = max((s for row in samples if (s := row["scores"][name]) < best), default=None)
        why = [f"score {best:.4g}" + ("" if runner_up is None else f", next {runner_up:.4g}")]
        if name.endswith("-ranked"):
            why = [f"first by {name.removesuffix('-ranked')}"]
        if len(top) > 1:
            passing = "" if run.is_text else f", of which {sum(row['passed'] for row in top)} pass"
            why.append(f"{len(top)} tie{passing}")
        if (
            "inputs" in " ".join(run.summary["rerankers"][name]["evidence"])
            and "behaviour" in top[0]
        ):
            alike = sum(row["behaviour"] == top[0]["behaviour"] for row in samples)
            why.append(f"{alike} of {len(samples)} behave like it")
        leads = sorted(task["reasons"].get(name, {}).items(), key=lambda item: -item[1])
        if ahead := [f"{term} {lead:+.2f}" for term, lead in leads[:3] if lead > 0]:
            why.append(f"above the pool's mean in {', '.join(ahead)}")
        found.append((name, top[0]["sample"], status_of(top[0]), "; ".join(why)))
    return found
