"""Fills a budget with what the user's history and the world have on a question."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

from corecall.compression.tokens import Count
from corecall.memory.records.base import Message, Record
from corecall.memory.view import View
from corecall.prompt.blocks import Block, delimit
from corecall.prompt.companions import Companions
from corecall.prompt.quotations import ANOTHER, Quotation, Spans, joined, render
from corecall.prompt.receipt import Entry
from corecall.retrieval.index_format import rough_tokens
from corecall.retrieval.passages import Span, opening
from corecall.retrieval.query import Match, Overview, Query
from corecall.retrieval.retriever import Retriever
from corecall.retrieval.selection import LINE_TOKENS, OPENING_TOKENS

SMALLEST_BUDGET = 16
NO_ROOM = "better matches took the room"

_OPENING = OPENING_TOKENS * 9 // 2  # In characters.
_CLOSEST_SHARE = 0.5
# How a long record's worth is split between its best passage, the other matches, and the rest.
_BEST, _MORE, _REST = 0.5, 0.15, 0.35
# The rest of a reply or a result is seldom needed, unless it is the very one that was asked for.
_REST_OF_REPLY = 0.03
_COVERS: Mapping[Overview | None, str] = {
    "timeline": "it is on the subject, or in or near the period, that the question asks about",
    "first": "it is part of the first conversations",
    "latest": "it is part of the last conversations",
    "user": "the question asks about the user, who said it",
}

Dues = Callable[[str, str], Mapping[str, int]]
"""From a record's id and its quotation: the rows that must then be elsewhere in the prompt, with
their tokens. Recall leaves that much of its budget unused."""


def recall(
    retriever: Retriever,
    user: View,
    world: View,
    query: Query,
    budget: int,
    count: Count,
    marks: Mapping[str, str] | None = None,
    dues: Dues = lambda _id, _line: {},
) -> Block:
    """Takes what is worth most for its size first, and shows it all in date order.

    A long record goes in as its best passage, and grows to the whole when that is worth the room.
    `query.exclude` has versions of the user's stream, and does not apply to the world's.
    `marks` has a warning for some messages, by id.
    """
    if budget < SMALLEST_BUDGET:
        return Block()
    query = replace(query, budget=budget)
    limit = budget // LINE_TOKENS
    own = retriever.search(user, query, limit=limit)
    shared = retriever.search(world, replace(query, exclude=()), limit=limit)
    if not (matches := own + shared):
        return Block()
    packer = _Packer(Companions(user, own), marks or {}, dues, query.now.tzinfo, budget, count)
    # Else many short, vague turns could crowd out the one passage of a long reply that answers.
    closest = max(matches, key=_directness)
    if (first := next(_offers(closest, favoured=True))).size <= budget * _CLOSEST_SHARE:
        packer.consider(first)
    best = max(matches, key=lambda match: match.score)
    offers = (o for m in matches for o in _offers(m, favoured=m is closest or m is best))
    for offer in sorted(offers, key=lambda offer: -offer.worth):
        packer.consider(offer)
    return packer.block(own, shared)


class _Offer(NamedTuple):
    """One way to quote a match. `worth` is the logarithm of its odds per added token."""

    worth: float
    size: int
    match: Match
    spans: Spans


def _offers(match: Match, *, favoured: bool) -> Iterator[_Offer]:
    """The best passage, then all that match, then the whole."""
    whole, best = ((0, len(match.text)),), match.spans[:1]
    if match.overview:
        best = (opening(match.text, best[0], _OPENING),)
    if best == whole:
        size = rough_tokens(match.text)
        yield _Offer(match.score - math.log(size + LINE_TOKENS), size, match, whole)
        return
    is_reply = isinstance(match.record, Message) and match.record.role != "user"
    rest = _REST_OF_REPLY if is_reply and not favoured else _REST
    paid = 0
    for share, spans in ((_BEST, best), (_MORE, joined(match.spans)), (rest, whole)):
        size = sum(rough_tokens(match.text[start:end]) for start, end in spans)
        if size > paid:
            worth = match.score + math.log(share / (size - paid + LINE_TOKENS))
            yield _Offer(worth, size, match, spans)
        paid = paid or size


def _directness(match: Match) -> float:
    return match.signals.get("meaning", 0) + match.signals.get("keywords", 0)


class _Growth(NamedTuple):
    """What a quotation would be if an offer were taken."""

    quotation: Quotation
    spans: Spans
    line: str
    tokens: int


class _Packer:
    """Takes an offer with all of its companions, or not at all."""

    def __init__(
        self,
        companions: Companions,
        marks: Mapping[str, str],
        dues: Dues,
        zone: tzinfo | None,
        budget: int,
        count: Count,
    ) -> None:
        self._companions, self._marks, self._zone = companions, marks, zone
        self._budget = self._room = budget
        self._count, self._dues = count, dues
        self._paid: set[str] = set()
        self._quotations: dict[str, Quotation] = {}
        self._reasons: dict[str, str] = {}  # Empty for a plain match.
        self._taken: list[Quotation] = []
        self._headings: set[tuple[str, ...]] = set()

    def consider(self, offer: _Offer) -> None:
        match = offer.match
        held = self._quotations.get(match.record.id)
        # Sizes are rough, but what is twice too large is not worth counting.
        if offer.size > 2 * (self._room + (held.tokens if held else 0)):
            return
        companions = list(self._companions.of(match, offer.spans))
        wanted: defaultdict[str, list[Span]] = defaultdict(list)
        for companion in companions:
            wanted[self._quotation(companion.record).record.id].append(companion.span)
        wanted[self._quotation(match.record).record.id] += offer.spans
        growths = [self._grown(self._quotations[id], spans) for id, spans in wanted.items()]
        if self._take(growths):
            for companion in companions:
                self._reasons.setdefault(companion.record.id, companion.reason)
            self._reasons[match.record.id] = _COVERS.get(match.overview, "")

    def block(self, own: Sequence[Match], shared: Sequence[Match]) -> Block:
        text = self._fitted()
        ranked = [(rank, m) for matches in (own, shared) for rank, m in enumerate(matches, 1)]
        entries = {
            match.record.id: self._entry(match.record, rank, match.signals)
            for rank, match in ranked
        }
        unranked = [
            self._entry(q.record, None, {}) for q in self._taken if q.record.id not in entries
        ]
        shown = frozenset(each.record.version for each in self._taken if each.tag == "recalled")
        return Block(text, [*entries.values(), *unranked], shown)

    def _quotation(self, record: Record) -> Quotation:
        if record.id not in self._quotations:
            mark = self._marks.get(record.id)
            self._quotations[record.id] = Quotation(record, record.searchable, self._zone, mark)
        return self._quotations[record.id]

    def _grown(self, quotation: Quotation, more: Sequence[Span]) -> _Growth:
        spans = joined((*quotation.spans, *more))
        if spans == quotation.spans:
            return _Growth(quotation, spans, quotation.line, quotation.tokens)
        line = quotation.write(spans)
        return _Growth(quotation, spans, line, self._count(f"{line}\n"))

    def _take(self, growths: Sequence[_Growth]) -> bool:
        cost = sum(growth.tokens - growth.quotation.tokens for growth in growths)
        headings = self._new_headings([growth.quotation for growth in growths])
        cost += sum(map(self._count, filter(None, headings.values())))
        if cost > self._room:
            return False
        dues = {k: n for g in growths for k, n in self._dues(g.quotation.record.id, g.line).items()}
        if (cost := cost + sum(dues[row] for row in dues.keys() - self._paid)) > self._room:
            return False
        self._paid.update(dues)
        self._room -= cost
        self._headings.update(headings)
        for quotation, spans, line, tokens in growths:
            if not quotation.line:
                self._taken.append(quotation)
            quotation.spans, quotation.line, quotation.tokens = spans, line, tokens
        return True

    def _new_headings(self, quotations: Sequence[Quotation]) -> dict[tuple[str, ...], str]:
        """The delimiters, date and boundary that these would be the first to need."""
        new: dict[tuple[str, ...], str] = {}
        for each in quotations:
            tag, day = (each.tag,), (each.tag, each.day)
            if (conversation := (*day, each.session)) in self._headings or conversation in new:
                continue
            if tag not in self._headings:
                new[tag] = delimit(each.tag, " ")
            if day in self._headings or day in new:
                new[conversation] = f"{ANOTHER}\n"
            else:
                new |= {day: f"{each.day}\n", conversation: ""}
        return new

    def _fitted(self) -> str:
        """Counts need not add up, least of all with a caller's own counter.

        Companions were taken before what needs them, so dropping the latest strands nothing.
        """
        while (text := render(self._taken)) and (over := self._count(text) - self._budget) > 0:
            for _ in range(max(len(self._taken) * over // (2 * (self._budget + over)), 1)):
                self._taken.pop().withdraw()
        return text

    def _entry(self, record: Record, rank: int | None, signals: Mapping[str, float]) -> Entry:
        quotation = self._quotations.get(record.id)
        tokens, reason, passage = 0, NO_ROOM, None
        if quotation and quotation.line:
            tokens, reason = quotation.tokens, "it matches the question"
            if quotation.spans != quotation.whole:
                reason = "the quoted passages match the question"
                passage = quotation.excerpt(quotation.spans)
            reason = self._reasons[record.id] or reason
        sources = (record.id,) if isinstance(record, Message) else record.sources
        fate = (bool(quotation and quotation.line), reason, tokens)
        return Entry("recall", record.kind, record.id, *fate, sources, signals, rank, passage)
