"""What a benchmark is made of: histories, and questions with the evidence that they need."""

import html
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import blake2b
from typing import Any

from corecall.memory.records import content

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_ESCAPED_BREAK = re.compile(r"\\[nrt]")


@dataclass(frozen=True)
class Session:
    """`messages` are Chat Completions dicts, all said at `at`."""

    id: str
    at: datetime
    messages: Sequence[dict[str, Any]]


@dataclass(frozen=True)
class Question:
    """`evidence` holds texts as `letters_only` writes them. With none, it cannot be scored."""

    text: str
    kind: str
    at: datetime
    evidence: Sequence[str]
    answer: str | None = None
    session: str | None = None


@dataclass(frozen=True)
class History:
    id: str
    sessions: Sequence[Session]
    questions: Sequence[Question]

    @cached_property
    def digest(self) -> str:
        return digest(repr(self))

    @cached_property
    def new_session(self) -> str:
        """A name that none of its sessions has."""
        return "new" + "+" * max(len(s.id) * s.id.startswith("new") for s in self.sessions)


def day_after(sessions: Sequence[Session]) -> datetime:
    return max(session.at for session in sessions) + timedelta(days=1)


def text_of(message: dict[str, Any]) -> str:
    """What a message says, with what its tools returned."""
    said = content.read(message)
    return "\n".join(filter(None, (said.text, *(result.text for result in said.results))))


def letters_only(text: str) -> str:
    """Letters and digits alone, so that no system loses by how it lays out or escapes a quote."""
    text = unicodedata.normalize("NFKC", _ESCAPED_BREAK.sub("", html.unescape(text)))
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()
