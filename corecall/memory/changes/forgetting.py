"""Takes messages and core items out of a stream, with everything that was derived from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from corecall.memory.changes.statements import reinstate
from corecall.memory.draft import Draft
from corecall.memory.records.base import (
    Item,
    Message,
    Note,
    Record,
    Statement,
    Tombstone,
    session_id,
)
from corecall.memory.records.summaries import Summary, dependents
from corecall.memory.records.tasks import TASK_PARTS, Task
from corecall.memory.view import View


def retract(draft: Draft, messages: Sequence[Message]) -> None:
    """The messages were edited or regenerated. They stay in the log and in past states."""
    if not messages:
        return
    retracted = {message.id for message in messages}
    withdrawn = []
    for message in messages:
        draft.remove(message, "retracted")
    derived = (*_citing(draft.view, retracted), *_summaries(draft.view, messages))
    for id in dict.fromkeys(record.id for record in derived):
        record = draft.get(Record, id)
        if record is None or (isinstance(record, Statement) and record.origin == "pinned"):
            continue
        left = tuple(source for source in record.sources if source not in retracted)
        if isinstance(record, Task) and left[:1] == record.sources[:1]:
            # Its first source asked for it, and its last may have finished it.
            status = "active" if record.sources[-1] in retracted else record.status
            draft.put(record.changed({"status": status, "sources": left}), "changed")
        elif isinstance(record, Item) and left:
            draft.put(record.changed({"sources": left}), "changed")
        else:
            draft.remove(record, "retracted")
            withdrawn.append(record)
    reinstate(draft, withdrawn)


def forget(
    draft: Draft, records: Sequence[Record], *, verb: str = "forgotten", keep_core: bool = False
) -> None:
    """Erases the records and what came from them, and leaves tombstones.

    `keep_core` spares captured preferences, corrections and tasks, for retention. A tombstone
    among the records stands for what was spared then.
    """
    view = draft.view.everywhere()
    messages = [record for record in records if isinstance(record, Message)]
    gone = {record.id for record in records if isinstance(record, Message | Tombstone)}
    citing = [] if keep_core else _citing(draft.view, gone)
    doomed = {
        record.id: record
        for record in (
            *(statement for statement in citing if statement.sources[0] in gone),
            *_summaries(view, messages),
            *_repeats(view, [record for record in records if isinstance(record, Item)]),
            *(record for record in records if not isinstance(record, Tombstone)),
        )
    }
    for task in [record for record in doomed.values() if isinstance(record, Task)]:
        for model in TASK_PARTS:
            doomed |= {part.id: part for part in _ever(view, model, task.id)}
    for record in doomed.values():
        draft.erase(record, verb)
        if isinstance(record, Message):
            place = {"within": record.parent, "fingerprint": record.fingerprint}
            draft.put(Tombstone(id=record.id, at=record.at, written=record.version).changed(place))
        elif isinstance(record, Statement) and record.sources:
            draft.put(Tombstone(id=record.id, at=record.at))  # Or capture would find it again.
    for statement in citing:  # The rest have another message's words, which these only followed.
        if (held := draft.get(Statement, statement.id)) and not gone.isdisjoint(held.sources):
            left = tuple(source for source in held.sources if source not in gone)
            draft.put(held.changed({"sources": left}), "changed")


def session_records(view: View, session: str) -> list[Record]:
    """All that a session has ever held in the view's scopes, and what retention spared of it."""
    parent = session_id(session)
    held = [r for model in (Message, Note, Summary) for r in _ever(view, model, parent)]
    gone = {row.id for row in view.all_rows(Tombstone, parent=parent)}
    return held + [record for record in _citing(view, gone) if record.sources[0] in gone]


def _citing(view: View, messages: set[str]) -> list[Record]:
    """Statements with one of these sources. Past versions too, since they hold the same words."""
    ever = (record for model in (Item, Task) if messages for record in _ever(view, model))
    return [record for record in ever if not messages.isdisjoint(record.sources)]


def _repeats(view: View, items: Sequence[Item]) -> list[Record]:
    """Captures that were merged into these items at once, and so stand only in the log."""
    found = _citing(view, {source for item in items for source in item.sources[1:]})
    last = {row.id: row for row in view.rows({record.id for record in found})}
    fleeting = {row.id for row in last.values() if row.until == row.version + 1}
    return [record for record in found if record.id in fleeting]


def _summaries(view: View, messages: Sequence[Message]) -> Iterator[Record]:
    sessions = defaultdict(list)
    for message in messages:
        sessions[message.parent].append(message)
    for parent, said in sessions.items():
        yield from dependents(cast(list[Summary], _ever(view, Summary, parent)), said)


def _ever(view: View, model: type[Record], parent: str | None = None) -> list[Record]:
    rows = view.all_rows(model, parent=parent)
    seen = [row.version for row in rows if view.sees(row)]
    return sorted(view.fetch(seen).values(), key=lambda record: record.version)
