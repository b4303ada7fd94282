"""Messages as their providers wrote them: whose format they are in, and small edits to them.

An edit makes a copy, and keeps every field that it is not about.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from corecall.memory.records.base import Message
from corecall.memory.records.content import CALL_ITEMS, MEDIA, READ_PARTS, Format, Json

UNSTORED = "unstored"
"""A field for what a framework's own message holds besides. It is counted, and never stored."""

_ANY: frozenset[Format] = frozenset(get_args(Format))
_FORMATS_OF_PART: dict[str, set[Format]] = {
    "text": {"chat", "anthropic"},
    "refusal": {"chat", "responses"},
    "input_audio": {"chat", "responses"},
    **{kind: {"chat"} for kind in ("image_url", "audio_url", "video_url", "document_url", "file")},
    **{kind: {"responses"} for kind in ("input_text", "output_text", "input_image", "input_file")},
    **{kind: {"anthropic"} for kind in ("image", "document", "search_result", "container_upload")},
    **{kind: {"anthropic"} for kind in ("redacted_thinking", "compaction", "tool_reference")},
}
_CHAT_FIELDS = {"name", "tool_calls", "function_call", "tool_call_id", "refusal", "audio"}
_ID_FIELDS = ("call_id", "tool_call_id", "tool_use_id", "approval_request_id", "id")
# Fields whose content `Content` holds, or that no model reads.
_READ = {
    *("role", "name", "content", "text", "refusal", "tool_calls", "function_call", "images"),
    *("function", "custom", "arguments", "input", "output", "action", "actions", "operation"),
    *("type", "index", "status", "phase", "is_error", "cache_control", "annotations", "logprobs"),
    *_ID_FIELDS,
}


def formats_of(message: Message) -> frozenset[Format]:
    """The formats in which the message can go out as it is. Plain text suits them all."""
    body = message.body
    if _is_plain(body):
        return _ANY
    if UNSTORED in body:
        return frozenset(["chat"])
    possible = _ANY.intersection(*_signs(body))
    if message.format and (message.format in possible or not possible):
        return frozenset([message.format])
    if "chat" in possible and body.keys() - {"role", "content"}:
        return frozenset(["chat"])  # Its many vendors add fields, which the other two refuse.
    return possible


def in_format(message: Message, format: Format) -> Message:
    """With a note of the format that it came in, unless it is the same in them all."""
    return message if _is_plain(message.body) else message.changed({"format": format})


def storable(message: Message) -> Message:
    body = message.body
    return message.changed({"body": without(body, UNSTORED)}) if UNSTORED in body else message


def _is_plain(body: Json) -> bool:
    return len(body) == 2 and isinstance(body.get("content"), str)


def _signs(body: Json) -> Iterator[set[Format]]:
    if "role" not in body or "phase" in body:
        yield {"responses"}
    elif body.get("type") == "message":
        yield {"anthropic"} if is_anthropic_response(body) else {"responses"}
    elif body["role"] == "function" or not _CHAT_FIELDS.isdisjoint(body):
        yield {"chat"}
    for part in parts_of(body) if "role" in body and body["role"] != "tool" else ():
        kind = str(part.get("type"))
        if kind == "thinking":  # Mistral's is a list of parts.
            yield {"anthropic"} if isinstance(part.get("thinking"), str) else {"chat"}
        elif kind.endswith(("tool_use", "tool_result")) or part.get("citations"):
            yield {"anthropic"}
        elif kind in _FORMATS_OF_PART:
            yield _FORMATS_OF_PART[kind]


def is_anthropic_response(body: Json) -> bool:
    """A whole response may be stored as a message. Only its role and content can be sent back."""
    return body.get("type") == "message" and ("stop_reason" in body or "usage" in body)


def takes_part(format: Format, part: Json) -> bool:
    return format in _FORMATS_OF_PART.get(part["type"], ())


def parts_of(body: Json, key: str = "content") -> list[Json]:
    parts = body.get(key)
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []


def without(body: Json, *keys: str) -> Json:
    return {key: value for key, value in body.items() if key not in keys}


def keep_parts(body: Json, keep: Callable[[Json], object]) -> Json:
    if not isinstance(body.get("content"), list):
        return body
    return body | {"content": [part for part in parts_of(body) if keep(part)]}


def edit_calls(bodies: Sequence[Json], edit: Callable[[Json], Json | None]) -> tuple[Json, ...]:
    """`edit` gets each tool call in order, in any format, and returns None to remove it."""
    edited = (_edit_calls(body, edit) for body in bodies)
    return tuple(body for body in edited if body is not None)


def _edit_calls(body: Json, edit: Callable[[Json], Json | None]) -> Json | None:
    if "role" not in body:
        return edit(body) if body["type"] in CALL_ITEMS else body
    body = dict(body)
    if parts := parts_of(body):
        edited = (edit(part) if part["type"] == "tool_use" else part for part in parts)
        body["content"] = [part for part in edited if part]
    if calls := [call for call in map(edit, parts_of(body, "tool_calls")) if call]:
        body["tool_calls"] = calls
    elif body.get("tool_calls") is not None:
        del body["tool_calls"]  # An empty list is refused.
    if isinstance(legacy := body.get("function_call"), dict) and not edit(legacy):
        del body["function_call"]
    return body


def renamed(holder: Json, old: str, new: str) -> Json:
    """A call or a result with another id."""
    return holder | {key: new for key in _ID_FIELDS if holder.get(key) == old}


def unread(body: Json) -> Iterator[Json]:
    """What it holds besides text, attachments, calls and results, such as reasoning."""
    kind = body.get("type")
    if kind == "image_generation_call":  # `Content` has it as an attachment.
        return
    if "role" not in body and kind not in CALL_ITEMS:
        yield body
        return
    yield from unread_fields(body)
    for call in parts_of(body, "tool_calls"):
        yield from unread_fields(call)
    for part in parts_of(body) if "role" in body else ():
        if part["type"] in READ_PARTS:
            yield from unread_fields(part)
        elif body["role"] == "assistant" and part["type"] not in MEDIA:
            yield part


def unread_fields(holder: Json) -> Iterator[Json]:
    if fields := {key: value for key, value in holder.items() if value and key not in _READ}:
        yield fields


def names(pieces: Iterator[Json]) -> tuple[str, ...]:
    """What a receipt calls unread pieces: their types, or else their fields."""
    named = ([str(piece["type"])] if "type" in piece else piece for piece in pieces)
    return tuple(name for each in named for name in each)


def result_wrapping(messages: Sequence[Message]) -> Json:
    """The other fields of the messages that hold Anthropic's results and nothing else."""
    wrappings = (m.body for m in messages if m.role == "tool" and m.body.get("role") == "user")
    return {k: v for body in wrappings for k, v in without(body, "role", "content").items()}
