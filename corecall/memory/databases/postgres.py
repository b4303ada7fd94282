"""A store in the `corecall` schema of a PostgreSQL database, shared by many machines."""

import itertools
import re
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from corecall.errors import StoreError, missing_extra
from corecall.memory.databases.postgres_leases import lease, lock_key
from corecall.memory.databases.postgres_schema import MIGRATIONS, NOTICE, SCHEMA
from corecall.memory.databases.tables import TABLES

try:
    import psycopg
except ImportError:
    raise StoreError(missing_extra("PostgreSQL", "postgres")) from None

from corecall.memory.databases.postgres_pool import LOCKED, Connection, Pool

_Cursor = psycopg.Cursor[tuple[Any, ...]]

_TABLES = ", ".join(f"{SCHEMA}.{table}" for table in TABLES)
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
# A plan made for a tiny table can be quadratic on a large one, and autovacuum may take a minute to
# notice a new store's first import. So the write that gets one of these ids renews the statistics.
_GROWN = frozenset({256, 1024, 4096, 16384})
_MARK = re.compile(r"\bIN \(\?(?:, ?\?)*\)|\?")


@dataclass
class _Transaction:
    """Borrows its connection at the first statement, which shows whose row it will wait for."""

    pool: Pool
    begin: str
    exits: ExitStack
    connection: Connection | None = None
    grown: bool = False

    def connect(self, row: Hashable = None) -> Connection:
        if self.connection is None:
            loan = self.pool.lend(lambda lent: self.pool.begin(lent, self.begin), row=row)
            self.connection, _ = self.exits.enter_context(loan)
        return self.connection


class Postgres:
    """A write locks its own stream's row and nothing else, so versions commit in order."""

    path: Path | None = None
    for_update = " FOR UPDATE"

    def __init__(self, url: str, *, create: bool) -> None:
        self._pool = Pool(url)
        self._thread = threading.local()
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def using(self, index: str) -> str:
        return ""

    def size_of(self, column: str) -> str:
        return f"octet_length({column})"

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        try:
            if held := self._held():
                row = tuple(parameters) if sql.endswith(self.for_update) else None
                return _rows(_send(held.connect(row), sql, parameters))
            if sql.startswith("SELECT"):  # Only a read is safe to repeat on a new connection.
                with self._pool.lend(partial(self._read, sql, parameters)) as (_, rows):
                    return rows
        except psycopg.Error as error:
            raise self._explain(error) from None
        with self.transaction():
            return self.query(sql, parameters)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if len(rows) == 1:
            self.query(sql, rows[0])
        elif rows:
            with self._begin(_BEGIN) as transaction:
                transaction.connect().cursor().executemany(_numbered(sql), rows)

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """Always durable. Workers outlive a crash of the server, and so do their caches: a
        version that they had read must not be lost and then given to another event."""
        with self._begin(_BEGIN):
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"):
            yield

    def add_payloads(self, bodies: Sequence[str]) -> list[int]:
        ids: list[int] = []
        for start in range(0, len(bodies), 64):
            batch = bodies[start : start + 64]
            marks = ",".join(["(?)"] * len(batch))
            rows = self.query(f"INSERT INTO payloads (body) VALUES {marks} RETURNING id", batch)
            ids += sorted(id for (id,) in rows)
        if not _GROWN.isdisjoint(ids) and (held := self._held()):
            held.grown = True
        return ids

    def erase_payloads(self, ids: Sequence[int]) -> None:
        self.query("DELETE FROM payloads WHERE id = ANY(?::bigint[])", (list(ids),))

    def scrub(self) -> bool:
        """The server's files, WAL and replicas are out of a client's reach."""
        return True

    def reclaim(self) -> None:
        """Frees the space for new rows, without blocking anyone. The files do not shrink."""
        with self._explained(), self._pool.lend(lambda lent: lent.execute(f"VACUUM {_TABLES}")):
            pass

    def check(self) -> list[str]:
        """The server's files are its administrator's to check, with `pg_amcheck`."""
        return []

    @contextmanager
    def claim(self, name: str) -> Iterator[bool]:
        """A restart of the server frees every claim, even one whose holder is still at work."""
        key = lock_key(name)
        claim = lease(self.query, key) if self._pool.shared else self._pool.claim(key)
        with self._explained(), claim as won:
            yield won

    def rest(self) -> None:
        self._pool.rest()

    def close(self) -> None:
        self._pool.close()

    def _read(
        self, sql: str, parameters: Sequence[object], connection: Connection
    ) -> list[tuple[Any, ...]]:
        return _rows(self._pool.read(connection, lambda: _send(connection, sql, parameters)))

    def _held(self) -> _Transaction | None:
        return getattr(self._thread, "transaction", None)

    @contextmanager
    def _begin(self, statement: str) -> Iterator[_Transaction]:
        """Joins this thread's transaction if it has one."""
        with self._explained(), ExitStack() as exits:
            if held := self._held():
                yield held
                return
            held = self._thread.transaction = _Transaction(self._pool, statement, exits)
            try:
                yield held
                if held.grown:
                    held.connect().execute(f"ANALYZE (SKIP_LOCKED) {_TABLES}")
            except BaseException:
                if held.connection:
                    with suppress(psycopg.Error):
                        held.connection.rollback()
                raise
            else:
                if held.connection:
                    self._commit(held.connection)
            finally:
                self._thread.transaction = None

    def _commit(self, connection: Connection) -> None:
        try:
            outcome = connection.execute("COMMIT").statusmessage
        except psycopg.OperationalError:
            if not connection.closed:
                raise
            raise StoreError(
                f"Lost {self._pool.name} during a commit, so the write may or may not have been "
                "stored. Messages that have ids are safe to send again."
            ) from None
        if outcome != "COMMIT":  # The server answers ROLLBACK, with no error, after a failure.
            raise StoreError(f"{self._pool.name} refused a part of the write, and kept none of it.")

    def _prepare(self, create: bool) -> None:
        """Writes nothing until the schema is known to be empty, or a store that this can read."""
        if (found := self._format()) == len(MIGRATIONS):
            return
        if not found and not create:
            raise StoreError(f"There is no store in {self._pool.name}.")
        [(encoding,)] = self.query("SELECT current_setting('server_encoding')")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(
                f"{self._pool.name} has the encoding {encoding}, which cannot hold every "
                "language. Make a database with createdb --encoding=UTF8 --template=template0."
            )
        with self._begin(_BEGIN) as transaction:
            connection = transaction.connect()
            self.query("SELECT pg_advisory_xact_lock(?)", (lock_key("migration"),))
            found = self._format()  # Another process may have got here first.
            # IF NOT EXISTS would ask for a right that the owner of a ready-made schema may lack.
            if not self.query("SELECT 1 FROM pg_namespace WHERE nspname = ?", (SCHEMA,)):
                connection.execute(f"CREATE SCHEMA {SCHEMA}")
            for step in MIGRATIONS[found:]:
                connection.execute(step, prepare=False)
            if found == 1:
                connection.execute(NOTICE, prepare=False)
            self.query(f"UPDATE {SCHEMA}.format SET version = ?", (len(MIGRATIONS),))

    def _format(self) -> int:
        tables = self.query("SELECT tablename FROM pg_tables WHERE schemaname = ?", (SCHEMA,))
        if not tables:
            return 0
        if ("format",) not in tables:
            raise StoreError(f"{self._pool.name} has a schema {SCHEMA} that is not a store.")
        [(version,)] = self.query(f"SELECT COALESCE(MAX(version), 0) FROM {SCHEMA}.format")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self._pool.name} has format {version}, from a newer release; this one reads "
                f"up to {len(MIGRATIONS)}. Upgrade Corecall."
            )
        return int(version)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._explain(error) from None

    def _explain(self, error: psycopg.Error) -> StoreError:
        """Leaves out the server's details, which can quote users' text."""
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        if error.sqlstate == "55P03":
            cause = LOCKED
        elif isinstance(error, psycopg.OperationalError) and not error.sqlstate:
            cause = "the connection was lost. Try again when the server is back"
        return StoreError(f"Cannot use {self._pool.name}: {cause.rstrip('.')}.")


def _send(connection: Connection, sql: str, parameters: Sequence[object]) -> _Cursor:
    statement, lists = _translate(sql)
    bound = list(parameters)
    for start, size in lists:
        bound[start : start + size] = [_array(bound[start : start + size])]
    return connection.execute(statement, bound, binary=True)


def _rows(cursor: _Cursor) -> list[tuple[Any, ...]]:
    return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []


@lru_cache(maxsize=512)
def _translate(sql: str) -> tuple[str, tuple[tuple[int, int], ...]]:
    """Makes each `IN (?, ...)` one array, so that lists of every length share a plan.

    Also gives the place and size of each list among the parameters.
    """
    marks = _MARK.findall(sql)
    lists = tuple((place, mark.count("?")) for place, mark in enumerate(marks) if mark != "?")
    return _numbered(_MARK.sub(lambda mark: "?" if mark[0] == "?" else "= ANY(?)", sql)), lists


def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _array(items: Sequence[object]) -> str:
    """As text, so that the server takes its type from the column."""
    quoted = (str(item).replace("\\", "\\\\").replace('"', '\\"') for item in items)
    return '{"' + '","'.join(quoted) + '"}'
