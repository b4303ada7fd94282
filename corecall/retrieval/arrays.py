"""The growing arrays that an index is made of."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_BLOCK = 512
_RECENT_PAIRS = 8192


class Column:
    """An array that is cheap to append to. `values` must be read again after each append."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._room: NDArray[Any] = np.empty(0, dtype)
        self.values = self._room

    def append(self, more: NDArray[Any]) -> None:
        if not len(more):
            return
        used = len(self.values)
        size = used + len(more)
        if size > len(self._room):
            self._room = np.empty((size + size // 4 + 16, *more.shape[1:]), self._room.dtype)
            if used:
                self._room[:used] = self.values
        self._room[used:size] = more
        self.values = self._room[:size]

    def restore(self, saved: bytes | bytearray, *width: int) -> None:
        """Takes the bytes without copying them. Only a `bytearray`'s can then be changed."""
        self._room = self.values = np.frombuffer(saved, self._room.dtype).reshape(-1, *width)

    @property
    def nbytes(self) -> int:
        return self._room.nbytes


class Pairs:
    """A set of pairs of 32-bit numbers, such as a term and a passage that holds it.

    A pair is one sorted 64-bit key. New keys wait in a small second array, so that one more
    message does not cost a pass over all the others.
    """

    def __init__(self) -> None:
        self._settled: Ints = np.empty(0, np.int64)
        self._recent: Ints = np.empty(0, np.int64)

    def add(self, keys: Ints) -> None:
        self._recent = _merged(self._recent, np.sort(keys))
        if len(self._recent) > _RECENT_PAIRS:
            self._settled, self._recent = _merged(self._settled, self._recent), keys[:0].copy()

    def has(self, keys: Ints) -> Mask:
        found = np.zeros(len(keys), np.bool_)
        for held in filter(len, (self._settled, self._recent)):
            found |= held.take(held.searchsorted(keys), mode="clip") == keys
        return found

    def seconds(self, first: int) -> Ints:
        """What `first` is paired with, in ascending order."""
        bounds = np.array([first << 32, first << 32 | 0xFFFFFFFF])
        parts = (keys[slice(*keys.searchsorted(bounds))] for keys in (self._settled, self._recent))
        seconds: Ints = np.concatenate(list(parts)) & 0xFFFFFFFF
        return seconds

    def tobytes(self) -> bytes:
        return _merged(self._settled, self._recent).tobytes()

    def restore(self, saved: bytes) -> None:
        self._settled = np.frombuffer(saved, np.int64)

    @property
    def nbytes(self) -> int:
        return self._settled.nbytes + self._recent.nbytes


def paired(firsts: NDArray[Any], seconds: NDArray[Any]) -> Ints:
    keys: Ints = firsts.astype(np.int64) << 32 | seconds
    return keys


class Vectors:
    """8-bit vectors, each with the passage that it stands for, in the order they were made."""

    def __init__(self) -> None:
        self.rows = Column(np.int8)
        self.passages = Column(np.int64)
        self.norms = Column(np.float32)

    def __len__(self) -> int:
        return len(self.passages.values)

    @property
    def width(self) -> int:
        """The size of each vector, or 0 while there is none."""
        return self.rows.values.size // max(len(self), 1)

    def add(self, rows: NDArray[np.int8], passages: Ints) -> None:
        wide = rows.astype(np.float32)
        self.norms.append(np.sqrt(np.einsum("ij,ij->i", wide, wide)).clip(min=1))
        self.rows.append(rows)
        self.passages.append(passages)

    def cosines(self, query: NDArray[np.int8], among: Ints | slice = slice(None)) -> Floats:
        """The products are whole numbers, so no rounding depends on a row's place or the CPU."""
        rows, wide = self.rows.values[among], query.astype(np.float32)
        products = np.empty(len(rows), np.float32)
        # Widening a block at a time keeps it in the CPU's cache: faster than storing floats.
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            np.dot(rows[block].astype(np.float32), wide, out=products[block])
        products /= self.norms.values[among] * max(float(np.sqrt(wide @ wide)), 1)
        return products


def best(scores: NDArray[Any], count: int) -> Ints:
    """The places of the highest scores, highest first. Of equals, the later; never -inf."""
    places = np.flatnonzero(scores > -np.inf)[::-1]
    if 0 < count < len(places):
        kept = scores[places]
        places = places[kept >= np.partition(kept, -count)[-count]]
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def ranks_in_groups(groups: NDArray[Any], keys: NDArray[Any]) -> Ints:
    """For each place, how many of its group come before it in the order of `keys`."""
    order = np.lexsort((keys, groups))
    ascending = groups[order]
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - ascending.searchsorted(ascending)
    return ranks


def _merged(first: Ints, second: Ints) -> Ints:
    # A stable sort finds the two sorted runs, and merges them in one pass.
    keys = np.concatenate([first, second])
    keys.sort(kind="stable")
    return keys
