"""Read a LibreChat export. Its `sender` is any name, so only `isCreatedByUser` tells who spoke."""

from collections.abc import Iterator
from typing import Any

from corecall.transfer.readers.chats import (
    Block,
    Chat,
    ChatTurn,
    file_block,
    shown_branch,
    text_block,
    tool_blocks,
)
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.json_values import LongList
from corecall.transfer.readers.reading import Reading, decoded, items, mapping, words


def is_librechat(data: dict[str, Any]) -> bool:
    listed = data.get("messages")
    first = next(iter(listed), None) if isinstance(listed, list | LongList) else None
    return "messagesTree" in data or "isCreatedByUser" in mapping(first)


def librechat_chat(data: dict[str, Any], reading: Reading) -> Chat:
    messages = {
        words(message.get("messageId")) or fingerprint(number, message.get("text")).hex(): message
        for number, message in enumerate(_flattened(data))
    }
    nodes = {id: (m.get("parentMessageId"), m.get("createdAt")) for id, m in messages.items()}
    turns = [_turn(id, messages[id], reading) for id in shown_branch(nodes, None, reading)]
    session = words(data.get("conversationId")) or f"librechat-{fingerprint(turns[:1]).hex()}"
    return Chat(session, data.get("title"), None, turns)


def _flattened(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The export is a list, or a tree in which each message holds its `children`."""
    roots = data.get("messagesTree") or data.get("messages")
    waiting = list(roots)[::-1] if isinstance(roots, list | LongList) else []
    while waiting:
        message = mapping(waiting.pop())
        yield message
        waiting += reversed(items(message.get("children")))


def _turn(id: str, message: dict[str, Any], reading: Reading) -> ChatTurn:
    parts = [block for part in items(message.get("content")) for block in _blocks(mapping(part))]
    files = [file_block(mapping(f).get("filename"), reading) for f in items(message.get("files"))]
    speaker = "user" if message.get("isCreatedByUser") else "assistant"
    blocks = [*(parts or [text_block(message.get("text"))]), *files]
    return ChatTurn(id, speaker, message.get("createdAt"), blocks)


def _blocks(part: dict[str, Any]) -> list[Block]:
    if call := mapping(part.get("tool_call")):
        arguments = decoded(call.get("args"))
        return tool_blocks(call.get("id"), call.get("name"), arguments, call.get("output"))
    if part.get("type") == "text":
        return [text_block(mapping(part.get("text")).get("value") or part.get("text"))]
    return [{"type": part.get("type")}]
