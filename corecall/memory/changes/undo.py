"""A model's `forget`. Nothing is erased, so the log is enough to undo it."""

from collections.abc import Iterator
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
    if held := draft.get(Record, id):
        return held  # A retry.
    revisions = view.revisions(id)
    if not (revisions and (events := _withdrawal(view, view.rows([id])[-1]))):
        raise NotFoundError(f"Nothing with the id {id[:40]!r} was forgotten by a model.")
    before = view.everywhere().as_of(events[0].version - 1)
    for subject in dict.fromkeys(_subjects(events)):
        rows, record = view.rows([subject]), before.get(Record, subject)
        if record and _end(rows[-1]) <= events[-1].version:
            draft.put(record, "restored")
    if not (restored := draft.get(Record, id)):
        raise InputError("It can no longer be restored.")
    if isinstance(restored, Message):
        _keep_order(draft, restored)
    return restored


def _keep_order(draft: Draft, message: Message) -> None:
    """Messages with one time are in log order, so those that followed it are written again."""
    end = message.at + timedelta(microseconds=1)
    tied = draft.view.read(Message, parent=message.parent, since=message.at, until=end)
    later = [other for other in tied if other.position > message.position]
    for summary in dependents(draft.read(Summary, parent=message.parent), later) if later else ():
        draft.remove(summary)
    for other in later:
        draft.put(other, "moved")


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


def _subjects(events: list[Event]) -> Iterator[str]:
    """Summaries are left to their job, which has made others since."""
    return (e.subject for e in events if e.subject and not e.kind.startswith(f"{Summary.kind}."))


def _end(row: Row) -> int:
    return row.until or row.version
