"""Read what mem0's `get_all()` returns. Its memories are statements, and not messages."""

from collections.abc import Iterator
from typing import Any

from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.reading import (
    BrokenError,
    Reading,
    ReadStatement,
    mapping,
    quoted,
    words,
)
from corecall.transfer.readers.times import Times


def is_memory(data: dict[str, Any]) -> bool:
    described = data.keys() & {"id", "hash", "user_id", "created_at"}
    return isinstance(data.get("memory"), str) and bool(described) and "content" not in data


def read_memory(data: Any, place: str, reading: Reading, times: Times) -> Iterator[ReadStatement]:
    if not is_memory(mapping(data)):
        raise BrokenError(f"{quoted(data)} is not one of mem0's memories")
    reading.formats.add("mem0")
    text = data["memory"].strip()
    at = times.read(data.get("updated_at") or data.get("created_at"), place)
    if not text:
        reading.skip("empty")
    elif data.get("role") == "assistant":
        reading.skip("memories of what the assistant said")
    else:
        id = words(data.get("id")) or fingerprint(text).hex()
        yield ReadStatement(text, id, at, place, words(data.get("user_id")) or None)
