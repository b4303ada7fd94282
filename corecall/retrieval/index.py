"""One stream's keyword entries and vectors in memory."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corecall.errors import StoreError
from corecall.memory import indexes
from corecall.memory.indexes import StoredVectors
from corecall.memory.records.base import Message
from corecall.memory.reducer import Row
from corecall.memory.view import View
from corecall.retrieval import format_1, index_format
from corecall.retrieval.arrays import Column, Floats, Ints, Mask, Pairs, Vectors, paired
from corecall.retrieval.rules import Rules
from corecall.retrieval.vector_format import Label

NOBODY = -1
PAUSE = 3600 * 10**6
"""So many microseconds between two messages end a sitting."""

_PAGE = 5000
_OPEN = 2**62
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


def origin(epoch: int, rules: Rules, model: int) -> str:
    """Equal for two indexes of a stream only if they hold the same, as far as each has read."""
    return f"{epoch}-{rules.stamp.hex()}-{model:08x}"


class Index:
    """Holds every searchable record that the stream has had, so it serves any version and scope.

    A record is known by its place in log order. `index["at"]` is a column, with one value for
    each record; the `index_format.FIELDS` are columns too.

    It holds only what today's rules and model would make. An entry that is out of date is made
    again from the log, and such a vector is left out.
    """

    def __init__(self, epoch: int, rules: Rules, model: int) -> None:
        self.epoch, self.model, self._rules = epoch, model, rules
        self.origin = origin(epoch, rules, model)
        self.lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self.postings = Pairs()
        """Each term, with the passages that hold it."""
        self.vectors = Vectors()
        self.owners = Column(np.int64)
        """The record of each passage."""
        self.lengths = Column(np.float32)
        """The number of terms in each passage."""
        self.vector_numbers = Column(np.int64)
        """The place in `vectors` of each passage, or NOBODY."""
        self.speakers: set[int] = set()
        self.sittings = 0
        self._columns = {name: Column(kind) for name, kind in _COLUMNS.items()} | {
            name: Column(index_format.HEADER[name]) for name in index_format.FIELDS
        }
        self._codes: dict[str, int] = {}
        self._latest: dict[str, tuple[int, int, int, int]] = {}
        self._said = Pairs()  # Each sitting, with its terms.
        self.read_to = 0
        self.embedded_to = 0
        """The number of the last row of vectors that it has read."""
        self.met_outdated = False
        """Whether the store held something out of date."""

    def __len__(self) -> int:
        return len(self["version"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name].values

    @property
    def nbytes(self) -> int:
        columns = sum(each.nbytes for each in self._all_columns().values())
        objects = 350 * len(self._codes) + 16_000
        return (
            columns + self.postings.nbytes + self._said.nbytes + self.vectors.rows.nbytes + objects
        )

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

    def best_of_sittings(self, values: Floats | Mask) -> Floats:
        """For each sitting, the highest of its records' values, and at least 0."""
        highest = np.zeros(self.sittings, np.float32)
        np.maximum.at(highest, self["sitting"], values.astype(np.float32, copy=False))
        return highest

    def catch_up(self, view: View) -> None:
        """Reads what the view has and the index lacks."""
        self._read_entries(view)
        while page := indexes.vectors(view, after=self.embedded_to, limit=_PAGE):
            # Vectors arrive in any order, so those of a newer record may come before the view's.
            self._read_entries(replace(view, version=max(row.version for row in page)))
            self._add_vectors(view, page)
            self.embedded_to = page[-1].number
            if len(page) < _PAGE:
                break

    def parts(self) -> dict[str, bytes]:
        """All that it holds, for `restore`."""
        counts = [self.read_to, self.embedded_to, self.sittings, self.vectors.width]
        return {name: column.values.tobytes() for name, column in self._all_columns().items()} | {
            "vectors": self.vectors.rows.values.tobytes(),
            "postings": self.postings.tobytes(),
            "said": self._said.tobytes(),
            "rest": json.dumps([counts, list(self.speakers), self._codes, self._latest]).encode(),
        }

    def restore(self, parts: Mapping[str, bytes]) -> None:
        counts, speakers, self._codes, self._latest = json.loads(parts["rest"])
        self.read_to, self.embedded_to, self.sittings, width = counts
        self.speakers.update(speakers)
        self.postings.restore(parts["postings"])
        self._said.restore(parts["said"])
        if width:
            self.vectors.rows.restore(parts["vectors"], width)
        for name, column in self._all_columns().items():
            column.restore(bytearray(parts[name]))

    def _all_columns(self) -> dict[str, Column]:
        return self._columns | {
            "owners": self.owners,
            "lengths": self.lengths,
            "vector_numbers": self.vector_numbers,
            "vector_passages": self.vectors.passages,
            "vector_norms": self.vectors.norms,
        }

    def _places(self, versions: Sequence[int]) -> Ints:
        """The place of each of these records, or NOBODY if it is not searchable."""
        if not len(self):
            return np.full(len(versions), NOBODY)
        places = self["version"].searchsorted(versions).clip(max=len(self) - 1)
        return np.where(self["version"][places] == versions, places, NOBODY)

    def _read_entries(self, view: View) -> None:
        if view.version <= self.read_to:
            return
        if len(self) and (closed := view.closed(after=self.read_to)):
            places = self._places([row.version for row in closed])
            held = places != NOBODY
            self["until"][places[held]] = np.array([row.until for row in closed])[held]
        while self.read_to < view.version:
            page = indexes.entries(view, after=self.read_to, limit=_PAGE)
            doubtful = [each for each in page if not self._rules.trusts(each[1])]
            remade = self._rules.corrections(view, doubtful)
            self.met_outdated |= bool(remade)
            entries = ((row, remade.get(row.version, entry)) for row, entry in page)
            if current := [each for each in entries if self._rules.trusts(each[1])]:
                self._add(current)
            self.read_to = view.version if len(page) < _PAGE else page[-1][0].version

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
        self.vector_numbers.append(np.full(len(lengths), NOBODY))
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
            turn = turn + 1 if abs(row.at - at) < PAUSE else 0
            if turn % _LONGEST_SITTING == 0:
                sitting, self.sittings = self.sittings, self.sittings + 1
            if said:
                self._latest[row.parent] = (place, row.at, sitting, turn)
            yield before, sitting

    def _coded(self, names: Sequence[str]) -> list[int]:
        return [self._codes.setdefault(name, len(self._codes)) for name in names]

    def _add_vectors(self, view: View, page: Sequence[StoredVectors]) -> None:
        passages, data = [], []
        for row, first, label in self._usable(view, page):
            passages += [first + number for number in label.passages]
            data.append(row.data)
        self.met_outdated |= len(data) < len(page)
        if not passages:
            return
        rows = np.frombuffer(b"".join(data), np.int8)
        width = self.vectors.width or len(rows) // len(passages)
        if len(rows) != width * len(passages):
            raise StoreError("The store's vectors do not fit its text. Run `corecall reindex`.")
        self.vector_numbers.values[passages] = len(self.vectors) + np.arange(len(passages))
        self.vectors.add(rows.reshape(-1, width), np.array(passages))

    def _usable(
        self, view: View, page: Sequence[StoredVectors]
    ) -> Iterator[tuple[StoredVectors, int, Label]]:
        """The rows that are still good, each with its record's first passage and its label."""
        old = view.fetch([row.version for row in page if format_1.is_unlabelled(row.label)])
        places = self._places([row.version for row in page])
        held = [row for row, place in zip(page, places.tolist(), strict=True) if place != NOBODY]
        columns = (self[name][places[places != NOBODY]] for name in ("first_passage", "wording"))
        for row, first, wording in zip(held, *(each.tolist() for each in columns), strict=True):
            label = format_1.read_label(row.label, old.get(row.version), self.model)
            if label and label.holds(wording, self.model):
                yield row, first, label
