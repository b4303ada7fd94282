"""Reads a stream of server-sent events without changing a byte of it."""

import json
import re
from collections.abc import AsyncIterator

_EVENT_END = re.compile(rb"(?:\r\n|\n|\r(?!\n)){2}")
_LONGEST_END = 4


async def whole_events(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """The events that each chunk completes, and at last whatever is left."""
    held = bytearray()
    async for chunk in chunks:
        unseen, start, events = max(len(held) - _LONGEST_END, 0), 0, []
        held += chunk
        for end in [found.end() for found in _EVENT_END.finditer(held, unseen)]:
            events.append(bytes(held[start:end]))
            start = end
        del held[:start]
        if events:
            yield events
    if held:
        yield [bytes(held)]


def event_data(event: bytes) -> dict[str, object] | None:
    """Its JSON object. Comments and the closing `[DONE]` have none."""
    return json_object(_data(event))


def is_whole(event: bytes) -> bool:
    return bool(_EVENT_END.search(event[-_LONGEST_END:]))


def is_last(event: bytes) -> bool:
    """Whether it closes the stream, or reports a failure, in any provider's way."""
    data = event_data(event) or {}
    failed = data.get("error") or data.get("type") in ("error", "response.failed")
    return bool(failed) or _data(event).strip() == b"[DONE]"


def json_object(data: bytes) -> dict[str, object] | None:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _data(event: bytes) -> bytes:
    lines = event.removeprefix(b"\xef\xbb\xbf").splitlines()
    return b"\n".join(line[5:] for line in lines if line.startswith(b"data:"))
