"""What the store keeps for search about each record: hashes and numbers, never text.

An entry is a run of little-endian 32-bit words: a `HEADER`, then for each passage a `_BREAK` and
its distinct terms. Stores follow any change here by themselves: see `rules`.
"""

import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corecall.memory.records.base import Knowledge, Message, Record
from corecall.retrieval import cues
from corecall.retrieval.arrays import Ints
from corecall.retrieval.documents import Document
from corecall.retrieval.passages import LONGEST, split
from corecall.text.periods import period
from corecall.text.terms import terms
from corecall.text.unicode import byte_size

ROLES = ("", "user", "assistant", "tool")
DAY = 86_400

HEADER = np.dtype(
    [
        ("stamp", "S8"),  # the rules that made the entry; it must stay first
        ("wording", "<u4"),  # ties its vectors to its passages
        ("speaker", "<u4"),  # cues.name_key, or 0 for someone with no name
        ("digest", "<u4"),  # equal for a speaker's exact repeats
        ("tokens", "<u4"),
        ("about_start", "<i4"),  # the first period that it names, in days since 1970
        ("about_end", "<i4"),
        ("role", "u1"),  # a place in ROLES
        ("asks", "?"),
        ("tells_time", "?"),
        ("particulars", "u1"),  # how many it has of a date, a number, a name and something done
        ("calls", "?"),  # whether it calls a tool
    ],
    align=True,
)
FIELDS = [name for name in HEADER.names or () if name != "stamp"]
_HEADER_WORDS = HEADER.itemsize // 4
_BREAK = 0xFFFFFFFF  # No term has the top bit set.


class Entries(NamedTuple):
    """Several records' entries. Records and passages are numbered from 0."""

    headers: NDArray[Any]
    owners: Ints
    """The record of each passage."""
    terms: NDArray[np.uint32]
    passages: Ints
    """The passage of each term."""


def write(record: Record, stamp: bytes) -> bytes:
    text = record.searchable
    if isinstance(record, Knowledge):
        passages = [set(terms(passage)) for passage in Document(record).indexed()]
    else:
        passages = [set(terms(text[start:end])) for start, end in split(text)]
    words = [word for passage in passages for word in (_BREAK, *sorted(passage))]
    return _header(record, text, stamp) + struct.pack(f"<{len(words)}I", *words)


def read(entries: Sequence[bytes]) -> Entries:
    words = np.frombuffer(b"".join(entries), "<u4")
    sizes = np.array([len(entry) // 4 for entry in entries])
    starts = sizes.cumsum() - sizes
    in_header = (starts[:, None] + np.arange(_HEADER_WORDS)).ravel()
    is_break, is_term = words == _BREAK, words != _BREAK
    is_break[in_header] = is_term[in_header] = False
    owners = starts.searchsorted(np.flatnonzero(is_break), side="right") - 1
    passages = is_break.cumsum()[is_term] - 1
    return Entries(words[in_header].view(HEADER), owners, words[is_term], passages)


def passage_texts(record: Record) -> list[str]:
    """Each passage as an embedder sees it."""
    if isinstance(record, Knowledge):
        return Document(record).indexed()
    text = record.searchable
    return [f"{record.speaker}: {text[start:end].strip()}" for start, end in split(text)]


def wording(passages: Sequence[str]) -> int:
    return zlib.crc32("\0".join(passages).encode(errors="replace"))


def rough_tokens(text: str) -> int:
    """Close enough to rank by, and the same whichever counter the budget uses."""
    return byte_size(text) * 2 // 9 + 3


def _header(record: Record, text: str, stamp: bytes) -> bytes:
    said = record.content if isinstance(record, Message) else None
    opening = text[:LONGEST].lower()
    about = period(opening, record.at)
    start, end = (round(moment.timestamp() / DAY) for moment in about) if about else (0, 0)
    fields = {
        "stamp": stamp,
        "wording": wording(passage_texts(record)),
        "speaker": cues.name_key(said.name) if said and said.name else 0,
        "digest": zlib.crc32(f"{record.speaker}:{text}".encode(errors="replace")),
        "tokens": rough_tokens(text),
        "about_start": start,
        "about_end": end,
        "role": ROLES.index(said.role if said else ""),
        "asks": cues.asks(text),
        "tells_time": cues.tells_time(opening),
        "particulars": bool(about) + cues.particulars(text[:LONGEST]),
        "calls": bool(said and said.calls),
    }
    header = np.zeros(1, HEADER)
    for name, value in fields.items():
        header[name] = value
    return header.tobytes()
