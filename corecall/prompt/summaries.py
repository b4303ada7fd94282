"""Summaries in the prompt: of this session's older turns, and of the sessions before it."""

from datetime import datetime

from corecall.compression.summarizer import Summarizer
from corecall.compression.tokens import Count
from corecall.memory.records.base import Message, session_id
from corecall.memory.view import View
from corecall.prompt.blocks import Block, delimit, escape
from corecall.prompt.receipt import Entry

_SESSIONS = 3
_LEAST_TOKENS = 24


def older_turns(
    summarizer: Summarizer,
    view: View,
    session: str,
    before: Message | None,
    budget: int,
    count: Count,
) -> Block:
    heading = "Earlier in this conversation:"
    return _digest(summarizer, view, session, before, heading, budget, count)


def last_sessions(
    summarizer: Summarizer, view: View, session: str, budget: int, count: Count
) -> Block:
    """The few that were active last before this one began, oldest first."""
    if budget < _LEAST_TOKENS:
        return Block()
    endings = _endings(view, session)
    digests = [
        _digest(
            summarizer,
            view,
            last.session,
            None,
            f"Conversation of {last.at:%Y-%m-%d}:",
            budget // len(endings) - 1,
            count,
        )
        for last in reversed(endings)
    ]
    text = "\n".join(digest.text for digest in digests if digest.text)
    return Block(text, [e for digest in digests for e in digest.entries])


def _digest(
    summarizer: Summarizer,
    view: View,
    session: str,
    before: Message | None,
    heading: str,
    budget: int,
    count: Count,
) -> Block:
    room = budget - count(delimit("summary", f"{heading}\n"))
    while room >= _LEAST_TOKENS:
        digest = summarizer.summarize(view, session, budget=room, count=count, before=before)
        if not digest.text:
            break
        text = delimit("summary", f"{heading}\n{escape(digest.text)}")
        if (tokens := count(text)) <= budget:
            reason = f"summary of session {session!r}"
            summary = Entry("summary", "summary", None, True, reason, tokens, tuple(digest.sources))
            return Block(text, [summary])
        room -= max(tokens - budget, room // 16)
    return Block()


def _endings(view: View, session: str) -> list[Message]:
    """The last message of each of the latest other sessions, newest first."""
    endings: dict[str, Message] = {}
    earlier = _start(view, session)
    while len(endings) < _SESSIONS:
        found = view.read(Message, before=earlier, newest_first=True, limit=1)
        if not found:
            break
        endings[found[0].session] = found[0]
        earlier = _start(view, found[0].session)
    return list(endings.values())


def _start(view: View, session: str) -> tuple[datetime, int] | None:
    first = view.read(Message, parent=session_id(session), limit=1)
    return (first[0].at, first[0].version) if first else None
