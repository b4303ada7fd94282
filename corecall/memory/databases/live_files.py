"""Keeps the library's own file handling away from the files of a SQLite store.

On POSIX systems, closing any descriptor of a file drops every lock that the process has on it.
Another process then takes the store for unused and deletes its write-ahead log, with writes in it
that were acknowledged. So code that opens a path from a user must ask here first. These checks
open nothing.
"""

import os
from pathlib import Path

from corecall.errors import InputError
from corecall.memory.databases.sqlite_pool import open_stores

_COMPANIONS = ("-wal", "-shm", "-journal")


def is_live(path: str | os.PathLike[str]) -> bool:
    """Whether the path, by any name or link, is a file of a store that this process has open."""
    return any(belongs_to(path, store) for store in open_stores())


def belongs_to(path: str | os.PathLike[str], store: str | os.PathLike[str]) -> bool:
    """Whether the path, by any name or link, is that file or one that SQLite keeps beside it."""
    return any(_same_file(path, f"{store}{suffix}") for suffix in ("", *_COMPANIONS))


def refuse_live(path: str | os.PathLike[str]) -> None:
    """Call it before reading or writing a path that a user gave."""
    if is_live(path) or _is_companion(os.path.realpath(path)):
        raise InputError(f"{path} is a database, or a file that belongs to one. Name another file.")


def refuse_alias(store: Path) -> None:
    """A store that is opened by a hard link gets a second log, and the two corrupt the file."""
    if store not in open_stores():
        refuse_live(store)


def _is_companion(path: str) -> bool:
    """The log of a store that only another process has open must not be overwritten either."""
    return any(
        path.endswith(suffix) and Path(path.removesuffix(suffix)).is_file()
        for suffix in _COMPANIONS
    )


def _same_file(one: str | os.PathLike[str], other: str) -> bool:
    try:
        return Path(one).samefile(other)
    except (OSError, ValueError):  # One is missing or cannot be a path, so it cannot be opened.
        return False
