"""What the store needs from a database. The SQL that it sends is common to all of them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
_MAX_PARAMETERS = 900


class Database(Protocol):
    """Safe to share between threads and across a fork. Every failure is a `StoreError`."""

    path: Path | None
    """The store's file, beside which embedded indexes live. None on a server."""

    for_update: str
    """The clause that locks a selected row until the transaction ends."""

    def using(self, index: str) -> str:
        """The clause that makes a query use an index, where the planner needs telling."""

    def size_of(self, column: str) -> str:
        """The expression for the bytes in a text column."""

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Runs one statement with `?` marks, inside this thread's transaction if it has one."""

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None: ...

    def transaction(self, *, durable: bool = True) -> AbstractContextManager[None]:
        """All or nothing. Work that can be redone need not wait for the disk."""

    def snapshot(self) -> AbstractContextManager[None]:
        """This thread's queries all see one state."""

    def add_payloads(self, bodies: Sequence[str]) -> list[int]: ...

    def erase_payloads(self, ids: Sequence[int]) -> None: ...

    def scrub(self) -> bool:
        """Clears erased text from the files. False if a reader is in the way for now."""

    def reclaim(self) -> None:
        """Gives back the space that erased payloads took."""

    def check(self) -> list[str]:
        """The damage that the database can find in its own files, in words."""

    def claim(self, name: str) -> AbstractContextManager[bool]:
        """Tries for a lock that one thread anywhere can hold, and that dies with its process."""

    def rest(self) -> None:
        """Closes the connections that are idle. Later calls open new ones."""

    def close(self) -> None: ...


def batches(items: Sequence[T]) -> Iterator[tuple[str, Sequence[T]]]:
    """Slices that fit an `IN (...)` list, each with its marks."""
    for start in range(0, len(items), _MAX_PARAMETERS):
        batch = items[start : start + _MAX_PARAMETERS]
        yield ",".join("?" * len(batch)), batch
