"""Generalised self-consistency (GSC) and its hard-negative selector, over any similarity."""

import functools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .pool import Pool, Scores

_COLUMNS_KEPT = 256


@dataclass(frozen=True)
class Similarity:
    """All that is needed of the M×M matrix, which is never built."""

    totals: Scores  # for each i, the sum over j ≠ i of Sim(i, j)
    column: Callable[[int], Scores]  # given j, Sim(i, j) for each i

    def scaled(self, factors: Scores | float) -> "Similarity":
        """Sim(i, j) × factors[i]."""
        return Similarity(self.totals * factors, lambda j: self.column(j) * factors)


@dataclass(frozen=True)
class Orders:
    """A greedy selector's results, one for each tied first pick: (its share, the scores)."""

    outcomes: list[tuple[float, Scores]]


def gsc(similarity: Similarity) -> Scores:
    return similarity.totals / max(len(similarity.totals) - 1, 1)


def settled(scores: Scores) -> Scores:
    """Scores to 12 significant digits, so that those equal in theory tie in practice."""
    mantissas, exponents = np.frexp(scores)
    return np.ldexp(np.round(mantissas * 2.0**40) / 2.0**40, exponents)


def groups_of(keys: Iterable[Hashable]) -> NDArray[np.int64]:
    """A number for each key, from 0, the same for equal keys."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def same_group(groups: NDArray[np.int64]) -> Similarity:
    others = np.bincount(groups)[groups].astype(float) - 1
    return Similarity(others, lambda j: 1.0 * (groups == groups[j]))


def select(pool: Pool, similarity: Similarity, first_by: Scores | None = None) -> Orders:
    """Pick one candidate at a time, counting those already picked as negatives.

    With S picked, i scores Σ over j ∉ S, j ≠ i of Sim(i, j) − Σ over j ∈ S of Sim(i, j).
    """
    scores = settled(gsc(similarity) if first_by is None else first_by)
    tied = np.flatnonzero(scores == scores.max())
    kinds = groups_of(id(pool.candidates[i]) for i in tied.tolist())  # copies are one object
    _, firsts, copies = np.unique(kinds, return_index=True, return_counts=True)
    column = functools.lru_cache(_COLUMNS_KEPT)(similarity.column)
    orders = (_greedy(similarity.totals, column, int(i), pool.depth) for i in tied[firsts])
    return Orders(list(zip(copies / len(tied), orders)))


def _greedy(totals: Scores, column: Callable[[int], Scores], pick: int, depth: int) -> Scores:
    """Minus each candidate's place. A later tie goes to the earliest in the pool's hash order."""
    objective, picks = totals.copy(), [pick]
    slack = 1e-11 * np.abs(totals).max()
    while True:
        objective -= 2 * column(picks[-1])
        objective[picks[-1]] = -np.inf
        if len(picks) >= min(depth, len(totals)):
            break
        picks.append(int(np.argmax(objective >= objective.max() - slack)))
    rest = np.argsort(-objective, kind="stable")[: len(totals) - len(picks)]
    scores = np.empty(len(totals))
    scores[np.concatenate([picks, rest])] = -np.arange(1.0, len(totals) + 1)
    return scores


def by_priority(*keys: NDArray[np.generic]) -> Scores:
    """Scores that order by the first key, then by the second, and so on."""
    table = np.column_stack([settled(key.astype(float)) for key in keys])
    return np.unique(table, axis=0, return_inverse=True)[1].reshape(-1).astype(float)


def turn_in_group(groups: NDArray[np.int64]) -> NDArray[np.int64]:
    """0 for each group's first member, 1 for its second, and so on."""
    order = np.argsort(groups, kind="stable")
    turns = np.empty_like(groups)
    turns[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return turns
