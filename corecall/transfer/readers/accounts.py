"""What ChatGPT's and Claude's account exports have in common."""

import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from corecall.transfer.readers.reading import BrokenError, Reading, quoted, words

_CLOCK_SKEW = timedelta(minutes=1)


def branch(parents: Mapping[str, object], leaf: str) -> list[str]:
    """The ids on the way from the root to `leaf`."""
    path: dict[str, None] = {}
    node: object = leaf
    while isinstance(node, str) and node in parents:
        if node in path:
            raise BrokenError(f"the message {quoted(node)} is its own ancestor")
        path[node] = None
        node = parents[node]
    return list(reversed(path))


def in_turn(said: datetime | None, previous: datetime | None, reading: Reading) -> datetime | None:
    """When to store a message that was stamped `said`, and that follows one stored at `previous`.

    History is ordered by time, so a reply stamped a moment early would precede its question.
    """
    if said is None:
        if previous is not None:
            reading.notes["messages without a time, given the one before them"] += 1
        return previous
    if previous is None or said >= previous:
        return said
    if previous - said < _CLOCK_SKEW:
        reading.notes["times a moment before the previous message, moved up to it"] += 1
        return previous
    reading.notes["times well before the previous message, kept as they are"] += 1
    return said


def tool_call(call_id: str, name: object, arguments: object) -> dict[str, Any]:
    """A Chat Completions tool call, under a name that providers accept."""
    function = {
        "name": re.sub(r"[^A-Za-z0-9_-]", "_", str(name or "tool")[:64]),
        "arguments": json.dumps(arguments, ensure_ascii=False),
    }
    return {"id": call_id, "type": "function", "function": function}


def titled(title: object) -> dict[str, Any] | None:
    """The metadata for a conversation's first message."""
    return {"title": title} if words(title).strip() else None
