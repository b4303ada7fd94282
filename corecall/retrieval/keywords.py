"""BM25 over one stream, for each passage, for each turn with its neighbours, and for each sitting.

Its statistics come from the records in sight alone, so no other user or scope can move a score.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from corecall.retrieval.arrays import Floats, Ints, Mask
from corecall.retrieval.index import NOBODY, Index

_MOST_TERMS = 32
_SATURATION = 1.2


@dataclass(frozen=True)
class Keywords:
    passages: Floats
    records: Floats
    """The score of each record's best passage."""
    nearby: Floats
    """The rarity of the terms in each record, with part credit for those in its neighbours."""
    sittings: Floats
    found: float
    """The summed rarity of the question's terms that occur at all: the most that `nearby` gets."""
    asked: float
    """The same for all of its terms."""


def score(
    index: Index, visible: Mask, terms: Mapping[int, float], *, alone: bool = False
) -> Keywords:
    """For records that stand `alone`, `nearby` and `sittings` are left at 0."""
    owners, lengths, sitting = index.owners.values, index.lengths.values, index["sitting"]
    count = int(np.count_nonzero(visible))
    sizes = np.bincount(sitting, index["terms"] * visible, index.sittings)
    in_sight = max(int(np.count_nonzero(sizes)), 1)
    usual_passage = max(sizes.sum() / max((index["passages"] * visible).sum(), 1), 1)
    damping = _SATURATION * (0.25 + 0.75 * sizes / max(sizes.sum() / in_sight, 1))

    passages = np.zeros(len(owners), np.float32)
    nearby = np.zeros(len(index) + 1, np.float32)  # The last place absorbs NOBODY.
    sittings = np.zeros(index.sittings, np.float32)
    found = 0.0
    hits = _rarest(index, visible, terms)
    for term, held in hits:
        holders = _distinct(owners[held])
        rarity = terms[term] * _rarity(len(holders), count)
        found += rarity
        passages[held] += rarity * _saturated(
            1, _SATURATION * (0.6 + 0.4 * lengths[held] / usual_passage)
        )
        if alone:
            continue
        places, shares = _with_neighbours(index, holders)
        nearby[places] += rarity * shares
        times = np.bincount(sitting[holders], minlength=index.sittings)
        rarity = terms[term] * _rarity(int(np.count_nonzero(times)), in_sight)
        sittings += rarity * _saturated(times, damping)
    absent = min(len(terms), _MOST_TERMS) - len(hits)
    records = np.zeros(len(index), np.float32)
    scored = np.flatnonzero(passages > 0)
    np.maximum.at(records, owners[scored], passages[scored])
    return Keywords(
        passages, records, nearby[:-1], sittings, found, found + absent * _rarity(1, max(count, 1))
    )


def _rarest(index: Index, visible: Mask, terms: Mapping[int, float]) -> list[tuple[int, Ints]]:
    """The terms that occur, each with its passages. A long question keeps only its rarest."""
    hits = []
    for term in terms:
        held = index.postings.seconds(term)
        if len(held := held[visible[index.owners.values[held]]]):
            hits.append((term, held))
    return sorted(hits, key=lambda hit: len(hit[1]))[:_MOST_TERMS]


def _with_neighbours(index: Index, holders: Ints) -> tuple[Ints, Floats]:
    """An answer often leaves its subject to the turn before, and sometimes to the one after."""
    after, before = index["after"][holders], index["before"][holders]
    two_after, two_before = index["after"][after], index["before"][before]
    two_after[after == NOBODY] = two_before[before == NOBODY] = NOBODY
    # Smallest share first: of a place that is assigned twice, NumPy keeps the last.
    places = np.concatenate([two_before, two_after, before, after, holders])
    return places, np.array([0.4, 0.6, 0.6, 0.8, 1.0], np.float32).repeat(len(holders))


def _distinct(ascending: Ints) -> Ints:
    first = np.ones(len(ascending), np.bool_)
    first[1:] = ascending[1:] != ascending[:-1]
    return ascending[first]


def _rarity(holders: int, count: int) -> float:
    return math.log(1 + (count - holders + 0.5) / (holders + 0.5))


def _saturated(times: Ints | int, damping: Floats) -> Floats:
    return np.asarray(times * (_SATURATION + 1) / (times + damping), np.float32)
