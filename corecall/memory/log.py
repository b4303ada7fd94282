"""The write path, inside a transaction: append events, reduce them, update the views."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta

from corecall.memory import labels
from corecall.memory.databases.protocol import Database, batches
from corecall.memory.databases.tables import OF_A_RECORD, OF_A_STREAM
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import Record
from corecall.memory.records.events import Event, encode
from corecall.memory.records.values import to_micros
from corecall.memory.reducer import reduce
from corecall.memory.view import View

Analyser = Callable[[Record], bytes]
INDEX_JOBS = ("keywords", "openings", "vectors")
_PAGE = 50  # Few, since each may be megabytes long.


def append(head: View, draft: Draft, actor: str, terms: Analyser | None) -> None:
    """Commits the draft after `head`, whose stream the caller has locked."""
    now = draft.now()
    entries: list[tuple[Record, str, str | None, Record | None]] = [
        *((record, verb, None, None) for record, verb in draft.erasures),
        *((c.record, c.verb, c.record.id, None if c.removes else c.record) for c in draft.changes),
    ]
    events = [
        Event(
            id=values.new_id(),
            version=version,
            kind=f"{record.kind}.{verb}",
            actor=actor,
            at=payload.at if payload else now,
            recorded_at=now,
            subject=subject,
            payload=payload,
        )
        for version, (record, verb, subject, payload) in enumerate(entries, head.version + 1)
    ]
    if draft.erasures:
        _erase(head, [record.id for record, _ in draft.erasures])
    insert(head, events, terms)


def insert(head: View, events: Sequence[Event], terms: Analyser | None) -> None:
    """Stores finished events that follow `head`, whose stream the caller has locked."""
    database, stream = head.database, head.stream
    written = {event.version: event.payload for event in events if event.payload}
    ids = database.add_payloads([encode(record) for record in written.values()])
    payloads = dict(zip(written, ids, strict=True))
    database.execute_many(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(stream, *_envelope(event), payloads.get(event.version)) for event in events],
    )
    _project(head, events, payloads, terms)
    time = to_micros(max(event.recorded_at for event in events))
    database.query(
        "UPDATE heads SET version = ?, "
        "recorded_at = CASE WHEN recorded_at > ? THEN recorded_at ELSE ? END WHERE id = ?",
        (events[-1].version, time, time, stream),
    )


def _project(
    head: View, events: Sequence[Event], payloads: Mapping[int, int], terms: Analyser | None
) -> None:
    database, stream = head.database, head.stream
    known = head.rows({event.subject for event in events if event.subject})
    rows = reduce({row.id: row for row in known if row.until is None}, events).values()
    database.execute_many(
        "UPDATE records SET until = ? WHERE stream = ? AND version = ?",
        [(row.until, stream, row.version) for row in rows if row.version not in payloads],
    )
    database.execute_many(
        "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(stream, *row, payloads[row.version]) for row in rows if row.version in payloads],
    )
    labels.write(head, ((event.version, event.payload) for event in events))
    if terms:
        records = ((event.version, event.payload) for event in events)
        database.execute_many(
            "INSERT INTO terms VALUES (?, ?, ?)",
            [(stream, version, terms(r)) for version, r in records if r and r.searchable],
        )


def rebuild(head: View, terms: Analyser | None) -> None:
    database, stream = head.database, (head.stream,)
    for table in OF_A_RECORD:
        database.query(f"DELETE FROM {table} WHERE stream = ?", stream)
    for job in INDEX_JOBS:
        database.query("DELETE FROM cursors WHERE stream = ? AND job = ?", (*stream, job))
    new_epoch(head)
    for start in range(0, head.version, _PAGE):
        payloads = database.query(
            "SELECT version, payload FROM events "
            "WHERE stream = ? AND version > ? AND version <= ? AND payload IS NOT NULL",
            (head.stream, start, start + _PAGE),
        )
        _project(head, list(head.events(after=start, limit=_PAGE)), dict(payloads), terms)


def set_meta(database: Database, name: str, value: str, *, replace: bool = True) -> None:
    action = "UPDATE SET value = excluded.value" if replace else "NOTHING"
    database.query(f"INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO {action}", (name, value))


def erase_stream(view: View) -> None:
    database, stream = view.database, (view.stream,)
    payloads = database.query("SELECT payload FROM events WHERE stream = ?", stream)
    payloads += database.query("SELECT name FROM heads WHERE id = ?", stream)
    _erase_payloads(database, [id for (id,) in payloads if id is not None])
    for table in OF_A_STREAM:
        database.query(f"DELETE FROM {table} WHERE stream = ?", stream)
    database.query("DELETE FROM heads WHERE id = ?", stream)


def _erase(head: View, ids: Sequence[str]) -> None:
    """Leaves the envelopes, so that versions stay gapless."""
    database, rows = head.database, head.rows(set(ids))
    versions = {row.version for row in rows} | {row.until for row in rows if row.until}
    payloads = []
    for marks, batch in batches(sorted(versions)):
        where, parameters = f"WHERE stream = ? AND version IN ({marks})", [head.stream, *batch]
        payloads += database.query(f"SELECT payload FROM records {where}", parameters)
        database.query(f"UPDATE events SET subject = NULL, payload = NULL {where}", parameters)
        for table in OF_A_RECORD:
            database.query(f"DELETE FROM {table} {where}", parameters)
    _erase_payloads(database, [id for (id,) in payloads])
    new_epoch(head)


def new_epoch(head: View) -> None:
    head.database.query("UPDATE heads SET epoch = epoch + 1 WHERE id = ?", (head.stream,))
    head.database.query("DELETE FROM snapshots WHERE stream = ?", (head.stream,))


def _erase_payloads(database: Database, ids: Sequence[int]) -> None:
    database.erase_payloads(ids)
    if database.path:  # Written with the erasure, so that a crash cannot skip the scrub.
        set_meta(database, "unscrubbed", values.new_id())


def _envelope(event: Event) -> tuple[object, ...]:
    offset = int((event.at.utcoffset() or timedelta()).total_seconds())
    times = (to_micros(event.at), offset, to_micros(event.recorded_at))
    return (event.version, event.id, event.kind, event.actor, *times, event.subject)
