"""Reads and writes the rows of the search indexes. What their bytes mean is up to `retrieval`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from corecall.memory import log
from corecall.memory.databases.protocol import batches
from corecall.memory.records.base import Record
from corecall.memory.records.events import KINDS
from corecall.memory.reducer import Row
from corecall.memory.store import Store
from corecall.memory.view import View

_SEARCHABLE = [kind for kind, model in KINDS.items() if model.searchable is not Record.searchable]


class StoredVectors(NamedTuple):
    """Vectors of some of one record's passages. A stream numbers these in order of arrival."""

    number: int
    version: int
    label: bytes
    data: bytes


def entries(view: View, *, after: int, limit: int) -> list[tuple[Row, bytes]]:
    """Each record that might be searchable, in log order, with its keyword entry or else b""."""
    rows = view.database.query(
        "SELECT r.version, r.id, r.kind, r.parent, r.scope, r.at, r.until, t.data FROM records r "
        "LEFT JOIN terms t ON t.stream = ? AND t.version = r.version "
        "AND t.version > ? AND t.version <= ? "
        "WHERE r.stream = ? AND r.version > ? AND r.version <= ? "
        f"AND (t.data IS NOT NULL OR r.kind IN ({','.join('?' * len(_SEARCHABLE))})) "
        "ORDER BY r.version LIMIT ?",
        [*(view.stream, after, view.version) * 2, *_SEARCHABLE, limit],
    )
    return [(Row._make(row[:-1]), row[-1] or b"") for row in rows]


def put_entries(store: Store, basis: View, new: Mapping[int, bytes], *, new_epoch: bool) -> None:
    """Replaces keyword entries, by version. An empty one leaves the record with none."""
    with store.amending(basis):
        store.database.execute_many(
            "DELETE FROM terms WHERE stream = ? AND version = ?",
            [(basis.stream, version) for version in new],
        )
        store.database.execute_many(
            "INSERT INTO terms VALUES (?, ?, ?)",
            [(basis.stream, version, entry) for version, entry in new.items() if entry],
        )
        if new_epoch:
            log.new_epoch(basis)


def vectors(view: View, *, after: int, limit: int) -> list[StoredVectors]:
    """Those that arrived after a number, even for records newer than the view."""
    rows = view.database.query(
        "SELECT number, version, label, data FROM vectors "
        "WHERE stream = ? AND number > ? ORDER BY number LIMIT ?",
        (view.stream, after, limit),
    )
    return list(map(StoredVectors._make, rows))


def vectors_of_records(view: View, *, after: int) -> list[StoredVectors]:
    """Those of the records written after a version."""
    rows = view.database.query(
        "SELECT number, version, label, data FROM vectors "
        "WHERE stream = ? AND version > ? AND version <= ?",
        (view.stream, after, view.version),
    )
    return list(map(StoredVectors._make, rows))


def count_entries_without(view: View, prefix: bytes) -> int:
    sql = f"SELECT COUNT(*) FROM terms WHERE stream = ? AND substr(data, 1, {len(prefix)}) <> ?"
    return int(view.database.query(sql, (view.stream, prefix))[0][0])


def count_vectors_by_model(view: View) -> dict[int, int]:
    """Rows by the second word of their label, or by 0 where it has none."""
    sql = "SELECT substr(label, 5, 4), COUNT(*) FROM vectors WHERE stream = ? GROUP BY 1"
    rows = view.database.query(sql, (view.stream,))
    return {int.from_bytes(word or b"", "little"): count for word, count in rows}


def last_number(view: View) -> int:
    sql = "SELECT MAX(number) FROM vectors WHERE stream = ?"
    return int(view.database.query(sql, (view.stream,))[0][0] or 0)


def put_vectors(
    store: Store,
    basis: View,
    new: Sequence[tuple[int, bytes, bytes]],
    *,
    relabelled: Sequence[tuple[int, bytes]] = (),
    outdated: Sequence[int] = (),
) -> None:
    """Appends each (version, label, data), sets each (number, label), and drops the outdated."""
    database, stream = store.database, basis.stream
    with store.amending(basis):
        last = last_number(basis)
        database.execute_many(
            "INSERT INTO vectors VALUES (?, ?, ?, ?, ?)",
            [(stream, number, *row) for number, row in enumerate(new, last + 1)],
        )
        database.execute_many(
            "UPDATE vectors SET label = ? WHERE stream = ? AND number = ?",
            [(label, stream, number) for number, label in relabelled],
        )
        for marks, batch in batches(outdated):
            sql = f"DELETE FROM vectors WHERE stream = ? AND number IN ({marks})"
            database.query(sql, [stream, *batch])
        if last in outdated and not new:
            log.new_epoch(basis)  # That number will be used again, and readers are past it.


def rewind(store: Store, stream: int | None = None) -> None:
    """Has the index jobs look over one stream, or all of them, from the start."""
    sql = f"DELETE FROM cursors WHERE job IN ({','.join('?' * len(log.INDEX_JOBS))})"
    with store.database.transaction(durable=False):
        if stream is None:
            store.database.query(sql, log.INDEX_JOBS)
        else:
            store.database.query(f"{sql} AND stream = ?", (*log.INDEX_JOBS, stream))


def snapshot(view: View) -> dict[str, bytes]:
    """The parts of the stream's saved index, by name."""
    sql = "SELECT name, data FROM snapshots WHERE stream = ?"
    return dict(view.database.query(sql, (view.stream,)))


def snapshot_part(view: View, name: str) -> bytes | None:
    sql = "SELECT data FROM snapshots WHERE stream = ? AND name = ?"
    rows = view.database.query(sql, (view.stream, name))
    return rows[0][0] if rows else None


def put_snapshot(store: Store, basis: View, parts: Mapping[str, bytes]) -> None:
    with store.amending(basis):
        store.database.query("DELETE FROM snapshots WHERE stream = ?", (basis.stream,))
        store.database.execute_many(
            "INSERT INTO snapshots VALUES (?, ?, ?)",
            [(basis.stream, name, data) for name, data in parts.items()],
        )
