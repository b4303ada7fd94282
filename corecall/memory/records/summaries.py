"""The stored summary of one block of a session."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corecall.memory.records.base import InSession, Message
from corecall.memory.records.values import to_micros

Place = tuple[int, int]
"""Where a message stands in its session: its time in microseconds, then its version."""

START: Place = (-(2**62), 0)
END: Place = (2**62, 0)


def place_of(message: Message) -> Place:
    return (to_micros(message.at), message.version)


class Line(NamedTuple):
    """One sentence of a summary, from the message `source`. Lines sort into the order spoken.

    `weight` is how much this kind of sentence matters. `quoted` is False for an LLM's wording.
    """

    place: Place
    order: int
    source: str
    speaker: str
    text: str
    weight: float = 1.0
    quoted: bool = True


class Summary(InSession):
    """The best lines, best first, of the `size` messages after `start` and up to `end`.

    Each starts where the one before it on its level ends, and a higher level merges lower ones.
    `writer` names the extractor or the LLM and prompt, with its version.
    """

    kind = "summary"

    level: int
    start: Place
    end: Place
    size: int
    lines: tuple[Line, ...]
    writer: str

    def depends_on(self, message: Message) -> bool:
        return message.session == self.session and self.start < place_of(message) <= self.end


def dependents(summaries: Iterable[Summary], messages: Iterable[Message]) -> Iterator[Summary]:
    """Those of a session's summaries that depend on any of its messages, without trying pairs."""
    places = sorted(map(place_of, messages))
    return (s for s in summaries if bisect(places, s.start) < bisect(places, s.end))
