"""Checks messages and adds them to a session."""

import reprlib
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from pydantic import BaseModel

from corecall.errors import InputError
from corecall.memory.draft import Draft
from corecall.memory.records import content, values
from corecall.memory.records.base import Message, Tombstone, session_id
from corecall.memory.records.content import Json
from corecall.memory.records.summaries import Summary, dependents

Sent = Mapping[str, object] | BaseModel
"""A provider's message: a dict, or the object that its client library returned."""

_LEAP = timedelta(days=1)
_MOST_MISDATED = 100


def checked(messages: Sent | Sequence[Sent]) -> list[Json]:
    """Private copies of the messages, or an `InputError` that says which one is wrong."""
    if isinstance(messages, Mapping | BaseModel):
        messages = [messages]
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence):
        raise InputError(
            "Messages must be a list of dicts such as {'role': 'user', 'content': 'Hello'}, "
            f"not {reprlib.repr(messages)}."
        )
    bodies = []
    for number, message in enumerate(messages, 1):
        try:
            bodies.append(values.json_copy(_as_dict(message), "message"))
            content.read(bodies[-1])
        except InputError as error:
            raise InputError(f"Message {number}: {error}") from None
    return bodies


def refs(ids: Sequence[str] | None, messages: int) -> Sequence[str | None]:
    """The caller's own id for each message, if it gave any."""
    if ids is None:
        return [None] * messages
    if isinstance(ids, str) or not isinstance(ids, Sequence) or len(ids) != messages:
        raise InputError(f"ids must be a list with one id for each of the {messages} messages.")
    checked = [values.name(id, "message id") for id in ids]
    if len(set(checked)) < messages:
        raise InputError("Two of the messages have the same id.")
    return checked


def check_reuse(draft: Draft, messages: Sequence[Message]) -> None:
    """An id that comes back with other words is no retry, and skipping it would lose them."""
    named = [message for message in messages if message.ref is not None]
    # Retracted, forgotten and in other scopes too, since `append` skips all of those.
    latest = {row.id: row.version for row in draft.view.rows([message.id for message in named])}
    known = {record.id: record for record in draft.view.fetch(list(latest.values())).values()}
    for message in named:
        stored = known.setdefault(message.id, message)
        if isinstance(stored, Message):
            _check_scope(message, stored)
        if isinstance(stored, Message | Tombstone) and stored.fingerprint != message.fingerprint:
            raise InputError(
                f"The id {message.ref!r} belongs to another message in session {message.session!r}."
            )


def message_id(session: str, ref: str | None) -> str:
    """The caller's id for a message is unique within its session."""
    return values.new_id() if ref is None else values.derived_id("message", session, ref)


def append(draft: Draft, messages: Sequence[Message]) -> list[Message]:
    """Adds those whose ids the stream has never seen, and returns them.

    So a retry stores nothing twice, and does not bring back what was retracted or forgotten.
    """
    seen = {row.id for row in draft.view.rows([m.id for m in messages if m.ref is not None])}
    newest: dict[str, Message | None] = {}
    added = []
    for message in messages:
        if message.id in seen or draft.touches(message.id):
            continue
        if message.session not in newest:
            newest[message.session] = last_said(draft, message.session)
        if last := newest[message.session]:
            _check_scope(message, last)
        placed = message.changed({"position": last.position + 1}) if last else message
        newest[message.session] = draft.put(placed)
        added.append(placed)
    return added


def now_in(draft: Draft, session: str) -> datetime:
    """The time for a new message. It stays after one that a wrong clock dated in the future."""
    now = draft.now()
    last = last_said(draft, session) if draft.written_at > now else None
    return _after(draft, last, now) if last and last.at <= draft.written_at else now


def dated(draft: Draft, messages: Sequence[Message], *, after: Message | None) -> list[Message]:
    """Never before the message that they follow, even if that was given a time in the future."""
    now = draft.now()
    at = _after(draft, after, now) if after else now
    return [message.changed({"at": at}) for message in messages]


def last_said(draft: Draft, session: str) -> Message | None:
    view = draft.view.everywhere()
    return next(view.walk(Message, parent=session_id(session), newest_first=True, page=1), None)


def _after(draft: Draft, last: Message, now: datetime) -> datetime:
    """The time for what follows `last`. If a clock leapt ahead, what it dated is moved to now."""
    if last.at <= now:
        return now
    if not (misdated := _misdated(draft, last.parent, now)):
        return last.at
    for summary in dependents(draft.read(Summary, parent=last.parent), misdated):
        draft.remove(summary)
    for message in misdated:
        if not draft.touches(message.id):  # This write may have retracted it.
            draft.put(message.changed({"at": now}), "moved")
    return now


def _misdated(draft: Draft, session: str, now: datetime) -> list[Message]:
    """The few messages at a session's end that a clock dated while it was far ahead.

    It may be this clock that is behind. So there are none if it reads less than the user's first
    write, or if the session leads up to those dates without a leap.
    """
    if draft.written_at < now + _LEAP:
        return []
    view = draft.view.everywhere()
    ahead = view.read(Message, parent=session, since=now, limit=_MOST_MISDATED + 1)
    if not 0 < len(ahead) <= _MOST_MISDATED or next(view.events(limit=1)).recorded_at > now:
        return []
    return ahead if now + _LEAP <= ahead[0].at and ahead[-1].at <= draft.written_at else []


def _check_scope(message: Message, stored: Message) -> None:
    if stored.scope != message.scope:
        # One tenant must not learn another's name.
        owner = "another scope" if stored.scope and message.scope else _named(stored.scope)
        raise InputError(
            f"Session {message.session!r} belongs to {owner}, "
            f"not {_named(message.scope)}. Use another session."
        )


def _as_dict(message: object) -> object:
    """Client libraries return models, which their users also put inside dicts."""
    if isinstance(message, BaseModel):
        return message.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if not isinstance(message, Mapping):
        return message
    return {
        key: [_as_dict(v) if isinstance(v, BaseModel) else v for v in value]
        if isinstance(value, list)
        else value
        for key, value in message.items()
    }


def _named(scope: str | None) -> str:
    return "no scope" if scope is None else f"scope {scope!r}"
