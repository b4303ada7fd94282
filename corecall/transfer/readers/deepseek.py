"""Read one conversation of a DeepSeek export: a tree like ChatGPT's, of messages in fragments."""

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
from corecall.transfer.readers.reading import Reading, items, mapping, words

_SPOKEN = ("REQUEST", "RESPONSE", "TEMPLATE_RESPONSE")


def is_deepseek(data: dict[str, Any]) -> bool:
    messages = (mapping(node).get("message") for node in mapping(data.get("mapping")).values())
    dated = "mapping" in data and "inserted_at" in data
    return dated or "fragments" in mapping(next(filter(None, messages), None))


def deepseek_chat(data: dict[str, Any], reading: Reading) -> Chat:
    tree = {id: mapping(node) for id, node in mapping(data.get("mapping")).items()}
    messages = {id: node["message"] for id, node in tree.items() if mapping(node.get("message"))}
    nodes = {id: (tree[id].get("parent"), said.get("inserted_at")) for id, said in messages.items()}
    turns = [_turn(id, messages[id], reading) for id in shown_branch(nodes, None, reading)]
    session = words(data.get("id")) or f"deepseek-{fingerprint(turns[:1]).hex()}"
    return Chat(session, data.get("title"), data.get("inserted_at"), turns)


def _turn(id: str, message: dict[str, Any], reading: Reading) -> ChatTurn:
    fragments = [mapping(fragment) for fragment in items(message.get("fragments"))]
    asks = any(fragment.get("type") in ("REQUEST", "FILE") for fragment in fragments)
    blocks = [block for fragment in [*fragments, message] for block in _blocks(fragment, reading)]
    return ChatTurn(id, "user" if asks else "assistant", message.get("inserted_at"), blocks)


def _blocks(fragment: dict[str, Any], reading: Reading) -> Iterator[Block]:
    kind = words(fragment.get("type"))
    if kind in _SPOKEN:
        yield text_block(fragment.get("content"))
    elif results := items(fragment.get("results")):
        pages = [[words(mapping(page).get(key)) for key in ("title", "url")] for page in results]
        yield from tool_blocks(None, "search", {}, [" ".join(page) for page in pages])
    elif kind not in ("", "FILE"):
        yield {"type": "thinking" if kind == "THINK" else kind}
    for file in map(mapping, items(fragment.get("files"))):
        yield file_block(file.get("file_name"), reading, file.get("content"))
