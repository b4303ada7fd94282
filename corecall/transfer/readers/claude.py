"""Read one conversation of a Claude.ai export, with `text` or with `content` blocks."""

import json
import re
from collections.abc import Iterator
from typing import Any

from corecall.transfer.fences import fenced
from corecall.transfer.readers.accounts import branch, in_turn, titled, tool_call
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.names import find_role
from corecall.transfer.readers.reading import (
    BrokenError,
    Reading,
    ReadMessage,
    items,
    mapping,
    quoted,
    words,
)
from corecall.transfer.readers.times import Times

# What `text` has in place of a tool call or an artifact.
_PLACEHOLDER = re.compile(r"```\nThis block is not supported on your current device yet\.\n```\n*")


def read_claude(
    data: dict[str, Any], place: str, reading: Reading, times: Times
) -> Iterator[ReadMessage]:
    """Yield the conversation's messages. A reply that used tools becomes several."""
    reading.formats.add("Claude")
    place = f"{place}, conversation {quoted(data.get('name') or data.get('uuid') or 'untitled')}"
    try:
        sources = _current_branch(data, reading)
        started = times.read(data.get("created_at"), place)
    except BrokenError as error:
        reading.broken(place, error)
        return
    session = words(data.get("uuid"))
    session = session or f"claude-{fingerprint(data.get('created_at'), sources[:1]).hex()}"
    title = titled(data.get("name"))
    at = None
    for number, source in enumerate(sources, 1):
        where = f"{place}, message {number}"
        key = words(source.get("uuid")) or fingerprint(number, source).hex()
        try:
            said = times.read(source.get("created_at"), where)
            messages = _messages(source, key, reading)
        except BrokenError as error:
            reading.broken(where, error)
            continue
        if not messages:
            reading.skip("empty")
            continue
        at = in_turn(said, at if said else at or started, reading)
        for step, message in enumerate(messages):
            yield ReadMessage(
                message, f"{key}/{step}" if step else key, session, at, where, metadata=title
            )
            title = None


def _current_branch(data: dict[str, Any], reading: Reading) -> list[dict[str, Any]]:
    """Follow parents where the export has them. Older exports are a plain list."""
    if not isinstance(data["chat_messages"], list | None):
        raise BrokenError("its chat_messages is not a list")
    sources = [mapping(source) for source in items(data["chat_messages"])]
    if not sources:
        reading.notes["conversations without messages"] += 1
    by_id = {words(source.get("uuid")): source for source in sources}
    parents = {key: words(source.get("parent_message_uuid")) for key, source in by_id.items()}
    roots = {parent for parent in parents.values() if parent not in by_id}
    linked = any(parent in by_id for parent in parents.values())
    if len(by_id) < len(sources) or len(roots) != 1 or not linked:
        return sources
    leaf = words(data.get("current_leaf_message_uuid"))
    if leaf not in by_id:
        leaves = set(by_id) - set(parents.values())
        leaf = max(
            reversed(by_id), key=lambda key: (key in leaves, words(by_id[key].get("created_at")))
        )
    kept = [by_id[key] for key in branch(parents, leaf)]
    reading.skip("on an abandoned branch", len(sources) - len(kept))
    return kept


def _messages(source: dict[str, Any], key: str, reading: Reading) -> list[dict[str, Any]]:
    role = find_role(source.get("sender") or source.get("role"), reading.options.roles)
    messages: list[dict[str, Any]] = []
    waiting: list[str] = []
    for number, block in enumerate([*_blocks(source, reading), *_attachments(source, reading)]):
        kind = block.get("type")
        if kind == "tool_result":
            call = words(block.get("tool_use_id")) or (waiting[0] if waiting else key)
            waiting = [other for other in waiting if other != call]
            messages.append({"role": "tool", "tool_call_id": call, "content": _result(block)})
        elif kind == "tool_use" and role == "assistant":
            waiting.append(words(block.get("id")) or f"call_{fingerprint(key, number).hex()}")
            made = tool_call(waiting[-1], block.get("name"), block.get("input") or {})
            _open_message(messages, role).setdefault("tool_calls", []).append(made)
        elif text := words(block.get("text")).strip("\n"):
            message = _open_message(messages, role)
            message["content"] = "\n\n".join(filter(None, [message["content"], text]))
        elif kind not in ("text", "token_budget"):
            reading.notes[f"blocks of the kind {quoted(kind)} left out"] += 1
    return [m for m in messages if m.keys() - {"role", "content"} or m["content"].strip()]


def _open_message(messages: list[dict[str, Any]], role: str) -> dict[str, Any]:
    if not messages or messages[-1]["role"] != role:
        messages.append({"role": role, "content": None})
    return messages[-1]


def _blocks(source: dict[str, Any], reading: Reading) -> list[dict[str, Any]]:
    """The blocks, or `text` where they say nothing. Beside blocks, `text` only repeats them."""
    content = source.get("content")
    blocks = [
        {"type": "text", "text": block} if isinstance(block, str) else mapping(block)
        for block in ([content] if isinstance(content, str) else items(content))
    ]
    if any(words(block.get("text")).strip() or block.get("type") == "tool_use" for block in blocks):
        return blocks
    text, missing = _PLACEHOLDER.subn("", words(source.get("text")))
    if missing:
        reading.notes["blocks that the export itself left out"] += missing
    for block in blocks:
        text = text.replace(words(block.get("thinking")), "", 1)
    return [*blocks, {"type": "text", "text": text}]


def _attachments(source: dict[str, Any], reading: Reading) -> Iterator[dict[str, Any]]:
    files = [*items(source.get("attachments")), *items(source.get("files"))]
    named = set()
    for file in map(mapping, files):
        name = words(file.get("file_name"))
        label = f"[file: {name}]" if name else "[file]"
        if text := words(file.get("extracted_content")):
            # The fence marks a pasted document as not the user's own words.
            yield {"type": "text", "text": f"{label}\n{fenced(text)}"}
        elif name not in named:
            reading.notes["images, recordings and files left out"] += 1
            yield {"type": "text", "text": label}
        named.add(name)


def _result(block: dict[str, Any]) -> str:
    content = block.get("content")
    parts = content if isinstance(content, list) else [content]
    return "\n".join(
        words(part) or words(mapping(part).get("text")) or json.dumps(part, ensure_ascii=False)
        for part in parts
        if part
    )
