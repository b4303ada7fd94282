"""Finds messages by their metadata. A label is the hash of one key with its value.

The `labels` table has a row for each label of each message, so it holds no user's text, and a
key or a value never reaches SQL.
"""

import json
from collections.abc import Iterable, Mapping
from hashlib import blake2b

from corecall.errors import InputError
from corecall.memory.records import values
from corecall.memory.records.base import Message, Record
from corecall.memory.view import View

Metadata = Mapping[str, object]
Labels = tuple[int, ...]

MOST_KEYS = 32

# The upgrade from format 1 gives this to each message with metadata, in place of its labels.
_UNKNOWN = 0
_BATCH = 500


def wanted(metadata: Metadata | None) -> Labels:
    """The labels that a caller's filter asks for."""
    if metadata is None:
        return ()
    if not isinstance(metadata, Mapping):
        raise InputError("The metadata filter must be a dict, such as {'ticket': 8}.")
    if len(metadata) > MOST_KEYS:
        raise InputError(f"The filter has {len(metadata):,} keys; the limit is {MOST_KEYS}.")
    return _labels(values.json_copy(dict(metadata), "metadata filter"))


def write(head: View, records: Iterable[tuple[int, Record | None]]) -> None:
    """Labels the messages among these versions. The caller has locked the stream."""
    head.database.execute_many(
        "INSERT INTO labels VALUES (?, ?, ?)",
        [(head.stream, version, label) for version, record in records for label in of(record)],
    )


def of(record: Record | None) -> Labels:
    return _labels(record.metadata or {}) if isinstance(record, Message) else ()


def sessions(view: View) -> set[str]:
    """The ids of the sessions in which some message has had metadata, in any scope."""
    sql = (
        "SELECT DISTINCT parent FROM records WHERE stream = ? "
        "AND version IN (SELECT version FROM labels WHERE stream = ?)"
    )
    return {parent for (parent,) in view.database.query(sql, (view.stream, view.stream))}


def differing(view: View, expected: set[tuple[int, int]]) -> set[int]:
    """The versions whose stored labels are not these (version, label) pairs."""
    sql = "SELECT version, label FROM labels WHERE stream = ? AND version <= ?"
    stored = set(view.database.query(sql, (view.stream, view.version)))
    pending = {version for version, label in stored if label == _UNKNOWN}
    return {version for version, _ in stored ^ expected} - pending


def unknown(view: View) -> list[int]:
    """The versions of some of the messages that format 1 left without labels."""
    sql = "SELECT version FROM labels WHERE stream = ? AND label = ? LIMIT ?"
    return [version for (version,) in view.database.query(sql, (view.stream, _UNKNOWN, _BATCH))]


def write_unknown(head: View) -> None:
    """Labels a batch of those. The caller has locked the stream."""
    versions = unknown(head)
    head.database.execute_many(
        "DELETE FROM labels WHERE stream = ? AND version = ?",
        [(head.stream, version) for version in versions],
    )
    write(head, ((record.version, record) for record in head.each(versions)))


def _labels(metadata: Metadata) -> Labels:
    return tuple(_label(key, value) for key, value in metadata.items())


def _label(key: str, value: object) -> int:
    pair = json.dumps([key, _whole_numbers(value)], sort_keys=True)
    return int.from_bytes(blake2b(pair.encode(), digest_size=8).digest(), signed=True)


def _whole_numbers(value: object) -> object:
    """8.0 becomes 8, since JSON, and so a caller in another language, does not tell them apart."""
    if isinstance(value, dict):
        return {key: _whole_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
