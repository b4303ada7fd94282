"""Takes messages and core items out of a stream, with everything that was derived from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from corecall.memory.draft import Draft
from corecall.memory.records import (
    ENDED,
    Item,
    Message,
    Note,
    Record,
    Statement,
    Tombstone,
    session_id,
)
from corecall.memory.summaries import Summary, dependents
from corecall.memory.tasks import TASK_PARTS, Task
from corecall.memory.view import View


def retract(draft: Draft, messages: Sequence[Message]) -> None:
    """The messages were edited or regenerated. They stay in the log and in past states."""
    if not messages:
        return
    retracted = {message.id for message in messages}
    withdrawn = []
    for message in messages:
        draft.remove(message, "retracted")
    for id in dict.fromkeys(record.id for record in _derived(draft.view, messages)):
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


def reinstate(draft: Draft, withdrawn: Sequence[Record]) -> None:
    """What these items superseded holds again, unless they had been superseded in turn."""
    heirs = {item.id: item.superseded_by for item in withdrawn if isinstance(item, Item)}
    for item in draft.read(Item, parent=ENDED) if heirs else ():
        heir = item.superseded_by
        for _ in heirs:
            heir = heirs.get(heir or "", heir)
        if heir != item.superseded_by:
            draft.put(item.changed({"superseded_by": heir}), "changed" if heir else "reinstated")


def forget(
    draft: Draft, records: Sequence[Record], *, verb: str = "forgotten", keep_core: bool = False
) -> None:
    """Erases the records and what came from them, and leaves tombstones.

    `keep_core` spares captured preferences, corrections and tasks, for retention. A tombstone
    among the records stands for what was spared then.
    """
    gone = {record.id for record in records if isinstance(record, Tombstone)}
    records = [*_captured(draft.view, gone), *(r for r in records if r.id not in gone)]
    view = draft.view.everywhere()
    messages = [record for record in records if isinstance(record, Message)]
    derived = (r for r in _derived(view, messages) if not (keep_core and isinstance(r, Statement)))
    doomed = {record.id: record for record in (*derived, *records)}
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


def session_records(view: View, session: str) -> list[Record]:
    """All that a session has ever held in the view's scopes, and what retention spared of it."""
    parent = session_id(session)
    held = [r for model in (Message, Note, Summary) for r in _ever(view, model, parent)]
    return [*held, *_captured(view, {row.id for row in view.all_rows(Tombstone, parent=parent)})]


def _captured(view: View, messages: set[str]) -> Iterator[Record]:
    for model in (Item, Task) if messages else ():
        yield from (r for r in _ever(view, model) if not messages.isdisjoint(r.sources))


def _derived(view: View, messages: Sequence[Message]) -> Iterator[Record]:
    """Past versions too, since they hold the same words."""
    if not messages:
        return
    yield from _captured(view, {message.id for message in messages})
    sessions = defaultdict(list)
    for message in messages:
        sessions[message.parent].append(message)
    for parent, said in sessions.items():
        yield from dependents(cast(list[Summary], _ever(view, Summary, parent)), said)


def _ever(view: View, model: type[Record], parent: str | None = None) -> list[Record]:
    rows = view.all_rows(model, parent=parent)
    seen = [row.version for row in rows if view.sees(row)]
    return sorted(view.fetch(seen).values(), key=lambda record: record.version)
