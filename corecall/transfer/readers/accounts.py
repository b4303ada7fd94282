"""What ChatGPT's and Claude's account exports have in common."""

import json
import re
from collections.abc import Mapping
from typing import Any

from corecall.transfer.readers.reading import BrokenError, quoted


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


def tool_call(call_id: str, name: object, arguments: object) -> dict[str, Any]:
    """A Chat Completions tool call, under a name that providers accept."""
    function = {
        "name": re.sub(r"[^A-Za-z0-9_-]", "_", str(name or "tool")[:64]),
        "arguments": json.dumps(arguments, ensure_ascii=False),
    }
    return {"id": call_id, "type": "function", "function": function}


def items(value: object) -> list[Any]:
    """Read an optional JSON array."""
    return value if isinstance(value, list) else []


def words(value: object) -> str:
    """Read an optional JSON string."""
    return value if isinstance(value, str) else ""


def titled(title: object) -> dict[str, Any] | None:
    """The metadata for a conversation's first message."""
    return {"title": title} if words(title).strip() else None
