"""Tells whether a keyword entry was made by the rules that this process runs.

Nobody has to remember to raise a version number. Two checksums go into each entry:

- `behaviour` comes from running the rules on samples, and from the versions of the stemmer and of
  Unicode. An entry with another one is never trusted.
- `code` comes from the rules' source files, so it catches a change that the samples miss. Most
  edits to those files change no entry, so an entry with another one is used until it is checked.
"""

import struct
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib import resources

import Stemmer

from corecall.memory.records.base import Item, Knowledge, Message, Record
from corecall.memory.reducer import Row
from corecall.memory.view import View
from corecall.retrieval import index_format
from corecall.text.terms import IRREGULAR, STOP_WORDS

_SOURCE_FOLDERS = ("text", "memory/records", "retrieval")
_PROSE = (
    "Yesterday evening I bought 2 organic universities' emergency skis in São Paulo. Did you? "
    "We're adding retryCount, ERR_4021 and C++ to l'école.\n東京の天気, ภาษาไทย and हिन्दी; "
)


class Rules:
    def __init__(self) -> None:
        libraries = (Stemmer.version(), unicodedata.unidata_version)
        words = (sorted(STOP_WORDS), IRREGULAR)
        entries = [index_format.write(each, b"") for each in _samples() if each.searchable]
        facts = repr((libraries, words, index_format.HEADER.descr, entries))
        # Format 1's entries begin with a number whose top bit is clear.
        self.behaviour = struct.pack("<I", zlib.crc32(facts.encode()) | 1 << 31)
        self.stamp = self.behaviour + struct.pack("<I", _code())

    def entry(self, record: Record) -> bytes:
        """The record's keyword entry, or b"" if it is not searchable."""
        return index_format.write(record, self.stamp) if record.searchable else b""

    def trusts(self, entry: bytes) -> bool:
        return entry.startswith(self.behaviour)

    def corrections(self, view: View, stored: Sequence[tuple[Row, bytes]]) -> dict[int, bytes]:
        """Makes these entries again from the log. Returns those that differ, by version."""
        old, size = {row.version: entry for row, entry in stored}, len(self.stamp)
        made = {record.version: self.entry(record) for record in view.each(list(old))}
        return {
            version: entry
            for version, entry in made.items()
            if entry[size:] != old[version][size:] or (entry and not self.trusts(old[version]))
        }


def _samples() -> Iterator[Record]:
    at = datetime(2026, 3, 2, tzinfo=UTC)
    long = f"{_PROSE}\n\n{'and so on, ' * 70}{'x' * 700}"
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"q": "a"}'}}
    bodies = (
        {"role": "user", "name": "Ada", "content": long},
        {"role": "assistant", "content": "<think>Hm.</think> Shall I look?", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f"{'-' * 6000}\nError: it failed."},
        {"role": "system", "content": "Be brief."},
    )
    yield from (Message(session="s", at=at, body=body) for body in bodies)
    yield Item(type="preference", text="I like tea.", origin="captured", at=at)
    yield Knowledge(key="faq", source="faq.md", text="# Refunds\n\n## Pro\n\n60 days.", at=at)


@cache
def _code() -> int:
    package = resources.files("corecall")
    files = [file for folder in _SOURCE_FOLDERS for file in package.joinpath(folder).iterdir()]
    sources = sorted(file.read_bytes() for file in files if file.name.endswith(".py"))
    return zlib.crc32(b"".join(sources))
