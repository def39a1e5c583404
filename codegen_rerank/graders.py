"""Where a ranking meets what was hidden from it: verdicts for code, and references for text."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from .errors import import_extra, unknown
from .execution.verdicts import Verdict
from .metrics import Floats, ranked_curve, reciprocal_rank

TEXT_METRICS = ("bleu", "chrf", "rouge2", "rougeL")
CURVE = "curve"
_CURVE_LENGTH = 100

Statistics = dict[str, Floats]


class Grader(Protocol):
    """One task's hidden part. Statistics can be averaged, over ties and over rounds."""

    qualities: Floats  # of each sample, by the first metric

    def grade(self, scores: Floats | None, places: list[int]) -> Statistics:
        """For scores of the samples at these places. None stands for the oracle."""


class CodeGrader:
    def __init__(self, verdicts: Sequence[Verdict], ks: Sequence[int]) -> None:
        self._ks = ks
        self._passed = {"": np.array([verdict.passed for verdict in verdicts])}
        if verdicts[0].base_passed is not None:
            self._passed["base_"] = np.array([verdict.base_passed for verdict in verdicts])
        self.qualities = self._passed[""].astype(float)

    def grade(self, scores: Floats | None, places: list[int]) -> Statistics:
        statistics = {}
        for suite, everyone in self._passed.items():
            passed = everyone[places]
            curve = ranked_curve(passed.astype(float) if scores is None else scores, passed)
            statistics.update({f"{suite}pass@{k}": curve[k - 1] for k in self._ks})
            if not suite:
                statistics["mrr"] = np.array(reciprocal_rank(curve))
                statistics[CURVE] = curve[:_CURVE_LENGTH]
        return statistics


class TextMetric:
    """BLEU and chrF through sacrebleu, and ROUGE F1 through rouge-score. All from 0 to 100."""

    def __init__(self, name: str) -> None:
        names = {known.lower(): known for known in TEXT_METRICS}
        if name.lower() not in names:
            raise unknown("metric", name, TEXT_METRICS)
        self.name = names[name.lower()]
        self._rouge: Any = None
        if self.name.startswith("rouge"):
            library = import_extra("rouge_score.rouge_scorer", "text")
            self._rouge = library.RougeScorer([self.name], use_stemmer=True)
        else:
            self._sacrebleu = getattr(import_extra("sacrebleu", "text"), self.name.upper())()

    def statistics(self, texts: Sequence[str], references: Sequence[str]) -> Floats:
        """A row for each text. Rows add up over a corpus."""
        if self._rouge:
            scores = (self._rouge.score_multi(references, text)[self.name] for text in texts)
            return np.array([[100 * score.fmeasure, 1] for score in scores])
        # sacrebleu's own significance tests are built on this method and the one below.
        streams = [[reference] * len(texts) for reference in references]
        return np.array(self._sacrebleu._extract_corpus_statistics(texts, streams), float)

    def score(self, total: Floats) -> float:
        if self._rouge:
            return float(total[0] / total[1])
        return float(self._sacrebleu._compute_score_from_stats(total.tolist()).score)

    def task_values(self, rows: Sequence[Floats]) -> list[float]:
        """A value for each task, with the corpus score as their mean: jackknife pseudo-values.

        They let a corpus metric use the same intervals and tests as a mean over tasks.
        """
        total = np.sum(rows, axis=0)
        if len(rows) == 1:
            return [self.score(total)]
        without = np.array([self.score(total - row) for row in rows])
        return list(self.score(total) + (len(rows) - 1) * (without.mean() - without))


class TextGrader:
    """Scores the top pick. The oracle picks each task's best text, judged alone."""

    def __init__(
        self, texts: Sequence[str], references: Sequence[str], metrics: Sequence[TextMetric]
    ) -> None:
        self._rows = {metric.name: metric.statistics(texts, references) for metric in metrics}
        self.alone = {m.name: np.array(list(map(m.score, self._rows[m.name]))) for m in metrics}
        self.qualities = self.alone[metrics[0].name]

    def grade(self, scores: Floats | None, places: list[int]) -> Statistics:
        statistics = {}
        for name, rows in self._rows.items():
            own = self.alone[name][places] if scores is None else scores
            statistics[name] = rows[places][own == own.max()].mean(axis=0)
        return statistics
