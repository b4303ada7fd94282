"""Streams of events in a database: one for each user, and one for the world."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from hashlib import blake2b

from corecall.errors import ConflictError
from corecall.memory import labels, log
from corecall.memory.databases.protocol import Database
from corecall.memory.draft import Draft
from corecall.memory.records import values
from corecall.memory.records.base import Message
from corecall.memory.view import View

WORLD = "world"
APPLICATION = "app"
MODEL = "model"


def user_stream(user_id: str) -> str:
    return f"user:{user_id}"


class StaleError(ConflictError):
    """Something that the work was based on has since been erased or retracted."""


class Store:
    """Every write is one transaction, and durable once it returns.

    `terms` makes a record's keyword entry, inside the write. `on_commit` is told, after the
    write, the stream, the version that it had before, and how many events it gained.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.terms: log.Analyser | None = None
        self.on_commit: Callable[[int, int, int], None] = lambda stream, before, events: None

    def view(self, stream: str | int) -> View:
        """The latest state of a stream, by name or id, in all scopes."""
        return self._head(stream)[0]

    def streams(self) -> dict[str, int]:
        """The id of each stream, by name, oldest first."""
        rows = self.database.query(
            "SELECT p.body, s.id FROM heads s JOIN payloads p ON p.id = s.name ORDER BY s.id"
        )
        return {json.loads(name): id for name, id in rows}

    @contextmanager
    def write(self, stream: str, *, actor: str = APPLICATION) -> Iterator[Draft]:
        """A draft of the latest state, committed when the block ends.

        Other writers wait meanwhile, so do nothing slow in the block.
        """
        with self.locked(stream) as (head, recorded_at):
            draft = Draft(head, recorded_at)
            yield draft
            if events := len(draft.changes) + len(draft.erasures):
                log.append(head, draft, actor, self.terms)
            elif not head.version:
                log.erase_stream(head)  # A write that stored nothing leaves no user behind.
        if events:
            self.on_commit(head.stream, head.version, events)

    @contextmanager
    def locked(self, stream: str) -> Iterator[tuple[View, datetime]]:
        """A transaction on a stream, which is created if need be: its head, and its last time."""
        with self.database.transaction():
            while not (head := self._head(stream, lock=True))[0].stream:
                self._create(stream)
            yield head

    @contextmanager
    def rebase(self, stream: str, draft: Draft, *, actor: str) -> Iterator[Draft]:
        """`write`, starting with a draft of an earlier version, if its records are unchanged."""
        with self.write(stream, actor=actor) as latest:
            if draft.view.stream not in (0, latest.view.stream):
                raise StaleError("The user was erased after this batch began.")
            if draft.relied_on - {row.id for row in latest.view.rows(draft.relied_on)}:
                raise StaleError("Something that this batch changes was erased after it began.")
            if keys := _contested(draft, latest.view):
                named = ", ".join(f"{key!r} by {who!r}" for key, who in keys.items())
                raise ConflictError(
                    f"Changed since version {draft.view.version}: {named}. Nothing was applied; "
                    "read the state again and retry.",
                    keys,
                )
            latest.absorb(draft)
            yield latest

    @contextmanager
    def derive(self, basis: View, *, actor: str) -> Iterator[Draft]:
        """`write` for background work that was computed from `basis`.

        Raises `StaleError` if anything has been erased, or any message retracted, since then.
        Work in flight therefore cannot bring back what is gone.
        """
        with self.database.transaction(durable=False):
            head, recorded_at = self._unerased(basis)
            if any(row.kind == Message.kind for row in head.closed(after=basis.version)):
                raise StaleError("A message was retracted while it was being processed.")
            draft = Draft(head, recorded_at)
            yield draft
            if draft.changes or draft.erasures:
                log.append(head, draft, actor, self.terms)

    @contextmanager
    def amending(self, basis: View) -> Iterator[None]:
        """A transaction on an index. Raises `StaleError` if `basis` is of an earlier epoch."""
        with self.database.transaction(durable=False):
            self._unerased(basis)
            yield

    def positions(self, stream: int) -> dict[str, int]:
        """How far each background job has read the stream."""
        sql = "SELECT job, position FROM cursors WHERE stream = ?"
        return dict(self.database.query(sql, (stream,)))

    def advance(self, basis: View, positions: Mapping[str, int]) -> None:
        with self.database.transaction(durable=False):
            self._unerased(basis)
            self.database.execute_many(
                "INSERT INTO cursors VALUES (?, ?, ?) "
                "ON CONFLICT (stream, job) DO UPDATE SET position = excluded.position",
                [(basis.stream, job, position) for job, position in positions.items()],
            )

    def behind(self, jobs: Sequence[str]) -> list[int]:
        """The streams that one of these jobs has not read to the end."""
        marks = ",".join("?" * len(jobs))
        rows = self.database.query(
            "SELECT id FROM heads s WHERE ? > (SELECT COUNT(*) FROM cursors c "
            f"WHERE c.stream = s.id AND c.position >= s.version AND c.job IN ({marks}))",
            (len(jobs), *jobs),
        )
        return [id for (id,) in rows]

    def erase(self, stream: str) -> int:
        """Destroys a stream and all that was derived from it. Returns its id, or 0."""
        with self.database.transaction():
            head, _ = self._head(stream, lock=True)
            if head.stream:
                log.erase_stream(head)
        return head.stream

    def scrub(self) -> bool:
        """Clears erased text from the files. False if a reader is in the way for now."""
        if (mark := self.setting("unscrubbed")) is None:
            return True
        if not self.database.scrub():
            return False
        with self.database.transaction(durable=False):
            self.database.query("DELETE FROM meta WHERE name = 'unscrubbed' AND value = ?", (mark,))
        return True

    def setting(self, name: str) -> str | None:
        rows = self.database.query("SELECT value FROM meta WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def set_setting(self, name: str, value: str) -> None:
        self.set_settings({name: value})

    def set_settings(self, settings: Mapping[str, str], *, replace: bool = True) -> None:
        with self.database.transaction():
            for name, value in settings.items():
                log.set_meta(self.database, name, value, replace=replace)

    def reindex(self, stream: int) -> None:
        """Rebuilds a stream's rows and keyword entries from its log, and drops its vectors."""
        with self.database.transaction():
            log.rebuild(self._head(stream, lock=True)[0], self.terms)

    def complete_labels(self, stream: str) -> None:
        """Labels the messages that format 1 stored. It writes only the first time."""
        while labels.unknown(self.view(stream)):
            with self.database.transaction():
                labels.write_unknown(self._head(stream, lock=True)[0])

    def _head(self, stream: str | int, *, lock: bool = False) -> tuple[View, datetime]:
        column, value = ("id", stream) if isinstance(stream, int) else ("digest", digest_of(stream))
        rows = self.database.query(
            f"SELECT id, version, epoch, recorded_at FROM heads WHERE {column} = ?"
            + (self.database.for_update if lock else ""),
            (value,),
        )
        id, version, epoch, recorded_at = rows[0] if rows else (0, 0, 0, 0)
        return View(self.database, id, version, epoch), values.from_micros(recorded_at)

    def _unerased(self, basis: View) -> tuple[View, datetime]:
        head, recorded_at = self._head(basis.stream, lock=True)
        if not head.stream or head.epoch != basis.epoch:
            raise StaleError("Something was erased while it was being processed.")
        return head, recorded_at

    def _create(self, stream: str) -> None:
        [name] = self.database.add_payloads([values.dump(stream)])
        if not self.database.query(
            "INSERT INTO heads (digest, name) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING id",
            (digest_of(stream), name),
        ):
            self.database.erase_payloads([name])  # Another machine created it first.


def digest_of(stream: str) -> str:
    return blake2b(stream.encode("utf-8", "surrogatepass"), digest_size=20).hexdigest()


def _contested(draft: Draft, head: View) -> dict[str, str]:
    """Who has changed each of the draft's records since its version, by label."""
    labels = {change.record.id: change.record.label for change in draft.changes}
    latest = {row.id: row.until or row.version for row in head.rows(labels)}
    return {
        labels[id]: next(head.events(after=version - 1, limit=1)).actor
        for id, version in latest.items()
        if version > draft.view.version
    }
