"""Opens the database that a path or URL names."""

import os
import re
from pathlib import Path

from corecall.errors import InputError
from corecall.memory.databases.protocol import Database
from corecall.memory.databases.sqlite import SQLite
from corecall.memory.records import values

Location = str | os.PathLike[str]

_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/")
# Taken for a path, one of these would become a new, local store with a password in its name.
_NEARLY_A_URL = re.compile(
    r"://|^[^/\\:]+:[^/\\]*@|^[\s'\"]*(host|hostaddr|port|dbname|user|password|service) *=",
    re.IGNORECASE,
)


def connect(location: Location, *, create: bool) -> Database:
    """No error repeats a URL, since it may hold a password."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else None
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise InputError("A store needs a file path, such as memory.db, or a postgresql:// URL.")
    if text == ":memory:":
        raise InputError("A store is a file. For a throwaway one, use a temporary folder.")
    if text.startswith(("postgresql://", "postgres://")):
        from corecall.memory.databases.postgres import Postgres

        return Postgres(text, create=create)
    if scheme := _SCHEME.match(text):
        raise InputError(f"Cannot open a {scheme[1]} URL. Give a file path or postgresql://.")
    if _NEARLY_A_URL.search(text):
        raise InputError(
            "Cannot open what looks like a database's address. Write it as "
            "postgresql://user:password@host:port/database, with no quotes or spaces around it."
        )
    return SQLite(Path(os.path.realpath(values.path(text, "store"))), create=create)
