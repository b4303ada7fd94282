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
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W{_UNSPACED}]+)")


def readable(message: Message) -> str:
    """A message that only calls tools has no text, so its calls are shown."""
    calls = (f"{call.name}({call.arguments})" for call in message.content.calls)
    media = (f"[{part['type']}]" for part in message.content.media)
    return "\n".join(filter(None, [message.text, *media, *calls]))


def session_title(view: View, session: str) -> str:
    """The title that an import found, or else the user's opening words."""
    opening = view.read(Message, parent=session_id(session), limit=5)
    titles = [(message.metadata or {}).get("title") for message in opening]
    titles += [message.text for message in opening if message.role == "user"]
    title = " ".join(next((t for t in titles if isinstance(t, str)), "")[:500].split())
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
