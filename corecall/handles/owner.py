"""What a user and the world have in common: one stream, with its versions and its log."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from corecall.errors import InputError, NotFoundError
from corecall.handles.stream import Stream, checked_scope
from corecall.memory.changes import conversation
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import Record, Tombstone
from corecall.memory.records.events import Event
from corecall.memory.records.runs import RUN_KINDS
from corecall.memory.records.summaries import Summary
from corecall.memory.records.values import When
from corecall.memory.records.withholding import Withholding

_BOOKKEEPING = {Summary.kind, Tombstone.kind, Withholding.kind, *(run.kind for run in RUN_KINDS)}


@dataclass(frozen=True)
class Difference:
    """A record that was added (no `before`), removed (no `after`) or changed."""

    key: str
    before: Record | None
    after: Record | None


class Owner:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    @property
    def version(self) -> int:
        """The number of the latest event, or 0 before the first."""
        return self._stream.view().version

    def in_scope(self, scope: str | None) -> Self:
        """A handle that writes to that scope, and sees it and the unscoped."""
        if self._stream.batch:
            raise InputError("A batch stays in its scope. Choose the scope before the batch.")
        return self._on(replace(self._stream, scope=checked_scope(scope)))

    def as_of(self, point: int | When) -> Self:
        """A read-only handle on the past: at a version, or as recorded at a time."""
        past = self._stream.engine.store.view(self._stream.name).as_of(point).version
        time = None if isinstance(point, int | None) else values.moment(point)
        return self._on(replace(self._stream, batch=None, past=past, past_time=time))

    @contextmanager
    def batch(self, version: int, *, agent: str) -> Iterator[Self]:
        """A handle whose changes are committed together when the block ends.

        Raises `ConflictError`, and applies nothing, if another writer has changed one of the
        same keys since `version`. No lock is held while the block runs.
        """
        self._stream.check_writable(alone=True)
        if not values.name(agent, "agent's id").isprintable():
            raise InputError(f"The agent's id {agent!r} has unprintable characters.")
        draft = Draft(self._stream.view().as_of(values.whole(version, "version", least=0)))
        stream = replace(self._stream, batch=draft)
        try:
            yield self._on(stream)
        finally:
            stream.batch, stream.batch_ended = None, True
        with self._stream.engine.store.rebase(stream.name, draft, actor=agent) as latest:
            latest.view = self._stream.in_scope(latest.view)
            # Only now, so that neither a retry nor what is captured from them can conflict.
            conversation.check_reuse(latest, draft.deferred)
            self._stream.engine.add(latest, draft.deferred)

    def log(self, *, after: int = 0, limit: int | None = None) -> list[Event]:
        """The events after a version, oldest first. Erased ones are empty.

        So are those of other scopes, if this handle has a scope. Without one it shows them all.
        """
        after = values.whole(after, "version", least=0)
        limit = None if limit is None else values.whole(limit, "limit")
        return [
            replace(event, subject=None, payload=None)
            if self._stream.scope
            and event.payload
            and event.payload.scope not in (None, self._stream.scope)
            else event
            for event in self._stream.view().events(after=after, limit=limit)
        ]

    def diff(self, start: int | When, end: int | When | None = None) -> list[Difference]:
        """What differs between two versions or recorded times. `end` defaults to the latest."""
        view = self._stream.view()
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
        for revisions in filter(None, map(self._stream.view().revisions, self._stream.ids(id))):
            return revisions
        raise NotFoundError(f"There is nothing with the id or key {id!r}.")

    def _on(self, stream: Stream) -> Self:
        handle = copy.copy(self)
        handle._stream = stream  # noqa: SLF001
        return handle


def stream_of(owner: Owner) -> Stream:
    """The way in for the package's own edges, such as the CLI and the server."""
    return owner._stream  # noqa: SLF001


def _content(record: Record | None) -> Record | None:
    return record and record.changed({"version": 0, "at": None})
