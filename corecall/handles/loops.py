"""Carries a turn across the separate requests of its tool loop, within one process.

Without it, a tool's result would go to the session's newest question, which may be another's.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

from corecall.handles.engine import Engine
from corecall.handles.stream import Stream
from corecall.handles.turn import Resumed, check_unerased
from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.prompt.window import last_turn

_MOST = 10_000


class Loop(NamedTuple):
    """The view that a turn began with, and the ids of its messages. It holds no user's text."""

    began: View
    ids: Sequence[str]


_waiting: WeakKeyDictionary[Engine, dict[tuple[str, str, str], Loop]] = WeakKeyDictionary()


def leave(stream: Stream, steps: Sequence[Message], loop: Loop) -> None:
    """Notes that the results of these steps' calls belong to that loop."""
    loops = _waiting.setdefault(stream.engine, {})
    for step in steps:
        for call in step.content.calls:
            loops[stream.name, step.session, call.id] = loop
    for oldest in list(loops)[: -_MOST // 2] if len(loops) > _MOST else ():
        loops.pop(oldest, None)


def find(stream: Stream, message: Message) -> Loop | None:
    """The loop of a tool's result, if this process saw its call."""
    loops, session = _waiting.get(stream.engine, {}), message.session
    results = message.content.results if message.role == "tool" else []
    return next(filter(None, (loops.get((stream.name, session, r.call_id)) for r in results)), None)


def resume(stream: Stream, loop: Loop, said: Sequence[Message]) -> Resumed | None:
    """None if the request does more than answer the loop's last calls, and must be aligned."""
    view = stream.view()
    check_unerased(loop.began, view)
    stored = [message for id in loop.ids if (message := view.get(Message, id))]
    steps, done = _split(stored)
    sent, results = _split(last_turn(reversed(said)) or said)
    if len(stored) < len(loop.ids) or not steps or not steps[-1].content.calls:
        return None
    if not (_same(sent, steps[len(steps) - len(sent) :]) and _same(done, results[: len(done)])):
        return None
    return Resumed(loop.began, stored, results[len(done) :])


def _split(messages: Sequence[Message]) -> tuple[Sequence[Message], Sequence[Message]]:
    """What comes before the results at the end, and those results."""
    end = len(messages) - len(list(takewhile(lambda m: m.role == "tool", reversed(messages))))
    return messages[:end], messages[end:]


def _same(one: Sequence[Message], other: Sequence[Message]) -> bool:
    return [m.fingerprint for m in one] == [m.fingerprint for m in other]
