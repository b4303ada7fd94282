"""Stores what an import has read, in transactions short enough for other writers to get a turn."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from corecall.capture import network, reader
from corecall.handles.memory import Memory, engine_of
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.memory import log
from corecall.memory.changes import conversation, statements
from corecall.memory.draft import Draft
from corecall.memory.records.base import CaptureMode, Item, Message, Tombstone, session_id
from corecall.memory.records.events import Event
from corecall.memory.records.values import derived_id
from corecall.memory.restore import ALREADY_STORED, FORGOTTEN, Restore
from corecall.transfer.archive import Archived, Header
from corecall.transfer.forks import count_copied
from corecall.transfer.readers.agent_log import is_log_id
from corecall.transfer.readers.reading import Reading, ReadMessage, ReadStatement

ACTOR = "import"
BATCH = 500
_BATCH_CHARS = 2_000_000


class Batches:
    """Each batch is durable and searchable by keyword once it is stored.

    It starts no background work, which would compete for the interpreter. By default no tasks
    are captured, since old ones are stale.
    """

    def __init__(
        self,
        target: Memory | User,
        reading: Reading,
        *,
        actor: str = ACTOR,
        capture: CaptureMode = "no_tasks",
    ) -> None:
        self.messages = self.statements = self.other_events = 0
        self.sessions: set[tuple[str, str]] = set()
        self.users: dict[str, None] = {}
        self.repositories: set[str] = set()
        self._target, self._reading, self._store = target, reading, engine_of(target).store
        self._actor, self._capture = actor, capture
        self._started = datetime.now(UTC)
        self._last_times: dict[tuple[str, str], datetime] = {}
        self._coding: dict[tuple[str, str], CodingSession] = {}
        self._entries: defaultdict[str, list[ReadMessage]] = defaultdict(list)
        self._stated: defaultdict[str, list[ReadStatement]] = defaultdict(list)
        self._events: list[Event] = []
        self._restoring: tuple[str, Header, Restore] | None = None
        self._count = self._chars = 0

    def add(self, owner: str, item: ReadMessage | ReadStatement | Archived) -> None:
        if isinstance(item, ReadMessage):
            self._entries[owner].append(item)
        elif isinstance(item, ReadStatement):
            self._stated[owner].append(item)
        else:
            if self._restoring is None or self._restoring[1] is not item.header:
                self.flush()
                name = stream_of(self._user(owner)).name
                restore = Restore(self._store, name, item.header.positions)
                self._restoring = (owner, item.header, restore)
            self._events.append(item.event)
        self._count += 1
        self._chars += len(str(item))
        if self._count >= BATCH or self._chars >= _BATCH_CHARS:
            self.flush()

    def flush(self) -> None:
        for owner, entries in self._entries.items():
            self._store_entries(self._user(owner), entries)
        for owner, stated in self._stated.items():
            self._store_statements(self._user(owner), stated)
        if self._events and self._restoring:
            self._store_events(self._restoring[0], self._restoring[2])
        for waiting in (self._entries, self._stated, self._events):
            waiting.clear()
        self._count = self._chars = 0

    def _user(self, owner: str) -> User:
        user = self._target if isinstance(self._target, User) else self._target.user(owner)
        stream_of(user).check_writable(alone=True)
        return user

    @contextmanager
    def _write(self, user: User, scope: str | None) -> Iterator[Draft]:
        with self._store.locked(stream_of(user).name) as (head, recorded_at):
            draft = Draft(head.within(scope), recorded_at)
            yield draft
            if draft.changes:
                log.append(head, draft, self._actor, self._store.terms)

    def _store_entries(self, user: User, entries: list[ReadMessage]) -> None:
        # Each coding session is written by itself: it has its own scope, and may copy the last.
        groups: defaultdict[str | None, list[Message]] = defaultdict(list)
        for entry in entries:
            if message := self._message(user, entry):
                groups[entry.session if entry.coding else None].append(message)
        self.users[user.id] = None
        for coding_session, read in groups.items():
            with self._write(user, read[0].scope) as draft:
                copied = count_copied(draft.view, read) if coding_session else 0
                messages = read[copied:]
                added = stream_of(user).engine.add(draft, messages) if messages else []
            new = {message.id for message in added}
            old = draft.view.rows([message.id for message in messages if message.id not in new])
            forgotten = len({row.id for row in old if row.kind == Tombstone.kind})
            self._reading.skip(FORGOTTEN, forgotten)
            self._reading.skip(ALREADY_STORED, len(read) - len(added) - forgotten)
            self._tally(user.id, added)

    def _store_statements(self, user: User, stated: list[ReadStatement]) -> None:
        """A memory that has been reworded since the last import replaces its earlier words."""
        scope = stream_of(user).scope
        self.users[user.id] = None
        items = [_item(each, scope, self._started) for each in stated]
        with self._write(user, scope) as draft:
            for item in items:
                rows, held = draft.view.rows([item.id]), draft.get(Item, item.id)
                if any(row.kind == Tombstone.kind for row in rows):
                    self._reading.skip(FORGOTTEN)
                elif held and held.origin == "captured" and _rewords(item, held):
                    draft.put(held.changed({"text": item.text, "at": item.at}), "changed")
                    self.statements += 1
                elif rows or held:
                    self._reading.skip(ALREADY_STORED)
                else:
                    statements.add_item(draft, item)
                    self.statements += 1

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

    def _message(self, user: User, entry: ReadMessage) -> Message | None:
        message = Message(
            id=conversation.message_id(entry.session, entry.id),
            at=self._time(user, entry),
            scope=stream_of(user).scope,
            session=entry.session,
            body=entry.message,
            ref=entry.id,
            metadata=entry.metadata,
            capture=self._capture,
        )
        if not entry.coding:
            return message
        if (session := self._coding.get((user.id, entry.session))) is None:
            session = self._coding[user.id, entry.session] = CodingSession(user, entry)
            self.repositories |= {session.scope} if session.scope else set()
        if session.holds(message):
            self._reading.skip(ALREADY_STORED)
            return None
        # A scope that the caller named may be a tenant, and nothing must leave that.
        return message.changed({"scope": session.scope, "shares_facts": message.scope is None})

    def _time(self, user: User, entry: ReadMessage) -> datetime:
        at = entry.at or self._last_times.get((user.id, entry.session))
        if at:
            self._last_times[user.id, entry.session] = at
        if entry.at is None:
            source = "the one before them" if at else "that of the import"
            self._reading.notes[f"messages without a time, given {source}"] += 1
        return at or self._started


class CodingSession:
    """A coding agent's session as the store has it. It stays in the scope that it began in.

    A hook of the user's own may have stored its start, under other ids. Those messages are known
    by their words.
    """

    def __init__(self, user: User, entry: ReadMessage) -> None:
        view = stream_of(user).view().everywhere()
        parent = session_id(entry.session)
        first = next(view.walk(Message, parent=parent, page=1), None)
        self.scope = first.scope if first else stream_of(user).scope or entry.scope
        self._others: Counter[str] = Counter()
        if first and not is_log_id(first.ref):
            stored = view.walk(Message, parent=parent)
            self._others.update(m.fingerprint for m in stored if not is_log_id(m.ref))
            self._others.update(gone.fingerprint for gone in view.read(Tombstone, parent=parent))

    def holds(self, message: Message) -> bool:
        if not self._others or self._others[message.fingerprint] < 1:
            return False
        self._others[message.fingerprint] -= 1
        return True


def _item(stated: ReadStatement, scope: str | None, now: datetime) -> Item:
    importance = reader.importance(network.SHIPPED.get(), stated.text)
    return Item(
        id=derived_id("imported statement", scope, stated.id),
        at=stated.at or now,
        scope=scope,
        type="fact" if importance in ("fact", "safety") else "preference",
        importance=importance,
        text=stated.text,
        origin="captured",
        extractor=ACTOR,
    )


def _rewords(new: Item, held: Item) -> bool:
    return new.text != held.text and new.at > held.at
