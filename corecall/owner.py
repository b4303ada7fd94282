"""What a user and the world have in common: one stream, with its versions and its log."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import ClassVar, Self

from corecall.engine import Engine
from corecall.errors import InputError, NotFoundError
from corecall.memory import conversation, values
from corecall.memory.draft import Draft
from corecall.memory.events import Event
from corecall.memory.records import Record, Tombstone
from corecall.memory.runs import RUN_KINDS
from corecall.memory.store import APPLICATION
from corecall.memory.summaries import Summary
from corecall.memory.values import When
from corecall.memory.view import View

_BOOKKEEPING = {Summary.kind, Tombstone.kind, *(model.kind for model in RUN_KINDS)}


@dataclass(frozen=True)
class Difference:
    """A record that was added (no `before`), removed (no `after`) or changed."""

    key: str
    before: Record | None
    after: Record | None


class Owner:
    _KEYED: ClassVar[str]
    """What this owner's keys name. It is hashed into their ids."""

    def __init__(self, engine: Engine, stream: str, scope: str | None) -> None:
        self._engine = engine
        self._stream = stream
        self._scope = None if scope is None else values.name(scope, "scope")
        self._actor = APPLICATION
        self._past: int | None = None
        self._past_time: datetime | None = None
        self._batch: Draft | None = None
        self._batch_ended = False

    @property
    def version(self) -> int:
        """The number of the latest event, or 0 before the first."""
        return self._view().version

    def in_scope(self, scope: str | None) -> Self:
        """A handle that writes to that scope, and sees it and the unscoped."""
        if self._batch:
            raise InputError("A batch stays in its scope. Choose the scope before the batch.")
        handle = copy.copy(self)
        handle._scope = None if scope is None else values.name(scope, "scope")
        return handle

    def as_of(self, point: int | When) -> Self:
        """A read-only handle on the past: at a version, or as recorded at a time."""
        handle = copy.copy(self)
        handle._batch = None
        handle._past = self._engine.store.view(self._stream).as_of(point).version
        handle._past_time = None if isinstance(point, int | None) else values.moment(point)
        return handle

    @contextmanager
    def batch(self, version: int, *, agent: str) -> Iterator[Self]:
        """A handle whose changes are committed together when the block ends.

        Raises `ConflictError`, and applies nothing, if another writer has changed one of the
        same keys since `version`. No lock is held while the block runs.
        """
        self._check_writable(alone=True)
        if not values.name(agent, "agent's id").isprintable():
            raise InputError(f"The agent's id {agent!r} has unprintable characters.")
        handle = copy.copy(self)
        handle._batch = draft = Draft(self._view().as_of(values.whole(version, "version", least=0)))
        try:
            yield handle
        finally:
            handle._batch, handle._batch_ended = None, True
        with self._engine.store.rebase(self._stream, draft, actor=agent) as latest:
            latest.view = latest.view.within(self._scope)
            # Only now, so that neither a retry nor what is captured from them can conflict.
            conversation.check_reuse(latest, draft.deferred)
            self._engine.add(latest, draft.deferred)

    def log(self, *, after: int = 0, limit: int | None = None) -> list[Event]:
        """The events after a version, oldest first. Erased ones are empty.

        So are those of other scopes, if this handle has a scope. Without one it shows them all.
        """
        after = values.whole(after, "version", least=0)
        limit = None if limit is None else values.whole(limit, "limit")
        return [
            replace(event, subject=None, payload=None)
            if self._scope and event.payload and event.payload.scope not in (None, self._scope)
            else event
            for event in self._view().events(after=after, limit=limit)
        ]

    def diff(self, start: int | When, end: int | When | None = None) -> list[Difference]:
        """What differs between two versions or recorded times. `end` defaults to the latest."""
        view = self._view()
        old, new = view.as_of(start), view.as_of(end)
        first, last = sorted((old.version, new.version))
        events = view.events(after=first, limit=last - first)
        ids = (e.subject for e in events if e.kind.partition(".")[0] not in _BOOKKEEPING)
        differences = []
        for id in dict.fromkeys(filter(None, ids)):
            before, after = old.get(Record, id), new.get(Record, id)
            if (record := after or before) and _content(before) != _content(after):
                differences.append(Difference(record.label, before, after))
        return differences

    def revisions(self, id: str) -> list[Record]:
        """Every value that a record has had, oldest first. `id` may also be its key."""
        for revisions in filter(None, map(self._view().revisions, self._ids(id))):
            return revisions
        raise NotFoundError(f"There is nothing with the id or key {id!r}.")

    def _ids(self, given: str) -> list[str]:
        """What an id or a key may name, the nearest scope first."""
        values.name(given, "id or key")
        return [given, *(self._key_id(given, scope) for scope in (self._scope, None))]

    def _key_id(self, key: str, scope: str | None) -> str:
        return values.derived_id(self._KEYED, scope, values.name(key, "key"))

    def _view(self) -> View:
        if self._batch:
            return self._batch.view
        view = self._engine.store.view(self._stream).within(self._scope)
        return view if self._past is None else view.as_of(min(self._past, view.version))

    def _read(self) -> Draft:
        return self._batch or Draft(self._view())

    @contextmanager
    def _write(self) -> Iterator[Draft]:
        self._check_writable()
        if self._batch:
            yield self._batch
            return
        with self._engine.store.write(self._stream, actor=self._actor) as draft:
            draft.view = draft.view.within(self._scope)
            yield draft

    def _check_writable(self, *, alone: bool = False) -> None:
        if self._past is not None:
            raise InputError(f"This handle shows version {self._past}, and cannot write.")
        if self._batch_ended:
            raise InputError(
                "This handle came from a batch that has ended, and cannot write. "
                "Get it again from the user or the world, as with `user.task(task.id)`."
            )
        if alone and self._batch:
            raise InputError("This call cannot be part of a batch.")

    def _clock(self, view: View) -> datetime:
        """The present, or the past time, or when the past version was recorded."""
        if self._past_time:
            return min(self._past_time, datetime.now(UTC))
        if self._past is not None and view.version:
            for event in view.events(after=view.version - 1):
                return event.recorded_at
        return datetime.now(UTC)


def _content(record: Record | None) -> Record | None:
    return record and record.changed({"version": 0, "at": None})
