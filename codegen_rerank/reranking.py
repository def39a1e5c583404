"""The best of n, with nothing judged: for any texts, or for code with its public problems."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .benchmarks import Benchmark, load_benchmark
from .candidates import Candidates
from .errors import InputError
from .execution.settings import SandboxSettings, usable_cores
from .files import StrPath, read_records
from .probing.cases import generated_tests
from .rerankers import ORACLE, find_reranker, load_plugins
from .sample_sets import SampleSet, load_samples
from .samples import Sample
from .tasks import Problem


@dataclass(frozen=True, slots=True)
class Pick:
    index: int  # among the texts or samples that were given
    score: float
    sample: Sample

    @property
    def text(self) -> str:
        return self.sample.text


def rerank(
    texts: Iterable[str | Sample],
    method: str = "fused-text",
    *,
    top: int | None = None,
    prompt: str = "",
) -> list[Pick]:
    """One problem's candidates, best first. Pass `Sample`s to give log-probabilities."""
    if isinstance(texts, str):
        raise InputError("rerank takes a list of texts, not one text")
    samples = [Sample("0", t) if isinstance(t, str) else replace(t, task_id="0") for t in texts]
    if not samples:
        return []
    sample_set = SampleSet(samples)
    candidates = Candidates([Problem("0", prompt, "text")], sample_set, "none", None, 1)
    return _picks(candidates, sample_set, method, top, None)["0"]


def rerank_samples(
    samples: StrPath | Iterable[Sample],
    method: str = "fused-text",
    *,
    top: int | None = None,
    benchmark: StrPath | Benchmark | None = None,
    split: str | None = None,
    extract: str | None = None,
    tests: StrPath | None = None,
    plugins: Sequence[StrPath] = (),
    sandbox: SandboxSettings | None = None,
) -> dict[str, list[Pick]]:
    """Each task's samples, best first. With a benchmark, code is extracted and can be probed."""
    load_plugins(plugins)
    if tests and not benchmark:
        raise InputError("--tests needs --benchmark")
    loaded = load_benchmark(benchmark, split) if benchmark else None
    sample_set = load_samples(samples, loaded)
    problems = [
        loaded.tasks[task_id].problem if loaded else Problem(task_id, "", "text")
        for task_id in sample_set.by_task
    ]
    cases = generated_tests(read_records(Path(tests)), loaded) if tests and loaded else None
    candidates = Candidates(problems, sample_set, extract or "auto", cases, usable_cores())
    return _picks(candidates, sample_set, method, top, sandbox) if problems else {}


def _picks(
    candidates: Candidates,
    sample_set: SampleSet,
    method: str,
    top: int | None,
    sandbox: SandboxSettings | None,
) -> dict[str, list[Pick]]:
    if method.lower() == ORACLE:
        raise InputError("the oracle needs verdicts, so only `evaluate` has it")
    if top is not None and top < 1:
        raise InputError("top must be at least 1")
    reranker = find_reranker(method)
    candidates.require(reranker)
    if kinds := candidates.probes_for([reranker]):
        from .execution.sandbox import Sandbox

        with Sandbox(sandbox) as running:
            candidates.probe(running, kinds)
    picks = {}
    for problem in candidates.problems:
        pool, order = candidates.pool(problem, [reranker])
        scores = reranker.rank(replace(pool, depth=top or pool.depth)).scores
        places = sample_set.by_task[problem.task_id]
        best = np.argsort(-scores, kind="stable")[:top].tolist()
        found = zip((places[order[i]] for i in best), scores[best].tolist())
        picks[problem.task_id] = [Pick(i, score, sample_set.samples[i]) for i, score in found]
    return picks
