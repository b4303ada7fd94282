"""Finds a session's summaries and messages by place, without reading their text.

A summary's id is its session, level, end and start in fixed-width hex. The index of ids
is thus also an index by place, and a look-up costs the same in a session of any length.
"""

from dataclasses import dataclass
from typing import NamedTuple

from corecall.memory.records.base import Item, Message
from corecall.memory.records.summaries import END, START, Place, Summary
from corecall.memory.view import View

_ALL = 2**31
_BETWEEN = " AND (r.at, r.version) > (?, ?) AND (r.at, r.version) <= (?, ?)"


class Span(NamedTuple):
    """What a stored summary covers, and the version at which to fetch it."""

    level: int
    start: Place
    end: Place
    version: int


def just_before(place: Place) -> Place:
    return (place[0], place[1] - 1) if place[1] else (place[0] - 1, 2**47)


@dataclass(frozen=True)
class Outline:
    """One session, by its `parent` id. Each range is after its `start` and up to its `end`."""

    view: View
    parent: str

    def summary_id(self, level: int, start: Place, end: Place) -> str:
        return self._key(level, end) + _hex(start)

    def spans(
        self,
        level: int,
        start: Place = START,
        end: Place = END,
        *,
        limit: int = _ALL,
        newest_first: bool = False,
    ) -> list[Span]:
        """The summaries of a level that end in the range, in order."""
        where, parameters = self.view.holds()
        rows = self.view.database.query(
            f"SELECT r.id, r.version FROM {self.view.table('id')} {where} "
            f"AND r.id > ? AND r.id < ? ORDER BY r.id {'DESC' if newest_first else ''} LIMIT ?",
            [*parameters, self._key(level, start) + "g", self._key(level, end) + "g", limit],
        )
        return [Span(level, _place(id[-28:]), _place(id[-56:-28]), version) for id, version in rows]

    def reaching(self, level: int, place: Place) -> Span | None:
        """The summary of a level that covers the place or, failing that, the next one."""
        return next(iter(self.spans(level, just_before(place), limit=1)), None)

    def overlapping(self, first: Place, last: Place) -> list[int]:
        """The versions of the summaries, replaced ones too, that cover any of a closed range."""
        rows = self.view.database.query(
            f"SELECT r.version FROM {self.view.table('parent')} "
            "WHERE r.stream = ? AND r.kind = ? AND r.parent = ? AND r.version <= ? "
            "AND substr(r.id, length(r.id) - 55, 28) >= ? AND substr(r.id, length(r.id) - 27) < ?",
            [
                self.view.stream,
                Summary.kind,
                self.parent,
                self.view.version,
                *map(_hex, (first, last)),
            ],
        )
        return [version for (version,) in rows]

    def places(
        self, start: Place, end: Place, *, limit: int = _ALL, newest_first: bool = False
    ) -> list[Place]:
        """Those of the messages that hold."""
        where, parameters = self.view.holds(Message, self.parent)
        order = "r.at DESC, r.version DESC" if newest_first else "r.at, r.version"
        rows = self.view.database.query(
            f"SELECT r.at, r.version FROM {self.view.table('parent')} {where}{_BETWEEN} "
            f"ORDER BY {order} LIMIT ?",
            [*parameters, *start, *end, limit],
        )
        return [(at, version) for at, version in rows]

    def divide(self, start: Place, end: Place, parts: int) -> tuple[list[Place], int]:
        """Where each of some equal parts of the range starts, and the messages in one part.

        This alone passes over the whole range, but only in an index.
        """
        query = self.view.database.query
        [(size,)] = query(f"SELECT COUNT(*) {self._messages()}", self._range(start, end))
        starts, step = [start], max(size // parts, 1)
        for _ in range(parts - 1):
            rows = query(
                f"SELECT r.at, r.version {self._messages()} "
                "ORDER BY r.at, r.version LIMIT 1 OFFSET ?",
                [*self._range(starts[-1], end), step - 1],
            )
            starts += [(at, version) for at, version in rows]
        return starts, step

    def changes(self, end: Place, *, after: int) -> set[str]:
        """The kinds that changed after a version, among core items and the session up to `end`."""
        view = self.view
        # Filtered here: with more conditions, SQLite scans the session instead of the new rows.
        rows = view.database.query(
            "SELECT kind, parent, at, version FROM records "
            "WHERE stream = ? AND version > ? AND version <= ?",
            (view.stream, after, view.version),
        )
        rows += [(row.kind, row.parent, row.at, row.version) for row in view.closed(after=after)]
        return {
            kind
            for kind, parent, at, version in rows
            if kind == Item.kind or (parent == self.parent and (at, version) <= end)
        }

    def _key(self, level: int, end: Place) -> str:
        return f"{self.parent}{level:02x}{_hex(end)}"

    def _messages(self) -> str:
        """Retracted ones too."""
        return (
            f"FROM {self.view.table('parent')} "
            f"WHERE r.stream = ? AND r.kind = ? AND r.parent = ? AND r.version <= ?{_BETWEEN}"
        )

    def _range(self, start: Place, end: Place) -> list[object]:
        return [self.view.stream, Message.kind, self.parent, self.view.version, *start, *end]


def _hex(place: Place) -> str:
    return f"{place[0] + 2**63:016x}{place[1]:012x}"


def _place(digits: str) -> Place:
    return (int(digits[:16], 16) - 2**63, int(digits[16:], 16))
