"""Places the `cache_control` marks that tell Anthropic's cache where a prompt's start ends.

A request may have four, and those that last an hour must come before those of five minutes.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from corecall.memory.records.content import Json
from corecall.prompt.bodies import parts_of, without

_KEY = "cache_control"
_MOST = 4


class Marked(NamedTuple):
    block: Json
    mark: Json


@dataclass(frozen=True)
class CacheMarks:
    """The caller's marks: those `before` the messages, on their `blocks`, and on the request.

    Without `blocks`, the newest marks that were stored with the messages stand.
    """

    before: Sequence[Json] = ()
    blocks: Sequence[Marked] | None = None
    request: Json | None = None

    def place(self, messages: Sequence[Json], own: Json | None) -> None:
        """Marks the messages in place, and the block `own` too if that can do no harm."""
        blocks = list(_blocks(messages))
        stored = [Marked(block, block.pop(_KEY)) for block in blocks if block.get(_KEY)]
        room = _MOST - len(self.before) - bool(self.request)
        if self.blocks is None:
            marked = self._allowed(stored[max(len(stored) - room, 0) :])
        else:
            marked = _found(self.blocks, blocks)
        for block, mark in marked:
            block[_KEY] = mark
        if own is not None and _KEY not in own and len(marked) < room:
            place = next(n for n, block in enumerate(blocks) if block is own)
            later = [*(block.get(_KEY) for block in blocks[place:]), self.request]
            own[_KEY] = {"type": "ephemeral"} | ({"ttl": "1h"} if any(map(_is_long, later)) else {})

    def _allowed(self, marked: Sequence[Marked]) -> list[Marked]:
        """Marks from different requests may be in the wrong order."""
        last_long = max((n for n, each in enumerate(marked) if _is_long(each.mark)), default=0)
        return [each for n, each in enumerate(marked) if n >= last_long or _is_long(each.mark)]


def marks_on(holders: Iterable[object]) -> list[Json]:
    """The marks on tools, or on the blocks of a system prompt."""
    return [each[_KEY] for each in holders if isinstance(each, dict) and each.get(_KEY)]


def marked_blocks(messages: Sequence[Json]) -> list[Marked]:
    return [Marked(block, block[_KEY]) for block in _blocks(messages) if block.get(_KEY)]


def _found(wanted: Sequence[Marked], blocks: Sequence[Json]) -> list[Marked]:
    """The same marks on the prompt's blocks, less those whose block has been left out."""
    found, end = [], len(blocks)
    for block, mark in reversed(wanted):
        identity = _identity(block)
        place = next((n for n in reversed(range(end)) if _identity(blocks[n]) == identity), None)
        if place is not None:
            found.append(Marked(blocks[place], mark))
            end = place
    return found


def _identity(block: Json) -> object:
    """A result is the same block after it has been shortened."""
    return block.get("tool_use_id") or without(block, _KEY)


def _blocks(messages: Sequence[Json]) -> Iterator[Json]:
    """In the order in which they end, so a result comes after its own parts."""
    for message in messages:
        if isinstance(message.get("content"), list):
            for block in parts_of(message):
                yield from parts_of(block)
                yield block


def _is_long(mark: object) -> bool:
    return isinstance(mark, dict) and mark.get("ttl") == "1h"
