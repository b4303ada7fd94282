"""What a search asks for, and what it finds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Query:
    """The text to search for. Any string is safe: there are no operators."""

    text: str
    now: datetime
    """Anchors phrases such as "last week", which boost and never filter."""
    previous: Sequence[str] = ()
    """The turns before this one, oldest first. They give a follow-up its subject."""
    kinds: Collection[str] | None = None
    session: str | None = None
    role: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """Exclusive, while `since` is inclusive."""
    hidden_sessions: Collection[str] = ()
    exclude: Collection[int] = ()
    """Versions to leave out, such as those already in the prompt."""
    min_similarity: float | None = None
    """The least cosine that a match may have. A record with no vector yet is not held to it."""
    by: Literal["both", "vectors", "keywords"] = "both"
