"""Checks messages and adds them to a session."""

import reprlib
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from corecall.errors import InputError
from corecall.memory import content, values
from corecall.memory.content import Json
from corecall.memory.draft import Draft
from corecall.memory.records import Message, session_id

Sent = Mapping[str, object] | BaseModel
"""A provider's message: a dict, or the object that its client library returned."""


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


def message_id(session: str, ref: str | None) -> str:
    """The caller's id for a message is unique within its session."""
    return values.new_id() if ref is None else values.derived_id("message", session, ref)


def append(draft: Draft, messages: Sequence[Message]) -> list[Message]:
    """Adds those whose ids the stream has never seen, and returns them.

    So a retry stores nothing twice, and does not bring back what was retracted or forgotten.
    """
    view = draft.view.everywhere()
    for session, scope in {(message.session, message.scope) for message in messages}:
        for other in view.read(Message, parent=session_id(session), newest_first=True, limit=1):
            if other.scope != scope:
                raise InputError(
                    f"Session {session!r} belongs to {_named(other.scope)}, not {_named(scope)}. "
                    "Use another session."
                )
    seen = {row.id for row in view.rows([m.id for m in messages if m.ref is not None])}
    added = []
    for message in messages:
        if message.id not in seen and not draft.touches(message.id):
            added.append(draft.put(message))
    return added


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
