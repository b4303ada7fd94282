"""Finds the session of a conversation that is sent without a name for one.

In one shared session, going back to an older conversation would look like an edit, and retract
all that was said in the others since.
"""

from collections import defaultdict
from collections.abc import Sequence

from corecall.memory import values
from corecall.memory.conversation import Sent
from corecall.memory.records import Message, session_id
from corecall.user import User

PREFIX = "chat-"
_RECENT = 200


def session_for(user: User, messages: Sequence[Sent]) -> str:
    """Named after its first question, unless that has been cut from the front of the history."""
    said = [message for message in user._messages(messages, None) if message.role != "system"]
    first = next((message.fingerprint for message in said if message.role == "user"), "")
    name, view = PREFIX + values.derived_id(user._scope, first), user._view()
    if len(said) < 2 or view.read(Message, parent=session_id(name), limit=1):
        return name
    sent = {message.fingerprint for message in said}
    shared = defaultdict(set)
    for stored in view.read(Message, newest_first=True, limit=_RECENT):
        is_ours = stored.session.startswith(PREFIX) and stored.scope == user._scope
        if is_ours and stored.fingerprint in sent:
            shared[stored.session].add(stored.fingerprint)
    best = max(shared, key=lambda session: len(shared[session]), default=name)
    return best if len(shared[best]) > 1 else name  # One message in common may be chance.
