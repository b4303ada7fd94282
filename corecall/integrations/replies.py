"""Finds the messages in a provider's reply, and turns the clients' objects into JSON."""

import base64
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from corecall.memory.databases.live_files import refuse_live
from corecall.memory.records.content import Json
from corecall.prompt.formats import Format

# The clients add these to what they return, and their APIs refuse them.
_PARSED = frozenset(["parsed", "parsed_arguments", "parsed_output"])
_ABSENT = frozenset(["Omit", "NotGiven"])
ENDED = ("completed", "incomplete")  # An incomplete response ran to its token limit.


def as_json(value: object) -> Any:
    """What the official clients would send for a value that they accept in place of JSON."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        given = value.model_fields_set - _PARSED
        value = {
            (fields[name].alias or name) if name in fields else name: inner
            for name, inner in value
            if name in given or name not in fields
        }
    if isinstance(value, Mapping):
        return {k: as_json(v) for k, v in value.items() if type(v).__name__ not in _ABSENT}
    if isinstance(value, Path):
        refuse_live(value)
        return base64.b64encode(value.read_bytes()).decode()
    return (
        [as_json(inner) for inner in value] if isinstance(value, list | tuple | Iterator) else value
    )


def format_of(body: Json) -> Format | None:
    """Whose response or stream event this is."""
    kind = str(body.get("type"))
    if "choices" in body:
        return "chat"
    if body.get("object") == "response" or kind.startswith("response."):
        return "responses"
    if kind.startswith(("message_", "content_block_")) or "stop_reason" in body:
        return "anthropic"
    return None


def whole(body: Json, format: Format) -> list[Json]:
    """The messages of a response that was not streamed. Of several choices, the first."""
    if format == "chat":
        first = objects(body.get("choices"))[:1]
        return objects([c.get("message") for c in first if c.get("finish_reason") != "error"])
    if format == "responses":
        return objects(body.get("output")) if body.get("status", "completed") in ENDED else []
    return [{"role": "assistant", "content": body["content"]}] if body.get("content") else []


def objects(value: object) -> list[Json]:
    """The JSON objects in a list, and none for anything else."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
