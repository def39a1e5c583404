"""What an evaluation will do. Making a plan checks all its input, before any program runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..benchmarks.benchmark import Benchmark, load_benchmark
from ..benchmarks.own_rows import Rows
from ..execution.vetting import Limits
from ..probing.generated import generated_tests
from ..ranking.supply import Supply
from ..rerankers import (
    BEST_OF_N,
    DEFAULTS,
    all_rerankers,
    find_reranker,
    load_plugins,
    required_parameter,
)
from ..rerankers.registry import DEPTH, Reranker
from ..runs.folder import TESTS, Run, benchmark_of, stored_run
from ..runs.records import ORACLE, RANDOM, Draws
from ..samples.evidence import Evidence
from ..samples.sample import Sample
from ..samples.sets import SampleSet, load_samples
from ..support.errors import InputError, some, unknown
from ..support.files import StrPath
from ..support.records import Record, Row, key_of, read_records
from ..support.terminal import log
from ..tasks.grading import DEFAULT_KS, Scheme
from ..tasks.problem import Case
from ..tasks.task import Judged, Task
from .options import DEFAULT_ROUNDS, Options

INHERITED = ("extract", "time_limit", "all_tests", "metrics")  # by a run that is scored again
_REPAIR_ROUNDS = 20


@dataclass(frozen=True)
class Setup:
    """What is settled, and checked, before there are any samples."""

    options: Options
    benchmark: Benchmark
    plugins: list[str]  # the names of the rerankers that `--plugin` brought
    test_rows: list[Record]  # of `--tests`
    generated_tests: dict[str, list[Case]]
    source: Run | None  # the run whose samples are being scored again

    def scheme(self, sizes: Mapping[str, int]) -> Scheme:
        """How tasks with these numbers of samples are scored."""
        options = self.options
        drawn = max(options.sizes, default=0)
        least = drawn or min(sizes.values(), default=max(DEFAULT_KS))
        tests = [task.tests for task in self.benchmark.tasks.values()]
        scheme = self.benchmark.scheme(options.k or (), options.metrics, least, tests)
        needed = max([*(options.k or [1]), drawn])
        if short := [f"{task_id} ({size})" for task_id, size in sizes.items() if size < needed]:
            what = "--subsample " if needed == drawn else "pass@"
            raise InputError(
                f"{what}{needed} needs {needed} samples a task, and there are fewer for "
                f"{some(short)}. Leave such tasks out with --min-samples {needed}."
            )
        return scheme


@dataclass(frozen=True)
class Plan:
    setup: Setup
    tasks: list[Task]  # those with samples, in the benchmark's order
    supply: Supply
    # `random` and `oracle` are always worked out, so they are not listed here.
    rerankers: list[Reranker]
    shown: list[str]  # the rows of the table
    against: str
    scheme: Scheme
    draws: Draws
    sizes: list[int]  # the numbers of samples that the cost table compares, if there is one
    broken: dict[str, str] = field(default_factory=dict)  # tasks that were left out, and why

    def without(self, broken: dict[str, str]) -> Plan:
        tasks = [task for task in self.tasks if task.problem.task_id not in broken]
        sample_set = self.sample_set.only(task.problem.task_id for task in tasks)
        problems = [task.problem for task in tasks]
        supply = replace(self.supply, problems=problems, sample_set=sample_set)
        return replace(self, tasks=tasks, supply=supply, broken=self.broken | broken)

    @property
    def sample_set(self) -> SampleSet:
        return self.supply.sample_set

    def before_repair(self) -> Plan:
        """The same for the samples' first drafts, at sizes up to all of them."""
        supply = replace(self.supply, sample_set=self.sample_set.first_drafts())
        rerankers = [reranker for reranker in self.rerankers if not supply.lacks(reranker)]
        sizes = _ladder(min(map(len, self.sample_set.by_task.values())))
        return replace(self, supply=supply, rerankers=rerankers, sizes=sizes)

    @property
    def size_rounds(self) -> int:
        """How many draws of each size the cost table is a mean of."""
        return self.draws.rounds if self.draws.subsample else _REPAIR_ROUNDS

    @property
    def limits(self) -> Limits:
        return Limits(self.setup.options.time_limit, self.setup.options.all_tests)

    @property
    def judged(self) -> list[Judged]:
        """The tests that need a sandbox."""
        return [task.tests for task in self.tasks if isinstance(task.tests, Judged)]


def set_up(samples: object, named: StrPath | Rows | Benchmark | None, options: Options) -> Setup:
    plugins = load_plugins(options.plugins)
    source = stored_run(samples)
    benchmark, options = _completed(source, named, options)
    benchmark.select(options.tasks)
    columns = dict.fromkeys(name for task in benchmark.tasks.values() for name in task.columns)
    options = replace(options, by=list(map(key_of, options.by)) or benchmark.about.get("by", []))
    if absent := next((name for name in options.by if name not in columns), None):
        raise unknown(f"column of {benchmark.name}", absent, columns)
    test_rows = list(read_records(Path(options.tests))) if options.tests else []
    tests = generated_tests(test_rows, benchmark) if options.tests else {}
    for name in [*(options.reranker_names or []), options.against]:
        is_reranker = name.lower() not in ("all", "none", ORACLE)
        if is_reranker and Evidence.GENERATED_TESTS in find_reranker(name).needs and not tests:
            raise InputError(f"the reranker {name!r} needs generated tests: pass --tests FILE")
    return Setup(options, benchmark, plugins, test_rows, tests, source)


def make_plan(setup: Setup, samples: StrPath | Run | Iterable[Sample]) -> Plan:
    benchmark, options = setup.benchmark, setup.options
    sample_set = _chosen(load_samples(samples, benchmark, options.skip_unknown), benchmark, options)
    tasks = [task for task_id, task in benchmark.tasks.items() if task_id in sample_set.by_task]
    if not options.skip_broken:
        benchmark.refuse_known_broken(sample_set.by_task)
    supply = Supply([task.problem for task in tasks], sample_set, setup.generated_tests)
    sizes = {task_id: len(places) for task_id, places in sample_set.by_task.items()}
    shown = _names(options, supply, setup.plugins, max(sizes.values()))
    against = _canonical(options.against)
    shown = list(dict.fromkeys([*shown, *([against] if against != RANDOM else [])]))
    rerankers = [find_reranker(name) for name in shown if name not in (RANDOM, ORACLE)]
    for reranker in rerankers:
        supply.require(reranker)
    scheme = setup.scheme(sizes)
    rounds = options.rounds or (-(-DEFAULT_ROUNDS // len(options.sizes)) if options.sizes else 1)
    largest = max(options.sizes, default=None)
    draws = Draws(max([DEPTH, *(options.k or ())]), largest, rounds, options.seed)
    broken = benchmark.unread | (setup.source.record.broken if setup.source else {})
    compared = options.sizes if options.sizes[1:] else []
    if sample_set.is_repaired:
        compared = options.sizes or _ladder(min(sizes.values()))
    return Plan(setup, tasks, supply, rerankers, shown, against, scheme, draws, compared, broken)


def _ladder(most: int) -> list[int]:
    return [*(size for size in (1, 2, 3, 5, 10, 20, 50, 100) if size < most), most]


def _completed(
    run: Run | None, named: StrPath | Rows | Benchmark | None, options: Options
) -> tuple[Benchmark, Options]:
    """Fills in what was not given: from the run, if one is being scored again, or with defaults."""
    if run:
        stored: Row = {"tests": run.file(TESTS), "name": run.record.name}
        if named is None:
            named, stored = benchmark_of(run), stored | run.record.options | {"by": run.record.by}
        inherited: Any = {key: value for key, value in stored.items() if not getattr(options, key)}
        options = replace(options, **inherited)
    if named is None:
        raise InputError("say which benchmark the samples are for, with --benchmark")
    benchmark = load_benchmark(
        named,
        options.split,
        since=options.since,
        until=options.until,
        columns=options.columns,
        skip_broken=options.skip_broken,
        language=options.language,
    )
    for reason in benchmark.unread.values():
        if not options.skip_broken:
            raise InputError(f"{reason}\n--skip-broken leaves such rows out.")
        log.warning("Left out: %s", reason[:300])
    return benchmark, replace(options, extract=options.extract or "auto")


def _chosen(sample_set: SampleSet, benchmark: Benchmark, options: Options) -> SampleSet:
    if options.tasks:
        wanted = [task.problem.task_id for task in benchmark.select(options.tasks)]
        if absent := [task_id for task_id in wanted if task_id not in sample_set.by_task]:
            raise InputError(f"there are no samples for {some(absent)}")
        sample_set = sample_set.only(wanted)
    enough = [t for t, places in sample_set.by_task.items() if len(places) >= options.min_samples]
    if not enough:
        raise InputError(
            f"no task has the {options.min_samples} samples that --min-samples asks for"
        )
    return sample_set if len(enough) == len(sample_set.by_task) else sample_set.only(enough)


def _names(options: Options, supply: Supply, plugins: list[str], n: int) -> list[str]:
    asked = options.reranker_names
    if asked is None:
        added = [r.name for r in all_rerankers() if r.name in plugins and not required_parameter(r)]
        # With several sizes, `solve`'s stopping rule is replayed, and that needs its reranker.
        # Repair uses the examples, so it is only fair to let plain sampling use them too.
        compares_costs = options.sizes[1:] or supply.sample_set.is_repaired
        usual = [*DEFAULTS, BEST_OF_N] if compares_costs else DEFAULTS
        usable = (d for d in usual if d == ORACLE or not supply.lacks(find_reranker(d)))
        return [*usable, *added] if n > 1 else []
    names = []
    for name in asked:
        if name.lower() == "all":
            names += [*_all_usable(supply), ORACLE]
        elif name.lower() != "none":
            names.append(_canonical(name))
    return names


def _canonical(name: str) -> str:
    return ORACLE if name.lower() == ORACLE else find_reranker(name).name


def _all_usable(supply: Supply) -> list[str]:
    usable, unusable = [], []
    for reranker in all_rerankers():
        if reranker.listed and not required_parameter(reranker):
            try:
                supply.require(reranker)
                usable.append(reranker.name)
            except InputError:
                unusable.append(reranker.name)
    if unusable:
        log.info("Left out, for lack of evidence or an extra: %s", ", ".join(unusable))
    return usable
