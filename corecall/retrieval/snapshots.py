"""Saves a large index in the store as whole arrays, so that a first search need not build it.

A snapshot is only a short cut. It is used if the same code saved it with nothing erased since, and
what is newer than it is read from the keyword entries and vectors as usual.
"""

import json

from corecall.memory import indexes
from corecall.memory.view import View
from corecall.retrieval.index import Index

SMALLEST = 500
"""A stream with fewer events than this is read about as quickly without one."""

_LEAST_GROWTH = 200  # Events and rows of vectors, which take about 2 ms to read.
_SHARE_OF_GROWTH = 0.01


def load(index: Index, view: View) -> None:
    """Fills an empty index, if the stream has a snapshot that suits it."""
    if view.version < SMALLEST or not _saved_size(view, index.origin):
        return
    parts = indexes.snapshot(view)
    if _size(parts.get("mark"), index.origin):  # It may have been replaced between the two reads.
        try:
            index.restore(parts)
        except (KeyError, ValueError):  # It is damaged.
            index.clear()


def is_due(view: View, origin: str) -> bool:
    """Whether enough has been added since the last one. Saving costs more as a stream grows."""
    if view.version < SMALLEST:
        return False
    size = view.version + indexes.last_number(view)
    return size - _saved_size(view, origin) >= max(_LEAST_GROWTH, size * _SHARE_OF_GROWTH)


def take(index: Index) -> dict[str, bytes]:
    mark = [index.origin, index.read_to + index.embedded_to]
    return index.parts() | {"mark": json.dumps(mark).encode()}


def _saved_size(view: View, origin: str) -> int:
    return _size(indexes.snapshot_part(view, "mark"), origin)


def _size(mark: bytes | None, origin: str) -> int:
    """How many events and rows of vectors a snapshot holds, or 0 if it is of no use."""
    saved_origin, size = json.loads(mark) if mark else ("", 0)
    return int(size) if saved_origin == origin else 0
