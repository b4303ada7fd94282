"""Claims for a process that reaches PostgreSQL through a pooler.

On a direct connection a claim is an advisory lock, which the server frees with the session. Behind
a pooler no session is ours, so a claim is a lease: a row that runs out unless it is renewed. Each
kind checks for the other, so one store can be reached both ways at once.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any

from corecall.errors import StoreError
from corecall.memory.databases.postgres_schema import SCHEMA

Query = Callable[[str, tuple[object, ...]], list[tuple[Any, ...]]]

LEASE_SECONDS = 30.0

_UNTIL = "clock_timestamp() + make_interval(secs => ?)"
_TAKE = f"""
INSERT INTO leases SELECT ?, ?, {_UNTIL} WHERE pg_try_advisory_xact_lock(?)
ON CONFLICT (key) DO UPDATE SET holder = excluded.holder, until = excluded.until
WHERE leases.until < clock_timestamp() RETURNING key"""
IS_LEASED = "SELECT 1 FROM leases WHERE key = $1 AND until >= clock_timestamp()"


def lock_key(name: str) -> int:
    """Advisory locks are numbers, shared with every other program that uses the database."""
    text = f"{SCHEMA}:{name}".encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)


@contextmanager
def lease(query: Query, key: int) -> Iterator[bool]:
    holder, done = secrets.token_hex(8), threading.Event()

    def renew() -> None:
        sql = f"UPDATE leases SET until = {_UNTIL} WHERE key = ? AND holder = ?"
        while not done.wait(LEASE_SECONDS / 3):
            with suppress(StoreError):  # There is time for another try.
                query(sql, (LEASE_SECONDS, key, holder))

    if not query(_TAKE, (key, holder, LEASE_SECONDS, key)):
        yield False
        return
    try:
        threading.Thread(target=renew, name="corecall-lease", daemon=True).start()
        yield True
    finally:
        done.set()
        with suppress(StoreError):  # Then it runs out by itself.
            query("DELETE FROM leases WHERE key = ? AND holder = ?", (key, holder))
