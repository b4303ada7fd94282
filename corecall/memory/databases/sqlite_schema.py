"""The SQLite file format, as numbered migrations. A released one is never edited."""

import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import sqlite_utils

APPLICATION_ID = 0x436F5265

_TABLES = (
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    # The only table with users' text in it.
    "CREATE TABLE payloads (id INTEGER PRIMARY KEY, body TEXT NOT NULL)",
    """CREATE TABLE streams (
        id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, name INTEGER NOT NULL,
        version INTEGER NOT NULL DEFAULT 0, epoch INTEGER NOT NULL DEFAULT 0,
        recorded_at INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE events (
        stream INTEGER, version INTEGER, id TEXT NOT NULL, kind TEXT NOT NULL, actor TEXT NOT NULL,
        at INTEGER NOT NULL, utc_offset INTEGER NOT NULL, recorded_at INTEGER NOT NULL,
        subject TEXT, payload INTEGER, PRIMARY KEY (stream, version)) WITHOUT ROWID""",
    """CREATE TABLE records (
        stream INTEGER, version INTEGER, id TEXT NOT NULL, kind TEXT NOT NULL,
        parent TEXT NOT NULL, scope TEXT NOT NULL, at INTEGER NOT NULL, until INTEGER,
        payload INTEGER NOT NULL, PRIMARY KEY (stream, version)) WITHOUT ROWID""",
    "CREATE INDEX records_by_id ON records (stream, id, version)",
    "CREATE INDEX records_by_time ON records (stream, kind, at, version)",
    "CREATE INDEX records_by_parent ON records (stream, kind, parent, at, version)",
    "CREATE INDEX records_by_until ON records (stream, until) WHERE until IS NOT NULL",
    """CREATE TABLE terms (
        stream INTEGER, version INTEGER, data BLOB NOT NULL,
        PRIMARY KEY (stream, version)) WITHOUT ROWID""",
    """CREATE TABLE vectors (
        stream INTEGER, version INTEGER, data BLOB NOT NULL, PRIMARY KEY (stream, version))""",
    """CREATE TABLE cursors (
        stream INTEGER, job TEXT, position INTEGER NOT NULL,
        PRIMARY KEY (stream, job)) WITHOUT ROWID""",
)


def _create(database: "sqlite_utils.Database") -> None:
    from corecall.memory.databases.sqlite_views import SQL_VIEWS

    for statement in _TABLES:
        database.execute(statement)
    for name, select in SQL_VIEWS.items():
        database.create_view(name, select)


MIGRATIONS: list[Callable[["sqlite_utils.Database"], None]] = [_create]


def migrate(connection: sqlite3.Connection, current: int) -> None:
    """Applies the steps after `current`, inside the caller's write transaction."""
    import sqlite_utils

    database = sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)
    for step in MIGRATIONS[current:]:
        step(database)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
