"""Fills a budget with what the user's history and the world have on a question."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from corecall.compression.tokens import Count
from corecall.memory.records.base import ENDED, Item, Knowledge, Message
from corecall.memory.view import View
from corecall.prompt.blocks import Block, delimit, quote
from corecall.prompt.receipt import Entry
from corecall.retrieval.documents import Document
from corecall.retrieval.index_format import rough_tokens
from corecall.retrieval.passages import Span
from corecall.retrieval.query import Match, Query
from corecall.retrieval.retriever import Retriever
from corecall.retrieval.selection import LINE_TOKENS

GAP = "…"
SUPERSEDED = "[since changed]"

_SMALLEST_BUDGET = 16
_CLOSEST_SHARE = 0.5
# How a long record's worth is split between its best passage, the other matches, and the rest.
_BEST, _MORE, _REST = 0.5, 0.15, 0.35


def recall(
    retriever: Retriever, user: View, world: View, query: Query, budget: int, count: Count
) -> Block:
    """`query.exclude` has versions of the user's stream, and does not apply to the world's."""
    if budget < _SMALLEST_BUDGET:
        return Block()
    query = replace(query, budget=budget)
    limit = budget // LINE_TOKENS
    ended = user.read(Item, parent=ENDED)
    matches = retriever.search(user, query, limit=limit)
    matches += retriever.search(world, replace(query, exclude=()), limit=limit)
    return pack(matches, budget, count, superseded={id for item in ended for id in item.sources})


def pack(
    matches: Sequence[Match], budget: int, count: Count, *, superseded: Collection[str] = ()
) -> Block:
    """Takes what is worth most for its size first, and shows it all in date order.

    A long record goes in as its best passage, and grows to the whole when that is worth the room.
    `superseded` has the ids of messages in which something was stated that no longer holds.
    """
    quotes = [_Quote(match, match.record.id in superseded) for match in matches]
    offers = (offer for each in quotes for offer in each.offers())
    packer = _Packer(quotes, budget, count)
    if quotes:
        # Else many short, vague turns could crowd out the one passage of a long reply that answers.
        closest = next(max(quotes, key=_directness).offers())
        if closest.size <= budget * _CLOSEST_SHARE:
            packer.consider(closest)
    for offer in sorted(offers, key=lambda offer: -offer.worth):
        packer.consider(offer)
    taken = [each for each in packer.taken if each.line]
    # Counts need not add up, least of all with a caller's own counter.
    while (text := _render(taken)) and count(text) > budget:
        taken.pop().line = ""
    shown = frozenset(each.match.version for each in taken if each.tag == "recalled")
    return Block(text, [each.entry() for each in quotes], shown)


class _Offer(NamedTuple):
    """One way to quote a match. `worth` is the logarithm of its odds per added token."""

    worth: float
    size: int
    quote: "_Quote"
    spans: tuple[Span, ...]


@dataclass
class _Quote:
    """A match, and as much of it as has been given room."""

    match: Match
    superseded: bool
    line: str = ""
    spans: tuple[Span, ...] = ()
    tokens: int = 0
    size: int = 0
    repeated: bool = False

    def __post_init__(self) -> None:
        record = self.match.record
        self.text = self.match.text
        self.tag = "knowledge" if isinstance(record, Knowledge) else "recalled"
        self.day = record.at.date().isoformat()

    def offers(self) -> Iterator[_Offer]:
        whole, best = ((0, len(self.text)),), self.match.spans[:1]
        if best == whole:
            size = rough_tokens(self.text)
            yield _Offer(self.match.score - math.log(size + LINE_TOKENS), size, self, whole)
            return
        paid = 0
        for share, spans in ((_BEST, best), (_MORE, _joined(self.match.spans)), (_REST, whole)):
            size = sum(rough_tokens(self.text[start:end]) for start, end in spans)
            if size > paid:
                worth = self.match.score + math.log(share / (size - paid + LINE_TOKENS))
                yield _Offer(worth, size, self, spans)
            paid = paid or size

    def write(self, spans: Sequence[Span]) -> str:
        if isinstance(self.match.record, Knowledge):
            document = Document(self.match.record)
            return quote(f"{document.name}: {document.excerpt(spans, GAP)}")
        parts, reached = [], 0
        for start, end in spans:
            parts += [f" {GAP} " if start > reached else "", self.text[start:end]]
            reached = end
        said = "".join(parts).strip() + (f" {GAP}" if reached < len(self.text) else "")
        return quote(f"{self._label()}: {said}")

    def entry(self) -> Entry:
        if not self.line:
            reason = "its message is quoted" if self.repeated else "better matches took the room"
        elif self.spans == ((0, len(self.text)),):
            reason = "it matches the question"
        else:
            reason = "the quoted passages match the question"
        tokens = self.tokens if self.line else 0
        record = self.match.record
        sources = (record.id,) if isinstance(record, Message) else record.sources
        fate = (bool(self.line), reason, tokens)
        return Entry("recall", record.kind, record.id, *fate, sources, self.match.signals)

    def _label(self) -> str:
        record = self.match.record
        if isinstance(record, Item):
            return f"noted {record.type}"  # Its words may be a model's, not the user's own.
        return f"{record.speaker} {SUPERSEDED}" if self.superseded else record.speaker


class _Packer:
    def __init__(self, quotes: Sequence[_Quote], budget: int, count: Count) -> None:
        self.taken: list[_Quote] = []
        self._room, self._count = budget, count
        self._opened: set[str | tuple[str, str]] = set()
        self._captured_from = defaultdict(list)
        for each in quotes:
            for source in each.match.record.sources:
                self._captured_from[source].append(each)

    def consider(self, offer: _Offer) -> None:
        each = offer.quote
        # Sizes are rough, but what is twice too large is not worth counting.
        if each.repeated or not each.size < offer.size <= 2 * (self._room + each.tokens):
            return
        line = each.write(offer.spans)
        tokens = self._count(f"{line}\n")
        opening = 0 if (each.tag, each.day) in self._opened else self._opening(each)
        if tokens - each.tokens + opening > self._room:
            return
        self._room -= tokens - each.tokens + opening
        self._opened.update((each.tag, (each.tag, each.day)))
        if not each.line:
            self.taken.append(each)
        each.line, each.tokens, each.spans, each.size = line, tokens, offer.spans, offer.size
        for statement in self._captured_from.get(each.match.record.id, ()):
            if statement.text.strip() in line:  # Its words are there now, so do not pay twice.
                self._room += statement.tokens
                statement.line, statement.tokens, statement.repeated = "", 0, True

    def _opening(self, each: _Quote) -> int:
        """The cost of a new date heading, and of the delimiters if it is the first."""
        delimiters = 0 if each.tag in self._opened else self._count(delimit(each.tag, " "))
        return delimiters + self._count(f"{each.day}\n")


def _directness(each: _Quote) -> float:
    signals = each.match.signals
    return signals.get("meaning", 0) + signals.get("keywords", 0)


def _joined(spans: Sequence[Span]) -> tuple[Span, ...]:
    """In order, with those that touch made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return tuple(joined)


def _render(quotes: Iterable[_Quote]) -> str:
    rows: dict[str, list[str]] = {"knowledge": [], "recalled": []}
    above = None
    for each in sorted(quotes, key=lambda q: (q.tag, q.day, q.match.record.at, q.match.version)):
        rows[each.tag] += [each.line] if above == (each.tag, each.day) else [each.day, each.line]
        above = (each.tag, each.day)
    return "\n".join(delimit(tag, "\n".join(lines)) for tag, lines in rows.items() if lines)
