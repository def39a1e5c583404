"""Tasks that are not code, such as translations: a text is scored against references."""

import functools
import types
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.errors import InputError, import_extra, unknown
from ..support.estimators import Floats
from ..support.records import Record
from .grading import Grader, Metric, Scheme, Statistics
from .problem import Language, Problem, Style, as_written
from .task import Kind, Task, spelled
from .template import Template
from .tokenizers import ENGLISH, Tokenizers, tokenizers_for
from .verdicts import Verdict

_METRICS = ("bleu", "chrf", "rouge2", "rougeL")


class _Prose(Language):
    is_code = False
    extract = staticmethod(as_written)


class Text(Style):
    name = "text"

    def prompts(self, problem: Problem) -> dict[str, Template]:
        return {"chat": Template(user="{prompt}"), "completion": Template("{prompt}")}


TEXT = Text(_Prose("prose", "prose"))


class _Overlap(Scheme):
    hidden = "hidden references"

    def __init__(
        self, ks: Sequence[int], names: Sequence[str], n: int, tests: Sequence[Any]
    ) -> None:
        if max(ks, default=1) > 1:
            raise InputError("text tasks score the top pick alone, so leave out -k")
        if not names:
            raise InputError("text tasks need --metric bleu, chrf, rouge2 or rougeL")
        self._scorers = {Metric(s.name, scale=1.0): s for s in map(_Scorer, names)}
        self.metrics = list(self._scorers)
        self._tokenizers = dict(zip(tests, tokenizers_for([" ".join(t.texts) for t in tests])))
        bleu, rouge = ("+".join(sorted(set(used))) for used in zip(*self._tokenizers.values()))
        self.protocol = {"tokenizers": f"bleu-{bleu},rouge-{rouge}"}

    def grader(self, tests: Any, texts: Sequence[str], verdicts: Sequence[Verdict]) -> Grader:
        # Against a blank reference no text is too short, so BLEU would lose its brevity penalty.
        references = [text for text in tests.texts if text.strip()]
        return _TextGrader(texts, references, self._tokenizers[tests], self._scorers)

    def task_values(self, metric: Metric, statistics: Sequence[Floats]) -> list[float]:
        """Jackknife pseudo-values, which give a corpus score the intervals and tests of a mean."""
        score, total = self._scorers[metric].score, np.sum(statistics, axis=0)
        if len(statistics) == 1:
            return [score(total)]
        without = np.array([score(total - row) for row in statistics])
        return list(map(float, score(total) + (len(without) - 1) * (without.mean() - without)))


@dataclass(frozen=True)
class References(Kind):
    texts: tuple[str, ...]

    marks = ("references",)
    scheme = _Overlap

    @classmethod
    def read(cls, row: Record, task_id: str) -> Task:
        given = row.get("references", str | list[str])
        texts = (given,) if isinstance(given, str) else tuple(given)
        if not any(text.strip() for text in texts):
            raise row.error(f"{task_id} has no references. Give it one, or remove the task.")
        return Task(Problem(task_id, row.get("prompt", str, default=""), TEXT), cls(texts))

    def canonical(self) -> str:
        return spelled("References", self, "texts")


class _Scorer:
    """BLEU and chrF through sacrebleu, and ROUGE F1 through rouge-score. All from 0 to 100."""

    def __init__(self, name: str) -> None:
        names = {known.lower(): known for known in _METRICS}
        if name.lower() not in names:
            raise unknown("metric", name, _METRICS)
        self.name = names[name.lower()]
        self._is_rouge = self.name.startswith("rouge")
        self._library = functools.cache(self._library_for)
        self._library(ENGLISH)  # A missing extra is reported now, before any work.

    def statistics(
        self, texts: Sequence[str], references: Sequence[str], tokenizers: Tokenizers
    ) -> Floats:
        """A row for each text. Rows add up over a corpus."""
        library = self._library(tokenizers)
        if self._is_rouge:
            scores = (library.score_multi(references, text)[self.name] for text in texts)
            return np.array([[100 * score.fmeasure, 1] for score in scores])
        # sacrebleu's own significance tests are built on this method and the one in `score`.
        streams = [[reference] * len(texts) for reference in references]
        return np.array(library._extract_corpus_statistics(texts, streams), float)

    def score(self, total: Floats) -> float:
        if self._is_rouge:
            return float(total[0] / total[1])
        return float(self._library(ENGLISH)._compute_score_from_stats(total.tolist()).score)

    def _library_for(self, tokenizers: Tokenizers) -> Any:
        sacrebleu = import_extra("sacrebleu", "text")
        if not self._is_rouge:
            return (
                sacrebleu.BLEU(tokenize=tokenizers.bleu)
                if self.name == "bleu"
                else sacrebleu.CHRF()
            )
        rouge = functools.partial(
            import_extra("rouge_score.rouge_scorer", "text").RougeScorer, [self.name]
        )
        if tokenizers is ENGLISH:
            return rouge(use_stemmer=True)
        split = sacrebleu.BLEU(tokenize=tokenizers.rouge).tokenizer

        def tokenize(text: str) -> list[str]:
            """As rouge-score does for English, this ignores letter case and punctuation."""
            tokens = split(unicodedata.normalize("NFC", text).casefold()).split()
            return [token for token in tokens if unicodedata.category(token[0])[0] in "LMN"]

        return rouge(tokenizer=types.SimpleNamespace(tokenize=tokenize))


class _TextGrader(Grader):
    """Scores the top pick. The oracle picks each task's best text, judged alone."""

    def __init__(
        self,
        texts: Sequence[str],
        references: Sequence[str],
        tokenizers: Tokenizers,
        scorers: Mapping[Metric, _Scorer],
    ) -> None:
        self._rows = {
            m: scorer.statistics(texts, references, tokenizers) for m, scorer in scorers.items()
        }
        self.alone = {
            m.key: np.array(list(map(scorers[m].score, rows))) for m, rows in self._rows.items()
        }
        self.qualities = next(iter(self.alone.values()))

    def grade(self, scores: Floats | None, places: list[int]) -> Statistics:
        statistics = {}
        for metric, rows in self._rows.items():
            keys = self.alone[metric.key][places] if scores is None else scores
            statistics[metric] = rows[places][keys == keys.max()].mean(axis=0)
        return statistics
