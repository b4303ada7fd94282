"""Finds the messages in a provider's reply, whole or streamed. Half a reply has none."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel

from corecall.memory.records.content import Json
from corecall.prompt.formats import Format

# The clients add these to what they return, and their APIs refuse them.
_PARSED = frozenset(["parsed", "parsed_arguments", "parsed_output"])
_ABSENT = frozenset(["Omit", "NotGiven"])
_ENDED = ("completed", "incomplete")  # An incomplete response ran to its token limit.


def plain(value: object) -> Any:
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
        return {k: plain(v) for k, v in value.items() if type(v).__name__ not in _ABSENT}
    if isinstance(value, Path):
        return base64.b64encode(value.read_bytes()).decode()
    return (
        [plain(inner) for inner in value] if isinstance(value, list | tuple | Iterator) else value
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
        return [choice["message"] for choice in (body.get("choices") or [])[:1]]
    if format == "responses":
        return list(body.get("output") or []) if body.get("status", "completed") in _ENDED else []
    return [{"role": "assistant", "content": body["content"]}] if body.get("content") else []


class StreamedReply(Protocol):
    def feed(self, event: Json) -> None: ...

    def messages(self) -> list[Json]:
        """Empty until the provider has said that the reply is over."""


class ChatReply:
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._calls: dict[object, tuple[Json, list[str]]] = {}
        self._over = False

    def feed(self, event: Json) -> None:
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                delta = choice.get("delta") or {}
                for key in filter(delta.get, ("content", "refusal")):
                    self._texts.setdefault(key, []).append(delta[key])
                for call in delta.get("tool_calls") or ():
                    self._add_call(call)
                self._over |= choice.get("finish_reason") not in (None, "", "error")

    def messages(self) -> list[Json]:
        if not self._over:
            return []
        message: Json = {"role": "assistant", "content": None}
        message |= {key: "".join(pieces) for key, pieces in self._texts.items()}
        for head, pieces in self._calls.values():
            function = {"name": head.get("name", ""), "arguments": "".join(pieces)}
            call = {"id": head.get("id", ""), "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        return [message]

    def _add_call(self, delta: Json) -> None:
        # Some servers send each call whole, with no index.
        head, pieces = self._calls.setdefault(delta.get("index", delta.get("id")), ({}, []))
        function = delta.get("function") or {}
        head |= {key: value for key, value in (delta | function).items() if value}
        pieces.append(function.get("arguments") or "")


class ResponsesReply:
    def __init__(self) -> None:
        self._output: list[Json] = []

    def feed(self, event: Json) -> None:
        if str(event.get("type")).removeprefix("response.") in _ENDED:
            self._output = whole(event["response"], "responses")

    def messages(self) -> list[Json]:
        return self._output


class AnthropicReply:
    def __init__(self) -> None:
        self._blocks: dict[int, tuple[Json, list[Json]]] = {}
        self._over = False

    def feed(self, event: Json) -> None:
        if event.get("type") == "content_block_start":
            self._blocks[event["index"]] = (event["content_block"], [])
        elif event.get("type") == "content_block_delta":
            self._blocks[event["index"]][1].append(event["delta"])
        self._over |= event.get("type") == "message_stop"

    def messages(self) -> list[Json]:
        blocks = [_joined(*block) for block in self._blocks.values()] if self._over else []
        return whole({"content": blocks}, "anthropic")


STREAMED: Mapping[Format, type[StreamedReply]] = {
    "chat": ChatReply,
    "responses": ResponsesReply,
    "anthropic": AnthropicReply,
}


def _joined(start: Json, deltas: list[Json]) -> Json:
    block = dict(start)
    for key in ("text", "thinking", "signature"):
        if pieces := [delta[key] for delta in deltas if key in delta]:
            block[key] = (start.get(key) or "") + "".join(pieces)
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = citations
    with suppress(ValueError):  # No input came, or the token limit cut it short.
        block["input"] = json.loads("".join(delta.get("partial_json", "") for delta in deltas))
    return block
