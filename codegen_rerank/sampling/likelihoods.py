"""`score`: adds log-probabilities to samples that lack them, and the numbers for coder-reviewer."""

import ast
import contextlib
import json
import math
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..extraction import extract
from ..runs.outputs import JSON_LINES, output
from ..samples.sample import (
    LOGPROB_FLOOR,
    REVIEWER_FIELDS,
    Sample,
    refuse_shared_settings,
    settings_path,
)
from ..samples.sets import load_samples
from ..support import syntax
from ..support.cache import Cache
from ..support.files import StrPath, digest_of, write_json, write_lines
from ..support.locations import cache_folder
from ..support.terminal import log, progress_bar
from ..tasks.benchmarks import Benchmark, load_benchmark
from ..tasks.task import Problem
from .prompts import find_templates
from .replies import Token, aligned
from .sampler import open_backend
from .settings import SamplingSettings

_NAME = "f"  # the function's own name would give the task away
_ASK = "\n\n# Write the docstring for the function above.\n"


def score(
    samples: StrPath,
    benchmark: StrPath | Benchmark,
    settings: SamplingSettings,
    out: StrPath,
    *,
    split: str | None = None,
    reviewer: bool = True,
    overwrite: bool = False,
) -> None:
    """Write a copy of the samples with what the model adds. An interrupted one loses no work."""
    with output(Path(out), JSON_LINES, overwrite):
        refuse_shared_settings(Path(out))
    loaded = load_benchmark(benchmark, split)
    sample_set = load_samples(samples, loaded, keep_rows=True)
    templates = find_templates("completion", list(loaded.tasks.values()))
    scorer, start = _Scorer(settings), time.monotonic()
    rows = [row | sample.to_json() for row, sample in zip(sample_set.rows, sample_set.samples)]
    is_ours = (sample_set.sampling or {}).get("prompt") == "completion"
    with progress_bar("Scoring", len(rows), "samples") as bar:
        for task_id, places in sample_set.by_task.items():
            problem = loaded.tasks[task_id].problem
            is_whole = all("token_logprobs" in rows[i] and "tokens" in rows[i] for i in places)
            bare = [] if is_whole else places  # all of them, so that they can be compared
            continues = problem.form.continues_prompt and not is_ours
            context = problem.prompt if continues else templates[task_id].fill(problem.fields).text
            texts = [sample_set.samples[i].text.removeprefix(context) for i in bare]
            for place, text, tokens in zip(bare, texts, scorer.tokens(context, texts)):
                rows[place] |= aligned(text, tokens)
            for place in places if reviewer and problem.form.is_code else ():
                (tokens,) = scorer.tokens(*_review(problem, sample_set.samples[place]))
                total = math.fsum(max(logprob, LOGPROB_FLOOR) for _, logprob in tokens)
                rows[place] |= dict(zip(REVIEWER_FIELDS, (total, len(tokens))))
            bar.update(len(places))
    seconds = round(time.monotonic() - start, 1)
    about = {"scored_by": settings.model, "scoring_seconds": seconds}
    write_lines(Path(out), rows)
    write_json(settings_path(Path(out)), (sample_set.sampling or {}) | about)
    log.info("Scored %d samples in %g s.", len(rows), seconds)


class _Scorer:
    """Remembers what it has scored, where the model is known by its exact revision."""

    def __init__(self, settings: SamplingSettings) -> None:
        self._backend = open_backend(settings)
        self._salt = [settings.model, self._backend.about]
        is_pinned = bool(self._backend.about.get("revision"))
        self._cache = Cache(cache_folder() / "likelihoods.sqlite" if is_pinned else None)

    def tokens(self, context: str, texts: Sequence[str]) -> list[list[Token]]:
        keys = [digest_of([self._salt, context, text]).encode() for text in texts]
        found = self._cache.get(keys)
        missing = {key: text for key, text in zip(keys, texts) if key not in found}
        scored = self._backend.likelihoods(context, list(missing.values()))
        new = {
            key: json.dumps([(data.hex(), logprob) for data, logprob in tokens]).encode()
            for key, tokens in zip(missing, scored)
        }
        self._cache.put(new)
        found |= new
        return [[(bytes.fromhex(data), p) for data, p in json.loads(found[key])] for key in keys]


def _review(problem: Problem, sample: Sample) -> tuple[str, list[str]]:
    """The function with no comments, docstring or name of its own; and then the task's text."""
    extraction = extract(problem, sample)
    tree: Any = syntax.try_parse(extraction.program)
    code, task = extraction.code, problem.prompt
    if problem.form.continues_prompt:
        original = syntax.function_named(syntax.try_parse(syntax.closed(task)), problem.entry_point)
        task = (original and ast.get_docstring(original, clean=False)) or task
    if tree:
        for node in ast.walk(tree):
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                node.body = [s for s in node.body if not syntax.is_docstring(s)] or [ast.Pass()]
        with contextlib.suppress(RecursionError, ValueError):
            code = ast.unparse(tree)
    function = syntax.function_named(tree, problem.entry_point)
    heading = f'def {_NAME}({ast.unparse(function.args) if function else ""}):\n    """'
    name = re.compile(rf"\b{re.escape(problem.entry_point)}(?=\()")
    return name.sub(_NAME, code) + _ASK + heading, [name.sub(_NAME, task).rstrip()]
