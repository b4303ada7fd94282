"""How close each passage and record is to the question's vector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corecall.retrieval.arrays import Floats, Ints, Mask
from corecall.retrieval.index import NOBODY, Index

UNKNOWN = -2.0
"""Stands for the cosine of something with no vector, or that an approximate search passed over."""

_SAMPLE = 1024
# A short history says little about what is usual, so it is pooled with these.
_PRIOR_COUNT, _PRIOR_MEAN, _PRIOR_SPREAD = 20, 0.08, 0.09


@dataclass(frozen=True)
class Probe:
    """The question's vector. `baseline` is the cosine that its model gives to unrelated texts."""

    vector: NDArray[np.int8]
    baseline: float
    model: str
    """The embedder's name."""


@dataclass(frozen=True)
class Meaning:
    passages: Floats
    cosines: Floats
    """That of each record's best passage."""
    known: Mask
    closeness: Floats
    """The cosine on a scale that suits any model: about 0 if unrelated, and 1 if the same."""
    standing: Floats
    """Standard deviations above what is usual in this stream, or 0 where unknown."""


def score(index: Index, visible: Mask, probe: Probe | None, among: Ints | None = None) -> Meaning:
    """Compares every vector, or only those numbered in `among` and those of a sample."""
    passages = np.full(len(index.owners.values), UNKNOWN, np.float32)
    cosines = np.full(len(index), UNKNOWN, np.float32)
    sample = np.flatnonzero(visible)
    sample = sample[:: len(sample) // _SAMPLE + 1]
    if probe is not None and len(index.vectors):
        rows = slice(None) if among is None else np.union1d(among, vectors_of(index, sample))
        compared = index.vectors.passages.values[rows]
        passages[compared] = found = index.vectors.cosines(probe.vector, rows)
        np.maximum.at(cosines, index.owners.values[compared], found)
    known = visible & (cosines > UNKNOWN)
    baseline = probe.baseline if probe else 0.0
    closeness = (cosines - baseline) / (1 - baseline) * known
    mean, spread = _usual(closeness[sample[known[sample]]])
    return Meaning(passages, cosines, known, closeness, (closeness - mean) / spread * known)


def vectors_of(index: Index, records: Ints) -> Ints:
    """The numbers of these records' vectors."""
    first, counts = index["first_passage"][records], index["passages"][records]
    passages = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
    numbers: Ints = index.vector_numbers.values[passages]
    return numbers.compress(numbers != NOBODY)


def _usual(values: Floats) -> tuple[float, float]:
    count = len(values) + _PRIOR_COUNT
    mean = (float(values.sum()) + _PRIOR_COUNT * _PRIOR_MEAN) / count
    squares = float(np.square(values - mean).sum()) + _PRIOR_COUNT * _PRIOR_SPREAD**2
    return mean, (squares / count) ** 0.5
