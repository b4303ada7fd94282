"""Read one conversation of a Claude.ai export, with `text` or with `content` blocks."""

import re
from collections.abc import Iterator
from typing import Any

from corecall.transfer.readers.chats import (
    Block,
    Chat,
    ChatTurn,
    document,
    file_block,
    shown_branch,
)
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.reading import BrokenError, Reading, items, mapping, words

# What `text` has in place of a tool call or an artifact.
_PLACEHOLDER = re.compile(r"```\nThis block is not supported on your current device yet\.\n```\n*")
# The tools that write a document, and the arguments that may hold its text.
_WRITERS = ("artifacts", "Artifact", "create_file")
_WRITTEN = ("content", "file_text", "new_str")


def claude_chat(data: dict[str, Any], reading: Reading) -> Chat:
    sources = _current_branch(data, reading)
    turns = [
        ChatTurn(
            id=words(source.get("uuid")) or fingerprint(number, source).hex(),
            speaker=source.get("sender") or source.get("role"),
            time=source.get("created_at"),
            blocks=[*_blocks(source, reading), *_attachments(source, reading)],
        )
        for number, source in enumerate(sources, 1)
    ]
    session = words(data.get("uuid"))
    session = session or f"claude-{fingerprint(data.get('created_at'), sources[:1]).hex()}"
    return Chat(session, data.get("name"), data.get("created_at"), turns)


def _current_branch(data: dict[str, Any], reading: Reading) -> list[dict[str, Any]]:
    """Follow parents where they make one tree. Older exports are a plain list."""
    if not isinstance(data["chat_messages"], list | None):
        raise BrokenError("its chat_messages is not a list")
    sources = [mapping(source) for source in items(data["chat_messages"])]
    by_id = {words(source.get("uuid")): source for source in sources}
    nodes = {
        id: (words(source.get("parent_message_uuid")), source.get("created_at"))
        for id, source in by_id.items()
    }
    roots = {parent for parent, _ in nodes.values() if parent not in by_id}
    if len(by_id) < len(sources) or len(roots) != 1:
        return sources
    return [by_id[id] for id in shown_branch(nodes, data.get("current_leaf_message_uuid"), reading)]


def _blocks(source: dict[str, Any], reading: Reading) -> list[dict[str, Any]]:
    """The blocks, or `text` where they say nothing. Beside blocks, `text` only repeats them."""
    content = source.get("content")
    blocks = [
        {"type": "text", "text": block} if isinstance(block, str) else mapping(block)
        for block in ([content] if isinstance(content, str) else items(content))
    ]
    if any(words(block.get("text")).strip() or block.get("type") == "tool_use" for block in blocks):
        return list(map(_with_document, blocks))
    text, missing = _PLACEHOLDER.subn("", words(source.get("text")))
    if missing:
        reading.notes["blocks that the export itself left out"] += missing
    for block in blocks:
        text = text.replace(words(block.get("thinking")), "", 1)
    return [*blocks, {"type": "text", "text": text}]


def _with_document(block: Block) -> Block:
    """Moves an artifact's text out of its call's arguments, of which search reads only a part."""
    arguments = dict(mapping(block.get("input")))
    key = next((key for key in _WRITTEN if words(arguments.get(key))), None)
    if block.get("name") not in _WRITERS or key is None:
        return block
    text = document(arguments.get("title") or arguments.get("path"), arguments.pop(key))
    return block | {"input": arguments, "document": text}


def _attachments(source: dict[str, Any], reading: Reading) -> Iterator[Block]:
    files = [*items(source.get("attachments")), *items(source.get("files"))]
    named = set()
    for file in map(mapping, files):
        name = words(file.get("file_name"))
        if (text := words(file.get("extracted_content"))) or name not in named:
            yield file_block(name, reading, text)
        named.add(name)
