"""A message as the page draws it: blocks of text, tool calls, results and attachments.

A message can be megabytes long, so a block carries only a part of its text, and says how long all
of it is.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

from corecall import User
from corecall.handles.display import like_text, like_words, session_opening
from corecall.handles.owner import stream_of
from corecall.memory.records.base import Message
from corecall.memory.records.content import CALL_ITEMS, Json, ToolCall, ToolResult
from corecall.memory.view import View
from corecall.server.inspector.markdown import marked, rendered
from corecall.server.inspector.shapes import CLIP, Shape, clipped, excerpt
from corecall.server.inspector.tool_text import attachment, unescaped

_MOST_BLOCKS = 12
_LONGEST_MARKDOWN = 100_000
_LONGEST_SCANNED = 500_000
_LEAD = 200  # The characters shown before a match.
_LOOKS_BACK = (4, 100)  # For a result's call: first a few messages, then as many as is sensible.


@dataclass(frozen=True)
class _Block:
    """`kind` is text, call, result, attachment, or private for a model's thinking and the like."""

    kind: str
    text: str = ""
    label: str = ""
    about: str = ""
    failed: bool = False


class Shaper:
    """Shapes the messages of one answer. It marks the words of `query`, and keeps them in sight.

    With `as_written` it draws no Markdown, and leaves a tool's JSON and encoded bytes as they are.
    """

    def __init__(
        self, user: User, query: str = "", *, view: View | None = None, as_written: bool = False
    ) -> None:
        self._as_written = as_written
        self._view = view or stream_of(user).view()
        self._threads = stream_of(user).threads(self._view)
        self._opening = cache(partial(session_opening, self._view))
        self.marker = like_words(query) if query else like_text("")

    def heading(self, message: Message) -> Shape:
        """Who said it, when, and where."""
        fields = {name: getattr(message, name) for name in ("id", "role", "session", "scope", "at")}
        title, _ = self._opening(message.session)
        return fields | {"speaker": clipped(message.speaker, 100), "title": title}

    def shape(self, message: Message, *, start: int = 0, whole: bool = False) -> Shape:
        """`start` is the place in its text of the passage that a search found."""
        blocks = list(islice(self._blocks(message), None if whole else _MOST_BLOCKS + 1))
        shown = blocks if whole else blocks[:_MOST_BLOCKS]
        return self.heading(message) | {
            "blocks": [self._drawn(message, block, start, whole) for block in shown],
            "more": len(blocks) > len(shown),
            "outdated": [
                {"mark": each.mark, "now": each.now and clipped(each.now, 300)}
                for each in self._threads.outdated(message.id)[:_MOST_BLOCKS]
            ],
        }

    def _blocks(self, message: Message) -> Iterator[_Block]:
        said, readable = message.content, str if self._as_written else unescaped
        yield from (_private(part) for part in said.private if part.get("type") not in CALL_ITEMS)
        for number, result in enumerate(said.results):
            call = self._call_of(message, result, said.results[:number])
            name, about = (call.name, _in_a_line(call)) if call else ("", "")
            yield _Block("result", readable(result.text), name, about, result.failed)
            yield from (_Block("attachment", label=attachment(part)) for part in result.media)
        if said.text.strip():
            yield _Block("text", said.text)
        media = (part for part in said.parts if isinstance(part, dict))
        yield from (_Block("attachment", label=attachment(part)) for part in media)
        for call in said.calls:
            yield _Block("call", readable(call.arguments), call.name, _in_a_line(call))

    def _call_of(
        self, message: Message, result: ToolResult, before: list[ToolResult]
    ) -> ToolCall | None:
        """The nearest earlier call with its id. Calls that share an id are answered in order."""
        place = (message.at, message.version)
        for limit in _LOOKS_BACK:
            answered = sum(each.call_id == result.call_id for each in before)
            for earlier in self._view.read(
                Message, parent=message.parent, before=place, newest_first=True, limit=limit
            ):
                if calls := [call for call in earlier.content.calls if call.id == result.call_id]:
                    return calls[min(answered, len(calls) - 1)]
                answered += sum(each.call_id == result.call_id for each in earlier.content.results)
        return None

    def _drawn(self, message: Message, block: _Block, start: int, whole: bool) -> Shape:
        text, cut = block.text, not whole and len(block.text) > CLIP
        start = self._start(text, start if block.kind == "text" else 0) if cut else 0
        text = excerpt(text, start) if cut else text
        # People rarely mean their asterisks as Markdown, and a passage may begin inside a fence.
        markdown = block.kind == "text" and (message.role == "assistant" or "```" in text)
        markdown = markdown and not (start or self._as_written) and len(text) <= _LONGEST_MARKDOWN
        return {
            "kind": block.kind,
            "label": clipped(block.label, 300),
            "about": block.about,
            "failed": block.failed,
            "size": len(block.text),
            "clipped": cut,
            "markdown": markdown,
            "nodes": (rendered if markdown else marked)(text, self.marker),
        }

    def _start(self, text: str, passage: int) -> int:
        """Where the part that is shown begins: at the passage, unless the match is elsewhere."""
        for begin in dict.fromkeys((passage, 0)):
            for at, _ in self.marker(text[begin : begin + _LONGEST_SCANNED]):
                return begin if at < CLIP - _LEAD else begin + at - _LEAD
        return passage if passage < len(text) else 0


def _private(part: Json) -> _Block:
    """Thinking, or the work of a tool that the provider ran."""
    kind = str(part.get("type", "audio")).replace("_", " ")
    if isinstance(thinking := part.get("thinking"), str):
        return _Block("private", thinking, kind)
    rest = {name: value for name, value in part.items() if name not in ("type", "id")}
    return _Block("private", unescaped(json.dumps(rest)), kind)


def _in_a_line(call: ToolCall) -> str:
    lines = unescaped(call.arguments)[:300].splitlines()
    return clipped(" ".join(" ".join(lines).split()), 100).removeprefix("{}")
