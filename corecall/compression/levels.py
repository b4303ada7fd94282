"""How a session divides into blocks, and which of them stand for a range of it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from corecall.compression.extract import choose, estimate
from corecall.compression.quotes import quote
from corecall.memory.outline import Outline, Span, just_before
from corecall.memory.records.base import Message
from corecall.memory.records.skimming import skimmed
from corecall.memory.records.summaries import END, START, Line, Place, Summary
from corecall.memory.view import View

BLOCK = 16  # Messages in a summary of level 0.
FAN = 4  # Summaries merged into one of the next level.
KEPT = 400  # Estimated tokens in a stored summary.

_LAG = 16  # Unsummarised blocks that a reader extracts in full. Past that it takes samples.
_SAMPLES = 8


@dataclass(frozen=True)
class DueSummary:
    """A summary that is due: its range, and the versions of its messages or lower summaries."""

    level: int
    start: Place
    end: Place
    members: tuple[int, ...]


def due(outline: Outline, level: int, place: Place) -> DueSummary | None:
    """The first summary that can be made in the gap around a place, if there is one."""
    following = outline.reaching(level, place)
    if following and following.start < place:
        return None
    previous = outline.spans(level, START, just_before(place), limit=1, newest_first=True)
    start = previous[0].end if previous else START
    end = following.start if following else END
    size = FAN if level else BLOCK
    if level:
        spans = outline.spans(level - 1, start, end, limit=2 * size)
        members = [(span.end, span.version) for span in _unbroken(spans, start)]
        reaches_end = bool(members) and members[-1][0] == end
    else:
        members = [(place, place[1]) for place in outline.places(start, end, limit=2 * size)]
        reaches_end = len(members) < 2 * size
    # A hole is refilled up to its neighbour, however many are left in it, so nothing else moves.
    if following and reaches_end and len(members) < 2 * size:
        return DueSummary(level, start, end, tuple(version for _, version in members))
    if len(members) < size or (following and len(members) < 2 * size):
        return None
    return DueSummary(level, start, members[size - 1][0], tuple(v for _, v in members[:size]))


def _unbroken(spans: list[Span], start: Place) -> list[Span]:
    for number, span in enumerate(spans):
        if span.start != (spans[number - 1].end if number else start):
            return spans[:number]
    return spans


def summaries_for(messages: int) -> int:
    """How many summaries a session of this length has, if nothing was ever taken from it."""
    blocks, total = messages // BLOCK, 0
    while blocks:
        blocks, total = blocks // FAN, total + blocks
    return total


def condense(parts: Sequence[Sequence[Line]]) -> tuple[Line, ...]:
    """What a summary keeps of its messages' lines, or of the summaries that it merges."""
    return tuple(choose(parts, KEPT, estimate))


def read_messages(view: View, versions: Sequence[int]) -> list[Message]:
    return [skimmed(message) for message in view.each(versions) if isinstance(message, Message)]


@dataclass
class Stretch:
    """A range of a session. It is `stored`, or else has `parts` or `places` to be made from.

    Level -1 is messages that make no whole block: the tail, or a sample that stands for `size`.
    """

    level: int
    size: int
    stored: Summary | None = None
    parts: list["Stretch"] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)

    def lines(self, view: View, *, final: bool = False) -> Sequence[Line]:
        """The same whether or not the background job has stored this block yet."""
        if self.stored:
            return self.stored.lines
        if self.parts:
            return condense([part.lines(view) for part in self.parts])
        messages = read_messages(view, [version for _, version in self.places])
        lines = quote(messages, final=final and self.level < 0)
        return lines if self.level < 0 else condense([lines])


def cover(outline: Outline, end: Place, wanted: int) -> list[Stretch]:
    """Blocks for all of the session up to `end`, on the highest level that has `wanted` of them."""
    top = 0
    while outline.spans(top + 1, START, end, limit=1):
        top += 1
    lag = max(wanted, _LAG)
    found = _fill(outline, top, START, end, lag)
    blocks = [block for block in _merge(found) if block.size]  # Retention leaves empty ones.
    if sum(map(_work, blocks)) > 2 * lag:  # Many holes at once, which the job will soon refill.
        return _thin(found, lag)
    for level in range(max((block.level for block in blocks), default=0), -1, -1):
        if sum(block.level >= level for block in blocks) >= wanted:
            break
        blocks = [part for block in blocks for part in _open(outline, block, level) if part.size]
    return blocks


def _fill(outline: Outline, level: int, start: Place, end: Place, lag: int) -> list[Stretch]:
    """The stored summaries of a level, with whatever lower levels have for the gaps."""
    if start >= end:
        return []
    if level < 0:
        return _unsummarised(outline, start, end, lag)
    spans = outline.spans(level, start, end)
    stored = outline.view.fetch([span.version for span in spans])
    blocks = []
    for span in spans:
        if isinstance(summary := stored.get(span.version), Summary) and span.start >= start:
            blocks += _fill(outline, level - 1, start, span.start, lag)
            blocks.append(Stretch(level, summary.size, summary))
            start = span.end
    return blocks + _fill(outline, level - 1, start, end, lag)


def _unsummarised(outline: Outline, start: Place, end: Place, lag: int) -> list[Stretch]:
    places = outline.places(start, end, limit=(lag + 1) * BLOCK)
    if len(places) < (lag + 1) * BLOCK:
        runs = [places[first : first + BLOCK] for first in range(0, len(places), BLOCK)]
        return [Stretch(0 if len(run) == BLOCK else -1, len(run), places=run) for run in runs]
    starts, size = outline.divide(start, end, _SAMPLES)
    runs = [outline.places(first, last, limit=BLOCK) for first, last in pairwise([*starts, end])]
    newest = outline.places(max([starts[-1], *runs[-1]]), end, limit=BLOCK, newest_first=True)
    runs[-1] += reversed(newest)
    return [Stretch(-1, size, places=run) for run in runs]


def _merge(blocks: list[Stretch]) -> list[Stretch]:
    """Groups blocks as the job will, so that its progress does not change the text."""
    merged: list[Stretch] = []
    for block in blocks:
        merged.append(block)
        while len(parts := merged[-FAN:]) == FAN and _alike(parts):
            merged[-FAN:] = [Stretch(parts[0].level + 1, sum(p.size for p in parts), parts=parts)]
    return merged


def _work(block: Stretch) -> int:
    return 0 if block.stored else 1 + sum(map(_work, block.parts))


def _thin(blocks: list[Stretch], keep: int) -> list[Stretch]:
    """The blocks at evenly spaced messages, the first and the last included."""
    ends = list(accumulate(block.size for block in blocks))
    picked = {bisect_left(ends, ends[-1] * number / keep) for number in range(keep + 1)}
    return [replace(blocks[index], size=ends[-1] // keep) for index in sorted(picked)]


def _alike(blocks: list[Stretch]) -> bool:
    return all(block.level == blocks[0].level >= 0 for block in blocks)


def _open(outline: Outline, block: Stretch, level: int) -> list[Stretch]:
    """A block of this level, one level down. An LLM's summary beats quoting the messages."""
    summary = block.stored
    if block.level != level:
        return [block]
    if summary is None:
        return block.parts or [Stretch(-1, block.size, places=block.places)]
    if level:
        return _fill(outline, level - 1, summary.start, summary.end, _LAG)
    if not all(line.quoted for line in summary.lines):
        return [block]
    places = outline.places(summary.start, summary.end, limit=2 * BLOCK)
    return [Stretch(-1, summary.size, places=places)]
