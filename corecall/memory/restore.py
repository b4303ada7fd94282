"""Appends events that another store wrote."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from corecall.memory import log
from corecall.memory.records.base import Message, Tombstone
from corecall.memory.records.events import Event
from corecall.memory.records.summaries import Summary
from corecall.memory.reducer import Row
from corecall.memory.store import Store
from corecall.memory.view import View

ALREADY_STORED = "already stored"
FORGOTTEN = "forgotten here"


class Restore:
    """Copies one stream's log into another, in order and a batch at a time.

    Into an empty stream, or one that holds the start of the same log, the copy is exact. Into
    any other it merges: nothing there is erased, brought back, or replaced by an older value.
    `positions` say how far each background job had read the source. The caller starts the
    background work afterwards, so that none of it comes between two batches.
    """

    def __init__(self, store: Store, stream: str, positions: Mapping[str, int]) -> None:
        self._store = store
        self._stream = stream
        # Indexes are not in the log, so they are made again.
        self._positions = {job: at for job, at in positions.items() if job not in log.INDEX_JOBS}
        self._unmatched: set[str] = set()
        self._read = 0
        self._exact = True

    def add(self, events: Sequence[Event]) -> tuple[list[Event], Counter[str]]:
        """Stores what is new in one transaction. Returns that, and why the rest was skipped."""
        added: list[Event] = []
        skipped: Counter[str] = Counter()
        with self._store.locked(self._stream) as (head, recorded_at):
            self._unmatched |= _event_ids(head, after=self._read)
            latest = {row.id: row for row in head.rows(_named(events))}
            for event in events:
                version = head.version + len(added) + 1
                if reason := self._objection(event, version, head, latest):
                    skipped[reason] += 1
                    continue
                # A past state is found by this time, so a merge must not make it run backwards.
                floor = event.recorded_at if self._exact else min(recorded_at, datetime.now(UTC))
                recorded_at = max(floor, event.recorded_at)
                added.append(replace(_moved(event, version), recorded_at=recorded_at))
            self._read = head.version + len(added)
            if added:
                log.insert(head, added, self._store.terms)
                self._advance(head)
        return added, skipped

    def _objection(
        self, event: Event, version: int, head: View, latest: Mapping[str, Row]
    ) -> str | None:
        if event.id in self._unmatched:
            self._unmatched.remove(event.id)
            return ALREADY_STORED
        self._exact &= version == event.version
        if self._exact and not isinstance(event.payload, Tombstone):
            return None
        if isinstance(event.payload, Summary):
            return "summaries, which are made again"
        sources = event.payload.sources if event.payload else ()
        row = latest.get(event.subject or "")
        if any(r and r.kind == Tombstone.kind for r in (row, *map(latest.get, sources))):
            return FORGOTTEN
        return self._clash(event, row, head) if row else None

    def _clash(self, event: Event, row: Row, head: View) -> str | None:
        """Whether the stream's own record stands against an event on the same subject."""
        if isinstance(event.payload, Tombstone):
            return "forgotten in the export, but kept here"
        [last] = head.events(after=(row.until or row.version) - 1, limit=1)
        if last.id not in self._unmatched:
            return None
        if isinstance(event.payload, Message):
            return ALREADY_STORED
        return "changed here since" if last.recorded_at > event.recorded_at else None

    def _advance(self, head: View) -> None:
        """The log holds what the source's jobs decided. Deciding again could decide otherwise."""
        if self._exact:
            head.database.execute_many(
                "INSERT INTO cursors VALUES (?, ?, ?) ON CONFLICT (stream, job) DO UPDATE "
                "SET position = excluded.position WHERE cursors.position < excluded.position",
                [(head.stream, job, min(at, self._read)) for job, at in self._positions.items()],
            )


def _event_ids(head: View, *, after: int) -> set[str]:
    sql = "SELECT id FROM events WHERE stream = ? AND version > ?"
    return {id for (id,) in head.database.query(sql, (head.stream, after))}


def _named(events: Sequence[Event]) -> set[str]:
    sources = {id for event in events if event.payload for id in event.payload.sources}
    return sources | {event.subject for event in events if event.subject}


def _moved(event: Event, version: int) -> Event:
    payload = event.payload
    if isinstance(payload, Tombstone) and version != event.version:
        payload = payload.changed({"written": 0})  # That version means another record here.
    return replace(event, version=version, payload=payload)
