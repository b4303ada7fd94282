"""Writes the system prompt as the caller did."""

from collections.abc import Sequence
from typing import Any

from corecall.memory.records.content import Json, read
from corecall.prompt.bodies import without
from corecall.prompt.formats import sendable

_ROLES = ("system", "developer")


def is_instruction(message: Json) -> bool:
    return message.get("role") in _ROLES


def system_message(text: str, sent: Sequence[Json]) -> Json:
    """For Chat Completions: the first one that was `sent`, with the fields that later ones add."""
    given = list(filter(is_instruction, sent))
    content = system_content(text, [each.get("content") for each in given])
    added = {key: value for each in given[1:] for key, value in without(each, "name").items()}
    return added | (given[0] if given else {"role": "system"}) | {"content": content}


def attachments(sent: Sequence[Json]) -> list[Json]:
    """The instructions' files and images, since the Responses API's `instructions` is only text."""
    given = ((message, read(message).media) for message in filter(is_instruction, sent))
    return [sendable(message | {"content": media}) for message, media in given if media]


def system_content(text: str, given: Sequence[Any]) -> str | list[Any]:
    """`text` is the caller's instructions, as `given`, and then the pinned state.

    Instructions that came as blocks stay as they came, with their cache marks.
    """
    if not any(isinstance(each, list) for each in given):
        return text
    own = [_blocks(each) for each in given if each]
    texts = (read({"role": "system", "content": blocks}).text for blocks in own)
    pinned = text[len("\n\n".join(filter(None, texts))) :].strip()
    return [sendable(block) for blocks in (*own, _blocks(pinned)) for block in blocks]


def _blocks(content: str | list[str | Json]) -> list[Json]:
    parts = content if isinstance(content, list) else [content]
    return [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts if p]
