"""What an evaluation will do. Making a plan checks all its input, before any program runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import run_folder
from .benchmarks import Benchmark, load_benchmark
from .candidates import Candidates
from .errors import InputError, some, unknown
from .files import Record, StrPath, read_records
from .graders import TextMetric
from .options import DEFAULT_KS, Options
from .probing.cases import generated_tests
from .rerankers import (
    DEFAULTS,
    ORACLE,
    all_rerankers,
    find_reranker,
    load_plugins,
    required_parameter,
)
from .rerankers.pool import Evidence
from .rerankers.registry import Reranker
from .sample_sets import SampleSet, load_samples
from .samples import Sample
from .scoring import RANDOM, Protocol
from .tasks import Task
from .terminal import log

INHERITED = ("extract", "time_limit", "all_tests", "metrics")  # by a run that is scored again


@dataclass(frozen=True)
class Plan:
    options: Options
    benchmark: Benchmark
    tasks: list[Task]  # those with samples, in the benchmark's order
    sample_set: SampleSet
    candidates: Candidates
    test_rows: list[Record]  # of `--tests`
    rerankers: list[Reranker]  # less `random` and `oracle`, which are always worked out
    shown: list[str]  # the rows of the table
    against: str
    ks: list[int]
    metrics: list[TextMetric]
    protocol: Protocol


def make_plan(
    samples: StrPath | Iterable[Sample],
    named: StrPath | Benchmark | None,
    options: Options,
    workers: int,
) -> Plan:
    plugins = load_plugins(options.plugins)
    benchmark, options = _completed(samples, named, options)
    sample_set = _chosen(load_samples(samples, benchmark, options.skip_unknown), benchmark, options)
    tasks = [task for task_id, task in benchmark.tasks.items() if task_id in sample_set.by_task]
    test_rows = list(read_records(Path(options.tests))) if options.tests else []
    tests = generated_tests(test_rows, benchmark) if options.tests else None
    problems = [task.problem for task in tasks]
    candidates = Candidates(problems, sample_set, str(options.extract), tests, workers)
    sizes = {task_id: len(places) for task_id, places in sample_set.by_task.items()}
    ks = _ks(sizes, options, benchmark.is_text)
    shown = _names(options, candidates, plugins, max(sizes.values()))
    against = _canonical(options.against)
    shown = list(dict.fromkeys([*shown, *([against] if against != RANDOM else [])]))
    rerankers = [find_reranker(name) for name in shown if name not in (RANDOM, ORACLE)]
    for reranker in rerankers:
        candidates.require(reranker)
    rounds = options.rounds or (50 if options.subsample else 1)
    protocol = Protocol(max([100, *ks]), options.subsample, rounds, options.seed)
    metrics = _metrics(benchmark, options)
    return Plan(
        *(options, benchmark, tasks, sample_set, candidates, test_rows),
        *(rerankers, shown, against, ks, metrics, protocol),
    )


def check_options(
    benchmark: Benchmark, options: Options, gated: Sequence[str], n: int | None
) -> None:
    """What can be checked before there are samples, of which there will be n a task."""
    load_plugins(options.plugins)
    benchmark.select(options.tasks)
    metrics = [metric.name for metric in _metrics(benchmark, options)]
    if options.tests and not benchmark.is_text:
        generated_tests(read_records(Path(options.tests)), benchmark)
    ks = (
        options.k or DEFAULT_KS if n is None else _ks({"every task": n}, options, benchmark.is_text)
    )
    named = [*(options.reranker_names or []), options.against]
    for name in named:
        if name.lower() not in ("all", "none", ORACLE):
            needs_tests = Evidence.GENERATED_TESTS in find_reranker(name).needs
            if needs_tests and not options.tests:
                raise InputError(f"the reranker {name!r} needs generated tests: give 'tests'")
    for k in [] if benchmark.is_text else {1, *ks}:
        metrics += [f"pass@{k}", f"base_pass@{k}"] if benchmark.is_plus else [f"pass@{k}"]
    ranked = {name.lower() for name in options.reranker_names or DEFAULTS} - {RANDOM, ORACLE}
    for reranker, _, metric in (name.rpartition(" ") for name in gated):
        if reranker and "all" not in ranked and reranker.lower() not in ranked:
            raise unknown("reranker to gate", reranker, sorted(ranked))
        if metric.lower() not in map(str.lower, metrics):
            raise unknown("metric to gate", metric, metrics)


def _completed(
    samples: object, named: StrPath | Benchmark | None, options: Options
) -> tuple[Benchmark, Options]:
    """Fills in what was not given: from the run, if one is being scored again, or with defaults."""
    if isinstance(samples, str | Path) and run_folder.is_run(Path(samples)):
        run = run_folder.Run(samples)
        stored = {"tests": run.file(run_folder.TESTS)}
        if named is None:
            named, stored = _run_benchmark(run), stored | run.summary["options"]
        inherited: Any = {key: value for key, value in stored.items() if not getattr(options, key)}
        options = replace(options, **inherited)
    if named is None:
        raise InputError("say which benchmark the samples are for, with --benchmark")
    return load_benchmark(named, options.split), replace(options, extract=options.extract or "auto")


def _run_benchmark(run: run_folder.Run) -> Benchmark:
    about = run.summary["benchmark"]
    own = run.file(run_folder.PROBLEMS)
    if own is None:
        return load_benchmark(about["name"], about["split"])
    return replace(load_benchmark(own), name=about["name"])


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


def _ks(sizes: dict[str, int], options: Options, is_text: bool) -> list[int]:
    if is_text and max(options.k or [1]) > 1:
        raise InputError("text tasks score the top pick alone, so leave out -k")
    needed = max([*(options.k or [1]), options.subsample or 1])
    if short := [f"{task_id} ({size})" for task_id, size in sizes.items() if size < needed]:
        what = "--subsample " if needed == options.subsample else "pass@"
        raise InputError(
            f"{what}{needed} needs {needed} samples a task, and there are fewer for {some(short)}. "
            f"Leave such tasks out with --min-samples {needed}."
        )
    most = options.subsample or min(sizes.values())
    return [] if is_text else sorted(set(options.k or (k for k in DEFAULT_KS if k <= most)))


def _names(options: Options, candidates: Candidates, plugins: list[str], n: int) -> list[str]:
    asked = options.reranker_names
    if asked is None:
        own = [r.name for r in all_rerankers() if r.name in plugins and not required_parameter(r)]
        usable = (d for d in DEFAULTS if d == ORACLE or not candidates.lacks(find_reranker(d)))
        return [*usable, *own] if n > 1 else []
    names = []
    for name in asked:
        if name.lower() == "all":
            names += [*_all_usable(candidates), ORACLE]
        elif name.lower() != "none":
            names.append(_canonical(name))
    return names


def _canonical(name: str) -> str:
    return ORACLE if name.lower() == ORACLE else find_reranker(name).name


def _all_usable(candidates: Candidates) -> list[str]:
    usable, unusable = [], []
    for reranker in all_rerankers():
        if reranker.listed and not required_parameter(reranker):
            try:
                candidates.require(reranker)
                usable.append(reranker.name)
            except InputError:
                unusable.append(reranker.name)
    if unusable:
        log.info("Left out, for lack of evidence or an extra: %s", ", ".join(unusable))
    return usable


def _metrics(benchmark: Benchmark, options: Options) -> list[TextMetric]:
    if benchmark.is_text and not options.metrics:
        raise InputError("text tasks need --metric bleu, chrf, rouge2 or rougeL")
    if options.metrics and not benchmark.is_text:
        raise InputError(f"--metric is for tasks with 'references'; {benchmark.name} has tests")
    return [TextMetric(name) for name in dict.fromkeys(options.metrics)]
