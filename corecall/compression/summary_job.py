"""The background job that stores summaries.

It keeps no state but its place in the log. A new, retracted or forgotten message points at a
block that may be due. A new summary points at the block after it and at its own parent, so the
job's own events carry long work on from one bounded step to the next.
"""

import warnings
from typing import NamedTuple

from corecall.compression import rewrite
from corecall.compression.levels import DueSummary, condense, due, read_messages
from corecall.compression.quotes import quote
from corecall.errors import CorecallWarning, ModelError
from corecall.memory.outline import Outline
from corecall.memory.records.base import Message, Tombstone
from corecall.memory.records.summaries import END, START, Line, Place, Summary, place_of
from corecall.memory.records.values import from_micros, to_micros
from corecall.memory.store import Store
from corecall.memory.view import View
from corecall.models.llm import LLM
from corecall.process.priority import give_way

ACTOR = "summarizer"
EXTRACTOR = "extract/1"

_EVENTS_PER_STEP = 256
_SUMMARIES_PER_STEP = 8


class _Cue(NamedTuple):
    """The event at `version` may have made a summary due around this place."""

    version: int
    parent: str
    level: int
    place: Place


class SummaryJob:
    def __init__(self, store: Store, llm: LLM | None) -> None:
        self._store = store
        self._llm = llm
        self._warned = False

    def step(self, view: View, after: int) -> int:
        cues, last = _cues(view, after)
        allowance = 1 if self._llm else _SUMMARIES_PER_STEP
        head, handled = self._store.view(view.stream), after
        covered: set[int] = set()  # Messages that this step has just summarised.
        for cue in cues:
            if cue.version in covered:
                continue
            if allowance <= 0 and cue.version > handled:
                return cue.version - 1
            give_way()
            handled = cue.version
            if cue.version == cue.place[1] and self._reopen(Outline(head, cue.parent), cue.place):
                head = self._store.view(view.stream)
            level, place = cue.level, cue.place
            # Merging at once leaves readers few summaries to fetch, however long the backlog.
            while plan := due(Outline(head, cue.parent), level, place):
                self._store_summary(Outline(head, cue.parent), plan, place)
                head, allowance = self._store.view(view.stream), allowance - 1
                covered.update(() if level else plan.members)
                level, place = level + 1, plan.end
        return last

    def _reopen(self, outline: Outline, place: Place) -> bool:
        """Removes the summaries that a message dated into their range came too late for."""
        span = outline.reaching(0, place)
        if not (span and span.start < place and span.version < place[1]):
            return False
        with self._store.derive(outline.view, actor=ACTOR) as draft:
            latest, versions = Outline(draft.view, outline.parent), list[int]()
            while (span := latest.reaching(len(versions), place)) and span.start < place:
                versions.append(span.version)
            for summary in draft.view.fetch(versions).values():
                draft.remove(summary, "outdated")
        return True

    def _store_summary(self, outline: Outline, plan: DueSummary, place: Place) -> None:
        if (summary := self._summary(outline, plan)) is None:
            return
        with self._store.derive(outline.view, actor=ACTOR) as draft:
            # Another process may have stored it meanwhile, or added a message to its range.
            if due(Outline(draft.view, outline.parent), plan.level, place) == plan:
                draft.put(summary)

    def _summary(self, outline: Outline, plan: DueSummary) -> Summary | None:
        view = outline.view
        first = read_messages(view, [version for _, version in outline.places(START, END, limit=1)])
        if not first:
            return None
        if plan.level:
            found = view.fetch(plan.members)
            parts = [part for v in plan.members if isinstance(part := found.get(v), Summary)]
            size = sum(part.size for part in parts)
            written = self._rewrite(sorted(line for part in parts for line in part.lines))
            lines, writer = written or (condense([part.lines for part in parts]), EXTRACTOR)
        else:
            messages = read_messages(view, plan.members)
            size = len(messages)
            written = self._rewrite(rewrite.transcript(messages) if self._llm else [])
            lines, writer = written or (condense([quote(messages)]), EXTRACTOR)
        return Summary(
            id=outline.summary_id(plan.level, plan.start, plan.end),
            at=from_micros(plan.end[0]),
            session=first[0].session,
            scope=first[0].scope,
            sources=tuple(dict.fromkeys(line.source for line in sorted(lines))),
            level=plan.level,
            start=plan.start,
            end=plan.end,
            size=size,
            lines=lines,
            writer=writer,
        )

    def _rewrite(self, lines: list[Line]) -> tuple[tuple[Line, ...], str] | None:
        if self._llm is None or not lines:
            return None
        try:
            notes = rewrite.rewrite(self._llm, lines)
        except ModelError as error:
            if not self._warned:  # Once for each outage, not for each block.
                self._warned = True
                message = f"Summarising without the LLM for now. {error}"
                warnings.warn(message, CorecallWarning, stacklevel=2)
            return None
        self._warned = False
        return notes, f"llm/{rewrite.PROMPT_VERSION} {self._llm.name}"


def _cues(view: View, after: int) -> tuple[list[_Cue], int]:
    """What the next events point at, in log order, and the version that they reach."""
    records = view.written(after=after, limit=_EVENTS_PER_STEP)
    last = records[-1].version if len(records) == _EVENTS_PER_STEP else view.version
    cues = [
        _Cue(row.until, row.parent, 0, (row.at, row.version))
        for row in view.closed(after=after)
        if row.kind == Message.kind and row.until and row.until <= last
    ]
    for record in records:
        if isinstance(record, Message):
            cues.append(_Cue(record.version, record.parent, 0, place_of(record)))
        elif isinstance(record, Tombstone) and record.within:
            place = (to_micros(record.at), record.written)
            cues.append(_Cue(record.version, record.parent, 0, place))
        elif isinstance(record, Summary):
            beyond = (record.end[0], record.end[1] + 1)
            cues.append(_Cue(record.version, record.parent, record.level, beyond))
            cues.append(_Cue(record.version, record.parent, record.level + 1, record.end))
    return sorted(cues), last
