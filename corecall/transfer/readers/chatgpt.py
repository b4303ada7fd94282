"""Read one conversation of a ChatGPT export: a tree of messages, of which one branch was kept."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from corecall.transfer.readers.chatgpt_markup import as_shown
from corecall.transfer.readers.chats import (
    FILES_LEFT_OUT,
    branch,
    document,
    in_turn,
    titled,
    tool_call,
)
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.names import find_role
from corecall.transfer.readers.reading import (
    BrokenError,
    Reading,
    ReadMessage,
    decoded,
    items,
    mapping,
    quoted,
    words,
)
from corecall.transfer.readers.times import Times

_SETTINGS = ("user_editable_context", "model_editable_context")
_REASONING = ("thoughts", "reasoning_recap")


def is_chatgpt(data: dict[str, Any]) -> bool:
    """An export can list a conversation that has no messages without any mapping."""
    spoken = data.keys() & {"messages", "role", "content", "conversations"}
    return "mapping" in data or ({"title", "create_time"} <= data.keys() and not spoken)


def read_chatgpt(
    data: dict[str, Any], place: str, reading: Reading, times: Times
) -> Iterator[ReadMessage]:
    """Yield the visible messages on the branch that ends at `current_node`."""
    reading.formats.add("ChatGPT")
    place = f"{place}, conversation {quoted(data.get('title') or data.get('id') or 'untitled')}"
    try:
        messages = _current_branch(data, reading)
        starts = (times.read(data.get("create_time"), place), _first_time(messages, place, times))
        at = min(filter(None, starts), default=None) or times.read(data.get("update_time"), place)
    except BrokenError as error:
        reading.broken(place, error)
        return
    session = words(data.get("conversation_id")) or words(data.get("id"))
    session = session or f"chatgpt-{fingerprint(data.get('create_time'), [*messages][:1]).hex()}"
    title = titled(data.get("title"))
    call = None
    for node, source in messages.items():
        where = f"{place}, message {quoted(node)}"
        try:
            said = times.read(source.get("create_time"), where)
            message = _message(source, node, call, reading)
        except BrokenError as error:
            reading.broken(where, error)
            continue
        found = {node: message, f"{node}/report": _report(source, reading)}
        for id, message in found.items():
            if message:
                at = in_turn(said, at, reading)
                call = node if "tool_calls" in message else None
                yield ReadMessage(message, id, session, at, where, metadata=title)
                title = None


def _current_branch(data: dict[str, Any], reading: Reading) -> dict[str, dict[str, Any]]:
    if not isinstance(data.get("mapping"), dict | None):
        raise BrokenError("its mapping is not an object")
    nodes = {key: mapping(node) for key, node in mapping(data.get("mapping")).items()}
    messages = {key: node["message"] for key, node in nodes.items() if mapping(node.get("message"))}
    if not messages:
        reading.notes["conversations without messages"] += 1
        return {}
    parents = {key: node.get("parent") for key, node in nodes.items()}
    leaf = words(data.get("current_node"))
    if leaf not in nodes:
        reading.notes["conversations with no current branch, read along the newest"] += 1
        inner = {words(parent) for parent in parents.values()}
        leaves = [key for key in reversed(nodes) if key not in inner] or list(nodes)
        leaf = max(leaves, key=lambda key: _seconds(messages.get(key, {})))
    kept = {key: messages[key] for key in branch(parents, leaf) if key in messages}
    reading.skip("on an abandoned branch", len(messages) - len(kept))
    return kept


def _seconds(source: dict[str, Any]) -> float:
    seconds = source.get("create_time")
    return seconds if isinstance(seconds, int | float) else 0


def _first_time(messages: dict[str, dict[str, Any]], place: str, times: Times) -> datetime | None:
    found = (times.read(source.get("create_time"), place) for source in messages.values())
    return next(filter(None, found), None)


def _message(
    source: dict[str, Any], node: str, call: str | None, reading: Reading
) -> dict[str, Any] | None:
    """Turn a node into a Chat Completions message. `call` is the tool call that awaits a result."""
    content = source.get("content")
    content = {"text": content} if isinstance(content, str) else mapping(content)
    metadata = mapping(source.get("metadata"))
    kind = content.get("content_type")
    if metadata.get("is_visually_hidden_from_conversation") or kind in _SETTINGS:
        reading.skip("hidden")
        return None
    if kind in _REASONING:
        reading.skip("the model's reasoning")
        return None
    text = _text(content, metadata, reading)
    speaker = mapping(source.get("author")).get("role")
    if speaker == "assistant":
        text = as_shown(text, reading.notes)
    if not text.strip():
        known = kind is None or content.keys() & {"parts", "text", "result"}
        reading.skip("empty" if known else f"of the unknown kind {quoted(kind)}")
        return None
    role = find_role(speaker, reading.options.roles)
    if role == "tool":
        return {"role": "tool", "tool_call_id": call or node, "content": text}
    if role == "assistant" and source.get("recipient") not in (None, "all"):
        canvas = _canvas(text) if words(source["recipient"]).startswith("canmore.") else None
        calls = [tool_call(node, source["recipient"], {} if canvas else {"input": text})]
        return {"role": "assistant", "content": canvas, "tool_calls": calls}
    return {"role": role, "content": text}


def _canvas(request: str) -> str | None:
    """The text that a call writes to a canvas: a whole document, or its replaced parts."""
    fields = mapping(decoded(request))
    updates = (mapping(update).get("replacement") for update in items(fields.get("updates")))
    text = "\n\n".join(filter(None, map(words, [fields.get("content"), *updates])))
    return document(fields.get("name"), text) if text else None


def _report(source: dict[str, Any], reading: Reading) -> dict[str, Any] | None:
    """A Deep Research report, which is kept in the state of the widget that showed it."""
    widget = mapping(mapping(source.get("metadata")).get("chatgpt_sdk"))
    report = mapping(mapping(decoded(widget.get("widget_state"))).get("report_message"))
    text = _text(mapping(report.get("content")), {}, reading)
    return {"role": "assistant", "content": as_shown(text, reading.notes)} if text.strip() else None


def _text(content: dict[str, Any], metadata: dict[str, Any], reading: Reading) -> str:
    pieces = [words(content.get("text")) or words(content.get("result"))]
    parts = content.get("parts")
    pointers = [words(mapping(part).get("asset_pointer")) for part in items(parts)]
    in_parts = {pointer.rpartition("/")[2] for pointer in pointers if pointer}
    for part in [parts] if isinstance(parts, str) else items(parts):
        if not isinstance(part, dict):
            pieces.append("" if part is None else str(part))
        elif "text" in part:  # Voice chats keep their transcript here.
            pieces.append(words(part["text"]))
        else:
            reading.notes[FILES_LEFT_OUT] += 1
            kind = words(part.get("content_type"))
            # A voice turn's recording only repeats its transcript.
            if "audio" not in kind:
                pieces.append("[image]" if "image" in kind else "[file]")
    for attachment in map(mapping, items(metadata.get("attachments"))):
        # An image is listed twice: as a part, and here.
        is_image = words(attachment.get("mime_type")).startswith("image/")
        if not (words(attachment.get("id")) in in_parts or (is_image and in_parts)):
            reading.notes[FILES_LEFT_OUT] += 1
            pieces.append(f"[file: {words(attachment.get('name'))}]")
    return "\n".join(filter(None, pieces))
