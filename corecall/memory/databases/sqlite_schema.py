"""The SQLite file format, as numbered migrations. A released one is never edited."""

import sqlite3

from corecall.memory.databases.sqlite_views import SQL_VIEWS
from corecall.memory.databases.tables import UPGRADED

APPLICATION_ID = 0x436F5265

_FORMAT_1 = (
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

_FORMAT_2 = (
    # Release 1 begins every read and write at `streams`, so the new name stops any still running.
    "ALTER TABLE streams RENAME TO heads",
    # Release 1 may have deleted payloads and been killed before its vacuum. See `reclaim`.
    """INSERT INTO meta SELECT 'unvacuumed', ''
        WHERE (SELECT COUNT(*) FROM payloads) < (SELECT MAX(id) FROM payloads)""",
    # Until it is relabelled, a row's label is its text's checksum, from its keyword entry.
    "ALTER TABLE vectors RENAME TO old_vectors",
    """CREATE TABLE vectors (
        stream INTEGER, number INTEGER, version INTEGER NOT NULL, label BLOB NOT NULL,
        data BLOB NOT NULL, PRIMARY KEY (stream, number))""",
    """INSERT INTO vectors SELECT stream, version, version, substr(t.data, 5, 4), v.data
        FROM old_vectors v JOIN terms t USING (stream, version)""",
    "DROP TABLE old_vectors",
    "CREATE INDEX vectors_by_version ON vectors (stream, version)",
    """CREATE TABLE snapshots (
        stream INTEGER, name TEXT, data BLOB NOT NULL, PRIMARY KEY (stream, name))""",
    """CREATE TABLE labels (
        stream INTEGER, version INTEGER, label INTEGER,
        PRIMARY KEY (stream, version, label)) WITHOUT ROWID""",
    "CREATE INDEX labels_by_label ON labels (stream, label, version)",
    # Label 0 marks a message to be labelled when its user's metadata is first filtered.
    """INSERT INTO labels SELECT r.stream, r.version, 0 FROM records r JOIN payloads p
        ON p.id = r.payload WHERE r.kind = 'message' AND instr(p.body, '"metadata":{') > 0""",
)

MIGRATIONS: list[tuple[str, ...]] = [_FORMAT_1, _FORMAT_2]

# Tells release 1 why it was stopped. A view cannot RAISE, but SQLite quotes a bad JSON path.
_NOTICE = f"""CREATE VIEW streams (id, digest, name, version, epoch, recorded_at) AS
    SELECT 0, '', 0, 0, 0, 0 WHERE json_extract('{{}}', '{UPGRADED}')"""


def migrate(connection: sqlite3.Connection, current: int) -> None:
    """Applies the steps after format `current`, inside the caller's write transaction."""
    for name in SQL_VIEWS:
        connection.execute(f"DROP VIEW IF EXISTS {name}")
    for step in MIGRATIONS[current:]:
        for statement in step:
            connection.execute(statement)
    for name, select in SQL_VIEWS.items():
        connection.execute(f"CREATE VIEW {name} AS {select}")
    if current == 1:
        connection.execute(_NOTICE)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
