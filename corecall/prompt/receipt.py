"""What went into a prompt, what was left out, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from corecall.memory.records.base import Message, Record


@dataclass(frozen=True)
class Entry:
    """One record's fate. `sources` are the ids of the messages that it is, or came from.

    `signals` are the parts of a record's score, and `rank` its place in the queue for recall's
    room. `passage` is what was sent, if that was not all of it.
    """

    part: str
    kind: str
    id: str | None
    included: bool
    reason: str
    tokens: int = 0
    sources: tuple[str, ...] = ()
    signals: Mapping[str, float] = field(default_factory=dict)
    rank: int | None = None
    passage: str | None = None


def entry(part: str, record: Record, included: bool, reason: str, tokens: int = 0) -> Entry:
    sources = (record.id,) if isinstance(record, Message) else record.sources
    return Entry(part, record.kind, record.id, included, reason, tokens, sources)


@dataclass(frozen=True)
class Receipt:
    """`tokens` has each part's share, in prompt order, and adds up to the prompt's count.

    `version` is that of the user's log when the prompt was built. `explained` accounts for the
    message that the caller asked about.
    """

    budget: int
    strategy: str
    counter: str
    version: int
    tokens: Mapping[str, int]
    included: tuple[Entry, ...]
    left_out: tuple[Entry, ...]
    explained: Entry | None = None
