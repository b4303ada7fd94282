"""Changes to one stream that are not committed yet."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeVar

from corecall.memory.records.base import Message, Record
from corecall.memory.view import View

R = TypeVar("R", bound=Record)

SKEW = timedelta(minutes=1)
"""How far the clocks of two machines may differ before one of them is taken to be wrong."""

_EARLIEST = datetime(2025, 1, 1, tzinfo=UTC)  # A clock that reads less has been reset.
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Change(NamedTuple):
    record: Record
    verb: str
    removes: bool


@dataclass
class Draft:
    """Reads see the view with the draft's own changes on top. A commit makes each an event.

    `written_at` is the latest time that any writer's clock has given the stream.
    `deferred` are a batch's messages, which are added to whatever holds when it commits.
    """

    view: View
    written_at: datetime = _LONG_AGO
    clock: datetime = _LONG_AGO
    changes: list[Change] = field(default_factory=list)
    erasures: list[tuple[Record, str]] = field(default_factory=list)
    deferred: list[Message] = field(default_factory=list)
    relied_on: set[str] = field(default_factory=set)
    latest: dict[str, Record | None] = field(default_factory=dict)

    def now(self) -> datetime:
        """Later on every call, so that records keep the order in which they were made.

        It follows `written_at` if that is a little ahead, but one write by a wrong clock must
        not date all that come after it.
        """
        now = datetime.now(UTC)
        if self.written_at <= now + SKEW or now < _EARLIEST:
            self.clock = max(self.clock, self.written_at)
        self.clock = max(now, self.clock + timedelta(microseconds=1))
        return self.clock

    def put(self, record: R, verb: str = "added") -> R:
        """Adds the record, or replaces the one with its id. The verb is for readers of the log."""
        self.changes.append(Change(record, verb, removes=False))
        self.latest[record.id] = record
        return record

    def remove(self, record: Record, verb: str = "removed") -> None:
        """The record stays in the log and in past states."""
        self.changes.append(Change(record, verb, removes=True))
        self.latest[record.id] = None

    def erase(self, record: Record, verb: str = "forgotten") -> None:
        """Destroys every stored version of the record. Erasures apply before other changes."""
        self.erasures.append((record, verb))
        self.latest[record.id] = None

    def absorb(self, other: "Draft") -> None:
        self.changes += other.changes
        self.erasures += other.erasures
        self.latest |= other.latest

    def touches(self, id: str) -> bool:
        return id in self.latest

    def get(self, model: type[R], id: str) -> R | None:
        if isinstance(id, str) and self.touches(id):
            record = self.latest[id]
            return record if isinstance(record, model) else None
        if found := self.view.get(model, id):
            self.relied_on.add(id)
        return found

    def read(self, model: type[R], *, parent: str | None = None) -> list[R]:
        stored = [r for r in self.view.read(model, parent=parent) if r.id not in self.latest]
        drafted = [
            record
            for record in self.latest.values()
            if isinstance(record, model) and parent in (None, record.parent)
        ]
        return sorted(stored + drafted, key=lambda record: record.at)
