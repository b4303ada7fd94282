"""A block of captured statements, in which none stands without the later ones on its subject."""

from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from corecall.compression.tokens import Count
from corecall.prompt.blocks import Block, delimit
from corecall.prompt.receipt import Entry
from corecall.prompt.statement_lines import Line, Lines

FOLLOWS = "it is later than a statement on its subject that is shown"

TAG = "stated"
_SHORTEST_LINE = 4  # In tokens.


class _Taken(NamedTuple):
    line: Line
    reason: str
    tokens: int


class StatedBlock:
    """A block in the making. `elsewhere` has the ids of the statements that the prompt shows."""

    def __init__(self, lines: Lines, elsewhere: Iterable[str], count: Count) -> None:
        self._lines, self._count = lines, count
        self._groups: list[list[_Taken]] = []
        self._headings: set[str] = set()
        self.shown = set(elsewhere)
        self.tokens = 0

    def fill(self, lines: Iterable[Line], reason: str, most: int) -> None:
        """Takes each in turn if the block then has at most `most` tokens."""
        for line in lines:
            if (room := most - self.tokens) < _SHORTEST_LINE:
                return
            if line.tokens > room or line.id in self.shown:
                continue
            latest = self._lines.latest(line.statement)
            nearest = [each for each in self._lines.later(line.statement)[:1] if each not in latest]
            if not self._take(line, nearest + latest, reason, room) and nearest:
                self._take(line, latest, reason, room)  # A thread must not keep an allergy out.

    def follow(self, lines: Iterable[Line], most: int) -> None:
        """Takes those that the rest of the prompt calls for, each with the end of its thread."""
        for line in lines:
            if line.id not in self.shown:
                self._take(line, self._lines.latest(line.statement), FOLLOWS, most - self.tokens)

    def block(
        self, part: str, budget: int, signals: Callable[[int], Mapping[str, float]] = lambda _: {}
    ) -> Block:
        """`signals` gives the parts of a statement's score, by its version."""
        # Counts need not add up, least of all with a caller's own counter.
        while (text := self._text()) and self._count(text) > budget:
            self._groups.pop()
        taken = [(each.line.statement, each) for group in self._groups for each in group]
        entries = [
            Entry(part, s.kind, s.id, True, each.reason, each.tokens, s.sources, signals(s.version))
            for s, each in taken
        ]
        return Block(text, entries, frozenset(statement.version for statement, _ in taken))

    def _take(self, line: Line, later: list[Line], reason: str, room: int) -> bool:
        cost = 0 if self._groups else self._count(delimit(TAG, " "))
        group, headings = [], set[str]()
        for each in (line, *(each for each in later if each.id not in self.shown)):
            tokens = each.tokens
            if each.heading not in self._headings and each.heading not in headings:
                tokens += self._count(f"{each.heading}\n")
                headings.add(each.heading)
            if (cost := cost + tokens) > room:
                return False
            group.append(_Taken(each, reason if each is line else FOLLOWS, tokens))
        self._groups.append(group)
        self.shown.update(each.line.id for each in group)
        self._headings |= headings
        self.tokens += cost
        return True

    def _text(self) -> str:
        lines = [each.line for group in self._groups for each in group]
        lines.sort(key=lambda line: line.place)
        rows = [
            row
            for heading, under in groupby(lines, lambda line: line.heading)
            for row in (heading, *(line.text for line in under))
        ]
        return delimit(TAG, "\n".join(rows))
