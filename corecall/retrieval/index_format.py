"""What the store keeps for search about each record: hashes and numbers, never text.

An entry is a run of little-endian 32-bit words: a `HEADER`, then for each passage a `_BREAK` and
its distinct terms. A record's vectors are a row of signed bytes for each passage in `embedded`.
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

ROLES = ("", "user", "assistant", "tool")
DAY = 86_400

HEADER = np.dtype(
    [
        ("speaker", "<u4"),  # cues.name_key, or 0 for someone with no name
        ("digest", "<u4"),  # equal for a speaker's exact repeats
        ("tokens", "<u4"),
        ("about_start", "<i4"),  # the first period that it names, in days since 1970
        ("about_end", "<i4"),
        ("role", "u1"),  # a place in ROLES
        ("asks", "?"),
        ("tells_time", "?"),
        ("particulars", "u1"),  # how many it has of a date, a number, a name and something done
        ("padding", "V4"),
    ]
)
FIELDS = [name for name in HEADER.names or () if name != "padding"]
_HEADER = struct.Struct("<IIIiiB??B4x")
_HEADER_WORDS = _HEADER.size // 4
_BREAK = 0xFFFFFFFF  # No term has the top bit set.
_FIRST_EMBEDDED, _LAST_EMBEDDED = 192, 64


class Entries(NamedTuple):
    """Several records' entries. Records and passages are numbered from 0."""

    headers: NDArray[Any]
    owners: Ints
    """The record of each passage."""
    terms: NDArray[np.uint32]
    passages: Ints
    """The passage of each term."""


def write(record: Record) -> bytes:
    text = record.searchable
    if isinstance(record, Knowledge):
        passages = [set(terms(passage)) for passage in Document(record).indexed()]
    else:
        passages = [set(terms(text[start:end])) for start, end in split(text)]
    words = [word for passage in passages for word in (_BREAK, *sorted(passage))]
    return _header(record, text) + struct.pack(f"<{len(words)}I", *words)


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


def embedded(passages: int) -> Sequence[int]:
    """Which passages get a vector. The middle of a huge text is found by its keywords alone."""
    if passages <= _FIRST_EMBEDDED + _LAST_EMBEDDED:
        return range(passages)
    return [*range(_FIRST_EMBEDDED), *range(passages - _LAST_EMBEDDED, passages)]


def texts_to_embed(record: Record) -> list[str]:
    if isinstance(record, Knowledge):
        passages = Document(record).indexed()
        return [passages[n] for n in embedded(len(passages))]
    text = record.searchable
    spans = split(text)
    return [f"{record.speaker}: {text[slice(*spans[n])].strip()}" for n in embedded(len(spans))]


def to_bytes(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """Each row is scaled to fill a byte, which moves its cosines by about 0.001."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-30)
    rows: NDArray[np.int8] = np.rint(vectors / peaks * 127).astype(np.int8)
    return rows


def rough_tokens(text: str) -> int:
    """Close enough to rank by, and the same whichever counter the budget uses."""
    return len(text.encode(errors="replace")) * 2 // 9 + 3


def _header(record: Record, text: str) -> bytes:
    role, name = (record.role, record.content.name) if isinstance(record, Message) else ("", None)
    opening = text[:LONGEST].lower()
    about = period(opening, record.at)
    start, end = (round(moment.timestamp() / DAY) for moment in about) if about else (0, 0)
    return _HEADER.pack(
        cues.name_key(name) if name else 0,
        zlib.crc32(f"{record.speaker}:{text}".encode(errors="replace")),
        rough_tokens(text),
        start,
        end,
        ROLES.index(role),
        cues.asks(text),
        cues.tells_time(opening),
        bool(about) + cues.particulars(text[:LONGEST]),
    )
