"""Labels the vectors of a format 1 store, so that those still good need not be made again.

The migration gives each row a checksum of its record's speaker and text. The functions here say
how format 1 cut that text into passages. They describe the past, so they must never change.
"""

import math
import zlib

from corecall.memory.records.base import Record
from corecall.retrieval.index_format import wording
from corecall.retrieval.vector_format import Label

_LONGEST = 640
_BREAKS = ("\n\n", "\n", ". |? |! |。|？|！", "; |, |，|、", " ")


def is_unlabelled(stored: bytes) -> bool:
    return len(stored) == 4


def read_label(stored: bytes, record: Record | None, model: int) -> Label | None:
    """The label of a row of either format, or None if its record's text has since changed."""
    if not is_unlabelled(stored):
        return Label.read(stored)
    if record is None:  # It has just been erased.
        return None
    speaker, text = record.speaker, record.searchable
    if zlib.crc32(f"{speaker}:{text}".encode(errors="replace")) != int.from_bytes(stored, "little"):
        return None
    passages = [f"{speaker}: {passage.strip()}" for passage in _passages(text)]
    count = len(passages)
    return Label(wording(passages), model, [n for n in range(count) if not 192 <= n < count - 64])


def _passages(text: str) -> list[str]:
    passages, start = [], 0
    while (left := len(text) - start) > _LONGEST:
        even = left // math.ceil(left / _LONGEST)
        earliest, latest = start + even * 3 // 5, start + min(_LONGEST, even * 13 // 10)
        ends = (_last_end(text, marks.split("|"), earliest, latest) for marks in _BREAKS)
        end = next(filter(None, ends), latest)
        passages.append(text[start:end])
        start = end
    return [*passages, text[start:]]


def _last_end(text: str, marks: list[str], earliest: int, latest: int) -> int:
    places = {mark: text.rfind(mark, earliest, latest) for mark in marks}
    return max((at + len(mark) for mark, at in places.items() if at >= 0), default=0)
