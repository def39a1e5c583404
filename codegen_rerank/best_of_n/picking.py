"""The best of n, with nothing judged: for any texts, or for code with its public problems."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..benchmarks.benchmark import Benchmark, load_benchmark
from ..benchmarks.own_rows import Rows
from ..execution.sandbox import Sandbox
from ..execution.settings import SandboxSettings
from ..extraction import extraction_named
from ..languages.guessing import guess_problem, program_to_show, under_one_name
from ..languages.python.guessing import UNKNOWN_SIGNATURE
from ..probing.generated import generated_tests
from ..ranking.attempts import Attempts
from ..ranking.ranker import Ranker
from ..ranking.supply import Supply
from ..rerankers import find_reranker, load_plugins
from ..rerankers.groups import example_passes, split_of
from ..rerankers.pool import Pool, Scores
from ..rerankers.registry import DEPTH, Reranker, RerankerError
from ..runs.folder import benchmark_of, stored_run
from ..runs.records import ORACLE, Split
from ..runs.ties import best_first
from ..samples.evidence import Evidence
from ..samples.sample import Sample
from ..samples.sets import SampleSet, load_samples
from ..support.errors import InputError
from ..support.files import StrPath
from ..support.records import read_records
from ..support.terminal import log
from ..tasks.problem import Problem
from .libraries import lack_in


@dataclass(frozen=True, slots=True)
class Pick:
    index: int  # among the texts or samples that were given
    score: float
    sample: Sample
    code: str = ""  # the program in it, if the task is one of code
    confidence: float | None = None  # the chance that it passes, if it could be checked
    split: Split | None = None  # for the first pick, where its closest rival differs from it
    examples: int | None = None  # how many of the prompt's examples the method checked it on
    note: str = ""  # any library that the sandbox lacked, and how to supply it

    @property
    def text(self) -> str:
        return self.sample.text


def rerank(
    texts: Iterable[str | Sample],
    method: str = "fused-text",
    *,
    top: int | None = None,
    prompt: str = "",
    sandbox: SandboxSettings | Sandbox | None = None,
) -> list[Pick]:
    """One problem's candidates, best first. Pass `Sample`s to give log-probabilities."""
    if isinstance(texts, str):
        raise InputError("rerank takes a list of texts, not one text")
    samples = [Sample("0", t) if isinstance(t, str) else replace(t, task_id="0") for t in texts]
    if not samples:
        return []
    return _pick_by_guess(_reranker(method, top), SampleSet(samples), prompt, top, sandbox)["0"]


def rerank_samples(
    samples: StrPath | Iterable[Sample] | SampleSet,
    method: str = "fused-text",
    *,
    top: int | None = None,
    benchmark: StrPath | Rows | Benchmark | None = None,
    split: str | None = None,
    extract: str | None = None,
    tests: StrPath | None = None,
    plugins: Sequence[StrPath] = (),
    sandbox: SandboxSettings | Sandbox | None = None,
) -> dict[str, list[Pick]]:
    """Each task's samples, best first. With no benchmark, each task is guessed from its samples."""
    load_plugins(plugins)
    if tests and not benchmark:
        raise InputError("--tests needs --benchmark")
    loaded = load_benchmark(benchmark, split) if benchmark else None
    sample_set, loaded = (
        (samples, loaded) if isinstance(samples, SampleSet) else read(samples, loaded)
    )
    reranker, how = _reranker(method, top), extraction_named(extract)
    if loaded is None or not sample_set.samples:
        return _pick_by_guess(reranker, sample_set, "", top, sandbox, how)
    problems = [loaded.tasks[task_id].problem for task_id in sample_set.by_task]
    cases = generated_tests(read_records(Path(tests)), loaded) if tests else {}
    ranker = Ranker(Supply(problems, sample_set, cases), [reranker], how)
    ranker.supply.require(reranker)
    return picks_of(ranker, ranker.probe(ranker.extract(), sandbox), top)


def read(
    samples: StrPath | Iterable[Sample], benchmark: Benchmark | None, keep_rows: bool = False
) -> tuple[SampleSet, Benchmark | None]:
    """The samples and their benchmark. A run folder has one of its own."""
    run = stored_run(samples)
    benchmark = benchmark or (benchmark_of(run) if run else None)
    return load_samples(run or samples, benchmark, keep_rows=keep_rows), benchmark


def _reranker(method: str, top: int | None) -> Reranker:
    if method.lower() == ORACLE:
        raise InputError("the oracle needs verdicts, so only `evaluate` has it")
    if top is not None and top < 1:
        raise InputError("top must be at least 1")
    return find_reranker(method)


def _pick_by_guess(
    reranker: Reranker,
    given: SampleSet,
    prompt: str,
    top: int | None,
    sandbox: SandboxSettings | Sandbox | None,
    how: str = "auto",
) -> dict[str, list[Pick]]:
    picks: dict[str, list[Pick]] = {}
    for ranker in guessing_rankers(reranker, given, prompt, how):
        picks |= picks_of(ranker, ranker.probe(ranker.extract(), sandbox), top, given)
    return {task_id: picks[task_id] for task_id in given.by_task}


def guessing_rankers(
    reranker: Reranker, given: SampleSet, prompt: str, how: str = "auto"
) -> Iterator[Ranker]:
    """With no benchmark: a ranker for the tasks that look like code to run, like bodies that cannot
    run without their signature, and like prose. Their samples use one name for the function."""
    texts = {task_id: [sample.text for sample in given.of(task_id)] for task_id in given.by_task}
    problems = {
        task_id: guess_problem(task_id, given.prompts.get(task_id, prompt), texts[task_id])
        for task_id in texts
    }
    renamed = SampleSet(
        [
            replace(
                sample,
                text=under_one_name(problems[sample.task_id], sample.text, sample.is_solution),
            )
            for sample in given.samples
        ]
    )
    groups: dict[tuple[bool, bool], list[Problem]] = {}
    for problem in problems.values():
        is_code = problem.language.is_code
        groups.setdefault((is_code, is_code and problem.prompt != UNKNOWN_SIGNATURE), []).append(
            problem
        )
    for (_, can_run), group in groups.items():
        can_serve = can_run or not reranker.without_code
        chosen = reranker if can_serve else find_reranker(reranker.without_code)
        supply = Supply(group, renamed)
        supply.require(chosen)
        yield Ranker(supply, [chosen], how)


class _Scored(NamedTuple):
    """What a reranker makes of each of one task's samples."""

    keys: Scores  # the sort keys, of which the highest comes first
    scores: Scores
    confidences: Scores | None
    examples: int | None
    note: str
    is_first: NDArray[
        np.bool_
    ]  # whether each comes first, as its score counts our failure against it


def picks_of(
    ranker: Ranker, tasks: list[Attempts], top: int | None, given: SampleSet | None = None
) -> dict[str, list[Pick]]:
    """If the problems were guessed, `given` are the samples before any function was renamed."""

    def scored(number: int, reranker: Reranker, pool: Pool) -> _Scored:
        ranking, by_sample = reranker.rank(pool, top or DEPTH), tasks[number].by_sample
        lack, can_tell = lack_in(pool), reranker.confidence
        chances = can_tell(pool) if can_tell and not lack.is_untried.any() else None
        sees_answers = Evidence.EXAMPLE_OUTPUTS in reranker.needs | reranker.wants
        return _Scored(
            by_sample(ranking.keys),
            by_sample(ranking.scores),
            None if chances is None else by_sample(chances),
            example_passes(pool).shape[1] if sees_answers else None,
            lack.note,
            by_sample(lack.is_untried & lack.leads),
        )

    (outcomes,) = ranker.rank(tasks, scored).values()
    if isinstance(outcomes, RerankerError):
        raise outcomes
    samples = given or ranker.supply.sample_set
    return {
        task.problem.task_id: list(_picks(task, outcome, samples, top, is_guessed=bool(given)))
        for task, outcome in zip(tasks, outcomes)
    }


def _picks(
    task: Attempts, scored: _Scored, given: SampleSet, top: int | None, is_guessed: bool
) -> Iterator[Pick]:
    places, is_code = given.by_task[task.problem.task_id], task.problem.language.is_code
    best = best_first(scored.keys.tolist(), task.programs)
    if is_guessed and is_code:  # Replies with no code must not win by agreeing with each other.
        best.sort(key=lambda number: not task.extractions[number].has_code)
    best.sort(key=lambda number: not scored.is_first[number])
    split = None if scored.is_first.any() else split_of(task.probes, best, places)
    if scored.note:
        log.warning(
            "%s",
            scored.note
            if task.problem.task_id == "0"
            else f"{task.problem.task_id}: {scored.note}",
        )
    for number in best[:top]:
        sample, extraction = given.samples[places[number]], task.extractions[number]
        code = extraction.program if is_code and extraction.has_code else ""
        if is_guessed and is_code:
            code = program_to_show(task.problem, sample.text, sample.is_solution)
        yield Pick(
            places[number],
            float(scored.scores[number]),
            sample,
            code,
            None if scored.confidences is None else float(scored.confidences[number]),
            split if number == best[0] else None,
            scored.examples,
            scored.note,
        )
