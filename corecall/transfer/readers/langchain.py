"""Read a LangChain message, as `messages_to_dict`, `dumps` or `model_dump` wrote it."""

from typing import Any

from corecall.transfer.readers.chats import FILES_LEFT_OUT, result_text, tool_call
from corecall.transfer.readers.names import find_role
from corecall.transfer.readers.reading import Reading, items, mapping, words

_KINDS = ("human", "ai", "system", "tool", "function", "chat", "generic", "remove")
_MEDIA = {"image": "[image]", "image_url": "[image]", "audio": "[file]", "file": "[file]"}


def is_message(data: dict[str, Any]) -> bool:
    kind, fields = _opened(data)
    # With a role of its own, it is some other program's message, which happens to have a type.
    foreign = fields is data and "role" in data and "additional_kwargs" not in data
    return kind in _KINDS and "content" in fields and not foreign


def as_message(data: dict[str, Any], reading: Reading) -> dict[str, Any]:
    """The same in Chat Completions form. An order to remove a message becomes an empty one."""
    kind, fields = _opened(data)
    if kind == "remove":
        return {"role": "assistant", "content": None}
    if kind in ("tool", "function"):
        call = words(fields.get("tool_call_id")) or words(fields.get("name")) or "unknown"
        return {"role": "tool", "tool_call_id": call, "content": result_text(fields["content"])}
    role = find_role(fields.get("role") or kind, reading.options.roles)
    message = {"role": role, "content": _text(fields["content"], reading)}
    calls = [
        tool_call(words(call.get("id")) or "unknown", call.get("name"), call.get("args") or {})
        for call in map(mapping, items(fields.get("tool_calls")))
    ]
    # Early versions kept calls only in the provider's own form.
    calls = calls or items(mapping(fields.get("additional_kwargs")).get("tool_calls"))
    optional = {"name": words(fields.get("name")), "tool_calls": calls}
    return message | {key: value for key, value in optional.items() if value}


def _opened(data: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The message's kind, such as "human", and its fields."""
    if "lc" in data and (path := items(data.get("id"))):
        name, fields = words(path[-1]), mapping(data.get("kwargs"))
    else:
        name, fields = words(data.get("type")), mapping(data.get("data")) or data
    return name.removesuffix("Chunk").removesuffix("Message").lower(), fields


def _text(content: object, reading: Reading) -> str:
    pieces = []
    for part in content if isinstance(content, list) else [content]:
        kind = words(mapping(part).get("type"))
        if kind in _MEDIA:
            reading.notes[FILES_LEFT_OUT] += 1
        pieces.append(words(part) or words(mapping(part).get("text")) or _MEDIA.get(kind, ""))
    return "\n".join(filter(None, pieces))
