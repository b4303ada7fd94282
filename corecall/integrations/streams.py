"""Puts a streamed reply together, as the provider would have sent it whole.

No event makes these raise. What is not of the shape that it should be is passed over.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Protocol

from corecall.integrations.replies import ENDED, objects, whole
from corecall.memory.records.content import Json
from corecall.memory.records.values import MAX_DEPTH
from corecall.prompt.formats import Format

# Fields that come a piece at a time, in which two equal pieces in a row are no repeat.
_TEXTS = {
    *("content", "refusal", "reasoning", "reasoning_content", "reasoning_text", "thinking"),
    *("text", "summary", "arguments", "input", "transcript", "data", "partial_json"),
}
# Fields that come whole, and that some servers send again in each piece.
_LABELS = {"role", "id", "type", "name", "format", "channel"}
_TEXT_PARTS = {"text", "thinking", "reasoning.text", "reasoning.summary"}


class StreamedReply(Protocol):
    """`over` is true once the provider has said that the reply has ended."""

    over: bool

    def feed(self, event: Json) -> None: ...

    def messages(self) -> list[Json]:
        """Empty until the reply is over."""


class ChatReply:
    def __init__(self) -> None:
        self.over = False
        self._deltas: list[Json] = []
        self._calls: list[_Call] = []

    def feed(self, event: Json) -> None:
        for choice in objects(event.get("choices")):
            if not choice.get("index"):  # Of several choices, the first.
                delta = dict(_object(choice.get("delta")))
                for piece in objects(delta.pop("tool_calls", None)):
                    self._call_for(piece).add(piece)
                self._deltas.append(delta)
                self.over |= choice.get("finish_reason") not in (None, "", "error")

    def messages(self) -> list[Json]:
        if not self.over:
            return []
        message = {"content": None, **_merged(self._deltas), "role": "assistant"}
        calls = [call.whole() for call in self._calls]
        return [message | {"tool_calls": calls} if calls else message]

    def _call_for(self, piece: Json) -> "_Call":
        found = next((call for call in reversed(self._calls) if call.owns(piece)), None)
        if found is None or found.is_followed_by(piece):
            self._calls.append(found := _Call(piece.get("index")))
        return found


@dataclass
class _Call:
    """OpenAI numbers its calls. Gemini sends each whole, all at index 0 and perhaps with no id."""

    index: object
    id: object = None
    named: bool = False
    pieces: list[Json] = field(default_factory=list)

    def owns(self, piece: Json) -> bool:
        if piece.get("index") is None:
            return not piece.get("id") or piece["id"] == self.id
        return bool(piece["index"] == self.index)

    def is_followed_by(self, piece: Json) -> bool:
        """Whether the piece begins another call, though it has the same index."""
        tool = _tool(piece)
        if not (self.named and tool.get("name")):
            return False
        if piece.get("id") and self.id:
            return bool(piece["id"] != self.id)
        if tool["name"] != _tool(self.pieces[0]).get("name", tool["name"]):
            return True
        so_far = _tool(self.whole()).get("arguments")
        return bool(tool.get("arguments")) and isinstance(_parsed(so_far), dict)

    def add(self, piece: Json) -> None:
        self.id = self.id or piece.get("id")
        self.named |= bool(_tool(piece).get("name"))
        self.pieces.append({key: value for key, value in piece.items() if key != "index"})

    def whole(self) -> Json:
        call = {"id": "", "type": "function", **_merged(self.pieces)}
        if call["type"] == "function":
            call["function"] = {"name": "", "arguments": "", **_object(call.get("function"))}
        return call


class ResponsesReply:
    def __init__(self) -> None:
        self.over = False
        self._items: list[Json] = []

    def feed(self, event: Json) -> None:
        kind = str(event.get("type")).removeprefix("response.")
        if kind == "output_item.done":
            self._items += objects([event.get("item")])
        elif kind in ENDED:
            # Some servers do not repeat the items in their last event.
            self._items = objects(_object(event.get("response")).get("output")) or self._items
            self.over = True

    def messages(self) -> list[Json]:
        return self._items if self.over else []


class AnthropicReply:
    def __init__(self) -> None:
        self.over = False
        self._blocks: dict[str, tuple[Json, list[Json]]] = {}

    def feed(self, event: Json) -> None:
        kind, index = event.get("type"), str(event.get("index"))
        if kind == "message_start":  # A call made from the provider's own sandbox comes whole.
            given = objects(_object(event.get("message")).get("content"))
            self._blocks = {str(n): (block, []) for n, block in enumerate(given)}
        elif kind == "content_block_start":
            self._blocks[index] = (_object(event.get("content_block")), [])
        elif kind == "content_block_delta" and index in self._blocks:
            self._blocks[index][1].append(_object(event.get("delta")))
        self.over |= kind == "message_stop"

    def messages(self) -> list[Json]:
        blocks = [_block(*block) for block in self._blocks.values()] if self.over else []
        return whole({"content": blocks}, "anthropic")


STREAMED: Mapping[Format, type[StreamedReply]] = {
    "chat": ChatReply,
    "responses": ResponsesReply,
    "anthropic": AnthropicReply,
}


def _block(start: Json, deltas: Sequence[Json]) -> Json:
    pieces = [{k: v for k, v in d.items() if k not in ("type", "citation")} for d in deltas]
    block = start | _merged([start, *pieces])
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = citations
    # It does not parse if no input came, or if the token limit cut it short.
    if (given := _parsed(block.pop("partial_json", None))) is not None:
        block["input"] = given
    return block


def _merged(pieces: Sequence[Json], depth: int = 0) -> Json:
    """One object from its pieces. Fields that are not known here are kept too."""
    fields: dict[str, list[Any]] = {}
    for piece in pieces:
        for key, value in piece.items():
            if value is not None:
                fields.setdefault(key, []).append(value)
    return {key: _joined(key, values, depth + 1) for key, values in fields.items()}


def _joined(key: str, values: list[Any], depth: int) -> object:
    values = [value for value in values if value != ""] or [""]
    if len(values) == 1 or key in _LABELS or depth > MAX_DEPTH:
        return values[0]
    if all(isinstance(value, str) for value in values):
        repeated = key not in _TEXTS and len(set(values)) == 1
        return values[0] if repeated else "".join(values)
    if all(isinstance(value, dict) for value in values):
        return _merged(values, depth)
    if all(isinstance(value, str | list) for value in values):
        return _parts(values, depth)
    return values[-1]


def _parts(values: Sequence[str | list[Any]], depth: int) -> list[Any]:
    """Mistral streams thinking as lists of parts, and OpenRouter its `reasoning_details`."""
    lists = ([{"type": "text", "text": v}] if isinstance(v, str) else v for v in values)
    parts: list[Any] = []
    for run, grouped in groupby((part for each in lists for part in each), _run):
        pieces = list(grouped)
        parts += [_merged(pieces, depth)] if run else pieces
    return parts


def _run(part: object) -> tuple[str, object] | None:
    """What the pieces of one text have in common. Other parts come whole."""
    if isinstance(part, dict) and str(part.get("type")) in _TEXT_PARTS:
        return part["type"], part.get("index")
    return None


def _tool(call: Json) -> Json:
    return _object(call.get("function") or call.get("custom"))


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _parsed(text: object) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if isinstance(text, str) else text
    return None
