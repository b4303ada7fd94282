"""Keeps the records that searches found lately, since decoding them costs more than ranking."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from cachetools import LRUCache

from corecall.memory.records.base import Message, Record
from corecall.memory.records.skimming import skimmed
from corecall.memory.view import View
from corecall.retrieval.documents import spans_of
from corecall.retrieval.passages import Span

_MOST_RECORDS = 2000
_LONGEST = 6000


class Found(NamedTuple):
    record: Record
    text: str
    spans: list[Span]


class Shelf:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: LRUCache[tuple[int, int, int], Found] = LRUCache(_MOST_RECORDS)

    def fetch(self, head: View, versions: Sequence[int]) -> dict[int, Found]:
        """Less any that were erased. `head` must be fresh, since its epoch vouches for the rest."""
        with self._lock:
            held = ((v, self._held.get((head.stream, head.epoch, v))) for v in versions)
            found = {version: each for version, each in held if each}
        for record in map(skimmed, head.each([v for v in versions if v not in found])):
            version = record.version
            found[version] = Found(record, record.searchable, spans_of(record))
            if _is_small(record):
                with self._lock:
                    self._held[head.stream, head.epoch, version] = found[version]
        return found

    def clear(self) -> None:
        with self._lock:
            self._held.clear()


def _is_small(record: Record) -> bool:
    """Images, tool calls and metadata can be of any size, however short the text."""
    if not isinstance(record, Message):
        return len(record.searchable) <= _LONGEST
    fields = (*record.body.values(), *(record.metadata or {}).values())
    return sum(len(value if isinstance(value, str) else str(value)) for value in fields) <= _LONGEST
