"""A user's state in memory, so that a prompt decodes only the records that have changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, cast

from corecall.memory.changes.statements import State, state_of
from corecall.memory.records.base import CURRENT, ENDED, POSSIBLE, Item, Note, Record, session_id
from corecall.memory.records.tasks import Task
from corecall.memory.threads import Threads
from corecall.memory.view import View
from corecall.process.shared_cache import SharedCache

_LISTED = ((Item, None), (Task, CURRENT), (Task, POSSIBLE))
_MOST_STATEMENTS = 50_000
_MOST_CLOSED = 200
_MOST_NOTES = 200_000
_MOST_FOLLOWED = 200  # Events. After more, listing the statements is as quick as reading those.
_OVERHEAD = 10  # What an entry of a cache costs besides its records, as a number of them.


class Catalogue:
    """`statements` has every item in sight, and every active task, by version. They never change.

    `records` also has the tasks that were closed last.

    `kept` is a place for what a prompt has worked out from them, so that it goes when they do.
    """

    def __init__(self, records: Mapping[int, Item | Task]) -> None:
        self.records = records
        self.statements = {v: each for v, each in records.items() if not _is_closed(each)}
        items = (each for each in records.values() if isinstance(each, Item))
        self.threads = Threads(items, (r for r in records.values() if isinstance(r, Task)))
        self.kept: object = None

    @cached_property
    def pinned(self) -> State:
        """What the application has set. Its version means nothing."""
        held = [each for each in self._by_age if each.parent == CURRENT]
        return state_of(0, [each for each in held if each.origin == "pinned"])

    @cached_property
    def tasks(self) -> list[Task]:
        """The sure ones, oldest first."""
        return [each for each in self._by_age if isinstance(each, Task) and each.sure]

    @cached_property
    def captured(self) -> list[Item | Task]:
        """What capture or a model found and still holds, sure or possible, oldest first."""
        held = (each for each in self._by_age if each.origin == "captured")
        return [each for each in held if each.parent in (CURRENT, POSSIBLE)]

    @cached_property
    def dated_tasks(self) -> list[Task]:
        return [each for each in self.captured if isinstance(each, Task) and each.due]

    @cached_property
    def marks(self) -> dict[str, str]:
        """For each message whose words no longer all hold, what to say beside it."""
        tasks = defaultdict(list)
        for task in self.records.values():
            if isinstance(task, Task) and task.sources:
                tasks[task.sources[0]].append(task)
        marks = {id: _closing_mark(set_in_it) for id, set_in_it in tasks.items()}
        changed = (each for each in self._by_age if each.parent == ENDED or each.unedited)
        ids = {id for each in changed for id in each.sources}
        marks |= {id: found[0].mark for id in ids if (found := self.threads.outdated(id))}
        return {id: mark for id, mark in marks.items() if mark}

    @cached_property
    def _by_age(self) -> list[Item | Task]:
        return sorted(self.statements.values(), key=lambda each: (each.at, each.version))


class _Checked(NamedTuple):
    catalogue: Catalogue
    version: int
    """One of the stream's at which it held."""


class Catalogues:
    """Keeps the catalogue that each user and scope had last. An erasure must `clear` it."""

    def __init__(self) -> None:
        self._last: SharedCache[_Checked] = SharedCache(
            _MOST_STATEMENTS, lambda last: len(last.catalogue.records) + _OVERHEAD
        )
        self._expiries: SharedCache[dict[int, datetime]] = SharedCache(
            _MOST_NOTES, lambda expiries: len(expiries) + _OVERHEAD
        )

    def of(self, view: View) -> Catalogue:
        key = (view.stream, view.epoch, view.scopes)
        last = self._last.get(key)
        if last and _no_statement_changed(view, since=last.version):
            catalogue = last.catalogue
        else:
            catalogue = _listed(view, last.catalogue if last else None)
        self._last.put(key, _Checked(catalogue, view.version))
        return catalogue

    def fresh_notes(self, view: View, session: str, now: datetime) -> list[Note]:
        """The session's entries that have not expired, oldest first."""
        key = (view.stream, view.scopes, session)
        if not (versions := _versions(view, Note, session_id(session))):
            return []
        known = self._expiries.get(key) or {}
        wanted = [each for each in versions if each not in known or known[each] > now]
        read = cast(dict[int, Note], view.fetch(wanted))
        expiries = {each: known[each] for each in versions if each in known}
        self._expiries.put(key, expiries | {each: note.expires_at for each, note in read.items()})
        fresh = (note for note in read.values() if note.expires_at > now)
        return sorted(fresh, key=lambda note: (note.at, note.version))

    def clear(self) -> None:
        self._last.clear()
        self._expiries.clear()


def _is_closed(statement: Item | Task) -> bool:
    return isinstance(statement, Task) and statement.parent == ENDED


def _closing_mark(tasks: Sequence[Task]) -> str:
    """For the message that set these tasks, so that a model does not take them to be open."""
    if not (closed := list(filter(_is_closed, tasks))):
        return ""
    if len(closed) < len(tasks):
        return "some since closed"
    return f"since {' or '.join(sorted({task.status for task in tasks}))}"


def _no_statement_changed(view: View, *, since: int) -> bool:
    """Looks at the newest events alone, so a turn's cost does not grow with the user's state."""
    if not 0 <= view.version - since <= _MOST_FOLLOWED:
        return False
    return view.version == since or view.changed_kinds(since).isdisjoint((Item.kind, Task.kind))


def _listed(view: View, last: Catalogue | None) -> Catalogue:
    versions = {version for kind in _LISTED for version in _versions(view, *kind)}
    versions.update(sorted(_versions(view, Task, ENDED))[-_MOST_CLOSED:])
    known = last.records if last else {}
    if last and versions == known.keys():
        return last
    read = cast(dict[int, Item | Task], view.fetch(list(versions - known.keys())))
    return Catalogue({each: known[each] for each in versions & known.keys()} | read)


def _versions(view: View, model: type[Record], parent: str | None) -> list[int]:
    where, parameters = view.having(()).holds(model, parent)
    sql = f"SELECT r.version FROM {view.table('parent')} {where}"
    return [version for (version,) in view.database.query(sql, parameters)]
