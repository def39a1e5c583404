"""A sample, and its line in our own format."""

import math
import os
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..runs.records import CUT_OFF
from ..support.errors import InputError
from ..support.records import Record
from ..tasks.columns import ID_KEYS, id_of

MAX_SAMPLE_CHARACTERS = 4 << 20
# Servers write -9999, -3.4e38 or -inf for "next to nothing". One of those would swamp any mean.
LOGPROB_FLOOR = -30.0

REVIEWER_FIELDS = ("reviewer_logprob", "reviewer_tokens")  # `score` adds these to a sample.
# Where only some of a reply's tokens are kept, the last two say where they start and how many
# there were in all.
TOKEN_FIELDS = ("tokens", "token_logprobs", "tokens_start", "token_count")
SAW_TESTS = "saw_hidden_tests"  # 1 if its prompt showed them, so that it may quote them
SPENT = "spent_tokens"  # under repair: the prompt and completion tokens of all a sample's drafts

_OWN_KEYS = {
    "task_id",
    "sample",
    "completion",
    "solution",
    "tokens",
    "token_logprobs",
    "finish_reason",
}


@dataclass(frozen=True, slots=True)
class Sample:
    task_id: str
    text: str
    is_solution: bool = False  # a whole program, not a completion of the prompt
    tokens: Sequence[str] | None = None
    logprobs: Sequence[float] | None = None
    finish_reason: str | None = None
    numbers: dict[str, float] = field(default_factory=dict)  # its other numeric keys
    reasoning: str = ""  # what the model wrote before its answer, if that came apart
    history: tuple[Sample, ...] = ()  # the drafts that it was repaired from, the first one first
    feedback: str = ""  # for such a draft, what the model was told about it

    @property
    def is_cut_off(self) -> bool:
        return self.finish_reason in CUT_OFF

    def to_json(self) -> dict[str, Any]:
        row = {
            "task_id": self.task_id,
            "solution" if self.is_solution else "completion": self.text,
            "tokens": None if self.tokens is None else list(self.tokens),
            "token_logprobs": None if self.logprobs is None else list(self.logprobs),
            "finish_reason": self.finish_reason,
            "reasoning": self.reasoning or None,
            "feedback": self.feedback or None,
            "repaired_from": [draft.to_json() for draft in self.history] or None,
        }
        return {key: value for key, value in row.items() if value is not None} | self.numbers


def read_sample(row: Record, default_id: str | None = None) -> Sample:
    # A blank `solution` is a column that was never filled in, so a completion beside it counts.
    is_blank = not str(row.values.get("solution") or "").strip() and "completion" in row
    key = "solution" if "solution" in row and not is_blank else "completion"
    key = "generation" if key not in row.values and "generation" in row else key  # HumanEval-X's
    if key not in row.values:
        raise row.error("no 'completion' or 'solution'")
    text = row.get(key, str)
    if len(text) > MAX_SAMPLE_CHARACTERS:
        raise row.error(f"the sample is over the limit of {MAX_SAMPLE_CHARACTERS:,} characters")
    tokens = (
        row.get("tokens", list[str], default=None)
        if type(row.values.get("tokens")) is list
        else None
    )
    logprobs = _logprobs(row)
    if tokens is not None and logprobs is not None and len(tokens) != len(logprobs):
        raise row.error(f"{len(tokens)} 'tokens' but {len(logprobs)} 'token_logprobs'")
    task_id = default_id if default_id and not any(key in row for key in ID_KEYS[:3]) else None
    task_id = sys.intern(task_id or id_of(row))
    drafts = row.get("repaired_from", list[dict[str, Any]], default=[])
    others = ((k, v) for k, v in row.values.items() if k.lower() not in _OWN_KEYS)
    return Sample(
        task_id,
        text,
        key == "solution",
        None if tokens is None else tuple(map(sys.intern, tokens)),
        logprobs,
        row.get("finish_reason", str, default="").lower() or None,
        {k: v for k, v in others if type(v) in (int, float)},
        _text_under("reasoning", row),
        tuple(_draft(Record(f"{row.where}, a draft", draft), task_id) for draft in drafts),
    )


def _draft(row: Record, task_id: str) -> Sample:
    if "repaired_from" in row:
        raise row.error("it cannot have a 'repaired_from' of its own")
    return replace(read_sample(row, task_id), feedback=_text_under("feedback", row))


def _text_under(key: str, row: Record) -> str:
    return value if isinstance(value := row.values.get(key), str) else ""


def _logprobs(row: Record) -> Sequence[float] | None:
    values = row.get("token_logprobs", list, default=None)
    if values is None:
        return None
    if not set(map(type, values)) <= {int, float} or max(values, default=0) > 0.01:
        raise row.error("'token_logprobs' must be a list of numbers, none above 0")
    if min(values, default=0) < LOGPROB_FLOOR:
        values = [max(value, LOGPROB_FLOOR) for value in values]
    if math.isnan(sum(values)):
        raise row.error("'token_logprobs' holds NaN")
    return array("d", values)


def settings_path(samples: Path) -> Path:
    """The file beside a sample file that says how it was drawn."""
    beside = samples.with_name(samples.name.removesuffix(".gz") + ".settings.json")
    is_elsewhere = samples.is_symlink() and not beside.exists()
    return (
        settings_path(Path(os.path.realpath(samples)))
        if is_elsewhere and samples.exists()
        else beside
    )


def refuse_shared_settings(samples: Path) -> None:
    """A file keeps its settings when it is gzipped, so a new one must not take them over."""
    is_zipped = samples.name.endswith(".gz")
    twin = samples.with_name(samples.name[:-3] if is_zipped else f"{samples.name}.gz")
    if twin.exists():
        raise InputError(
            f"{samples} would share {settings_path(samples).name} with {twin.name}, and so "
            "relabel its samples. Choose another --out."
        )
