"""Messages as a person reads them, the same on the command line and in the inspector."""

import re
from collections.abc import Callable, Iterator

from corecall.memory.records.base import Message, session_id
from corecall.memory.view import View
from corecall.text.terms import terms

Marker = Callable[[str], Iterator[tuple[int, int]]]
"""Finds the spans to highlight in a line."""

# Chinese, Japanese, Korean and Thai are tried two characters at a time, as search indexes them.
_UNSPACED = "\u0e00-\u0eff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out accents and the vowel signs of Indic scripts, which are part of their words.
_SIGNS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|((?:[^\W{_UNSPACED}]|[{_SIGNS}])+)")


def readable(message: Message) -> str:
    """A message that only calls tools has no text, so its calls are shown."""
    calls = (f"{call.name}({call.arguments})" for call in message.content.calls)
    media = (f"[{part['type']}]" for part in message.content.media)
    return "\n".join(filter(None, [message.text, *media, *calls]))


def session_opening(view: View, session: str) -> tuple[str, str]:
    """The title that an import found, and the user's first words. Either may be empty."""
    return opening_of(view.read(Message, parent=session_id(session), limit=5))


def opening_of(opening: list[Message]) -> tuple[str, str]:
    """`session_opening`, for a session that begins with these messages."""
    titles = ((message.metadata or {}).get("title") for message in opening)
    title = next((title for title in titles if isinstance(title, str)), "")
    words = next((message.text for message in opening if message.role == "user"), "")
    return " ".join(title[:500].split()), " ".join(words[:500].split())


def session_title(view: View, session: str) -> str:
    """Its title, or else its opening words, short enough for a column."""
    title = next(filter(None, session_opening(view, session)), "")
    return title if len(title) <= 60 else title[:57] + "..."


def like_words(query: str) -> Marker:
    """Marks the words that keyword search would match, whatever their case or ending."""
    wanted = set(terms(query))
    return lambda line: (
        found.span(found.lastindex or 0)
        for found in _WORD.finditer(line)
        if wanted.intersection(terms(found[1] or found[2])[: 1 if found[1] else None])
    )


def like_text(text: str) -> Marker:
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    return lambda line: (found.span() for found in pattern.finditer(line) if found[0])
