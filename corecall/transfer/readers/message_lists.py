"""Read lists of messages: OpenAI's, Anthropic's, LangChain's and ShareGPT's."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from corecall.transfer.readers import langchain
from corecall.transfer.readers.chats import tool_call
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.json_values import LongList
from corecall.transfer.readers.names import find_fields, find_role, is_role
from corecall.transfer.readers.reading import (
    BrokenError,
    Reading,
    ReadMessage,
    decoded,
    mapping,
    quoted,
    words,
)
from corecall.transfer.readers.times import Times

# The Responses API's items have a type and no role.
_RESPONSES_ITEM = re.compile(r"_(call|output|reference)$|^(reasoning|compaction|mcp_)")
_LISTS = ("messages", "input")
# These names are also given to other things, so they count only when they do hold messages.
_OTHER_LISTS = ("conversations", "conversation", "items", "history", "chat_history", "turns")
_ENVELOPE = ("time", "session", "user")
_WITHOUT_TEXT = ("tool_calls", "function_call", "refusal", "audio", "reasoning_content")


def messages_in(data: object) -> Iterable[Any] | None:
    """The messages of a list, a request body or a training example. None for anything else."""
    if isinstance(data, list):
        return data
    for key, value in mapping(data).items():
        if key.lower() in _LISTS and isinstance(value, list | LongList):
            return value
    for key in _OTHER_LISTS:
        turns = mapping(data).get(key)
        if isinstance(turns, list | LongList) and _is_turn(next(iter(turns), None)):
            return turns
    return None


def is_message(data: object, reading: Reading) -> bool:
    """Whether `read_message` would take it for a message or an exchange, sound or not."""
    record = mapping(data)
    fields = find_fields(record, reading.options.columns)
    spoken = "question" in fields or {"role", "content"} <= fields.keys()
    item = _RESPONSES_ITEM.search(words(record.get("type")))
    return bool(spoken or item or _is_turn(record) or _wrapped(record))


def _is_turn(data: object) -> bool:
    record = mapping(data)
    role = record.get(find_fields(record, {}).get("role", ""))
    return is_role(role) or {"from", "value"} <= record.keys() or langchain.is_message(record)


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
        if key.lower() not in (*_LISTS, *_OTHER_LISTS, "id", "title", "system", "instructions"):
            reading.notes[f"values of the key {quoted(key)} left out"] += 1
    session = shared.session or _label(about.get("id"))
    if not (session or reading.options.session) and isinstance(about.get("conversations"), list):
        # Many of ShareGPT's chats open with the same words, and none of them grows.
        session = f"sharegpt-{fingerprint(about['conversations']).hex()}"
    shared = replace(shared, session=session)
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
    """Yield a message, or the two of an exchange, without ids. None that is empty or broken."""
    try:
        entries = _exchange(data, place, reading, times) or [_entry(data, place, reading, times)]
    except BrokenError as error:
        reading.broken(place, error)
        return
    for entry in entries:
        if _is_empty(entry.message):
            reading.skip("empty")
        else:
            yield replace(entry, session=entry.session or session or reading.options.session or "")


def _exchange(data: Any, place: str, reading: Reading, times: Times) -> list[ReadMessage]:
    fields = find_fields(mapping(data), reading.options.columns)
    if "question" not in fields or not isinstance(data[fields["question"]], str):
        return []
    if not isinstance(data[fields["answer"]], str | None) or _is_turn(data):
        return []
    reading.formats.add("messages")
    entry = _envelope(data, fields, place, times)
    said = {"user": data[fields["question"]], "assistant": data[fields["answer"]]}
    return [replace(entry, message={"role": role, "content": text}) for role, text in said.items()]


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
    if "role" not in reading.options.columns and langchain.is_message(data):
        reading.formats.add("LangChain")
        return replace(entry, message=langchain.as_message(data, reading))
    if {"from", "value"} <= data.keys() and not reading.options.columns:
        reading.formats.add("ShareGPT")
        return replace(entry, message=_from_sharegpt(data, reading))
    reading.formats.add("messages")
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


def _from_sharegpt(turn: dict[str, Any], reading: Reading) -> dict[str, Any]:
    """It has no ids for calls, so each result answers the call before it."""
    if turn["from"] == "function_call":
        asked = mapping(decoded(turn["value"]))
        call = tool_call("call", asked.get("name"), asked.get("arguments", turn["value"]))
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    role = find_role(turn["from"], reading.options.roles)
    if role in ("tool", "function"):
        return {"role": "tool", "tool_call_id": "call", "content": turn["value"]}
    return {"role": role, "content": turn["value"]}


def _wrapped(data: dict[str, Any]) -> dict[str, Any] | None:
    """The message inside a log line, a Chat Completions response or a row of LangChain's table."""
    choices = data.get("choices")
    holder = mapping(choices[0]) if isinstance(choices, list) and choices else data
    inner = mapping(holder.get("message"))
    if "role" in inner and "message" not in inner:
        return inner
    stored = {} if "role" in find_fields(data, {}) else mapping(decoded(data.get("message")))
    return stored if langchain.is_message(stored) and "message" not in stored else None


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
