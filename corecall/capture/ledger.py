"""Writes what was found into a user's core state. It deletes nothing and alters nothing pinned."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import cast

from corecall.capture import completion
from corecall.capture.findings import REPORTS, Finding, Links, Place
from corecall.capture.threads import Judge
from corecall.memory.changes import statements
from corecall.memory.draft import Change, Draft
from corecall.memory.records.base import ENDED, Item, Message, Statement
from corecall.memory.records.tasks import Task

_NEWS = 0.3
"""Too little confidence to end an item. "The MOT is done" may only follow "I drive a Skoda"."""


class Ledger:
    def __init__(self, draft: Draft, judge: Judge) -> None:
        self._draft, self._judge = draft, judge

    def enter(
        self, message: Message, findings: Sequence[Finding], taken: Sequence[Place] = ()
    ) -> None:
        """`taken` are the places in the message that an earlier reading made statements of.

        Such a statement keeps its id and takes today's reading. If it has since been rejected,
        forgotten, pinned or ended, its words are left alone. So this is harmless to repeat.
        """
        with self._within(message.scope):
            unclaimed = {place: self._revisable(place) for place in taken}
            closed = [place for place, held in unclaimed.items() if held is None]
            entered: list[tuple[Finding, Item | None]] = []
            start = len(self._draft.changes)
            for finding in findings:
                stated: Finding | None = finding
                if finding.kind in REPORTS:
                    of_a_task = self._close_reported(message, finding)
                    stated = None if of_a_task else self._as_news(message, finding)
                if stated and stated.kind != "forget" and not any(map(stated.overlaps, closed)):
                    entered.append((stated, self._enter_statement(message, stated, unclaimed)))
            self._keep_together(message, entered, self._draft.changes[start:])
            for place, held in unclaimed.items():
                blocked = any(f.overlaps(place) and any(map(f.overlaps, closed)) for f in findings)
                if held and held.sure and not (blocked or self._is_borne_out(held)):
                    self._draft.put(held.changed({"sure": False}), "doubted")

    def note(self, item: Item) -> Item:
        """Enters an item that came from no message. Returns it, or the one that says the same."""
        with self._within(item.scope):
            return self._settle(item, None, None)

    @contextmanager
    def _within(self, scope: str | None) -> Iterator[None]:
        """A background draft sees every scope, but a statement bears only on those that it sees."""
        view = self._draft.view
        self._draft.view = view if view.scopes else view.within(scope)
        try:
            yield
        finally:
            self._draft.view = view

    def _revisable(self, place: Place) -> Item | Task | None:
        """The statement, if it holds and nobody has pinned, confirmed or rewritten it."""
        held = self._draft.get(Statement, place.id)
        if not isinstance(held, Item | Task) or held.parent == ENDED:
            return None
        vouched_for = held.origin == "pinned" or held.confidence == 1
        rewritten = not held.sources or getattr(held, "unedited", None)
        return None if vouched_for or rewritten else held

    def _enter_statement(
        self, message: Message, finding: Finding, unclaimed: dict[Place, Item | Task | None]
    ) -> Item | None:
        """Returns the item that holds the finding, if it is of one."""
        new = finding.record(message)
        if isinstance(new, Task) and message.capture != "all":
            return None
        places = [place for place, held in unclaimed.items() if isinstance(held, type(new))]
        places.sort(key=lambda place: place.id != new.id)
        if (place := next(filter(finding.overlaps, places), None)) and (
            held := unclaimed.pop(place)
        ):
            new = self._revise(held, new)
        elif self._draft.touches(new.id) or self._draft.view.rows([new.id]):
            unclaimed.pop(finding.place(message), None)
            return None
        if isinstance(new, Item):
            return self._settle(new, message, finding.links)
        self._settle_task(new, message)
        return None

    def _keep_together(
        self, message: Message, entered: Sequence[tuple[Finding, Item | None]], made: list[Change]
    ) -> None:
        """In "I'm off X, and they gave me Y" the clause that ends X must bring the next along."""
        enders = {getattr(change.record, "superseded_by", None) for change in made}
        for (first, ender), (second, item) in pairwise(entered):
            joined = re.fullmatch(r"[^.!?\n]{0,12}", message.text[first.end - 1 : second.start])
            if joined and ender and item and ender.id in enders:
                self._thread(ender.id, item.id, ends=False)

    def _revise(self, held: Item | Task, new: Item | Task) -> Item | Task:
        names = ("text", "type", "importance") if isinstance(new, Item) else ("title", "due")
        reading = {name: getattr(new, name) for name in (*names, "before", "said_by")}
        reading["sure"] = new.sure or (held.sure and self._is_borne_out(held))
        if len(held.sources) > 1:  # A repeat may have made it a correction, or moved its date.
            reading |= {n: value for n in ("type", "due") if (value := getattr(held, n, None))}
        if all(getattr(held, name) == value for name, value in reading.items()):
            return held
        credit = {"extractor": new.extractor, "confidence": new.confidence}
        return self._draft.put(held.changed(reading | credit), "reread")

    def _is_borne_out(self, held: Statement) -> bool:
        """Whether it was said again, or stands in the place of another. Then it stays sure."""
        ended = self._draft.read(Item, parent=ENDED) if len(held.sources) < 2 else None
        return ended is None or any(item.superseded_by == held.id for item in ended)

    def _settle(self, item: Item, message: Message | None, links: Links | None) -> Item:
        """Joins the item to its thread: as a repeat, a new value, a follower, or on its own."""
        among = partial(self._may_thread, new=item, message=message)
        related = self._judge.related(self._draft, item, links, among)
        same = next((held for held, verdict in related if verdict == "repeats"), None)
        known = self._draft.get(Item, item.id)
        if same and not item.sources and _stands_for(same, item):
            return same
        if same and len(item.sources) < 2:
            return statements.repeat(self._draft, same, item)
        if not known:
            self._draft.put(item, "captured")
        for held, verdict in related:
            if held.origin == "captured" and verdict != "repeats":
                earlier, later = (held, item) if self._came_first(held, item) else (item, held)
                self._thread(earlier.id, later.id, ends=verdict == "ends")
        return item

    def _may_thread(self, held: Statement, new: Statement, message: Message | None) -> bool:
        """Each pair is judged once, when the one that was stored second is entered."""
        speakers = {held.said_by, new.said_by} - {None}
        if held.id == new.id or held.scope != new.scope or len(speakers) > 1:
            return False
        if message is None or not held.sources:
            return True
        return message.id not in held.sources and self._stored_before(held.sources[:1], message)

    def _thread(self, earlier_id: str, later_id: str, *, ends: bool) -> None:
        earlier, later = self._draft.get(Item, earlier_id), self._draft.get(Item, later_id)
        if not (earlier and later) or earlier.superseded_by:
            return
        # A note with no speaker may be about anyone, so it ends nothing that a named one said.
        if ends and earlier.said_by == later.said_by:
            if earlier.sure and not later.sure:  # What ends a sure statement must take its place.
                later = self._draft.put(later.changed({"sure": True}), "confirmed")
            statements.supersede(self._draft, earlier, by=later)
        else:
            statements.link(self._draft, earlier, later=later)

    def _settle_task(self, task: Task, message: Message) -> None:
        among = partial(self._may_thread, new=task, message=message)
        same = self._judge.same_task(self._draft, task, among)
        if same and len(task.sources) < 2:
            statements.repeat(self._draft, same, task)
        elif not self._draft.get(Task, task.id):
            self._draft.put(task, "captured")

    def _close_reported(self, message: Message, report: Finding) -> bool:
        """Returns whether the report is of any task."""
        if message.capture != "all" or not report.sure:
            return False
        chances = self._judge.reported(self._draft, report, message)
        open_to_it = [pair for pair in chances if self._may_close(pair[0], message, report)]
        for task in (meant := completion.meant(report.text, open_to_it)):
            if message.id not in task.sources:
                sources = (*task.sources, message.id)
                changes = {"status": report.kind, "at": message.at, "sources": sources}
                self._draft.put(task.changed(changes), report.kind)
        return bool(meant)

    def _as_news(self, message: Message, report: Finding) -> Finding | None:
        """News such as "I've gone off coffee" reads like a report, but bears on an item."""
        if not report.may_be_news:
            return None
        news = replace(report, kind="fact", importance="fact", sure=False, confidence=_NEWS)
        among = partial(self._may_thread, new=(item := news.record(message)), message=message)
        return news if self._judge.related(self._draft, cast(Item, item), None, among) else None

    def _may_close(self, task: Task, message: Message, report: Finding) -> bool:
        if task.status != "active" or message.id in task.sources[1:]:
            return True  # It was closed by this report before, and no other may take its place.
        in_sight = task.scope in (None, message.scope)
        if task.origin == "pinned" or message.id in task.sources or not in_sight:
            return False
        if report.kind == "done" and completion.recurs(task.title):
            return False
        if self._times_tell(task.at, message.at):
            return task.at < message.at
        return self._stored_before(task.sources, message)

    def _came_first(self, held: Item, new: Item) -> bool:
        """By when they were said. The log's order breaks a tie, as within one `add`."""
        if self._times_tell(held.at, new.at) or not (held.sources and new.sources):
            return held.at <= new.at
        return self._version(held.sources[-1]) <= self._version(new.sources[-1])

    def _times_tell(self, held: datetime, new: datetime) -> bool:
        """Not if they are equal, nor if a wrong clock dated what is held in the future."""
        return held != new and not new <= self._draft.now() < held

    def _stored_before(self, sources: Sequence[str], message: Message) -> bool:
        return not message.version or all(self._version(id) < message.version for id in sources)

    def _version(self, message_id: str) -> int:
        """When a message was first stored. One that is only drafted comes after all the others."""
        rows = self._draft.view.rows([message_id])
        return rows[0].version if rows else self._draft.view.version + 1


def _stands_for(held: Item, note: Item) -> bool:
    """Whether a note that says the same would change nothing. A correction outranks the rest."""
    outranked = note.type == "correction" and held.type != "correction"
    return held.origin == "pinned" or (held.sure and not outranked)
