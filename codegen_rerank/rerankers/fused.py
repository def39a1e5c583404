"""Our rerankers: weighted sums of a few signals. `scripts/studies/tune_fused.py` fits the weights.

Every kind of agreement is a vote in which a candidate counts for as much as it is trusted, so that
a crowd of broken programs cannot outvote a few sound ones. All are linear in tokens and outputs.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..probing.probes import ExtraProbes, Probe
from ..samples.evidence import Evidence
from ..support.words import words
from .confidence import chances, signs_of
from .execution import srank
from .groups import example_passes, is_checked
from .later_picks import FITTED_ON, after_failures
from .pool import Pool, Scores, Signals
from .registry import reranker
from .selectors import OrderFrom
from .vectors import Vectors, ngram_vectors, output_vectors, tree_vectors
from .weights import LATER_PICKS, RANKING

_EXAMPLES = {Evidence.EXAMPLE_INPUTS, Evidence.EXAMPLE_OUTPUTS}
_BUILDS = 20.0  # It is not fitted. A program that does not build cannot pass, so it goes last.
_LEAST_TRUST = 0.05  # A reply that fails an example has less than this share of a passing one's.


def selector_of(name: str) -> Callable[..., OrderFrom]:
    def selector(pool: Pool, scores: Scores, depth: int, /, **parameters: object) -> OrderFrom:
        signals = signals_of(name, pool) | {"score": scores}
        return after_failures(pool, signals, LATER_PICKS[name], depth)

    return selector


@reranker("fused-text", version=4, selector=selector_of("fused-text"), fitted_on=FITTED_ON)
def fused_text(pool: Pool) -> Signals:
    """Agreement between syntax trees and between words, and signs of a broken program."""
    return _weighted("fused-text", pool)


@reranker(
    "fused-tests",
    needs={Evidence.GENERATED_TESTS},
    version=3,
    selector=selector_of("fused-tests"),
    fitted_on=("humaneval",),
)
def fused_tests(pool: Pool) -> Signals:
    """SRank's score, and agreement between the trees of programs that pass generated tests."""
    return _weighted("fused-tests", pool)


def _confidence(pool: Pool) -> Scores | None:
    """It has been calibrated only on Python."""
    if pool.problem.language.toolchain or not is_checked(pool).any():
        return None
    return chances(signs_of(pool, signals_of("fused", pool)))


@reranker(
    "fused",
    needs={Evidence.NEW_INPUTS},
    wants=_EXAMPLES,
    version=5,
    selector=selector_of("fused"),
    fitted_on=FITTED_ON,
    confidence=_confidence,
    without_code="fused-text",
)
def fused(pool: Pool) -> Signals:
    """The prompt's examples, agreement on new inputs among the programs that pass them, the
    replies' own examples, and agreement between syntax trees."""
    return _weighted("fused", pool)


def text_score(pool: Pool) -> Scores:
    return np.asarray(sum(fused_text(pool).values()))


def _from_text(pool: Pool) -> Signals:
    trust = _trust(pool)
    wording = ngram_vectors([words(candidate.code) for candidate in pool.candidates]).normalised()
    return _reading(pool, trust) | {"wording": _vote(wording, trust)}


def _from_tests(pool: Pool) -> Signals:
    probe = pool.generated_tests
    trust = _trust(pool) * np.exp(3 * _of_best(_share(probe.passes))) * (0.1 + 0.9 * _varies(probe))
    return _reading(pool, trust) | {"generated tests": _of_best(srank(pool))}


def _from_probes(pool: Pool) -> Signals:
    passes, probe = example_passes(pool), pool.new_inputs
    passes_all = passes.all(axis=1)
    # In Python, a program that does not load is told from its text, and by the examples.
    builds = np.array(probe.loaded) | (not pool.problem.language.toolchain)
    trust = _trust(pool) * np.exp(3 * passes_all + 2 * _share(passes)) * (0.1 + 0.9 * builds)
    signals = _reading(pool, trust) | {
        "all examples": np.asarray(passes_all, float),
        "most examples": _share(passes),
        "agreement": _agreement(probe.ids, trust),
        "varies": _varies(probe),
        "variety": np.array([len(set(row)) for row in probe.outputs]) / max(len(probe.cases), 1),
    }
    if pool.problem.language.toolchain:
        signals |= {"builds": 1.0 * builds, "sound": signals["sound"] * builds}
    if probe.extras:
        signals["edge cases"] = _agreement(probe.extras.edges.ids, trust)
        signals["replies' examples"] = _claims_met(probe.extras, trust)
    return signals


_SIGNALS = {"fused-text": _from_text, "fused-tests": _from_tests, "fused": _from_probes}


def signals_of(name: str, pool: Pool) -> Signals:
    return pool.once(_SIGNALS[name])


def _weighted(name: str, pool: Pool) -> Signals:
    signals = signals_of(name, pool)
    weights = RANKING[name] | {"builds": _BUILDS}
    return {key: weight * signals[key] for key, weight in weights.items() if key in signals}


def _reading(pool: Pool, trust: Scores) -> Signals:
    anatomies = pool.anatomies
    common, rare = pool.once(tree_vectors)
    return {
        "sound": np.array([not anatomy.is_broken for anatomy in anatomies], float),
        "structure": _vote(common, trust),
        "rare structure": _vote(rare, trust),
        "length": np.log1p([len(anatomy.tokens) for anatomy in anatomies]),
    }


def _agreement(ids: NDArray[np.int64], trust: Scores) -> Scores:
    return _vote(output_vectors(ids), trust) / max(int(ids.shape[1]), 1)


def _claims_met(extras: ExtraProbes, trust: Scores) -> Scores:
    """Only what this pool's own replies claim counts, and more if several trusted ones do."""
    backing = np.zeros(len(extras.claims.cases))
    for claims, weight in zip(extras.authors, trust / trust.max()):
        backing[list(claims)] += weight if weight >= _LEAST_TRUST else 0
    weights = np.sqrt(
        backing[np.array([text is not None for text in extras.claims.expected or ()], bool)]
    )
    return np.asarray(extras.claims.passes @ weights / max(weights.sum(), 1), float)


def _trust(pool: Pool) -> Scores:
    return np.array(
        [0.1 if anatomy.is_broken or anatomy.ignores_argument else 1 for anatomy in pool.anatomies],
        float,
    )


def _vote(vectors: Vectors, trust: Scores) -> Scores:
    """Each candidate's mean dot product with the others, weighted by the trust in each."""
    weighted = trust[vectors.rows] * vectors.values
    others = np.bincount(vectors.columns, weighted, vectors.width)[vectors.columns] - weighted
    return vectors.row_sums(vectors.values * others) / (trust.sum() - trust).clip(1e-9)


def _varies(probe: Probe) -> Scores:
    """Whether a program's output depends on its input at all."""
    return np.asarray((probe.ids != probe.ids[:, :1]).any(axis=1), float)


def _share(table: NDArray[np.bool_]) -> Scores:
    return np.asarray(table.sum(axis=1) / max(table.shape[1], 1), float)


def _of_best(values: Scores) -> Scores:
    return values / (values.max() or 1)
