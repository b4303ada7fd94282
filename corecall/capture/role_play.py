"""Tells whether a message was said in a role-play that began earlier in its session."""

from collections.abc import Sequence

from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.text.spelling import pattern, plain

LOOK_BACK = 20
_OPENING_CHARS = 200

_BEGINS = pattern(
    r"""\b(?:(?:let us|can we|can you|shall we|want to|like to|time to) (?:do |start |try )?
    (?:an? |some )?(?:\w+ )?role ?play|let us pretend|(?:stay|remain) in character)\b
    |^role ?play(?: as| with| :|$)"""
)
_ENDS = pattern(
    r"""\b(?:(?:end|stop|quit|exit|enough|done with) (?:of )?(?:the |this |our )?
    (?:role ?play|pretending|game|scene)|out of character|ooc|back to (?:reality|normal|work)
    |in real life|seriously)"""
)


def in_role_play(view: View, message: Message, unsaved: Sequence[Message] = ()) -> bool:
    """`unsaved` are the messages just before this one that the view does not hold yet."""
    place = (message.at, message.version or view.version + 1)
    saved = view.read(
        Message, parent=message.parent, before=place, newest_first=True, limit=LOOK_BACK
    )
    for earlier in [message, *reversed(unsaved), *saved][: LOOK_BACK + 1]:
        if earlier.role == "user" and earlier.session == message.session:
            words = plain(earlier.text[:_OPENING_CHARS])
            if _ENDS.search(words):
                return False
            if earlier is not message and _BEGINS.search(words):
                return True
    return False
