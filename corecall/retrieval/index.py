"""One stream's entries and vectors in memory, and the cache that holds the recent ones."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corecall.errors import StoreError
from corecall.memory.records.base import Message
from corecall.memory.reducer import Row
from corecall.memory.view import View
from corecall.retrieval import index_format
from corecall.retrieval.arrays import Column, Floats, Ints, Mask, Pairs, Vectors, paired

CACHE_BYTES = 128 * 1024 * 1024
NOBODY = -1

_PAGE = 5000
_OPEN = 2**62
_PAUSE = 3600 * 10**6
_LONGEST_SITTING = 64
_COLUMNS = {
    "version": np.int64,
    "until": np.int64,
    "at": np.int64,
    "kind": np.int32,
    "parent": np.int32,
    "scope": np.int32,
    "before": np.int64,  # the previous message of the session, or NOBODY
    "after": np.int64,
    "sitting": np.int64,  # a run of a session's messages with no long pause, of bounded length
    "first_passage": np.int64,
    "passages": np.int32,
    "terms": np.int32,
    "echoes": np.int32,  # how many of its terms had been said earlier in the sitting
}


class Index:
    """Holds every searchable record that the stream has had, so it serves any version and scope.

    A record is known by its place in log order. `index["at"]` is a column, with one value for
    each record; the `index_format.FIELDS` are columns too.
    """

    def __init__(self, epoch: int) -> None:
        self.epoch = epoch
        self.lock = threading.Lock()
        self.postings = Pairs()
        """Each term, with the passages that hold it."""
        self.vectors = Vectors()
        self.owners = Column(np.int64)
        """The record of each passage."""
        self.lengths = Column(np.float32)
        """The number of terms in each passage."""
        self.speakers: set[int] = set()
        self.sittings = 0
        self._columns = {name: Column(kind) for name, kind in _COLUMNS.items()} | {
            name: Column(index_format.HEADER[name]) for name in index_format.FIELDS
        }
        self._codes: dict[str, int] = {}
        self._latest: dict[str, tuple[int, int, int, int]] = {}
        self._said = Pairs()  # Each sitting, with its terms.
        self._read_to = 0
        self._embedded_to = 0

    def __len__(self) -> int:
        return len(self["version"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name].values

    @property
    def nbytes(self) -> int:
        columns = sum(each.nbytes for each in (self.owners, self.lengths, *self._columns.values()))
        objects = 350 * len(self._codes) + 16_000
        return columns + self.postings.nbytes + self._said.nbytes + self.vectors.nbytes + objects

    def among(self, column: str, names: Sequence[str]) -> Mask:
        """Which records have one of these kinds, parents or scopes."""
        wanted = np.zeros(len(self._codes), np.bool_)
        wanted[[self._codes[name] for name in names if name in self._codes]] = True
        return wanted.take(self[column])

    def visible(self, view: View) -> Mask:
        holds = (self["version"] <= view.version) & (self["until"] > view.version)
        if view.labels:
            holds &= np.isin(self["version"], view.labelled())
        return holds if view.scopes is None else holds & self.among("scope", view.scopes)

    def best_of_sittings(self, values: Floats) -> Floats:
        """For each sitting, the highest of its records' values, and at least 0."""
        highest = np.zeros(self.sittings, np.float32)
        np.maximum.at(highest, self["sitting"], values.astype(np.float32, copy=False))
        return highest

    def catch_up(self, view: View) -> None:
        """Reads what the view has and the index lacks."""
        if view.version > self._read_to:
            for row in view.closed(after=self._read_to) if len(self) else ():
                self["until"][self["version"] == row.version] = row.until
            while page := view.terms(after=self._read_to, limit=_PAGE):
                self._add(page)
                self._read_to = page[-1][0].version
                if len(page) < _PAGE:
                    break
            self._read_to = view.version
        while len(self) and self._embedded_to < self["version"][-1]:
            if not (vectors := view.vectors(after=self._embedded_to, limit=_PAGE)):
                break
            self._add_vectors(vectors)
            self._embedded_to = vectors[-1][0]

    def _add(self, page: Sequence[tuple[Row, bytes]]) -> None:
        rows, written = zip(*page, strict=True)
        new = index_format.read(written)
        first, first_passage = len(self), len(self.owners.values)
        passages = np.bincount(new.owners)
        lengths = np.bincount(new.passages, minlength=len(new.owners))
        version, _, kind, parent, scope, at, until = zip(*rows, strict=True)
        before, sitting = np.array(list(self._thread(rows, first))).T
        columns = {name: new.headers[name] for name in index_format.FIELDS} | {
            "version": version,
            "until": [closed or _OPEN for closed in until],
            "at": at,
            "kind": self._coded(kind),
            "parent": self._coded(parent),
            "scope": self._coded(scope),
            "before": before,
            "after": [NOBODY] * len(rows),
            "sitting": sitting,
            "first_passage": first_passage + passages.cumsum() - passages,
            "passages": passages,
            "terms": np.bincount(new.owners, lengths),
            "echoes": self._echoes(new, sitting),
        }
        for name, values in columns.items():
            self._columns[name].append(np.asarray(values))
        linked = first + np.flatnonzero(before != NOBODY)
        previous = self["before"][linked]
        self["after"][previous] = linked
        # An edited message repeats the one that it replaces, and is now the only one to say it.
        self["echoes"][linked] *= self["until"][previous] > self["version"][linked]
        self.owners.append(first + new.owners)
        self.lengths.append(lengths)
        self.postings.add(paired(new.terms, first_passage + new.passages))
        self.speakers.update(new.headers["speaker"].tolist())

    def _echoes(self, new: index_format.Entries, sitting: Ints) -> Floats:
        records = new.owners[new.passages]
        keys = paired(sitting[records], new.terms)
        distinct, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        known = self._said.has(distinct)
        self._said.add(distinct[~known])
        echoed = known[which] | (records != records[firsts][which])
        return np.asarray(np.bincount(records, echoed, len(sitting)), np.float32)

    def _thread(self, rows: Sequence[Row], first: int) -> Iterator[tuple[int, int]]:
        """Each row's previous message and sitting. What is not a message stands alone."""
        for place, row in enumerate(rows, first):
            said = row.kind == Message.kind
            latest = self._latest.get(row.parent) if said else None
            before, at, sitting, turn = latest or (NOBODY, row.at, 0, -1)
            turn = turn + 1 if abs(row.at - at) < _PAUSE else 0
            if turn % _LONGEST_SITTING == 0:
                sitting, self.sittings = self.sittings, self.sittings + 1
            if said:
                self._latest[row.parent] = (place, row.at, sitting, turn)
            yield before, sitting

    def _coded(self, names: Sequence[str]) -> list[int]:
        return [self._codes.setdefault(name, len(self._codes)) for name in names]

    def _add_vectors(self, page: Sequence[tuple[int, bytes]]) -> None:
        places = self["version"].searchsorted([version for version, _ in page])
        firsts, counts = (self[name][places].tolist() for name in ("first_passage", "passages"))
        passages: Ints = np.array(
            [
                first + passage
                for first, count in zip(firsts, counts, strict=True)
                for passage in index_format.embedded(count)
            ]
        )
        rows = np.frombuffer(b"".join(data for _, data in page), np.int8)
        width = self.vectors.width or len(rows) // len(passages)
        if len(rows) != width * len(passages):
            raise StoreError("The store's vectors do not fit its text. Run `corecall reindex`.")
        self.vectors.add(rows.reshape(-1, width), passages)


class Cache:
    """Keeps the most recently used indexes within `CACHE_BYTES`, and always the last one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._indexes: OrderedDict[int, tuple[Index, int]] = OrderedDict()
        self.nbytes = 0

    @contextmanager
    def open(self, view: View) -> Iterator[Index]:
        """The stream's index, caught up with the view, for this thread alone."""
        with self._lock:
            held = self._indexes.get(view.stream)
            if held is None or held[0].epoch < view.epoch:
                held = self._keep(view.stream, Index(view.epoch))
        index = held[0]
        with index.lock:
            try:
                index.catch_up(view)
            except BaseException:
                self.drop(view.stream)  # It may be half updated.
                raise
            with self._lock:
                if self._indexes.get(view.stream, (None,))[0] is index:
                    self._keep(view.stream, index)
            yield index

    def speakers(self, stream: int) -> Collection[int]:
        """Those known so far, without waiting for the index."""
        held = self._indexes.get(stream)
        return held[0].speakers if held else ()

    def drop(self, stream: int) -> None:
        with self._lock:
            self.nbytes -= self._indexes.pop(stream, (None, 0))[1]

    def clear(self) -> None:
        with self._lock:
            self._indexes.clear()
            self.nbytes = 0

    def _keep(self, stream: int, index: Index) -> tuple[Index, int]:
        self.nbytes -= self._indexes.pop(stream, (None, 0))[1]
        held = self._indexes[stream] = (index, index.nbytes)
        self.nbytes += held[1]
        while self.nbytes > CACHE_BYTES and len(self._indexes) > 1:
            self.nbytes -= self._indexes.popitem(last=False)[1][1]
        return held
