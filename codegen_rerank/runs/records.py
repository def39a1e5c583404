"""The typed form of a run folder's files. docs/run-folder.md describes each key."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ..languages import style_named
from ..sandbox.protocol.results import Status
from ..support.estimators import Estimate, mean
from ..support.records import Row
from ..tasks.grading import MRR, Metric, pass_metrics
from ..tasks.problem import Problem

# What a sample file's settings count up as it grows.
UNFINISHED = "has_unfinished_repairs"  # in a sample file's settings
SAMPLING_TOTALS = (
    "retries",
    "prompt_tokens",
    "completion_tokens",
    "requests",
    "request_seconds",
    "replies",
)
SOLVE = "solve"  # the name of its stopping rule, where that is replayed beside the rerankers
RANDOM, ORACLE = "random", "oracle"  # the two rankings that every other is measured between


class Figures(Struct, kw_only=True, omit_defaults=True):
    """The scores of one ranking, or of the samples with no ranking."""

    pass_at_k: dict[int, float] = {}
    base_pass_at_k: dict[int, float] = {}
    mrr: float | None = None
    metrics: dict[str, float] = {}
    estimates: dict[str, Estimate]

    @staticmethod
    def fields_of(values: Mapping[Metric, Sequence[float]]) -> Row:
        """The fields of `Figures`, given each metric's value on each task."""
        means = {metric: mean(column) for metric, column in values.items()}
        return {
            "pass_at_k": {m.k: value for m, value in means.items() if m.k and not m.part},
            "base_pass_at_k": {m.k: value for m, value in means.items() if m.part},
            "mrr": means.get(MRR),
            "metrics": {m.key: value for m, value in means.items() if not m.k and m != MRR},
            "estimates": {m.key: Estimate.of(column) for m, column in values.items()},
        }

    @property
    def measured(self) -> list[Metric]:
        """The first of these is the run's lead metric."""
        named = [Metric(name, scale=1.0) for name in self.metrics]
        return named or pass_metrics(self.pass_at_k, bool(self.base_pass_at_k))

    def of(self, metric: Metric) -> Estimate:
        return self.estimates[metric.key]


class RerankerFigures(Figures, kw_only=True):
    description: str
    evidence: list[str]
    version: int
    checksum: str = ""  # of a local model that it used
    is_fitted_here: bool = False  # whether its weights were fitted on this benchmark
    seconds: float
    score_ratio: float | UnsetType | None = UNSET
    curve: list[float] = []
    gain: dict[str, Estimate]
    gap_closed: dict[str, float | None]


class Draws(Struct, frozen=True):
    """With `subsample`, each of `rounds` reranks that many, drawn without replacement."""

    depth: int  # how many of a ranking's first places must be in exact order
    subsample: int | None = None
    rounds: int = 1
    seed: int = 0


class BenchmarkName(Struct, omit_defaults=True):
    name: str
    split: str | None
    tasks: int
    since: str | None = None
    until: str | None = None
    language: str | None = None


class Sizes(Struct):
    least: int
    most: int

    def spelled(self, separator: str = " to ") -> str:
        return separator.join(map(str, sorted({self.least, self.most})))


class SizeRow(Struct):
    """How one reranker, or `solve`'s rule, does with at most n samples a task."""

    name: str
    n: int
    value: float  # of the lead metric
    samples: float  # the mean number that it used
    tokens: float  # the mean number of tokens in those samples together


class RepairFigures(Struct):
    samples: int  # how many were repaired
    before: Estimate  # the first drafts' lead metric, unranked
    afresh: list[SizeRow]  # plain sampling, with as many tokens as each row of `by_size` spent


class Summary(Figures, kw_only=True):
    signature: str
    rerankers: dict[str, RerankerFigures]
    against: str
    failed_rerankers: dict[str, str]
    benchmark: BenchmarkName
    tasks: int
    samples: int
    n: Sizes
    subsample: Draws | None
    empty: int
    cut_off: int
    statuses: dict[str, int]
    missing_modules: dict[str, int]
    close_to_limit: int
    name: str | None = None  # the user's, for tables
    by_size: list[SizeRow] = []
    repair: RepairFigures | None = None
    by: list[str] = []  # the columns that its scores are broken down by
    errata: dict[str, str] = {}  # its tasks that their own benchmark calls unjudgeable, and why
    broken: dict[str, str] = {}  # the tasks that `--skip-broken` left out, and why
    tokens: str
    options: Row  # those that the run keeps when it is scored again
    protocol: Row  # what two runs must share to be compared
    sandbox: Row | None
    sampling: Row | None
    version: str
    finished: str

    @property
    def versions(self) -> dict[str, int | str]:
        """What must be equal for two runs to have used the same reranker."""
        return {
            name: f"{about.version}@{about.checksum}" if about.checksum else about.version
            for name, about in self.rerankers.items()
        }


class Split(Struct, frozen=True):
    """An input on which the two leading groups of samples differ."""

    call: str
    samples: tuple[int, int]  # one of each group
    outputs: tuple[str | None, str | None]  # None where the call fails


class TaskRow(Struct, kw_only=True, omit_defaults=True):
    task_id: str
    prompt: str
    style: str
    language: str = "python"
    entry_point: str
    shown_test: str
    columns: Row = {}
    n: int
    empty: int
    cut_off: int
    characters: int | None = None  # of all its replies, with their reasoning
    passed: int | None = None
    statuses: dict[str, int] = {}
    base_passed: int | None = None
    metrics: dict[str, float]
    rerankers: dict[str, dict[str, float]]
    alone: dict[str, float] = {}  # the mean of its samples' own scores, where they have no verdicts
    reasons: dict[str, dict[str, float]]
    split: Split | None = None

    @property
    def problem(self) -> Problem:
        style = style_named(self.style, self.language)
        return Problem(self.task_id, self.prompt, style, self.entry_point, self.shown_test)

    @property
    def statement(self) -> str:
        """Unlike `problem`, this can be read without the task's language or style."""
        return f"{self.prompt}\n{self.shown_test}"

    @property
    def points(self) -> float:
        """The share of its samples that pass, or else their mean score, from 0 to 100."""
        return next(iter(self.alone.values()), 100 * (self.passed or 0) / self.n)

    def passes(self, part: str) -> int:
        return (self.base_passed if part else self.passed) or 0

    def value(self, metric: Metric, reranker: str | None = None) -> float:
        return (self.rerankers[reranker] if reranker else self.metrics)[metric.key]


# Readers hold one of these and of the next for each sample. They form no cycles, and the garbage
# collector's visits would take a third of a large report's time.
class ResultRow(Struct, kw_only=True, omit_defaults=True, gc=False):
    task_id: str
    sample: int
    passed: bool | None = None
    status: Status | None = None
    base_passed: bool | None = None
    tests: list[bool] | None = None
    close_to_limit: bool = False
    detail: dict[str, str] = {}
    metrics: dict[str, float] = {}
    behaviour: str | None = None
    scores: dict[str, float]  # Sorting by these, highest first, gives each reranker's order.
    scores_before_selection: dict[str, float] = {}  # of the rerankers that have a selector

    @property
    def label(self) -> str:
        """Its verdict, or else its own scores."""
        return self.status or ", ".join(f"{name} {x:.1f}" for name, x in self.metrics.items())


class StoredSample(Struct, gc=False):
    result: ResultRow
    text: str  # the raw reply
    program: str  # what was judged
    code: str  # what was ranked
    reasoning: str = ""
    is_cut_off: bool = False
    is_repaired: bool = False  # If so, its text answers some feedback, and not the prompt.


CUT_OFF = ("length", "max_tokens", "model_length")  # the finish reasons that mean so


def to_json(record: object) -> Any:
    return msgspec.to_builtins(record, str_keys=True)
