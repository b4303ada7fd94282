"""Keeps out the copy of another session that a forked or resumed session's log begins with.

The copy has the new session's name, so its ids are new. It is known by its times, which it keeps.
"""

from collections import Counter
from datetime import timedelta

from corecall.memory.records.base import Message, Tombstone
from corecall.memory.view import View

# A hook dates a prompt or a reply itself if the log is behind, so the first may have no twin.
_MESSAGES_TRIED = 5
_INSTANT = timedelta(microseconds=1)


def count_copied(view: View, messages: list[Message]) -> int:
    """How many of one session's messages, from the first on, the store has in other sessions."""
    copied = 0
    while origin := _origin(view, messages[copied : copied + _MESSAGES_TRIED]):
        held = Counter(message.fingerprint for message in view.walk(Message, parent=origin))
        held.update(gone.fingerprint for gone in view.walk(Tombstone, parent=origin))
        before = copied
        while copied < len(messages) and held[messages[copied].fingerprint]:
            held[messages[copied].fingerprint] -= 1
            copied += 1
        if copied == before:
            break
    return copied


def _origin(view: View, messages: list[Message]) -> str | None:
    """The id of another session in which one of these was said at the very same time."""
    for message in messages:
        since, until = message.at, message.at + _INSTANT
        twins: list[Message | Tombstone] = [
            *view.read(Message, since=since, until=until),
            *view.read(Tombstone, since=since, until=until),
        ]
        for twin in twins:
            if twin.parent != message.parent and twin.fingerprint == message.fingerprint:
                return twin.parent
    return None
