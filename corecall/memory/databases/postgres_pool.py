"""Connections to PostgreSQL, which belong to the process that opened them.

The caller's own thread connects. psycopg's pool does so on threads of its own, with a growing
delay, so a wrong password would look like a timeout and a restart would outlast itself.
"""

import os
import re
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus
from psycopg.types.numeric import Int8BinaryDumper

from corecall.errors import StoreError
from corecall.memory.databases.postgres_leases import IS_LEASED
from corecall.memory.databases.postgres_schema import SCHEMA
from corecall.process.forks import Part, on_fork

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

WAIT_SECONDS = 60
LOCKED = f"another writer has held the lock for {WAIT_SECONDS} seconds"
_SIZE = 8
_DEFAULTS = {
    "application_name": "corecall",
    "connect_timeout": "5",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_VARIABLES = {
    "application_name": "PGAPPNAME",
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "host": "PGHOST",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
}
_SETTINGS = {
    "search_path": SCHEMA,
    "lock_timeout": f"{WAIT_SECONDS}s",
    # A machine that vanishes must not keep its locks and claims for the system's two hours.
    "tcp_keepalives_idle": "15",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    # Each query is planned once. Without these, a plan for an empty table would scan a full one.
    "plan_cache_mode": "force_generic_plan",
    "max_parallel_workers_per_gather": "0",
    "jit": "off",
    **{
        f"enable_{step}": "off"
        for step in ("seqscan", "bitmapscan", "sort", "hashjoin", "mergejoin", "material")
    },
}
_FOR_THE_SESSION, _FOR_ONE_TRANSACTION = (
    "SELECT " + ", ".join(f"set_config('{k}', '{v}', {local})" for k, v in _SETTINGS.items())
    for local in ("false", "true")
)
_BAD_URL = (
    "The PostgreSQL URL is not valid. Write postgresql://user:password@host:port/database, and "
    "percent-encode any of @ / ? & % or a space in the password."
)
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


class Pool:
    """Lends up to `pool_size` connections, and keeps one more for all of the process's claims.

    `shared` says that a pooler, such as PgBouncer, stands before the server. Another client may
    then get the session after any transaction, so nothing is set, prepared or locked for longer.
    """

    def __init__(self, url: str) -> None:
        url, self._size = _split_size(url)
        settings = _parse(url)
        # libpq reads these itself, so the defaults must not hide them, and errors must name them.
        inherited = {key: os.environ[name] for key, name in _VARIABLES.items() if os.getenv(name)}
        defaults = {key: value for key, value in _DEFAULTS.items() if key not in inherited}
        self._address = make_conninfo("", **(defaults | settings))
        settings = inherited | settings
        place = ":".join(settings[key] for key in ("host", "port") if key in settings)
        self.name = f"PostgreSQL at {place or 'localhost'}/{settings.get('dbname', '')}".rstrip("/")
        self.shared = False
        self._closed = False
        self._reset()
        _pools.add(self)

    def _reset(self) -> None:
        self._free = threading.Semaphore(self._size)
        self._idle: list[Connection] = []
        self._opened: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._rows: weakref.WeakValueDictionary[Hashable, threading.Lock]
        self._rows = weakref.WeakValueDictionary()
        self._claiming = threading.Lock()
        self._claimer: Connection | None = None
        self._claimed: set[int] = set()

    @contextmanager
    def lend(
        self, first: Callable[[Connection], T], *, row: Hashable = None
    ) -> Iterator[tuple[Connection, T]]:
        """A connection, and the result of `first` on it, which must be safe to repeat.

        Threads that will lock the same `row` queue without a connection. Otherwise the writers of
        one busy user could take the whole pool, and hold up everyone else.
        """
        idle = self._idle
        with ExitStack() as exits:
            if row is not None:
                queue = self._rows.setdefault(row, threading.Lock())
                if not queue.acquire(timeout=WAIT_SECONDS):
                    raise StoreError(f"Cannot use {self.name}: {LOCKED}.")
                exits.callback(queue.release)
            if not self._free.acquire(timeout=WAIT_SECONDS):
                raise StoreError(
                    f"All {self._size} connections to {self.name} were busy for {WAIT_SECONDS} "
                    "seconds. Raise pool_size in the URL."
                )
            exits.callback(self._free.release)
            try:
                kept = idle.pop()
            except IndexError:
                kept = None
            connection, result = self._attempt(kept, first)
            try:
                yield connection, result
            finally:
                if connection.pgconn.transaction_status == TransactionStatus.IDLE:
                    idle.append(connection)
                else:
                    connection.close()
                if self._closed:
                    self._close_idle()

    def begin(self, connection: Connection, statement: str) -> None:
        connection.execute(f"{statement}; {_FOR_ONE_TRANSACTION}" if self.shared else statement)

    def read(self, connection: Connection, run: Callable[[], T]) -> T:
        """Sends a statement outside any transaction. A pipeline is one, in a single round trip."""
        if not self.shared:
            return run()
        with connection.pipeline():
            connection.execute(_FOR_ONE_TRANSACTION)
            return run()

    @contextmanager
    def claim(self, key: int) -> Iterator[bool]:
        claimed = self._claimed
        with self._claiming:
            # The server would grant a lock twice to one connection, whichever thread asked.
            if won := key not in claimed and self._lock(key):
                claimed.add(key)
            holder = self._claimer
        try:
            yield won
        finally:
            if won and holder:
                with self._claiming, suppress(psycopg.OperationalError):  # Then it is free already.
                    claimed.discard(key)
                    holder.execute("SELECT pg_advisory_unlock($1)", (key,))

    def rest(self) -> None:
        self._close_idle()
        with self._claiming:
            if self._claimer and (self._closed or not self._claimed):
                self._claimer.close()
                self._claimer = None

    def close(self) -> None:
        self._closed = True
        self.rest()

    def _lock(self, key: int) -> bool:
        def lock(claimer: Connection) -> bool:
            [(won,)] = claimer.execute("SELECT pg_try_advisory_lock($1)", (key,))
            if won and claimer.execute(IS_LEASED, (key,)).fetchall():
                claimer.execute("SELECT pg_advisory_unlock($1)", (key,))
                return False
            return bool(won)

        self._claimer, won = self._attempt(self._claimer, lock)
        return won

    def _attempt(
        self, kept: Connection | None, first: Callable[[Connection], T]
    ) -> tuple[Connection, T]:
        """Moves on to a new connection if the server has dropped the one that was kept."""
        connection = kept or self._connect()
        try:
            return connection, first(connection)
        except BaseException as error:
            dropped = connection.closed and isinstance(error, psycopg.Error)
            connection.close()
            if not (kept and dropped):
                raise
        return self._attempt(None, first)

    def _connect(self) -> Connection:
        if self._closed:
            raise StoreError("This Memory is closed.")
        try:
            connection = psycopg.connect(
                self._address,
                autocommit=True,
                client_encoding="UTF8",
                cursor_factory=psycopg.RawCursor,
                prepare_threshold=None,
            )
        except (psycopg.Error, UnicodeError) as error:
            # The original carries the connection's settings, and so the password.
            raise StoreError(f"Cannot connect to {self.name}: {_refusal(error)}.") from None
        self._opened.add(connection)
        # Left alone, an integer's type follows its size, and each size is prepared anew.
        connection.adapters.register_dumper(int, Int8BinaryDumper)
        # A pooler greets each client with a made-up process id.
        [(backend,)] = connection.execute("SELECT pg_backend_pid()")
        self.shared |= backend != connection.info.backend_pid
        if not self.shared:
            connection.execute(_FOR_THE_SESSION)
            connection.prepare_threshold = 1
        return connection

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def disown(self) -> None:
        """Drops a parent's sockets in silence.

        A goodbye would end the parent's sessions, and keeping them would let its claims outlive it.
        """
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            for connection in self._opened:
                with suppress(psycopg.Error, OSError):
                    os.dup2(nowhere.fileno(), connection.fileno())
                connection.close()
        self._reset()


def _split_size(url: str) -> tuple[str, int]:
    address, _, query = url.partition("?")
    options = query.split("&") if query else []
    sizes = [option for option in options if option.startswith("pool_size=")]
    size = sizes[-1].partition("=")[2] if sizes else str(_SIZE)
    if not re.fullmatch(r"[1-9][0-9]{0,3}", size):
        raise StoreError("The pool_size in the PostgreSQL URL must be from 1 to 9999.")
    rest = "&".join(option for option in options if option not in sizes)
    return f"{address}?{rest}" if rest else address, int(size)


def _parse(url: str) -> dict[str, str]:
    """Quotes no part of a bad URL, since any part of it may be a misplaced password."""
    try:
        settings = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        raise StoreError(_BAD_URL) from None
    shown = settings.get("host", "") + settings.get("dbname", "")
    ports = re.fullmatch(r"[0-9,]*", settings.get("port", ""))
    if not ports or "@" in shown or not shown.isprintable() or "\0" in url:
        raise StoreError(_BAD_URL)
    return settings


def _refusal(error: Exception) -> str:
    """The last part of the first line: libpq repeats the address before the cause."""
    line = str(error).strip().partition("\n")[0]
    cause = re.split(r"failed: |FATAL: ", line)[-1].strip().rstrip(".")
    if re.fullmatch(r'database ".*" does not exist', cause):
        return f"{cause}. Check its name, or make it with createdb"
    if re.search(r"refused|timeout|resolve|No such file", cause):
        return f"{cause}. Check the host and port, and that the server is running"
    return cause


def _after_fork() -> None:
    for pool in _pools:
        pool.disown()


on_fork(Part.POSTGRES, in_child=_after_fork)
