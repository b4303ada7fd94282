"""Answers a host's events: stores what has happened, and gives the agent what it lacks."""

from collections.abc import Callable

from cachetools import LRUCache

from corecall.coding.briefing import Briefing, forget_old_sessions
from corecall.coding.events import HookEvent
from corecall.coding.following import Follower
from corecall.coding.notes import note_erasure
from corecall.handles.owner import stream_of
from corecall.handles.user import User
from corecall.memory.records import values
from corecall.memory.records.base import Message, session_id
from corecall.transfer.importing import valid
from corecall.transfer.repositories import repository
from corecall.transfer.storing import Batches

ACTOR = "hook"
_SESSIONS_FOLLOWED = 64


class Hooks:
    """Takes one event at a time. A `user` without a scope gets one for each repository."""

    def __init__(self, user: User, budget: int) -> None:
        self._user, self._budget = user, budget
        self._followers: LRUCache[str, Follower] = LRUCache(_SESSIONS_FOLLOWED)
        forget_old_sessions()

    def handle(self, data: bytes, send: Callable[[object], None]) -> None:
        """Calls `send` with the JSON for the host. If that fails, nothing counts as given."""
        event = HookEvent.parse(data)
        values.name(event.session, "session")
        self._store(event)
        if event.agent_id or not (event.name == "SessionStart" or event.users_words):
            send({})
            return
        briefing = Briefing(self._in_scope(event), event.session, self._budget)
        if event.name == "SessionStart":
            text = briefing.at_start(compacted=event.source == "compact")
        else:
            text = briefing.for_prompt(event.users_words)
        output = {"hookEventName": event.name, "additionalContext": text}
        send({"hookSpecificOutput": output} if text else {})
        briefing.delivered()

    def _store(self, event: HookEvent) -> None:
        # It is put back only on success, so after a failure the log is read again from its top.
        follower = self._followers.pop(event.session, None) or Follower(event.session)
        stream, reading = stream_of(self._user), follower.reading
        before, erased_until = stream.view().version, note_erasure(self._user)
        batches = Batches(self._user, reading, actor=ACTOR, capture="all")
        new = (each for each in follower.follow(event) if not each.at or each.at > erased_until)
        for message in valid(new, reading):
            batches.add(self._user.id, message)
        batches.flush()
        note_erasure(self._user)  # The first message that is stored gives the user a stream.
        self._followers[event.session] = follower
        if batches.messages:
            stream.engine.store.on_commit(stream.view().stream, before, batches.messages)

    def _in_scope(self, event: HookEvent) -> User:
        """A session stays in the scope that it began in, wherever the agent has gone since."""
        stream = stream_of(self._user)
        first = stream.view().everywhere().read(Message, parent=session_id(event.session), limit=1)
        found = first[0].scope if first else repository(event.cwd or "")
        return self._user.in_scope(stream.scope or found)
