"""Read one chat of an Open WebUI export, whose replies hold reasoning and tool calls as HTML."""

import html
import re
from collections.abc import Iterator
from typing import Any

from corecall.transfer.readers.chats import (
    Block,
    Chat,
    ChatTurn,
    file_block,
    result_text,
    shown_branch,
    text_block,
    tool_blocks,
)
from corecall.transfer.readers.identity import fingerprint
from corecall.transfer.readers.reading import Reading, decoded, items, mapping, words

# Only Open WebUI's own blocks have a type. One that was cut short runs to the end.
_DETAILS = re.compile(
    r'<details(?= type=")((?: \w+="[^"]*+")++)\s*>\s*+(?:<summary>[^<]*+</summary>)?'
    r"(.*?)(?:</details>|\Z)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')


def is_open_webui(data: dict[str, Any]) -> bool:
    chat = mapping(data.get("chat"))
    bare = "currentId" in mapping(data.get("history"))
    return bare or bool(chat.keys() & {"history", "messages", "models"})


def open_webui_chat(data: dict[str, Any], reading: Reading) -> Chat:
    chat = mapping(data.get("chat")) or data
    history = mapping(chat.get("history"))
    tree = {id: mapping(message) for id, message in mapping(history.get("messages")).items()}
    nodes = {
        id: (message.get("parentId"), message.get("timestamp")) for id, message in tree.items()
    }
    shown = {id: tree[id] for id in shown_branch(nodes, history.get("currentId"), reading)}
    listed = {
        words(message.get("id")) or fingerprint(number, message).hex(): message
        for number, message in enumerate(map(mapping, items(chat.get("messages"))))
    }
    turns = [
        ChatTurn(id, message.get("role"), message.get("timestamp"), list(_blocks(message, reading)))
        for id, message in (shown or listed).items()
    ]
    session = words(data.get("id")) or f"open-webui-{fingerprint(turns[:1]).hex()}"
    started = data.get("created_at") or chat.get("timestamp")
    return Chat(session, data.get("title") or chat.get("title"), started, turns)


def _blocks(message: dict[str, Any], reading: Reading) -> Iterator[Block]:
    content = message.get("content")
    if message.get("role") != "assistant":
        yield text_block(result_text(content))
    elif output := items(message.get("output")):
        yield from map(_from_item, map(mapping, output))
    else:
        yield from _from_html(result_text(content))
    for file in items(message.get("files")):
        yield file_block(mapping(file).get("name"), reading)


def _from_item(item: dict[str, Any]) -> Block:
    """Newer versions also keep a reply as Responses items."""
    kind, id = item.get("type"), item.get("call_id")
    if kind == "function_call":
        return tool_blocks(id, item.get("name"), decoded(item.get("arguments")), None)[0]
    if kind == "function_call_output":
        return {"type": "tool_result", "tool_use_id": id, "content": item.get("output")}
    return text_block(result_text(item.get("content"))) if kind == "message" else {"type": kind}


def _from_html(content: str) -> Iterator[Block]:
    reached = 0
    for found in _DETAILS.finditer(content):
        yield text_block(content[reached : found.start()])
        reached = found.end()
        # Arguments and results are JSON, encoded once more as a JSON string, and then escaped.
        about = {key: decoded(html.unescape(text)) for key, text in _ATTRIBUTE.findall(found[1])}
        if about["type"] == "tool_calls":
            result = about.get("result") or decoded(html.unescape(found[2].strip()))
            arguments = decoded(about.get("arguments"))
            yield from tool_blocks(about.get("id"), about.get("name"), arguments, result)
        else:
            yield {"type": about["type"]}
    yield text_block(content[reached:])
