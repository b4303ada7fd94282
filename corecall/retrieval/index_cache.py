"""Keeps the indexes of recent users in memory."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from cachetools import LRUCache

from corecall.memory.view import View
from corecall.retrieval import snapshots
from corecall.retrieval.index import Index
from corecall.retrieval.rules import Rules

CACHE_BYTES = 128 * 1024 * 1024


class IndexCache:
    """Holds the most recently used indexes within `CACHE_BYTES`, and always the last one."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._lock = threading.Lock()
        self._indexes: LRUCache[int, Index] = LRUCache(CACHE_BYTES, _size)

    @property
    def nbytes(self) -> int:
        return int(self._indexes.currsize)

    @contextmanager
    def open(self, view: View, model: int) -> Iterator[Index]:
        """The stream's index with that model's vectors, caught up, for this thread alone."""
        with self._lock:
            index = self._indexes.get(view.stream)
            if index is None or index.epoch < view.epoch or index.model != model:
                index = self._indexes[view.stream] = Index(view.epoch, self._rules, model)
        with index.lock:
            try:
                if not index.read_to:
                    snapshots.load(index, view)
                index.catch_up(view)
            except BaseException:
                index.clear()  # It may be half updated, and other threads may be waiting for it.
                raise
            with self._lock:
                if self._indexes.get(view.stream) is index:
                    self._indexes[view.stream] = index  # Counts its new size.
            yield index

    def speakers(self, stream: int) -> Collection[int]:
        """Those known so far, without waiting for the index."""
        with self._lock:
            index = self._indexes.get(stream)
        return () if index is None else index.speakers

    def drop(self, stream: int) -> None:
        with self._lock, suppress(KeyError):
            del self._indexes[stream]

    def clear(self) -> None:
        with self._lock:
            self._indexes.clear()


def _size(index: Index) -> int:
    """One that is larger than the whole cache counts as filling it."""
    return min(index.nbytes, CACHE_BYTES)
