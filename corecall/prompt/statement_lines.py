"""Each statement as a prompt writes it, and how much it matters."""

from datetime import datetime, timedelta
from enum import IntEnum
from functools import cached_property
from itertools import groupby

from corecall.compression.tokens import Count
from corecall.memory.catalogue import Catalogue
from corecall.memory.records.base import Item
from corecall.memory.records.tasks import Task
from corecall.memory.threads import Threads
from corecall.process.shared_cache import SharedCache
from corecall.prompt.blocks import Block, quote
from corecall.prompt.receipt import Entry, entry
from corecall.retrieval.cues import tells_time


class Tier(IntEnum):
    SAFETY = 0
    RULE = 1
    TASK = 2
    FACT = 3
    TASTE = 4
    OCCASIONAL = 5


_TIERS = {
    "safety": Tier.SAFETY,
    "rule": Tier.RULE,
    "fact": Tier.FACT,
    "taste": Tier.TASTE,
    "conditional rule": Tier.OCCASIONAL,
    "preference": Tier.RULE,  # An old store's items have no importance, and one may be an allergy.
    "correction": Tier.RULE,
}
_SOON = timedelta(days=30)
_SURE = 0.1  # Of statements with no more doubt than this, none is surer than another.
_MOST_BLOCKS = 8
_LONGEST = 100_000  # Characters. A longer line is given a size without being counted.


class Line:
    """One statement. Each of its parts is worked out when it is first needed."""

    def __init__(
        self, statement: Item | Task, threads: Threads, now: datetime, count: Count
    ) -> None:
        self.statement, self.id = statement, statement.id
        self._threads, self._now, self._count = threads, now, count

    @cached_property
    def tier(self) -> Tier:
        if isinstance(item := self.statement, Task):
            return Tier.TASK if self.distance <= _SOON else Tier.TASTE
        tier = _TIERS[item.importance or item.type]
        return min(tier, Tier.RULE) if item.type == "correction" else tier

    @cached_property
    def distance(self) -> timedelta:
        """How far a task's date is from today. Anything else comes after the tasks due soon."""
        if not isinstance(task := self.statement, Task):
            return _SOON
        left = task.time_left(self._now.replace(hour=0, minute=0, second=0, microsecond=0))
        return _SOON if left is None else abs(left)

    @cached_property
    def doubt(self) -> float:
        """From 0 to 1: how unsure its extractor was."""
        if (confidence := self.statement.confidence) is None:
            return 0 if self.statement.sure else 0.5
        return 1 - confidence

    @cached_property
    def heading(self) -> str:
        """Words that a model or the application wrote must not pass for the user's own."""
        said = self.statement
        if said.unedited or not said.extractor:
            author = "Noted"
        else:
            author = f"{said.said_by or 'User'} said" if said.sources else "Assistant noted"
        return quote(f"{' '.join(author.split())} in {said.at:%Y-%m}:")

    @cached_property
    def text(self) -> str:
        """The heading has the month. A line has its day where words or order depend on it."""
        said = self.statement
        words = said.in_context(said.text)
        if isinstance(said, Task):
            words = f"{'To do' if said.sure else 'Perhaps to do'}: {words}"
            if said.due:
                return quote(f"- {words}{due_note(said, self._now)}")
        elif said.key:
            words = f"{said.key}: {words}"
        dated = self._threads.has_close_link(said.id) or tells_time(words.lower())
        return quote(f"- {words} (said {said.at:%m-%d})" if dated else f"- {words}")

    @cached_property
    def tokens(self) -> int:
        return len(self.text) if len(self.text) > _LONGEST else self._count(f"{self.text}\n")

    @cached_property
    def place(self) -> tuple[str, str, datetime, int]:
        """Lines are shown by month, then by speaker, then in the order in which they were said."""
        said = self.statement
        return f"{said.at:%Y-%m}", self.heading, said.at, said.version

    @cached_property
    def left_out(self) -> Entry:
        sure = "statements that matter more took the room"
        possible = "it is only possible, and others bear more on the question"
        return entry("captured", self.statement, False, sure if self.statement.sure else possible)


class Lines:
    """A catalogue's lines as they read on one day."""

    def __init__(self, catalogue: Catalogue, now: datetime, count: Count) -> None:
        self.threads = threads = catalogue.threads
        self.by_version = {v: Line(s, threads, now, count) for v, s in catalogue.statements.items()}
        self._by_id = {line.id: line for line in self.by_version.values()}
        self._later: dict[int, list[Line]] = {}
        self._latest: dict[int, list[Line]] = {}
        sure = [self._by_id[each.id] for each in reversed(catalogue.captured) if each.sure]
        self.sure = sorted(sure, key=lambda line: (line.tier, line.distance, line.doubt > _SURE))
        """The sure captured ones. In a tier: the nearest date, then the surest, then the newest."""
        self.tiers = {tier: list(lines) for tier, lines in groupby(self.sure, lambda it: it.tier)}
        self.blocks: SharedCache[Block] = SharedCache(_MOST_BLOCKS)
        """The blocks that were last made of them."""

    @classmethod
    def of(cls, catalogue: Catalogue, now: datetime, count: Count) -> "Lines":
        """They are kept with the catalogue until the day ends, or a task becomes overdue."""
        day = (now.date(), now.utcoffset(), [due_note(task, now) for task in catalogue.dated_tasks])
        match catalogue.kept:
            case (kept_for, Lines() as lines) if kept_for == day:
                return lines
        catalogue.kept = (day, lines := cls(catalogue, now, count))
        return lines

    def __getitem__(self, id: str) -> Line:
        return self._by_id[id]

    def later(self, statement: Item | Task) -> list[Line]:
        """Those that must be shown wherever this statement is, the nearest first."""
        if statement.version not in self._later:
            items = self.threads.later(statement) if isinstance(statement, Item) else ()
            self._later[statement.version] = [self._by_id[item.id] for item in items]
        return self._later[statement.version]

    def latest(self, statement: Item | Task) -> list[Line]:
        """Of those, the newest end of the thread, if any. So a wrong link costs only one line."""
        if statement.version not in self._latest:
            later = self.later(statement)
            ends = [each for each in later if not self.threads.is_overtaken(each.id)] or later
            self._latest[statement.version] = sorted(ends, key=lambda it: it.statement.at)[-1:]
        return self._latest[statement.version]


def due_note(task: Task, now: datetime) -> str:
    """Such as " (due 2026-07-30)". It changes only once, when the task becomes overdue."""
    if (left := task.time_left(now)) is None:
        return ""
    due = task.due.isoformat(" ", "minutes") if isinstance(task.due, datetime) else task.due
    return f" (overdue: it was due {due})" if left < timedelta() else f" (due {due})"
