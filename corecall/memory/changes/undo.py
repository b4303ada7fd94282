"""Undoing a removal, such as a model's `forget`. Nothing was erased, so the log is enough."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import takewhile

from corecall.errors import InputError, NotFoundError
from corecall.memory.changes import forgetting, statements
from corecall.memory.draft import Draft
from corecall.memory.records.base import Item, Message, Record, Statement
from corecall.memory.records.events import Event
from corecall.memory.records.summaries import Summary, dependents
from corecall.memory.records.tasks import Task
from corecall.memory.reducer import Row
from corecall.memory.store import MODEL
from corecall.memory.view import View


def withdraw(draft: Draft, record: Message | Statement) -> None:
    """Takes the record out, with what came from it. Its own event is the first of the write."""
    if isinstance(record, Message):
        forgetting.retract(draft, [record])
    else:
        statements.remove(draft, record, "withdrawn")


def withdrawn(view: View) -> list[Record]:
    """What a model has forgotten and can be restored, in the order in which it was forgotten."""
    latest = {row.id: row for model in (Message, Item, Task) for row in view.all_rows(model)}
    rows = sorted((r for r in latest.values() if r.until and view.sees(r)), key=_end)
    versions = [row.version for row in rows if _withdrawal(view, row)]
    records = view.fetch(versions)
    return [records[version] for version in versions if version in records]


def restore(draft: Draft, id: str) -> Record:
    """Reverses each change that the `forget` made, but for what has changed again since."""
    view = draft.view
    if isinstance(held := draft.get(Record, id), Message | Statement):
        return held  # A retry.
    revisions = view.revisions(id)
    if not (revisions and (events := _withdrawal(view, view.rows([id])[-1]))):
        raise NotFoundError(f"Nothing with the id {id[:40]!r} can be restored.")
    reverse(draft, [range(events[0].version, events[-1].version + 1)])
    if not (restored := draft.get(Record, id)):
        raise InputError("It can no longer be restored.")
    return restored


def reverse(draft: Draft, spans: Sequence[range]) -> None:
    """Undoes the events with these versions, but for records that have changed again since."""
    view = draft.view.everywhere()
    firsts: dict[str, int] = {}
    for span in reversed(spans):
        events = view.events(after=span.start - 1, limit=len(span))
        firsts |= dict.fromkeys(_subjects(events), span.start)
    messages = []
    for subject, first in firsts.items():
        record = view.as_of(first - 1).get(Record, subject)
        if record and any(_end(view.rows([subject])[-1]) in span for span in spans):
            if isinstance(record, Message):
                messages.append(record)
            else:
                draft.put(record, "restored")
    for session in dict.fromkeys(message.parent for message in messages):
        _put_in_order(draft, [message for message in messages if message.parent == session])


def _put_in_order(draft: Draft, restored: Sequence[Message]) -> None:
    """Messages with one time are in log order, so those that followed these are written again."""
    view, session, tick = draft.view, restored[0].parent, timedelta(microseconds=1)
    times = {message.at for message in restored}
    tied = [
        m for at in times for m in view.read(Message, parent=session, since=at, until=at + tick)
    ]
    rows = view.rows([message.id for message in (*restored, *tied)])
    added = {row.id: row.version for row in reversed(rows)}
    later = [m for m in tied if any(r.at == m.at and added[r.id] < added[m.id] for r in restored)]
    for summary in dependents(draft.read(Summary, parent=session), later) if later else ():
        draft.remove(summary)
    for message in sorted((*restored, *later), key=lambda message: added[message.id]):
        draft.put(message, "moved" if message in later else "restored")


def _withdrawal(view: View, row: Row) -> list[Event]:
    """The events of the model's write that began by taking this row out, if one did."""
    if not row.until:
        return []
    earlier, first = view.events(after=row.until - 2, limit=2)
    if first.actor != MODEL or first.payload or _same_write(earlier, first):
        return []
    later = view.events(after=row.until - 1)
    return list(takewhile(lambda event: _same_write(first, event), later))


def _same_write(one: Event, other: Event) -> bool:
    return (one.actor, one.recorded_at) == (other.actor, other.recorded_at)


def _subjects(events: Iterable[Event]) -> Iterator[str]:
    """Summaries are left to their job, which has made others since."""
    return (e.subject for e in events if e.subject and not e.kind.startswith(f"{Summary.kind}."))


def _end(row: Row) -> int:
    return row.until or row.version
