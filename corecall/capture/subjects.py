"""Finds, among all that a user has said, the statements nearest in subject to a new one."""

import threading
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from corecall.capture.findings import wording
from corecall.capture.network import Floats, Network
from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, ENDED, POSSIBLE, Item, Record
from corecall.memory.records.tasks import Task
from corecall.memory.view import View
from corecall.process.priority import give_way

S = TypeVar("S", Item, Task)

# How many of the newest statements a process takes up when it first meets a user, at about 3 ms
# each. Older ones stay as they are: nothing new replaces them.
_TAKEN_UP = {CURRENT: 2000, POSSIBLE: 300}
_LONGEST_CATCH_UP = 2000
_MOST_LOOKED_AT = 60


class Subjects:
    """The subject vectors of one stream's statements. It holds no text, and follows the log.

    Each vector is kept under its statement's id and a hash of its words, so it is computed once.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self._version = 0
        self._lock = threading.RLock()
        self._shelves = {Item.kind: _Shelf(), Task.kind: _Shelf()}

    def nearest(
        self, draft: Draft, model: type[S], subject: Floats, near: float
    ) -> Iterator[tuple[S, float]]:
        """The statements that hold in the draft, nearest first, down to the cosine `near`."""
        with self._lock:
            ids = self._shelves[model.kind].nearest(subject, near)
        for id, cosine in ids:
            held = draft.get(model, id)
            if held and held.parent != ENDED:
                yield held, cosine

    def has_any(self, model: type[S]) -> bool:
        return bool(self._shelves[model.kind].ids)

    def add(self, statement: Item | Task, subject: Floats | None = None) -> None:
        """It may be only drafted: no harm is done if it is never committed."""
        shelf, words = self._shelves[statement.kind], wording(statement)
        with self._lock:
            if not shelf.has(statement.id, hash(words)):
                vector = self._network.subject(words) if subject is None else subject
                shelf.put(statement.id, hash(words), vector)

    def catch_up(self, view: View) -> None:
        """`view` must see every scope."""
        with self._lock:
            if view.version <= self._version:
                return
            if self._version and view.version - self._version <= _LONGEST_CATCH_UP:
                self._follow(view, view.written(after=self._version, limit=_LONGEST_CATCH_UP))
            else:
                self._take_up(view)
            self._version = view.version

    def _follow(self, view: View, written: Sequence[Record]) -> None:
        changed = {record.id for record in written if isinstance(record, Item | Task)}
        changed |= {row.id for row in view.closed(after=self._version) if row.kind in self._shelves}
        for id in sorted(changed):
            held = view.get(Record, id)
            if isinstance(held, Item | Task) and held.parent != ENDED:
                self.add(held)
            else:
                for shelf in self._shelves.values():
                    shelf.drop(id)

    def _take_up(self, view: View) -> None:
        for parent, limit in _TAKEN_UP.items():
            items = view.read(Item, parent=parent, newest_first=True, limit=limit)
            tasks = view.read(Task, parent=parent, newest_first=True, limit=limit)
            for item in items:
                give_way()
                self.add(item)
            for task in tasks:
                self.add(task)


class _Shelf:
    """Vectors in one matrix, which doubles when it is full."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self._places: dict[str, tuple[int, int]] = {}
        self._matrix: Floats = np.empty((0, 0), np.float32)

    def has(self, id: str, digest: int) -> bool:
        return id in self._places and self._places[id][1] == digest

    def put(self, id: str, digest: int, vector: Floats) -> None:
        self.drop(id)
        row = len(self.ids)
        if row == len(self._matrix):
            self._matrix = np.resize(self._matrix, (2 * row + 8, len(vector)))
        self._matrix[row] = vector
        self._places[id] = (row, digest)
        self.ids.append(id)

    def drop(self, id: str) -> None:
        """The last row moves into the gap."""
        if id not in self._places:
            return
        (row, _), last = self._places.pop(id), self.ids.pop()
        if last != id:
            self.ids[row], self._matrix[row] = last, self._matrix[len(self.ids)]
            self._places[last] = (row, self._places[last][1])

    def nearest(self, vector: Floats, near: float) -> list[tuple[str, float]]:
        if not self.ids:
            return []
        cosines = self._matrix[: len(self.ids)] @ vector
        rows = (-cosines).argsort(kind="stable")[:_MOST_LOOKED_AT]
        return [(self.ids[row], float(cosines[row])) for row in rows if cosines[row] >= near]
