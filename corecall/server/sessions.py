"""Finds the session of a conversation that is sent without a name for one.

In one shared session, going back to an older conversation would look like an edit, and retract
all that was said in the others since.
"""

from collections import defaultdict
from collections.abc import Sequence

from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.memory.records import values
from corecall.memory.records.base import Message, Tombstone, session_id
from corecall.memory.records.content import Json
from corecall.memory.view import View

PREFIX = "chat-"
RESPONSE_ID = "response_id"  # In the metadata of a reply that came through the Responses API.
_RECENT = 200  # Messages in which to look for a history that has been cut short at the front.
_NAMESAKES = 50  # Conversations with the same first question that can be gone back to.


def reply_with_id(user: User, id: str) -> list[Message]:
    """The messages of a response that the proxy stored, in this very scope."""
    stream = stream_of(user)
    noted = stream.filtered({RESPONSE_ID: id}, all_scopes=False).read(Message)
    noted = [message for message in noted if message.scope == stream.scope]
    return [message for message in noted if message.session == noted[-1].session]


def session_for(user: User, messages: Sequence[Json]) -> str:
    """Named after its first question, and numbered, since many conversations begin with "Hi"."""
    asked = next((n for n, m in enumerate(messages, 1) if m.get("role") == "user"), 0)
    first = stream_of(user).messages(messages[:asked], None)[-1].fingerprint if asked else ""
    stem, view = PREFIX + values.derived_id(stream_of(user).scope, first), stream_of(user).view()
    used = _used(view, stem)
    if asked == len(messages):  # It has only just begun, unless this is a retry.
        is_retry = used and not _went_on(view, f"{stem}-{used}")
        return f"{stem}-{used if is_retry else used + 1}"
    if used == 1:
        return f"{stem}-1"
    sent = {m.fingerprint for m in stream_of(user).messages(messages, None) if m.role != "system"}
    if used:
        return _likest(view, [f"{stem}-{n}" for n in range(used, 0, -1)[:_NAMESAKES]], sent)
    return _cut_from(view, stream_of(user).scope, sent) or f"{stem}-1"


def _used(view: View, stem: str) -> int:
    """How many sessions have this stem. One that was forgotten keeps its number."""
    used = 0
    while True:  # Twice as many each time, for an application whose first question never varies.
        numbers = {session_id(f"{stem}-{n}"): n for n in range(used + 1, used * 2 + 5)}
        if not (known := view.parents_of([Message, Tombstone], among=list(numbers))):
            return used
        used = max(numbers[id] for id in known)


def _went_on(view: View, session: str) -> bool:
    said = view.walk(Message, parent=session_id(session))
    return sum(message.role == "user" for message in said) != 1


def _likest(view: View, sessions: Sequence[str], sent: set[str]) -> str:
    """The one that shares the most with this history, and then loses the least by it."""

    def likeness(session: str) -> tuple[int, int]:
        parent = session_id(session)
        held = {message.fingerprint for message in view.walk(Message, parent=parent)}
        forgotten = {stone.fingerprint for stone in view.read(Tombstone, parent=parent)}
        return len((held | forgotten) & sent), -len(held - sent)

    found = {}
    for session in sessions:
        shared, lost = found[session] = likeness(session)
        if not lost and shared >= len(sent) - 1:  # All but the new question: none can do better.
            break
    return max(found, key=found.__getitem__)


def _cut_from(view: View, scope: str | None, sent: set[str]) -> str | None:
    shared = defaultdict(set)
    for stored in view.read(Message, newest_first=True, limit=_RECENT):
        is_ours = stored.session.startswith(PREFIX) and stored.scope == scope
        if is_ours and stored.fingerprint in sent:
            shared[stored.session].add(stored.fingerprint)
    best = max(shared, key=lambda session: len(shared[session]), default=None)
    return best if best and len(shared[best]) > 1 else None  # One in common may be chance.
