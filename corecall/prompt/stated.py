"""A block of captured statements, in which none stands without the later ones on its subject."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

from corecall.compression.tokens import Count
from corecall.memory.records.base import Item
from corecall.memory.records.tasks import Task
from corecall.memory.threads import Threads
from corecall.prompt.blocks import Block, delimit, quote
from corecall.prompt.receipt import entry
from corecall.retrieval.cues import tells_time

Stated = Item | Task

FOLLOWS = "it is later than a statement on its subject that is shown"

_TAG = "stated"
_SHORTEST_LINE = 4  # In tokens.
_MAX_CHARS_PER_TOKEN = 16  # Longer text is taken not to fit, without counting it.


class StatedBlock:
    """A block in the making. `elsewhere` has the ids of the statements that the prompt shows."""

    def __init__(
        self, threads: Threads, elsewhere: Collection[str], now: datetime, count: Count
    ) -> None:
        self._threads, self._elsewhere, self._now, self._count = threads, elsewhere, now, count
        self._groups: list[list[tuple[Stated, str, int]]] = []
        self._taken: set[str] = set()
        self._headings: set[str] = set()
        self.tokens = 0

    def shows(self, statement: Stated) -> bool:
        return statement.id in self._taken or statement.id in self._elsewhere

    def fill(self, statements: Iterable[Stated], reason: str, most: int) -> None:
        """Takes each in turn if the block then has at most `most` tokens."""
        for statement in statements:
            if most - self.tokens < _SHORTEST_LINE:
                return
            if self.shows(statement) or self._plainly_over(statement, most):
                continue
            later = self._threads.later(statement) if isinstance(statement, Item) else []
            if not self._take(statement, later, reason, most) and later[1:]:
                # A long thread must not keep an allergy out. Its ends are what is known last.
                ends = [each for each in later if not self._threads.later(each)]
                self._take(statement, ends or later, reason, most)

    def block(
        self, part: str, budget: int, signals: Mapping[int, Mapping[str, float]] | None = None
    ) -> Block:
        # Counts need not add up, least of all with a caller's own counter.
        while (text := self._text()) and self._count(text) > budget:
            self._taken -= {statement.id for statement, _, _ in self._groups.pop()}
        entries = [
            replace(
                entry(part, statement, True, reason, tokens),
                signals=(signals or {}).get(statement.version, {}),
            )
            for group in self._groups
            for statement, reason, tokens in group
        ]
        return Block(text, entries, frozenset(s.version for g in self._groups for s, _, _ in g))

    def _plainly_over(self, statement: Stated, most: int) -> bool:
        return len(statement.text) > (most - self.tokens) * _MAX_CHARS_PER_TOKEN

    def _take(self, statement: Stated, later: list[Item], reason: str, most: int) -> bool:
        cost = 0 if self._groups else self._count(delimit(_TAG, " "))
        group, headings = [], set(self._headings)
        for each in (statement, *(each for each in later if not self.shows(each))):
            tokens = self._count(f"{self._line(each)}\n")
            if (heading := _heading(each)) not in headings:
                tokens += self._count(f"{heading}\n")
            if self.tokens + (cost := cost + tokens) > most:
                return False
            headings.add(heading)
            group.append((each, reason if each is statement else FOLLOWS, tokens))
        self._groups.append(group)
        self._taken.update(each.id for each, _, _ in group)
        self._headings, self.tokens = headings, self.tokens + cost
        return True

    def _text(self) -> str:
        taken = [statement for group in self._groups for statement, _, _ in group]
        taken.sort(key=lambda each: (f"{each.at:%Y-%m}", _heading(each), each.at, each.version))
        rows = [
            row
            for heading, under in groupby(taken, _heading)
            for row in (heading, *map(self._line, under))
        ]
        return delimit(_TAG, "\n".join(rows))

    def _line(self, statement: Stated) -> str:
        """The heading has the month. A line has its day where words or order depend on it."""
        words = statement.in_context(statement.text)
        if isinstance(statement, Task):
            words = f"{'To do' if statement.sure else 'Perhaps to do'}: {words}"
            if statement.due:
                return quote(f"- {words}{due_note(statement, self._now)}")
        elif statement.key:
            words = f"{statement.key}: {words}"
        close = isinstance(statement, Item) and self._threads.has_close_link(statement)
        day = f" ({statement.at:%m-%d})" if close or tells_time(words.lower()) else ""
        return quote(f"- {words}{day}")


def due_note(task: Task, now: datetime) -> str:
    """Such as " (due 2026-07-30)". It changes only once, when the task becomes overdue."""
    if (left := task.time_left(now)) is None:
        return ""
    due = task.due.isoformat(" ", "minutes") if isinstance(task.due, datetime) else task.due
    return f" (overdue: it was due {due})" if left < timedelta() else f" (due {due})"


def _heading(statement: Stated) -> str:
    """Words that a model or the application wrote must not pass for the user's own."""
    if statement.unedited or not statement.extractor:
        author = "Noted"
    else:
        author = f"{statement.said_by or 'User'} said" if statement.sources else "Assistant noted"
    return quote(f"{' '.join(author.split())} in {statement.at:%Y-%m}:")
