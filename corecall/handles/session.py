"""A session's short-lived state: working memory, a scratchpad and tool results."""

from datetime import timedelta
from typing import Any, Literal, overload

from corecall.errors import InputError, NotFoundError
from corecall.handles import erasing
from corecall.handles.erasing import Loss
from corecall.handles.stream import Stream
from corecall.memory.changes import forgetting
from corecall.memory.records import values
from corecall.memory.records.base import Note, Record, session_id
from corecall.memory.view import View

HOUR = timedelta(hours=1)
_LONGEST = timedelta(days=36_500)


class Session:
    """Entries are in the session's prompts until they expire or the session ends."""

    def __init__(self, stream: Stream, name: str) -> None:
        self._stream = stream
        self.name = values.name(name, "session")

    def set(self, key: str, value: object, *, ttl: timedelta = HOUR) -> None:
        """Puts a JSON value in working memory."""
        self._put("working", values.name(key, "key"), value, ttl)

    def note(self, text: str, *, ttl: timedelta = HOUR) -> None:
        """Adds a line to the scratchpad."""
        self._put("scratchpad", None, values.text(text, "note"), ttl)

    def cache(self, key: str, result: object, *, ttl: timedelta = HOUR) -> None:
        """Keeps a tool's JSON result. It shares its keys with working memory."""
        self._put("tool_result", values.name(key, "key"), result, ttl)

    def get(self, key: str) -> Any:
        """Raises `NotFoundError` if the key was never set, or has expired."""
        return self._fresh(key).value

    def remove(self, key: str) -> None:
        """Drops an entry, which stays in the log. Raises `NotFoundError` as `get` does."""
        with self._stream.write() as draft:
            draft.remove(self._fresh(key))

    def entries(self) -> list[Note]:
        """Those that are fresh, oldest first."""
        draft = self._stream.read()
        now = self._stream.clock(draft.view)
        return [n for n in draft.read(Note, parent=session_id(self._stored)) if n.expires_at > now]

    def end(self) -> None:
        """Drops the entries. The messages stay."""
        with self._stream.write() as draft:
            for note in draft.read(Note, parent=session_id(self._stored)):
                draft.remove(note, "dropped")

    @overload
    def forget(self, *, dry_run: Literal[False] = False) -> bool: ...
    @overload
    def forget(self, *, dry_run: Literal[True]) -> list[Loss]: ...
    def forget(self, *, dry_run: bool = False) -> bool | list[Loss]:
        """Erases its messages and entries, and all that was derived from them.

        False if their bytes could not be cleared yet. A `dry_run` returns all that would go.
        """
        return erasing.forget(self._stream, self._records, dry_run=dry_run)

    @property
    def _stored(self) -> str:
        return self._stream.stored_session(self.name)

    def _records(self, view: View) -> list[Record]:
        if not (records := forgetting.session_records(view, self._stored)):
            raise NotFoundError(f"There is no session {self.name!r}.")
        return records

    def _id(self, key: str, scope: str | None) -> str:
        return values.derived_id("note", scope, self.name, values.name(key, "key"))

    def _fresh(self, key: str) -> Note:
        draft = self._stream.read()
        for scope in (self._stream.scope, None):
            note = draft.get(Note, self._id(key, scope))
            if note and note.expires_at > self._stream.clock(draft.view):
                return note
        raise NotFoundError(f"Session {self.name!r} has no fresh entry {key!r}.")

    def _put(
        self,
        type: Literal["working", "scratchpad", "tool_result"],
        key: str | None,
        value: object,
        ttl: timedelta,
    ) -> None:
        if not isinstance(ttl, timedelta) or not timedelta() < ttl <= _LONGEST:
            raise InputError(
                f"ttl must be a timedelta above zero and up to 100 years, not {ttl!r}."
            )
        value = values.json_copy(value, "value")
        with self._stream.write() as draft:
            now = draft.now()
            note = Note(
                id=values.new_id() if key is None else self._id(key, self._stream.scope),
                at=now,
                scope=self._stream.scope,
                session=self._stored,
                type=type,
                key=key,
                value=value,
                expires_at=now + ttl,
            )
            draft.put(note, "set")
