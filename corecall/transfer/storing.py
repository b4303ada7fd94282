"""Stores what an import has read, in transactions short enough for other writers to get a turn."""

from collections import defaultdict
from datetime import UTC, datetime

from corecall.handles.memory import Memory, engine_of
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.memory import log
from corecall.memory.changes import conversation
from corecall.memory.draft import Draft
from corecall.memory.records.base import Message, Tombstone
from corecall.memory.records.events import Event
from corecall.memory.restore import ALREADY_STORED, FORGOTTEN, Restore
from corecall.transfer.archive import Archived, Header
from corecall.transfer.readers.reading import Reading, ReadMessage

ACTOR = "import"
BATCH = 500
_BATCH_CHARS = 2_000_000


class Batches:
    """Each batch is durable and searchable by keyword once it is stored.

    It starts no background work, which would compete for the interpreter.
    """

    def __init__(self, target: Memory | User, reading: Reading) -> None:
        self.messages = self.other_events = 0
        self.sessions: set[tuple[str, str]] = set()
        self.users: dict[str, None] = {}
        self._target, self._reading, self._store = target, reading, engine_of(target).store
        self._started = datetime.now(UTC)
        self._last_times: dict[tuple[str, str], datetime] = {}
        self._entries: defaultdict[str, list[ReadMessage]] = defaultdict(list)
        self._events: list[Event] = []
        self._restoring: tuple[str, Header, Restore] | None = None
        self._count = self._chars = 0

    def add(self, owner: str, item: ReadMessage | Archived) -> None:
        if isinstance(item, ReadMessage):
            self._entries[owner].append(item)
        else:
            if self._restoring is None or self._restoring[1] is not item.header:
                self.flush()
                restore = Restore(
                    self._store, stream_of(self._user(owner)).name, item.header.positions
                )
                self._restoring = (owner, item.header, restore)
            self._events.append(item.event)
        self._count += 1
        self._chars += len(
            str(item.message if isinstance(item, ReadMessage) else item.event.payload)
        )
        if self._count >= BATCH or self._chars >= _BATCH_CHARS:
            self.flush()

    def flush(self) -> None:
        for owner, entries in self._entries.items():
            self._store_entries(self._user(owner), entries)
        if self._events and self._restoring:
            self._store_events(self._restoring[0], self._restoring[2])
        self._entries.clear()
        self._events.clear()
        self._count = self._chars = 0

    def _user(self, owner: str) -> User:
        user = self._target if isinstance(self._target, User) else self._target.user(owner)
        stream_of(user).check_writable(alone=True)
        return user

    def _store_entries(self, user: User, entries: list[ReadMessage]) -> None:
        messages = [self._message(user, entry) for entry in entries]
        with self._store.locked(stream_of(user).name) as (head, recorded_at):
            draft = Draft(head.within(stream_of(user).scope), recorded_at)
            added = stream_of(user).engine.add(draft, messages)
            if draft.changes:
                log.append(head, draft, ACTOR, self._store.terms)
        new = {message.id for message in added}
        old = head.rows([message.id for message in messages if message.id not in new])
        forgotten = len({row.id for row in old if row.kind == Tombstone.kind})
        self._reading.skip(FORGOTTEN, forgotten)
        self._reading.skip(ALREADY_STORED, len(messages) - len(added) - forgotten)
        self._tally(user.id, added)

    def _store_events(self, owner: str, restore: Restore) -> None:
        added, skipped = restore.add(self._events)
        self._reading.skipped.update(skipped)
        messages = [event.payload for event in added if isinstance(event.payload, Message)]
        self.other_events += len(added) - len(messages)
        self._tally(owner, messages)

    def _tally(self, owner: str, added: list[Message]) -> None:
        self.users[owner] = None
        self.messages += len(added)
        self.sessions.update((owner, message.session) for message in added)

    def _message(self, user: User, entry: ReadMessage) -> Message:
        at = entry.at or self._last_times.get((user.id, entry.session))
        if at:
            self._last_times[user.id, entry.session] = at
        if entry.at is None:
            source = "the one before them" if at else "that of the import"
            self._reading.notes[f"messages without a time, given {source}"] += 1
        return Message(
            id=conversation.message_id(entry.session, entry.id),
            at=at or self._started,
            scope=stream_of(user).scope,
            session=entry.session,
            body=entry.message,
            ref=entry.id,
            metadata=entry.metadata,
            capture="no_tasks",
        )
