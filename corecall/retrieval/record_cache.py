"""Keeps the records that searches found lately, since decoding them costs more than ranking."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from corecall.memory.records.base import Message, Record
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
        self._held: OrderedDict[tuple[int, int, int], Found] = OrderedDict()

    def fetch(self, head: View, versions: Sequence[int]) -> dict[int, Found]:
        """Less any that were erased. `head` must be fresh, since its epoch vouches for the rest."""
        found = {}
        with self._lock:
            for version in versions:
                if held := self._held.get(key := (head.stream, head.epoch, version)):
                    found[version] = held
                    self._held.move_to_end(key)
        for version, record in head.fetch([v for v in versions if v not in found]).items():
            found[version] = Found(record, record.searchable, spans_of(record))
            if _is_small(record):
                self._keep((head.stream, head.epoch, version), found[version])
        return found

    def clear(self) -> None:
        with self._lock:
            self._held.clear()

    def _keep(self, key: tuple[int, int, int], found: Found) -> None:
        with self._lock:
            self._held[key] = found
            if len(self._held) > _MOST_RECORDS:
                self._held.popitem(last=False)


def _is_small(record: Record) -> bool:
    """Images, tool calls and metadata can be of any size, however short the text."""
    if not isinstance(record, Message):
        return len(record.searchable) <= _LONGEST
    fields = (*record.body.values(), *(record.metadata or {}).values())
    return sum(len(value if isinstance(value, str) else str(value)) for value in fields) <= _LONGEST
