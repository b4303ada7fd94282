"""Read OpenAI and Anthropic messages: loose, in lists, or in requests and responses."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from corecall.transfer.readers.json_values import LongList
from corecall.transfer.readers.names import find_fields, find_role
from corecall.transfer.readers.reading import (
    BrokenError,
    Reading,
    ReadMessage,
    mapping,
    quoted,
    words,
)
from corecall.transfer.readers.times import Times

# The Responses API's items have a type and no role.
_RESPONSES_ITEM = re.compile(r"_(call|output|reference)$|^(reasoning|compaction|mcp_)")
_LISTS = ("messages", "input")
_ENVELOPE = ("time", "session", "user")
_WITHOUT_TEXT = ("tool_calls", "function_call", "refusal", "audio", "reasoning_content")


def messages_in(data: object) -> Iterable[Any] | None:
    """The messages of a list, a request body or a training example. None for anything else."""
    if isinstance(data, list):
        return data
    for key, value in mapping(data).items():
        if key.lower() in _LISTS and isinstance(value, list | LongList):
            return value
    return None


def read_conversation(
    data: Any, place: str, reading: Reading, times: Times
) -> Iterator[ReadMessage]:
    """Yield entries without ids. The conversation's session, user and time are their defaults."""
    about = mapping(data)
    fields = find_fields(about, reading.options.columns)
    try:
        shared = _envelope(about, fields, place, times)
    except BrokenError as error:
        reading.broken(place, error)
        return
    used = {fields.get(field) for field in _ENVELOPE}
    for key in about.keys() - used:
        if key.lower() not in (*_LISTS, "id", "title", "system", "instructions"):
            reading.notes[f"values of the key {quoted(key)} left out"] += 1
    shared = replace(shared, session=shared.session or _label(about.get("id")))
    title = {"title": about["title"]} if isinstance(about.get("title"), str) else None
    at = shared.at
    for message, where in _numbered(data, place):
        for entry in read_message(message, where, reading, times, session=shared.session):
            yield replace(entry, user=entry.user or shared.user, at=entry.at or at, metadata=title)
            at, title = entry.at or at, None


def _numbered(data: Any, place: str) -> Iterator[tuple[Any, str]]:
    if system := mapping(data).get("system") or mapping(data).get("instructions"):
        yield {"role": "system", "content": system}, place
    for number, message in enumerate(messages_in(data) or (), 1):
        yield message, f"{place}, message {number}"


def read_message(
    data: Any, place: str, reading: Reading, times: Times, *, session: str = ""
) -> Iterator[ReadMessage]:
    """Yield one entry without an id, unless the message is empty or broken."""
    try:
        entry = _entry(data, place, reading, times)
    except BrokenError as error:
        reading.broken(place, error)
        return
    reading.formats.add("messages")
    if _is_empty(entry.message):
        reading.skip("empty")
    else:
        yield replace(entry, session=entry.session or session or reading.options.session or "")


def _entry(data: Any, place: str, reading: Reading, times: Times) -> ReadMessage:
    if not isinstance(data, dict):
        raise BrokenError(f"{quoted(data)} is not a message")
    fields = find_fields(data, reading.options.columns)
    entry = _envelope(data, fields, place, times)
    if inner := _wrapped(data):
        found = _entry(inner, place, reading, times)
        return replace(
            found,
            session=found.session or entry.session,
            at=found.at or entry.at,
            user=found.user or entry.user,
        )
    # What says when and where a message was said is not part of it: providers refuse such keys.
    outside = {fields.get(field) for field in _ENVELOPE}
    message = {key: value for key, value in data.items() if key not in outside}
    if "role" in fields:
        message["role"] = find_role(message.pop(fields["role"]), reading.options.roles)
        if "content" in fields:
            message["content"] = message.pop(fields["content"])
        elif not any(key in message for key in _WITHOUT_TEXT):
            raise BrokenError(
                "the message has no content", "Name its key with --column content=KEY"
            )
    elif not _RESPONSES_ITEM.search(words(data.get("type"))):
        raise BrokenError(
            f"this is not a message or a conversation (its keys are {quoted(list(data))})",
            "Name the keys, as in --column role=who --column content=said",
        )
    return replace(entry, message=message)


def _wrapped(data: dict[str, Any]) -> dict[str, Any] | None:
    """The message inside a log line or a Chat Completions response."""
    choices = data.get("choices")
    holder = mapping(choices[0]) if isinstance(choices, list) and choices else data
    inner = mapping(holder.get("message"))
    return inner if "role" in inner and "message" not in inner else None


def _envelope(
    data: dict[str, Any], fields: Mapping[str, str], place: str, times: Times
) -> ReadMessage:
    values = {field: data[key] for field, key in fields.items()}
    at = times.read(values.get("time"), place)
    user = _label(values.get("user")) or None
    return ReadMessage({}, "", _label(values.get("session")), at, place, user=user)


def _label(value: object) -> str:
    if isinstance(value, dict):
        value = value.get("id")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int | float) else ""


def _is_empty(message: dict[str, Any]) -> bool:
    # An empty tool result still answers its call.
    if message.get("role") in (None, "tool", "function"):
        return False
    content = message.get("content")
    blank = not content.strip() if isinstance(content, str) else content in (None, [])
    return blank and not any(message.get(key) for key in _WITHOUT_TEXT)
