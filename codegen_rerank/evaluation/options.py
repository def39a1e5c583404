"""The settings of an evaluation. The command line and the nightly config both fill in this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..execution.settings import check_time_limit
from ..extraction import extraction_named
from ..support.errors import InputError
from ..support.files import StrPath

DEFAULT_ROUNDS = 50


@dataclass(frozen=True, kw_only=True)
class Options:
    rerankers: str | Sequence[str] | None = None  # names, "all" or "none"; None for the defaults
    k: Sequence[int] | None = None  # by default 1, 5, 10 and 100, as far as the samples allow
    extract: str | None = None  # "auto", the default, or "none"
    tests: StrPath | None = None  # model-generated asserts
    plugins: Sequence[StrPath] = ()
    against: str = "random"  # what gains are measured from
    metrics: Sequence[str] = ()  # for text tasks
    split: str | None = None
    since: str | None = None  # only tasks whose contest was on or after this date
    until: str | None = None
    language: str | None = None  # to answer in, for problems that read standard input
    columns: Mapping[str, str] | None = None  # from our names to paths in your own rows
    by: Sequence[str] = ()  # columns to break the score down by
    tasks: Sequence[str | int] = ()  # only these
    skip_unknown: bool = False  # leave out samples for tasks that the benchmark lacks
    skip_broken: bool = False  # leave out tasks whose tests or reference cannot run here
    min_samples: int = 1  # leave out tasks with fewer
    time_limit: float | None = None
    all_tests: bool = False  # go on past a failure, and record each test's result
    subsample: int | Sequence[int] | None = None  # of several sizes, the table is for the largest
    rounds: int | None = None  # for each size; by default they share `DEFAULT_ROUNDS`
    seed: int = 0
    name: str | None = None  # what tables call the run; by default its model, or else its folder

    def __post_init__(self) -> None:
        check_time_limit(self.time_limit)
        extraction_named(self.extract)
        counts = {
            "k": min(self.k or [1]),
            "subsample": min(self.sizes, default=1),
            "rounds": self.rounds,
        }
        for name, count in counts.items():
            if count is not None and count < 1:
                raise InputError(f"{name} must be at least 1")
        if self.rounds and not self.subsample:
            raise InputError("--rounds needs --subsample")
        if self.sizes and min(self.k or [1]) > self.sizes[0]:
            raise InputError(f"some k must be within the least --subsample, {self.sizes[0]}")
        if self.sizes and max(self.k or [1]) > self.sizes[-1]:
            raise InputError(f"k cannot be above --subsample, which is {self.sizes[-1]}")

    @property
    def sizes(self) -> list[int]:
        """The sizes that `subsample` asks for, the smallest first."""
        return (
            [self.subsample]
            if isinstance(self.subsample, int)
            else sorted({*(self.subsample or ())})
        )

    @property
    def reranker_names(self) -> list[str] | None:
        names = self.rerankers.split(",") if isinstance(self.rerankers, str) else self.rerankers
        return None if names is None else [name.strip() for name in names if name.strip()]
