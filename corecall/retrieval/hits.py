"""What a search returns."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime

from corecall.memory.namesakes import given_name
from corecall.memory.records.base import InSession, Knowledge, Message, Outdated
from corecall.memory.records.content import Json
from corecall.retrieval.documents import Document
from corecall.retrieval.query import Match


@dataclass(frozen=True)
class Hit:
    """A message, a part of a task, or an entry of the world.

    `text` is all of it and `passage` the part that matched best. `score` ranks the hits of one
    search, and `signals` are its parts. `similarity` is the cosine, once there is a vector.
    A message has its `metadata`. An entry has its `source`, and the `headings` above the passage.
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
    scope: str | None = None
    metadata: Json | None = None
    source: str | None = None
    headings: tuple[str, ...] = ()
    outdated: tuple[Outdated, ...] = ()
    """What a message stated that has since been replaced or edited."""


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
        session=given_name(record.session, record.scope) if isinstance(record, InSession) else None,
        at=record.at,
        score=match.score,
        similarity=match.similarity,
        signals=match.signals,
        scope=record.scope,
        metadata=deepcopy(record.metadata) if isinstance(record, Message) else None,
        source=record.source if isinstance(record, Knowledge) else None,
        headings=Document(record).headings((start, end)) if isinstance(record, Knowledge) else (),
    )
