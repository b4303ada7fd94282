"""Tidies a store: summaries, duplicate knowledge, expired session state and retention."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import cast

from corecall.compression.duplicates import duplicates
from corecall.compression.levels import summaries_for
from corecall.errors import CorecallWarning, InputError, NotFoundError
from corecall.handles import merges
from corecall.handles.engine import Engine
from corecall.memory.changes import forgetting
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import (
    ENDED,
    Item,
    Knowledge,
    Message,
    Note,
    Record,
    Statement,
)
from corecall.memory.records.skimming import skimmed
from corecall.memory.records.summaries import Summary
from corecall.memory.records.tasks import Task
from corecall.memory.records.withholding import Withholding
from corecall.memory.reducer import Row
from corecall.memory.store import user_stream
from corecall.memory.threads import Threads
from corecall.memory.view import View
from corecall.retrieval.encoder import MalformedError

ACTOR = "compaction"

_BATCH = 500  # Records in one transaction, so that other writers get their turn.
_LONGEST_RETENTION = timedelta(days=36_500)


@dataclass(frozen=True)
class Merge:
    """Knowledge keys that said the same. Only `kept` remains."""

    kept: str
    dropped: tuple[str, ...]
    scope: str | None


@dataclass
class CompactionReport:
    """What a compaction did or, in a dry run, would do.

    `statements_erased` are captures that were only possible, or were withheld.
    `cleared` is False if erased bytes must wait for a reader or an index, as with `forget`.
    """

    dry_run: bool
    summaries_written: int = 0
    merged: list[Merge] = field(default_factory=list)
    entries_pruned: int = 0
    messages_erased: int = 0
    tasks_erased: int = 0
    entries_erased: int = 0
    cleared: bool = True
    statements_erased: int = 0

    @property
    def erased(self) -> int:
        counts = (self.messages_erased, self.tasks_erased, self.entries_erased)
        return sum(counts) + self.statements_erased


def compact(
    engine: Engine,
    *,
    user: str | None = None,
    retention: timedelta | None = None,
    dry_run: bool = False,
    now: datetime | None = None,
) -> CompactionReport:
    """Compacts one user, or every user and the world. Core state's items never change.

    It commits in batches. If it is interrupted, running it again finishes the work.
    """
    if retention is not None and not (
        isinstance(retention, timedelta) and timedelta() < retention <= _LONGEST_RETENTION
    ):
        raise InputError(
            "The retention must be a timedelta above zero and up to 100 years, "
            f"such as timedelta(days=30), not {retention!r}."
        )
    now = datetime.now(UTC) if now is None else values.moment(now)
    store, report = engine.store, CompactionReport(dry_run)
    names = list(store.streams()) if user is None else [user_stream(values.name(user, "user id"))]
    if user is not None and not store.view(names[0]).stream:
        raise NotFoundError(f"There is no user {user!r}.")
    for name in names:
        _Compaction(engine, name, report).run(now, now - retention if retention else None)
    if report.erased and report.cleared and user is None and not dry_run:
        store.database.reclaim()
    return report


class _Compaction:
    """One stream's. Every batch is read again inside its write, so a newer value is never lost."""

    def __init__(self, engine: Engine, name: str, report: CompactionReport) -> None:
        self._engine, self._name, self._report = engine, name, report
        self._start = engine.store.view(name)

    @property
    def _view(self) -> View:
        return self._engine.store.view(self._start.stream)

    def run(self, now: datetime, cutoff: datetime | None) -> None:
        self._catch_up()  # First, so that capture has read the messages that are about to go.
        self._merge()
        self._prune(now)
        if cutoff:
            self._expire(cutoff)
        self._catch_up()
        view = self._view
        if self._report.dry_run:
            stored = {group.parent: group.size for group in view.groups(Summary)}
            due = (summaries_for(g.size) - stored.get(g.parent, 0) for g in view.groups(Message))
            self._report.summaries_written += sum(max(number, 0) for number in due)
        else:
            rows = view.all_rows(Summary)
            self._report.summaries_written += sum(r.version > self._start.version for r in rows)

    def _catch_up(self) -> None:
        if self._report.dry_run:
            return
        try:
            self._engine.flush([self._start.stream])
        except MalformedError as error:  # Nothing here needs vectors, and they are made last.
            warnings.warn(f"{error} The vectors will follow later.", CorecallWarning, stacklevel=1)

    @contextmanager
    def _draft(self) -> Iterator[Draft]:
        """A dry run takes the same steps, on a draft that is never committed."""
        if self._report.dry_run:
            yield Draft(self._view)
            return
        with self._engine.store.write(self._name, actor=ACTOR) as draft:
            # If the user was erased and has come back, the versions chosen mean other records.
            yield draft if draft.view.stream == self._start.stream else Draft(self._view)

    def _merge(self) -> None:
        # An entry that was loaded from a folder stays for as long as its file does.
        for group in duplicates(e for e in self._view.walk(Knowledge) if not e.folder):
            kept, *dropped = group
            with self._draft() as draft:
                if not all(_is_current(draft, entry) for entry in group):
                    continue
                merges.merge(draft, kept, dropped)
            self._report.merged.append(Merge(kept.key, tuple(e.key for e in dropped), kept.scope))

    def _prune(self, now: datetime) -> None:
        stale = [note.version for note in self._view.walk(Note) if note.expires_at <= now]
        for batch in _batches(stale):
            with self._draft() as draft:
                for note in draft.view.fetch(batch).values():
                    if _is_current(draft, note):
                        draft.remove(note, "pruned")
                        self._report.entries_pruned += 1

    def _expire(self, cutoff: datetime) -> None:
        view, before = self._view, values.to_micros(cutoff)
        messages = [row for row in view.all_rows(Message) if row.at < before]
        tasks = [row for row in view.all_rows(Task, parent=ENDED) if row.at < before]
        notes = [row for row in view.all_rows(Note) if row.at < before]
        rows = (*messages, *tasks, *notes, *_unlisted(view, before))
        versions = list({row.id: row.version for row in rows}.values())
        erased: Counter[str] = Counter()
        try:
            for batch in _batches(versions):
                with self._draft() as draft:
                    old = _outlived(draft.view, batch, cutoff)
                    forgetting.forget(draft, old, verb="expired", keep_core=True)
                erased.update(record.kind for record in old)
            self._drop_empty_sessions({row.parent for row in messages})
        finally:
            if erased and not self._report.dry_run:
                self._report.cleared &= self._engine.after_erasure(view.stream)
        self._report.messages_erased += erased[Message.kind]
        self._report.tasks_erased += erased[Task.kind]
        self._report.entries_erased += erased[Note.kind]
        self._report.statements_erased += erased[Item.kind]

    def _drop_empty_sessions(self, parents: set[str]) -> None:
        """The summary of a range with nothing left in it still holds its session's name."""
        for parent in parents & {row.parent for row in self._view.all_rows(Summary)}:
            with self._draft() as draft:
                if not draft.view.read(Message, parent=parent, limit=1):
                    for summary in draft.read(Summary, parent=parent):
                        draft.erase(summary, "expired")


def _batches(versions: Sequence[int]) -> Iterator[Sequence[int]]:
    return (versions[first : first + _BATCH] for first in range(0, len(versions), _BATCH))


def _is_current(draft: Draft, record: Record) -> bool:
    current = draft.get(Record, record.id)
    return current is not None and current.version == record.version


def _unlisted(view: View, before: int) -> list[Row]:
    """Old captures that are only possible or were withheld. Nobody would look for a sentence there.

    One that a prompt must show after a sure statement, or in its place, stays.
    """
    items = view.read(Item)
    threads = Threads(items)
    needed = {later.id for item in items if item.sure for later in threads.later(item)}
    withheld = {id for each in view.read(Withholding) for id in (*each.sources, *each.notes)}
    latest = {row.id: row for model in (Item, Task) for row in view.all_rows(model)}
    rows = {row.version: row for row in latest.values() if row.at < before}

    def goes(statement: Statement) -> bool:
        if rows[statement.version].until and withheld & {statement.id, *statement.sources}:
            return statement.origin == "captured"
        return bool(statement.sources) and not statement.sure and statement.id not in needed

    found = cast(Iterator[Statement], view.each(list(rows)))
    return [rows[statement.version] for statement in found if goes(statement)]


def _outlived(view: View, versions: Sequence[int], cutoff: datetime) -> list[Record]:
    """Less any task that was reopened, and any entry that was set again or lasted longer."""
    records = list(map(skimmed, view.each(versions)))
    latest = {row.id: row.version for row in view.rows([record.id for record in records])}
    return [
        record
        for record in records
        if latest.get(record.id) == record.version
        and not (isinstance(record, Note) and record.expires_at >= cutoff)
    ]
