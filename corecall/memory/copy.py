"""Copies a whole store, row for row, between any two databases."""

import marshal
import os
from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from corecall.errors import InputError, StoreError
from corecall.memory.databases.live_files import refuse_live
from corecall.memory.databases.protocol import Database
from corecall.memory.databases.sqlite import SQLite
from corecall.memory.databases.tables import TABLES
from corecall.memory.store import Store
from corecall.memory.verify import verify

_PAGE = 200
_PAGE_OF_PAYLOADS = 25  # Each may be megabytes long.
_Rows = list[tuple[Any, ...]]


def copy(source: Database, target: Database, *, replay: bool = True) -> dict[str, int]:
    """Copies the source as it stood at one moment into an empty store. Returns rows by table.

    Others may write to the source meanwhile. The copy commits only if every table reads back
    the same and, with `replay`, every stream's log gives its views.
    """
    with target.transaction():
        if target.path is None:  # Or a write that came after the check would be deleted below.
            target.query("LOCK TABLE heads IN EXCLUSIVE MODE")
        if target.query("SELECT id FROM heads LIMIT 1"):
            raise InputError("The target store holds data already. Copy into a new or empty one.")
        for table in TABLES:
            target.query(f"DELETE FROM {table}")
        with source.snapshot():
            sent = {table: _tally(_send(source, target, table)) for table in TABLES}
        if target.path is None:
            _settle(target)
        for table, tally in sent.items():
            if _tally(_pages(target, table)) != tally:
                raise StoreError(f"The copy of the table {table} differs. Nothing was kept.")
        if replay:
            _replay(Store(target))
    return {table: rows for table, (rows, _) in sent.items()}


def backup(source: Database, target: Path) -> None:
    """Writes a new SQLite store, which appears whole or not at all."""
    try:
        _write_backup(source, target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error


def _write_backup(source: Database, target: Path) -> None:
    if target.exists():
        raise InputError(f"{target} exists already. Back up to a new file.")
    refuse_live(target)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"The folder {target.parent} is missing or read-only.")
    name = target.name[:40]  # The longest name would leave no room for a suffix.
    with TemporaryDirectory(prefix=f"{name}.partial", dir=target.parent) as folder:
        partial = Path(folder, name).absolute()
        if isinstance(source, SQLite):
            source.backup(partial)
        else:
            with closing(SQLite(partial, create=True)) as file:
                copy(source, file, replay=False)  # A damaged store most needs a backup.
        partial.replace(target)


def _pages(database: Database, table: str) -> Iterator[_Rows]:
    """In key order, which SQLite's erasure relies on: appended payloads never change pages."""
    key = TABLES[table]
    columns, marks = ", ".join(key), ", ".join("?" * len(key))
    order = f"ORDER BY {columns} LIMIT {_PAGE_OF_PAYLOADS if table == 'payloads' else _PAGE}"
    rows = database.query(f"SELECT * FROM {table} {order}")
    while rows:
        yield [row for row in rows if _travels(table, row)]
        sql = f"SELECT * FROM {table} WHERE ({columns}) > ({marks}) {order}"
        rows = database.query(sql, rows[-1][: len(key)])


def _travels(table: str, row: tuple[Any, ...]) -> bool:
    if table == "meta":  # Two stores must not write to the same collections in Chroma.
        return not row[0].startswith(("chroma_", "unscrubbed", "unvacuumed"))
    # SQLite keeps an erased payload as a blob of zeros.
    return not (table == "payloads" and isinstance(row[1], bytes))


def _send(source: Database, target: Database, table: str) -> Iterator[_Rows]:
    for rows in filter(None, _pages(source, table)):
        target.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        yield rows


def _tally(pages: Iterator[_Rows]) -> tuple[int, bytes]:
    count, digest = 0, blake2b()
    for rows in pages:
        count += len(rows)
        for row in rows:
            digest.update(marshal.dumps(row, 2))  # Later versions depend on objects' identities.
    return count, digest.digest()


def _settle(postgres: Database) -> None:
    """Its id counters and its planner have not noticed the new rows."""
    for table in ("payloads", "heads"):
        counter = f"pg_get_serial_sequence('{table}', 'id')"
        postgres.query(f"SELECT setval({counter}, MAX(id)) FROM {table}")
    postgres.query(f"ANALYZE {', '.join(TABLES)}")


def _replay(store: Store) -> None:
    for name, stream in store.streams().items():
        if problems := verify(store, stream):
            raise StoreError(
                f"The source is damaged at {name!r}: {problems[0]} Nothing was kept. "
                "Run `corecall verify` on the source."
            )
