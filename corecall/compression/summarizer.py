"""A session's summary for a budget, selected from stored summaries and the messages after them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corecall.compression.extract import choose, estimate, render
from corecall.compression.levels import KEPT, Stretch, cover
from corecall.compression.summary_job import SummaryJob
from corecall.compression.superseded import Superseded, holds, superseded
from corecall.compression.tokens import Count, shorten
from corecall.memory.outline import Outline, just_before
from corecall.memory.records.base import Item, Message, session_id
from corecall.memory.records.summaries import END, Line, Place, Summary, place_of
from corecall.memory.store import Store
from corecall.memory.view import View
from corecall.models.llm import LLM
from corecall.process.shared_cache import SharedCache

_STRETCHES = 4  # Equal parts of a long session, each sure of a share of the summary.
_SURPLUS = 4  # Tokens of stored lines that are considered for each token of the budget.
_REMEMBERED = 1024


@dataclass(frozen=True)
class Digest:
    """A summary, and the ids of the messages that its lines came from, in order."""

    text: str = ""
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Known:
    digest: Digest
    statements: Superseded
    epoch: int
    version: int


class Summarizer:
    """Stores summaries in the background, and selects from them. Safe to share between threads."""

    def __init__(self, store: Store, *, llm: LLM | None = None) -> None:
        self._job = SummaryJob(store, llm)
        self._known: SharedCache[_Known] = SharedCache(_REMEMBERED)

    def step(self, view: View, after: int) -> int:
        """Stores a few summaries due after a version, and returns the version read up to."""
        return self._job.step(view, after)

    def summarize(
        self, view: View, session: str, *, budget: int, count: Count, before: Message | None = None
    ) -> Digest:
        """The session, or what precedes `before`, within the budget. It only reads.

        For one `before` and budget the text stays the same as the session grows and the job
        catches up, until a message that it covers is added, taken away or superseded.
        """
        if budget <= 0:
            return Digest()
        outline = Outline(view, session_id(session))
        end = just_before(place_of(before)) if before else END
        key = (view.stream, view.scopes, outline.parent, end, budget, count)
        known = self._known.get(key)
        if known and _still_true(known, outline, end):
            self._known.put(key, replace(known, version=view.version))
            return known.digest
        statements = superseded(outline)
        digest = _select(outline, end, budget, count, statements)
        if not (known and known.version > view.version):  # A look at the past displaces nothing.
            self._known.put(key, _Known(digest, statements, view.epoch, view.version))
        return digest

    def forget(self) -> None:
        """Drops every summary from this process's memory, so that no erased text stays there."""
        self._known.clear()


def _still_true(known: _Known, outline: Outline, end: Place) -> bool:
    view = outline.view
    if known.epoch != view.epoch or known.version > view.version:
        return False
    changed = outline.changes(end, after=known.version) if known.version < view.version else set()
    if Message.kind in changed or (Summary.kind in changed and end == END):
        return False
    return Item.kind not in changed or superseded(outline) == known.statements


def _select(
    outline: Outline, end: Place, budget: int, count: Count, statements: Superseded
) -> Digest:
    blocks = cover(outline, end, wanted=max(_STRETCHES, 2 * budget // KEPT))
    total = max(sum(block.size for block in blocks), 1)
    stretches: list[list[Line]] = [[] for _ in range(_STRETCHES if len(blocks) > 3 else 1)]
    passed = 0
    for block in blocks:
        lines = block.lines(outline.view, final=end == END and block is blocks[-1])
        lines = [line for line in lines if holds(line, statements)]
        stretch = min((2 * passed + block.size) * len(stretches) // (2 * total), len(stretches) - 1)
        stretches[stretch] += _best(block, lines, _SURPLUS * budget // len(blocks))
        passed += block.size
    chosen = sorted(choose([stretch for stretch in stretches if stretch], budget, count))
    if chosen:
        return Digest(render(chosen), tuple(dict.fromkeys(line.source for line in chosen)))
    return _fragment([line for stretch in stretches for line in stretch], budget, count)


def _best(block: Stretch, lines: list[Line], room: int) -> Sequence[Line]:
    """A summary's lines come best first, so those far past its share need no scoring."""
    if block.level >= 0:
        for number, line in enumerate(lines):
            if room < 0 and number >= 3:
                return lines[:number]
            room -= estimate(line.text)
    return lines


def _fragment(lines: list[Line], budget: int, count: Count) -> Digest:
    """The start of the best line, for when no whole one fits."""
    for line in choose([lines], KEPT, estimate)[:1]:
        text = shorten(render([line]), budget, count)
        if text.startswith(f"{line.speaker}: {line.text[:12]}"):
            return Digest(text, (line.source,))
    return Digest()
