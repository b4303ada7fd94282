"""What a search returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from corecall.memory.records.base import InSession, Message
from corecall.retrieval.query import Match


@dataclass(frozen=True)
class Hit:
    """A message, a part of a task, or an entry of the world.

    `text` is all of it and `passage` the part that matched best. `score` ranks the hits of one
    search, and `signals` are its parts. `similarity` is the cosine, once there is a vector.
    """

    id: str
    kind: str
    text: str
    passage: str = field(repr=False)
    speaker: str
    role: str | None
    session: str | None
    at: datetime
    score: float
    similarity: float | None
    signals: Mapping[str, float] = field(repr=False)


def hit(match: Match) -> Hit:
    record = match.record
    start, end = match.spans[0] if match.spans else (0, len(match.text))
    return Hit(
        id=record.id,
        kind=record.kind,
        text=(record.text if isinstance(record, Message) else "") or match.text,
        passage=match.text[start:end],
        speaker=record.speaker,
        role=record.role if isinstance(record, Message) else None,
        session=record.session if isinstance(record, InSession) else None,
        at=record.at,
        score=match.score,
        similarity=match.similarity,
        signals=match.signals,
    )
