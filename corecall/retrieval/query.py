"""What a search asks for, and what it finds."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corecall.memory.records.base import Record
from corecall.retrieval.passages import Span


class HeadStart(NamedTuple):
    """A text that another thread is embedding, because a search is likely to ask for it."""

    text: str
    vectors: Future[NDArray[np.float32] | None]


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
    exclude: Collection[int] = ()
    """Versions to leave out, such as those already in the prompt."""
    min_similarity: float | None = None
    """The least cosine that a match may have. A record with no vector yet is not held to it."""
    by: Literal["both", "vectors", "keywords"] = "both"
    """Either one alone is plain cosine or plain BM25, with no other signal."""
    budget: int | None = None
    """Set when filling a prompt. Weak matches are then left out, the rest are ordered by value
    for their size, and only about as many are returned as could fit."""
    head_start: HeadStart | None = None


class Match(NamedTuple):
    record: Record
    text: str
    """What was indexed of it."""
    spans: tuple[Span, ...]
    """The passages of `text` that matched, best first."""
    score: float
    """The sum of the signals. Two matches are as far apart as the logarithms of their odds."""
    signals: Mapping[str, float]
    similarity: float | None = None
    """The cosine of its best passage with the query, where both have vectors."""
    answers: int = 0
    """For a short answer that is to fill a prompt, the version of the message that it answers."""

    @property
    def version(self) -> int:
        return self.record.version
