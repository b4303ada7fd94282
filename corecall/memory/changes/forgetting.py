"""Takes messages and core items out of a stream, with everything that was derived from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar, cast

from corecall.memory.changes import statements
from corecall.memory.draft import Draft
from corecall.memory.outline import Outline
from corecall.memory.records.base import (
    CURRENT,
    ENDED,
    Item,
    Message,
    Note,
    Record,
    Statement,
    Tombstone,
    scope_id,
    session_id,
)
from corecall.memory.records.skimming import skimmed
from corecall.memory.records.summaries import Summary, dependents, place_of
from corecall.memory.records.tasks import TASK_PARTS, Task
from corecall.memory.records.values import from_micros
from corecall.memory.records.withholding import Withholding
from corecall.memory.view import View
from corecall.text.terms import terms

R = TypeVar("R", bound=Record)

Cause = Literal["named", "captured", "earlier value", "repeat", "part", "summary"]


class Doomed(NamedTuple):
    """A record that is to be erased in all of its versions, and why."""

    record: Record
    cause: Cause


def retract(draft: Draft, messages: Sequence[Message], *, verb: str = "retracted") -> None:
    """The messages were edited or regenerated. They stay in the log and in past states."""
    if not messages:
        return
    retracted = {message.id for message in messages}
    withdrawn = []
    for message in messages:
        draft.remove(message, verb)
    drafted = [r for r in draft.latest.values() if isinstance(r, Statement)]
    unsaved = [record for record in drafted if not retracted.isdisjoint(record.sources)]
    derived = (*_Past(draft.view).citing(retracted), *unsaved, *_summaries(draft.view, messages))
    for id in dict.fromkeys(record.id for record in derived):
        record = draft.get(Record, id)
        if record is None or (isinstance(record, Statement) and record.origin == "pinned"):
            continue
        left = tuple(source for source in record.sources if source not in retracted)
        if isinstance(record, Task) and left[:1] == record.sources[:1]:
            # Its first source asked for it, and its last may have finished it.
            status = "active" if record.sources[-1] in retracted else record.status
            draft.put(record.changed({"status": status, "sources": left}), "changed")
        elif isinstance(record, Task):
            statements.remove(draft, record, verb)
        elif isinstance(record, Item) and left:
            draft.put(record.changed({"sources": left}), "changed")
        else:
            draft.remove(record, verb)
            withdrawn.append(record)
    statements.reinstate(draft, withdrawn)


def forget(
    draft: Draft, records: Sequence[Record], *, verb: str = "forgotten", keep_core: bool = False
) -> None:
    """Erases the records and what came from them, and leaves tombstones.

    `keep_core` spares captured statements, for retention. A tombstone among the records stands
    for what was spared then.
    """
    past = _Past(draft.view)
    going = [record for record, _ in _doomed(past, records, keep_core)]
    for record in going:
        draft.erase(record, verb)
        if isinstance(record, Message):
            place = {"within": record.parent, "fingerprint": record.fingerprint}
            place["holder"] = scope_id(record.scope)
            draft.put(Tombstone(id=record.id, at=record.at, written=record.version).changed(place))
        elif isinstance(record, Statement) and (record.sources or record.extractor == "import"):
            draft.put(Tombstone(id=record.id, at=record.at))  # Or it would be found again.
    if not keep_core:
        gone = {record.id for record in going if isinstance(record, Statement)}
        _mend_quotes(draft, past, gone)
        _mend_sources(draft, past, {record.id for record in records})
        _mend_threads(draft, past, gone)
        _mend_heirs(draft, past, gone)


def doomed(view: View, records: Sequence[Record]) -> list[Doomed]:
    """What `forget` would erase, the given records first."""
    return _doomed(_Past(view), records, keep_core=False)


def session_records(view: View, session: str) -> list[Record]:
    """All that a session has ever held in the view's scopes, and what retention spared of it."""
    parent = session_id(session)
    held: list[Record] = [
        r for model in (Message, Note, Summary) for r in _ever(view, model, parent)
    ]
    withheld = (each for each in view.read(Withholding) if each.within == parent)
    held += [note for each in withheld for id in each.notes for note in view.revisions(id)[-1:]]
    tombstones = view.read(Tombstone, parent=parent)
    spared = _Past(view).citing({tombstone.id for tombstone in tombstones})
    return [*held, *tombstones] if spared else held


class _Past:
    """Every version of every statement, since each holds the user's words. Read on first use."""

    def __init__(self, view: View) -> None:
        self.view = view

    @cached_property
    def versions(self) -> list[Item | Task]:
        return [*_ever(self.view, Item), *_ever(self.view, Task)]

    @cached_property
    def latest(self) -> dict[str, Item | Task]:
        return {statement.id: statement for statement in self.versions}

    def citing(self, messages: set[str]) -> list[Item | Task]:
        return [s for s in self.versions if not messages.isdisjoint(s.sources)] if messages else []

    def earlier_values(self, ids: Iterable[str]) -> Iterator[Statement]:
        """What these statements superseded, and what that had superseded in turn."""
        replaced = defaultdict(list)
        for statement in self.latest.values():
            if isinstance(statement, Item):
                replaced[statement.superseded_by].append(statement)
        pending = list(ids)
        while pending:
            for item in replaced.pop(pending.pop(), ()):
                pending.append(item.id)
                yield item

    def repeats(self, ids: set[str]) -> Iterator[Statement]:
        """Captures that were merged into these statements at once, and stand only in the log."""
        merged = self.view.undone_by(["item.merged", "task.merged"]) if ids else set()
        for statement in self.latest.values():
            if statement.version in merged and self._original(statement) in ids:
                yield statement

    def ended_twins(self, ids: set[str]) -> Iterator[Statement]:
        """Statements that said just what these have, and were removed, replaced or finished.

        A task with work or a due date of its own was another job under the same title.
        """
        named = [version for version in self.versions if version.id in ids]
        named += [task.changed({"due": None}) for task in named if isinstance(task, Task)]
        wanted = set(map(_saying, named))
        twins = [statement for statement in self.latest.values() if _saying(statement) in wanted]
        worked_on = self.view.parents_of(TASK_PARTS, among=[twin.id for twin in twins])
        for twin in twins:
            ended = twin.parent == ENDED or not self.view.get(Statement, twin.id)
            if ended and twin.id not in worked_on:
                yield twin

    def _original(self, repeat: Item | Task) -> str | None:
        """Format 1 did not record it. There it is the earlier statement that is most alike."""
        if repeat.merged_into:
            return repeat.merged_into
        then = self.view.as_of(repeat.version - 1)
        rivals = cast(list[Item | Task], then.read(type(repeat), parent=CURRENT))
        words = set(terms(repeat.text))

        def likeness(rival: Item | Task) -> float:
            theirs = set(terms(rival.text))
            return len(words & theirs) / (len(words | theirs) or 1)

        return max(rivals, key=likeness).id if rivals else None


def _saying(statement: Item | Task) -> tuple[object, ...]:
    """The words, and all that decides what they mean: "Leeds" under another key is another fact."""
    kind = (statement.type, statement.key) if isinstance(statement, Item) else statement.due
    return kind, statement.scope, statement.said_by, statement.before, statement.text


def _doomed(past: _Past, records: Sequence[Record], keep_core: bool) -> list[Doomed]:
    found: dict[str, Doomed] = {}

    def take(more: Iterable[Record], cause: Cause) -> None:
        for record in more:
            found.setdefault(record.id, Doomed(record, cause))

    def taken(model: type[R]) -> list[R]:
        return [record for record, _ in found.values() if isinstance(record, model)]

    view, named = past.view.everywhere(), {record.id for record in records}
    take((r for r in {r.id: r for r in records}.values() if not isinstance(r, Tombstone)), "named")
    if not keep_core:
        first_said = (s for s in past.citing(named) if s.sources[0] in named)
        take((past.latest[statement.id] for statement in first_said), "captured")
        take(past.earlier_values(named), "earlier value")
        take(past.ended_twins(named), "repeat")
        take(past.repeats({statement.id for statement in taken(Statement)}), "repeat")
    tasks = [task.id for task in taken(Task)]
    for task in sorted(view.parents_of(TASK_PARTS, among=tasks)):
        take((part for model in TASK_PARTS for part in _ever(view, model, task)), "part")
    take(_summaries(view, taken(Message)), "summary")
    take(_former_summaries(view, taken(Message)), "summary")
    return list(found.values())


def _mend_quotes(draft: Draft, past: _Past, ids: set[str]) -> None:
    """A statement that kept a forgotten one as the sentence before it is stored anew without."""
    words = defaultdict(list)
    for version in past.versions:
        if version.id in ids and version.sources:
            words[version.sources[0]].append(version.text)
    quoting = {
        version.id: version
        for version in past.versions
        if version.id not in ids and version.before
        if any(text in version.before for source in version.sources for text in words[source])
    }
    for statement in quoting.values():
        held = draft.get(Statement, statement.id)
        draft.erase(statement)
        left = held.changed({"before": None}) if held else None
        draft.put(left or Tombstone(id=statement.id, at=statement.at), "changed")


def _mend_sources(draft: Draft, past: _Past, gone: set[str]) -> None:
    """A statement outlives a message that only repeated or finished it."""
    for statement in past.citing(gone):
        if (held := draft.get(Statement, statement.id)) and not gone.isdisjoint(held.sources):
            left = tuple(source for source in held.sources if source not in gone)
            draft.put(held.changed({"sources": left}), "changed")


def _mend_threads(draft: Draft, past: _Past, gone: set[str]) -> None:
    """An item that was followed by a forgotten one is now followed by what came after that."""
    links = {item.id: item.followed_by for item in past.latest.values() if isinstance(item, Item)}
    for id, followers in links.items():
        if not gone.isdisjoint(followers) and (item := draft.get(Item, id)):
            thread = list(followers)
            for later in thread:  # It grows as it is read.
                thread += [f for f in links[later] if f not in thread] if later in gone else []
            left = tuple(later for later in thread if later not in gone and later != id)
            draft.put(item.changed({"followed_by": left[-statements.MAX_FOLLOWERS :]}), "changed")


def _mend_heirs(draft: Draft, past: _Past, gone: set[str]) -> None:
    """An item that a forgotten one superseded is now an earlier value of what came after that."""
    heirs = {item.id: item.superseded_by for item in past.latest.values() if isinstance(item, Item)}
    for id, heir in heirs.items():
        if heir in gone and (item := draft.get(Item, id)):
            for _ in gone:
                if heir in gone:
                    heir = heirs.get(heir) or heir
            if heir not in gone:
                draft.put(item.changed({"superseded_by": heir}), "changed")


def _summaries(view: View, messages: Sequence[Message]) -> Iterator[Summary]:
    sessions = defaultdict(list)
    for message in messages:
        sessions[message.parent].append(message)
    for parent, said in sessions.items():
        places = list(map(place_of, said))
        nearby = view.fetch(Outline(view, parent).overlapping(min(places), max(places)))
        yield from dependents(cast(Iterable[Summary], nearby.values()), said)


def _former_summaries(view: View, messages: Sequence[Message]) -> Iterator[Summary]:
    """A message that was restored or moved has a new place. These were written of its old ones."""
    latest = {message.id: message for message in messages}
    rows = [row for row in view.rows(latest) if row.version < latest[row.id].version]
    former = [latest[r.id].changed({"at": from_micros(r.at), "version": r.version}) for r in rows]
    last_move = max((row.until or 0 for row in rows), default=0)
    return (summary for summary in _summaries(view, former) if summary.version < last_move)


def _ever(view: View, model: type[R], parent: str | None = None) -> list[R]:
    rows = view.all_rows(model, parent=parent)
    return [cast(R, skimmed(r)) for r in view.each([row.version for row in rows if view.sees(row)])]
