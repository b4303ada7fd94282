"""A store in one SQLite file, shared safely by threads and processes."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from corecall.errors import StoreError
from corecall.memory.databases import live_files, sqlite_schema
from corecall.memory.databases.sqlite_pool import Connections

_BUSY_SECONDS = 60
_SMALLEST_PAGE = 512  # SQLite can take a shorter file for an empty one, and overwrite it.
_SCRUB_SECONDS = 2
_SCRUB_TRY_MS = 250
_WAL_BYTES = 4 * 2**20
_MOST_PROBLEMS = 10


class SQLite:
    for_update = ""  # A transaction locks the whole file.

    def __init__(self, path: Path, *, create: bool) -> None:
        live_files.refuse_alias(path)
        self.path: Path | None = path
        self._file = path
        self._mode = "rwc" if create else "rw"
        self._connections = Connections(path, self._connect)
        self._thread = threading.local()
        # Threads queue here, since SQLite's own wait is a series of long sleeps.
        self._writer = threading.Lock()
        try:
            self._check_path(create)
            self._prepare(create)
        except BaseException:
            self.close()
            raise
        self._mode = "rw"

    def using(self, index: str) -> str:
        return f" INDEXED BY {index}"

    def size_of(self, column: str) -> str:
        if sqlite3.sqlite_version_info >= (3, 43):
            return f"octet_length({column})"
        return f"length(CAST({column} AS BLOB))"

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with self._connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self._connection() as connection:
                connection.executemany(sql, rows)

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        with self._connection() as connection, self._writer:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            # A deferred transaction fails at once, whatever the timeout, if another writes first.
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
            with suppress(OSError, sqlite3.Error):  # The write is stored, whatever happens here.
                self._checkpoint(connection)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._connection() as connection:
            connection.execute("BEGIN")
            try:
                yield
            finally:
                connection.rollback()

    def add_payloads(self, bodies: Sequence[str]) -> list[int]:
        [(last,)] = self.query("SELECT COALESCE(MAX(id), 0) FROM payloads")
        rows = list(enumerate(bodies, last + 1))
        self.execute_many("INSERT INTO payloads VALUES (?, ?)", rows)
        return [id for id, _ in rows]

    def erase_payloads(self, ids: Sequence[int]) -> None:
        """Overwrites each with zeros of the same length.

        Deleting would make SQLite move the neighbouring rows between pages, and even
        `secure_delete` can leave copies of moved rows behind, out of reach of their own erasure.
        """
        self.execute_many(
            "UPDATE payloads SET body = zeroblob(length(CAST(body AS BLOB))) WHERE id = ?",
            [(id,) for id in ids],
        )

    def scrub(self) -> bool:
        """In short tries: each holds up writers, and fails at once during another's checkpoint."""
        self._vacuum()
        deadline = time.monotonic() + _SCRUB_SECONDS
        while not (done := self._truncate_wal()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return done

    def reclaim(self) -> None:
        """Deleting leaves stray copies of the rows that it moves, until the file is vacuumed.

        The debt is written with the deletion, so that after a crash the next scrub pays it.
        """
        with self.transaction():
            self.query("DELETE FROM payloads WHERE typeof(body) = 'blob'")
            self.query("REPLACE INTO meta VALUES ('unvacuumed', hex(randomblob(8)))")
        self.scrub()

    def check(self) -> list[str]:
        try:
            rows = self.query(f"PRAGMA integrity_check({_MOST_PROBLEMS})")
        except StoreError as error:
            return [str(error)]
        found = [line for (text,) in rows for line in text.splitlines() if not line.startswith("*")]
        return [f"The file is damaged: {line}." for line in found if line != "ok"]

    @contextmanager
    def claim(self, name: str) -> Iterator[bool]:
        import filelock

        lock = filelock.FileLock(Path(f"{self._file}.locks") / name, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            yield False
            return
        except OSError as error:
            raise StoreError(f"Cannot lock {lock.lock_file}: {error.strerror}.") from error
        try:
            yield True
        finally:
            lock.release()

    def backup(self, target: Path) -> None:
        """Copies the pages as they stood at one moment."""
        with self._connection() as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)

    def rest(self) -> None:
        self._connections.rest()

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """The one that this thread already holds, or else one from the pool."""
        if held := getattr(self._thread, "connection", None):
            yield held
            return
        try:
            connection = self._thread.connection = self._connections.take()
            try:
                yield connection
            finally:
                self._thread.connection = None
                self._connections.give(connection)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _checkpoint(self, writer: sqlite3.Connection) -> None:
        """Moves a long WAL into the file, while `writer` keeps other processes from writing.

        SQLite's automatic checkpoint runs beside them. Before 3.51.3, that can lose their pages.
        """
        if Path(f"{self._file}-wal").stat().st_size > _WAL_BYTES:
            with closing(self._connect()) as other:
                writer.execute("BEGIN IMMEDIATE")
                try:
                    other.execute("PRAGMA wal_checkpoint(PASSIVE)")
                finally:
                    writer.rollback()

    def _vacuum(self) -> None:
        for (debt,) in self.query("SELECT value FROM meta WHERE name = 'unvacuumed'"):
            with self._connection() as connection, self._writer:
                connection.execute("VACUUM")
            with self.transaction():
                self.query("DELETE FROM meta WHERE name = 'unvacuumed' AND value = ?", (debt,))

    def _truncate_wal(self) -> bool:
        with self._connection() as connection, self._writer:
            connection.execute(f"PRAGMA busy_timeout = {_SCRUB_TRY_MS}")
            try:
                busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            finally:
                connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        return not busy

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{uri(self._file)}?mode={self._mode}",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the cache.
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        return connection

    def _check_path(self, create: bool) -> None:
        file, folder = self._file, self._file.parent
        try:
            if file.is_dir():
                raise StoreError(f"{file} is a folder. Name a file, such as {file / 'memory.db'}.")
            if file.exists() and 0 < file.stat().st_size < _SMALLEST_PAGE:
                raise StoreError(f"Cannot use {file}: it is not a Corecall store.")
            if not create and not file.exists():
                raise StoreError(f"There is no store at {file}.")
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot use the folder {folder}: {error.strerror}.") from error
        if not os.access(folder, os.W_OK):
            raise StoreError(f"The folder {folder} is read-only. A store needs a writable one.")

    def _prepare(self, create: bool) -> None:
        """Writes nothing until the file is known to be empty, or a store that this can read."""
        if (found := self._format()) == len(sqlite_schema.MIGRATIONS):
            return
        if not found and not create:
            raise StoreError(f"{self._file} is empty, not a Corecall store.")
        self._use_wal()
        with self._connection() as connection, self.transaction():
            found = self._format()  # Another process may have got here first.
            if found < len(sqlite_schema.MIGRATIONS):
                sqlite_schema.migrate(connection, found)

    def _format(self) -> int:
        [(application, version, tables)] = self.query(
            "SELECT *, (SELECT COUNT(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if application != sqlite_schema.APPLICATION_ID and (application or version or tables):
            raise StoreError(f"{self._file} is a SQLite database, but not a Corecall store.")
        if version > len(sqlite_schema.MIGRATIONS):
            raise StoreError(
                f"{self._file} has format {version}, from a newer release; this one reads up to "
                f"{len(sqlite_schema.MIGRATIONS)}. Upgrade Corecall."
            )
        return int(version)

    def _use_wal(self) -> None:
        """The switch ignores the busy timeout, so processes that start together must retry."""
        deadline = time.monotonic() + _BUSY_SECONDS
        with self._connection() as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def _explain(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        cause = {
            "NOTADB": "it is not a Corecall store",
            "READONLY": "it is read-only",
            "FULL": "the disk is full",
            "IOERR": "the disk is full or failing",
            "CORRUPT": "the file is damaged; restore a backup",
            "BUSY": f"another process has held its write lock for {_BUSY_SECONDS} seconds",
        }.get(code, str(error))
        return StoreError(f"Cannot use {self._file}: {cause}.")


def uri(file: PurePath) -> str:
    """SQLite refuses a host in a URI, so the server of a Windows share goes into the path."""
    path = file.as_posix()
    return "file://" + quote(os.fsencode(path if path.startswith("/") else f"/{path}"), safe="/:")
