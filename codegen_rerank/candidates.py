"""From samples to pools: extracted code with its tokens, and the probes that rerankers ask for."""

import bisect
import itertools
import random
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from .errors import InputError, unknown
from .extraction import Extraction, as_written, extract
from .parallel import map_tasks
from .probing import Budget, Probe, run_probes
from .probing.cases import Case
from .probing.examples import shown_examples
from .probing.inputs import new_inputs
from .rerankers.pool import Candidate, Evidence, Pool
from .rerankers.registry import Reranker
from .sample_sets import SampleSet
from .samples import Sample
from .tasks import Problem
from .terminal import log

if TYPE_CHECKING:
    from .execution.sandbox import Sandbox

EXTRACTORS = {"auto": extract, "none": as_written}
BUDGETS = {
    Evidence.EXAMPLE_INPUTS: Budget(seconds_per_call=0.1, max_slow_calls=1, seconds=1.0),
    Evidence.NEW_INPUTS: Budget(seconds_per_call=0.02, max_slow_calls=3, seconds=1.0),
    Evidence.GENERATED_TESTS: Budget(seconds_per_call=0.02, max_slow_calls=5, seconds=2.0),
}
_BACKGROUND = 1000


class Candidates:
    """Everything public about a run. Pools are made on demand, so memory holds one at a time."""

    def __init__(
        self,
        problems: Sequence[Problem],
        sample_set: SampleSet,
        extraction: str,
        generated_tests: Mapping[str, list[Case]] | None,
        workers: int,
    ) -> None:
        if extraction not in EXTRACTORS:
            raise unknown("extraction", extraction, EXTRACTORS)
        self.problems, self._set, self._tests = problems, sample_set, generated_tests
        self._extractor, self._workers = EXTRACTORS[extraction], workers
        self._probes: dict[Evidence, dict[str, Probe]] = {}

    def samples(self, problem: Problem) -> list[Sample]:
        return [self._set.samples[place] for place in self._set.by_task[problem.task_id]]

    @cached_property
    def extractions(self) -> dict[str, list[Extraction]]:
        def extract_all(problem: Problem) -> list[Extraction]:
            samples = self.samples(problem)
            distinct = {(sample.text, sample.is_solution): sample for sample in samples}
            done = {key: self._extractor(problem, sample) for key, sample in distinct.items()}
            return [done[sample.text, sample.is_solution] for sample in samples]

        results = map_tasks(extract_all, self.problems, "Extracting", self._workers)
        return {problem.task_id: own for problem, own in zip(self.problems, results)}

    def lacks(self, reranker: Reranker) -> str | None:
        """What a reranker needs that is not here, and how to get it."""
        for key in reranker.fields:
            bare = next((s for s in self._set.samples if key not in s.numbers), None)
            if bare:
                advice = "" if Evidence.OUTSIDE in reranker.needs else "; `score` adds it"
                return f"a number under {key!r}, which a sample of {bare.task_id} lacks{advice}"
        return next(filter(None, map(self._lacks, sorted(reranker.needs, key=str))), None)

    @property
    def tokenizer(self) -> str:
        return "words" if self._without_tokens else "model"

    def uses(self, reranker: Reranker) -> list[Evidence]:
        used = reranker.needs | {kind for kind in reranker.wants if not self._lacks(kind)}
        return [kind for kind in Evidence if kind in used]

    def require(self, reranker: Reranker) -> None:
        if missing := self.lacks(reranker):
            raise InputError(f"the reranker {reranker.name!r} needs {missing}")
        if reranker.check:
            reranker.check(self.problems, **reranker.parameters)

    def probes_for(self, rerankers: Iterable[Reranker]) -> list[Evidence]:
        used = {kind for reranker in rerankers for kind in self.uses(reranker)}
        if Evidence.EXAMPLE_OUTPUTS in used:
            used.add(Evidence.EXAMPLE_INPUTS)
        return [kind for kind in BUDGETS if kind in used]

    def probe(self, sandbox: "Sandbox", kinds: Iterable[Evidence]) -> None:
        """Each kind has a process and a budget of its own, so that none can affect another."""
        for kind in kinds:
            jobs = [
                (p.task_id, self._cases(kind, p), [e.program for e in self.extractions[p.task_id]])
                for p in self.problems
            ]
            probes = run_probes(sandbox, jobs, BUDGETS[kind], f"Probing {kind.value}")
            self._probes[kind] = {job[0]: probe for job, probe in zip(jobs, probes)}

    def probe_seconds(self, reranker: Reranker) -> float:
        kinds = self.probes_for([reranker])
        return sum(probe.seconds for kind in kinds for probe in self._probes[kind].values())

    def pool(self, problem: Problem, rerankers: Sequence[Reranker]) -> tuple[Pool, list[int]]:
        """The pool, ordered by content alone, and each member's place in `samples`."""
        keys = sorted({key for reranker in rerankers for key in reranker.fields})
        made: dict[object, Candidate] = {}
        entries = []
        for sample, extraction in zip(self.samples(problem), self.extractions[problem.task_id]):
            candidate = self._candidate(sample, extraction, keys)
            digest, fields = candidate.fingerprint()
            entries.append((digest, fields, made.setdefault((digest, *fields), candidate)))
        order = sorted(range(len(entries)), key=lambda i: entries[i][:2])
        probes = {kind: own[problem.task_id].subset(order) for kind, own in self._probes.items()}
        background = []
        if any(Evidence.MODEL in reranker.needs for reranker in rerankers):
            background = [code for task_id, code in self._background if task_id != problem.task_id]
        return Pool(problem, [entries[i][2] for i in order], probes, background), order

    def _candidate(self, sample: Sample, extraction: Extraction, keys: list[str]) -> Candidate:
        kept = _tokens_within(sample, extraction)
        tokens, logprobs = sample.tokens or (), sample.logprobs or ()
        if kept is not None:
            tokens, logprobs = [tokens[i] for i in kept], logprobs and [logprobs[i] for i in kept]
        return Candidate(
            extraction.code,
            extraction.program,
            None if self._without_tokens else tokens,
            None if self._without_logprobs else logprobs,
            {key: sample.numbers[key] for key in keys},
        )

    def _lacks(self, kind: Evidence) -> str | None:
        if kind in (Evidence.TOKENS, Evidence.LOGPROBS):
            is_tokens = kind is Evidence.TOKENS
            bare = self._without_tokens if is_tokens else self._without_logprobs
            key = "'tokens'" if is_tokens else "log-probabilities ('token_logprobs')"
            return bare and f"{key}, which a sample of {bare} lacks; `score` can add them"
        if kind in (Evidence.MODEL, Evidence.OUTSIDE):
            return None
        if self.problems[0].style == "text":
            return "code to run, which text tasks lack. Use a text reranker, such as ucs"
        if kind is Evidence.GENERATED_TESTS:
            has_tests = self._tests and any(self._tests.get(p.task_id) for p in self.problems)
            return None if has_tests else "generated tests for these tasks: pass --tests FILE"
        if kind is Evidence.NEW_INPUTS or any(map(shown_examples, self.problems)):
            return None
        return "examples in the prompts, and none of these shows one"

    def _cases(self, kind: Evidence, problem: Problem) -> list[Case]:
        if kind is Evidence.GENERATED_TESTS:
            return (self._tests or {}).get(problem.task_id, [])
        examples = shown_examples(problem)
        return new_inputs(problem, examples) if kind is Evidence.NEW_INPUTS else examples

    @cached_property
    def _without_tokens(self) -> str | None:
        return self._first_without("tokens")

    @cached_property
    def _without_logprobs(self) -> str | None:
        return self._first_without("logprobs")

    def _first_without(self, attribute: str) -> str | None:
        """A task with a sample that lacks an attribute. Empty samples need none."""
        bare = [sample for sample in self._set.samples if getattr(sample, attribute) is None]
        needy = bare if len(bare) == len(self._set.samples) else (s for s in bare if s.text.strip())
        task_id = next((sample.task_id for sample in needy), None)
        if task_id and len(bare) < len(self._set.samples):
            log.warning(
                "No reranker will use the samples' %s, as %d lack them, such as one of %s.",
                *(attribute, len(bare), task_id),
            )
        return task_id

    @cached_property
    def _background(self) -> list[tuple[str, str]]:
        codes = sorted({(task, e.code) for task, own in self.extractions.items() for e in own})
        return random.Random(0).sample(codes, min(len(codes), _BACKGROUND))


def _tokens_within(sample: Sample, extraction: Extraction) -> list[int] | None:
    """The tokens that overlap the extracted code, or None if they cannot be lined up with it."""
    if not sample.tokens:
        return None
    joined = "".join(sample.tokens)
    offset = sample.text.find(joined)  # past 0 where a template began the reply
    if offset < 0:
        offset = -joined.find(sample.text)  # tokens may run past either end of the text
        if offset > 0:
            return None
    bounds = list(itertools.accumulate(map(len, sample.tokens), initial=offset))
    kept: set[int] = set()
    for start, end in extraction.spans:
        first = min(bisect.bisect_left(bounds, start), bisect.bisect_right(bounds, start) - 1)
        last = bisect.bisect_left(bounds, end) if end < bounds[-1] else len(sample.tokens)
        kept.update(range(max(first, 0), last) if start < end else ())
    return sorted(kept)
