"""What a quotation cannot be understood without.

A short answer needs its question, a tool's result needs its call, and a call needs how it ended.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from corecall.memory.records.base import Message, Record
from corecall.memory.records.content import ToolCall, ToolResult
from corecall.memory.records.searchable import FAILED, call_text, has_error, result_text
from corecall.memory.view import View
from corecall.retrieval.passages import LONGEST, Span
from corecall.retrieval.query import Match

# In characters.
_QUESTION = 240
_CALL_OPENING = 120
_OUTCOME = 160

_REACH = 40  # Messages that may lie between a call and its result, when calls run in parallel.
_LINE = re.compile(r"\S[^\n]*")
_SENTENCE_START = re.compile(r"[.?!]\s+|[。？！\n]")


class Companion(NamedTuple):
    """A part of a record's searchable text, and why it must be quoted."""

    record: Record
    span: Span
    reason: str


class Companions:
    """Finds them for the matches of one search, among what the view can see."""

    def __init__(self, view: View, matches: Sequence[Match]) -> None:
        self._view = view
        self._records = {match.version: match.record for match in matches}
        wanted = {match.answers for match in matches if match.answers}
        self._records |= view.fetch(list(wanted - self._records.keys()))

    def of(self, match: Match, spans: Sequence[Span]) -> Iterator[Companion]:
        """Those that these spans of the match need."""
        if question := self._records.get(match.answers):
            yield Companion(question, _question(question.searchable), "a recalled turn answers it")
        if not isinstance(message := match.record, Message):
            return
        for call in message.content.calls:
            if _overlaps(place := _place(call_text(call), message), spans):
                yield Companion(message, _opening(place, _CALL_OPENING), "it names the call")
                yield from self._outcome(message, call)
        for result in message.content.results:
            if _overlaps(_place(result_text(result), message), spans):
                yield from self._call(message, result)

    def _outcome(self, message: Message, call: ToolCall) -> Iterator[Companion]:
        for later in self._neighbours(message, later=True):
            for result in later.content.results:
                if result.call_id == call.id:
                    for span in _ending(later.searchable, _place(result_text(result), later)):
                        yield Companion(later, span, "it is how a recalled call ended")
                    return

    def _call(self, message: Message, result: ToolResult) -> Iterator[Companion]:
        for earlier in self._neighbours(message, later=False):
            for call in earlier.content.calls:
                if call.id == result.call_id:
                    span = _opening(_place(call_text(call), earlier), LONGEST)
                    yield Companion(earlier, span, "it is the call of a recalled result")
                    return

    def _neighbours(self, message: Message, *, later: bool) -> Iterator[Message]:
        """Nearest first. The nearest is nearly always the one, so it is read by itself."""
        for limit in (1, _REACH):
            place = (message.at, message.version)
            for neighbour in self._view.read(
                Message,
                parent=message.parent,
                after=place if later else None,
                before=None if later else place,
                newest_first=not later,
                limit=limit,
            ):
                yield (message := neighbour)


def _question(text: str) -> Span:
    """The last sentences, up to the last question mark if there is one near the end."""
    if len(text) <= _QUESTION:
        return 0, len(text)
    asked = max(text.rfind(mark, -LONGEST) for mark in "?？؟")
    end = asked + 1 if asked >= 0 else len(text)
    earliest = max(end - _QUESTION, 0)
    sentence = _SENTENCE_START.search(text, earliest, end - 1) if earliest else None
    return sentence.end() if sentence else earliest, end


def _ending(text: str, place: Span) -> list[Span]:
    """Of a result: its last line, its last error if it ended in one, and its mark of failure."""
    start, end = place
    if end - start <= _OUTCOME:
        return [place] if end > start else []
    failed = text.startswith(FAILED, start)
    lines = list(_LINE.finditer(text, start, end))
    errors = [line for line in (lines if failed else lines[-5:]) if has_error(line[0])]
    chosen = [_opening(line.span(), _OUTCOME) for line in errors[-1:] + lines[-1:]]
    return [(start, start + len(FAILED)), *chosen] if failed else chosen


def _place(part: str, message: Message) -> Span:
    start = message.searchable.find(part)
    return (start, start + len(part)) if start >= 0 else (0, 0)


def _opening(span: Span, size: int) -> Span:
    return span[0], min(span[1], span[0] + size)


def _overlaps(place: Span, spans: Sequence[Span]) -> bool:
    return any(start < place[1] and place[0] < end for start, end in spans)
