"""What a search asks for, and what it finds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corecall.errors import InputError
from corecall.memory.records.base import Record
from corecall.retrieval.passages import Span

Overview = Literal["timeline", "first", "latest", "user"]
"""What a question about the conversation asks for: all that was said in a period or on a subject,
how the first conversation began, where the last one ended, or who the user is."""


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
    overview: Overview | None = None
    """Without it, the wording decides whether the matches are chosen for coverage."""
    head_start: HeadStart | None = None

    def __post_init__(self) -> None:
        if self.overview and self._is_measured:
            raise InputError(
                "An overview is chosen for coverage, so it takes no `by` or `min_similarity`."
            )

    @property
    def may_ask_for_overview(self) -> bool:
        """A search for a word or two, such as "project timeline", wants those words."""
        return not self._is_measured and (self.budget is not None or len(self.text.split()) > 2)

    @property
    def _is_measured(self) -> bool:
        """Whether the caller has said how matches are to be measured against the text."""
        return self.by != "both" or self.min_similarity is not None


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
    overview: Overview | None = None
    """What it was chosen to cover, if it was not chosen for its likeness to the question."""

    @property
    def version(self) -> int:
        return self.record.version


def in_time_order(matches: Iterable[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (match.record.at, match.version))
