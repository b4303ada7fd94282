"""The model that chat applications' exports are mapped onto: a tree of turns, each of blocks."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from corecall.transfer.fences import fenced
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.names import find_role
from corecall.transfer.readers.reading import (
    BrokenError,
    Reading,
    ReadMessage,
    mapping,
    quoted,
    words,
)
from corecall.transfer.readers.times import Times

Block = dict[str, Any]
"""One of Anthropic's content blocks. Kinds other than text, calls and results are only counted.

A call may have a `document`: the text that it wrote.
"""

FILES_LEFT_OUT = "images, recordings and files left out"
_CLOCK_SKEW = timedelta(minutes=1)


class ChatTurn(NamedTuple):
    """What one speaker said. The speaker and the time are as the file wrote them."""

    id: str
    speaker: object
    time: object
    blocks: Sequence[Block]


class Chat(NamedTuple):
    session: str
    title: object
    started: object
    turns: Sequence[ChatTurn]


def read_chat(chat: Chat, place: str, reading: Reading, times: Times) -> Iterator[ReadMessage]:
    """Yield Chat Completions messages. A turn that used tools becomes several."""
    started, title, at = times.read(chat.started, place), titled(chat.title), None
    if not chat.turns:
        reading.notes["conversations without messages"] += 1
    for number, turn in enumerate(chat.turns, 1):
        where = f"{place}, message {number}"
        try:
            said = times.read(turn.time, where)
            messages = _messages(turn, reading)
        except BrokenError as error:
            reading.broken(where, error)
            continue
        if not messages:
            reading.skip("empty")
            continue
        at = in_turn(said, at if said else at or started, reading)
        for step, message in enumerate(messages):
            id = f"{turn.id}/{step}" if step else turn.id
            yield ReadMessage(message, id, chat.session, at, where, metadata=title)
            title = None


def shown_branch(
    nodes: Mapping[str, tuple[object, object]], current: object, reading: Reading
) -> list[str]:
    """The ids on the branch that ends at `current`, or else on the newest.

    `nodes` gives each message's parent and time, in the order of the file.
    """
    parents = {id: words(parent) for id, (parent, _) in nodes.items()}
    if not any(parent in nodes for parent in parents.values()):
        return list(nodes)  # Nothing is linked, so it is a plain list.
    leaf = words(current)
    if leaf not in nodes:
        inner = set(parents.values())
        leaf = max(reversed(list(nodes)), key=lambda id: (id not in inner, str(nodes[id][1] or "")))
    kept = branch(parents, leaf)
    reading.skip("on an abandoned branch", len(nodes) - len(kept))
    return kept


def text_block(text: object) -> Block:
    return {"type": "text", "text": words(text)}


def file_block(name: object, reading: Reading, text: object = None) -> Block:
    """A file's name, and its text if the export has that. A fence shows that it was not said."""
    label = f"[file: {name}]" if words(name) else "[file]"
    if words(text):
        return text_block(f"{label}\n{fenced(words(text))}")
    reading.notes[FILES_LEFT_OUT] += 1
    return text_block(label)


def tool_blocks(id: object, name: object, arguments: object, result: object) -> list[Block]:
    """A call, and its result if it has one."""
    call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": id, "content": result}
    return [call] if result is None else [call, answer]


def document(title: object, text: str) -> str:
    """An artifact or a canvas, as words of the assistant's that search finds."""
    return f"[document: {title}]\n{text}" if words(title) else f"[document]\n{text}"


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


def result_text(content: object) -> str:
    """A tool's result, which is a string, a list of blocks or any other JSON."""
    parts = content if isinstance(content, list) else [content]
    return "\n".join(
        words(part) or words(mapping(part).get("text")) or json.dumps(part, ensure_ascii=False)
        for part in parts
        if part
    )


def _messages(turn: ChatTurn, reading: Reading) -> list[dict[str, Any]]:
    role, key = find_role(turn.speaker, reading.options.roles), turn.id
    messages: list[dict[str, Any]] = []
    waiting: list[str] = []
    for number, block in enumerate(turn.blocks):
        kind = block.get("type")
        if kind == "tool_result":
            call = words(block.get("tool_use_id")) or (waiting[0] if waiting else key)
            waiting = [other for other in waiting if other != call]
            messages.append(
                {"role": "tool", "tool_call_id": call, "content": result_text(block.get("content"))}
            )
        elif kind == "tool_use" and role == "assistant":
            waiting.append(words(block.get("id")) or f"call_{fingerprint(key, number).hex()}")
            made = tool_call(waiting[-1], block.get("name"), block.get("input") or {})
            _open_message(messages, role).setdefault("tool_calls", []).append(made)
            _say(messages[-1], words(block.get("document")))
        elif text := words(block.get("text")).strip("\n"):
            _say(_open_message(messages, role), text)
        elif kind not in ("text", "token_budget"):
            reading.notes[f"blocks of the kind {quoted(kind)} left out"] += 1
    return [m for m in messages if m.keys() - {"role", "content"} or m["content"].strip()]


def _open_message(messages: list[dict[str, Any]], role: str) -> dict[str, Any]:
    if not messages or messages[-1]["role"] != role:
        messages.append({"role": role, "content": None})
    return messages[-1]


def _say(message: dict[str, Any], text: str) -> None:
    message["content"] = "\n\n".join(filter(None, [message["content"], text])) or None
