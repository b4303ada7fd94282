"""Shares a budget between the parts of a prompt.

What is never cut is paid first, then the tool loop, and the rest is shared. Shares are fractions
of what the system prompt and the pinned state leave, not of what the current turn leaves, so the
prompt's start stays the same from turn to turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from corecall.compression.summarizer import Summarizer
from corecall.compression.tokens import TokenCounter
from corecall.errors import BudgetError
from corecall.memory.changes.statements import State, read_state
from corecall.memory.draft import Draft
from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.process.tracing import private, traced
from corecall.prompt import core, formats, recall, summaries
from corecall.prompt.blocks import Block
from corecall.prompt.explaining import Recalled, explain
from corecall.prompt.fitting import REPLY_TOKENS, Meter
from corecall.prompt.prompt import Prompt
from corecall.prompt.receipt import Entry, entry
from corecall.prompt.request import Request
from corecall.prompt.steps import Step, group
from corecall.prompt.window import Limits, Window, fit_loop, recent_turns
from corecall.retrieval.query import HeadStart, Query
from corecall.retrieval.retriever import Retriever
from corecall.retrieval.selection import AMPLE

PROGRESS_SHARE = 0.25
NOTES_SHARE = 0.2
SUMMARY_SHARE = 0.12
SUMMARY_TOKENS = 2000
RECALL_SHARE = 0.12  # The least that recall keeps in a long session.
SWING_SHARE = 0.35  # How far the recent window shrinks when old turns leave it.

_PARTS = (
    *("system", "pinned", "captured", "summary", "recent", "recall", "progress", "notes"),
    *("question", "loop", "wrappers", "tools", "reserve"),
)
_FOLLOW_UP_TURNS = 2


@dataclass(frozen=True)
class Sources:
    """Where a prompt's content comes from. `clock` decides which notes are fresh."""

    user: View
    world: View
    clock: datetime


@dataclass(frozen=True)
class Builder:
    retriever: Retriever
    summarizer: Summarizer
    counter: TokenCounter
    recall_tokens: int | None
    captured_share: float
    image_tokens: int

    @property
    def meter(self) -> Meter:
        return Meter(self.counter, self.image_tokens)

    def build(
        self, sources: Sources, request: Request, turn: Sequence[Message], *, headroom: float = 0
    ) -> Prompt:
        """`turn` is the question and its tool loop so far, and may be empty.

        `headroom` is the share to keep free for more of the loop. Raises `BudgetError` if what is
        never cut does not fit.
        """
        searches = request.uses.search and turn
        head_start = self.retriever.anticipate(sources.user, turn[0].text) if searches else None
        with traced("prompt", budget=request.budget, strategy=request.strategy) as facts:
            facts |= private(question=turn[0].text) if turn else {}
            prompt = _Assembly(self, sources, request, turn).run(headroom, head_start)
            facts |= {f"tokens.{part}": size for part, size in prompt.tokens.items() if size}
        return prompt

    def check(self, sources: Sources, request: Request, question: Message) -> None:
        """Raises the `BudgetError` that `build` would, so that the question need not be stored."""
        _Assembly(self, sources, request, [question]).never_cut()


class _Assembly:
    """One prompt in the making.

    `room` is what is left of the budget, `shared` what the shares are taken from, and `shown` the
    versions that recall must not repeat.
    """

    def __init__(
        self, builder: Builder, sources: Sources, request: Request, turn: Sequence[Message]
    ) -> None:
        self.builder, self.sources, self.request, self.turn = builder, sources, request, turn
        self.view, self.count, self.meter = sources.user, builder.counter, builder.meter
        self.state = read_state(Draft(self.view)) if request.uses.core else State(0, [], [], [])
        self.tokens = dict.fromkeys(_PARTS, 0)
        self.entries: list[Entry] = []
        self.shown: set[int] = set()
        self.shared = 0
        self.recall_cap = request.budget if builder.recall_tokens is None else builder.recall_tokens
        self.recalled: Recalled | None = None
        self.early = _Paragraphs(self)
        self.late = _Paragraphs(self)

    @property
    def room(self) -> int:
        return self.request.budget - sum(self.tokens.values())

    def never_cut(self) -> tuple[list[Step], list[Step]]:
        system = self._system()
        self.shared = self.room
        question = self._question()
        if self.room < 0:
            raise BudgetError(self.request.budget, {p: n for p, n in self.tokens.items() if n})
        return system, question

    def run(self, headroom: float, head_start: HeadStart | None) -> Prompt:
        system, question = self.never_cut()
        loop = self._loop()
        self.tokens["headroom"] = int(min(self.shared, self.room * 2) * headroom)
        self.shared -= self.tokens["headroom"]
        if self.request.uses.core:
            self._state()
        recent = self._conversation()
        if self.request.uses.search and question:
            self._recall(recent, head_start)
        del self.tokens["headroom"]
        stable = [*system, *self.early.steps(), *recent]
        return Prompt(
            request=self.request,
            counter=self.count.name,
            version=self.view.version,
            epoch=self.view.epoch,
            steps=[*stable, *self.late.steps(), *question, *loop],
            stable=len(stable),
            tokens=self.tokens,
            entries=self.entries,
            explained=self._explained(),
        )

    def _explained(self) -> Entry | None:
        if (id := self.request.explain) is None:
            return None
        return explain(id, self.view, self.entries, self.builder.retriever, self.recalled)

    def _system(self) -> list[Step]:
        request = self.request
        pinned = core.pinned(self.view, self.state, self.count)
        text = "\n\n".join(filter(None, (request.system, pinned.text)))
        self.entries += pinned.entries
        self.shown |= pinned.shown
        whole = self.count(text) if text else 0
        own = min(self.count(request.system), whole) if request.system else 0
        opener = self.meter(formats.OPENER) if request.format == "anthropic" else 0
        self.tokens |= {
            "system": own,
            "pinned": whole - own,
            "wrappers": REPLY_TOKENS + opener + (self.meter.wrapper("system") if text else 0),
            "tools": self.count(request.tools) if request.tools else 0,
            "reserve": request.reserve,
        }
        return [Step("system", (text,))] if text else []

    def _question(self) -> list[Step]:
        steps, _ = group(self.turn[:1])
        steps = [formats.adapt(step, self.request.format, current=True) for step in steps]
        self.tokens["question"] = tokens = self.meter.total(steps)
        for message in self.turn[:1]:
            asked = entry("question", message, True, "the newest user message", tokens)
            self.entries.append(asked if message.version else replace(asked, id=None, sources=()))
            self.shown.add(message.version)
        return steps

    def _loop(self) -> Sequence[Step]:
        window = fit_loop(self.turn[1:], self.request.format, self.room, self.meter)
        self._pay("loop", window)
        return window.steps

    def _state(self) -> None:
        view, count, session = self.view, self.count, self.request.session
        share = int(self.request.budget * self.builder.captured_share)
        self.early.add("captured", core.captured(self.state, self.early.fit(share), count))
        share = int(self.shared * PROGRESS_SHARE)
        self.late.add(
            "progress", core.progress(view, self.state.tasks, self.late.fit(share), count)
        )
        share = self.late.fit(int(self.shared * NOTES_SHARE))
        self.late.add("notes", core.notes(view, session, self.sources.clock, share, count))

    def _conversation(self) -> Sequence[Step]:
        """The recent turns, after summaries of what came before them."""
        request, uses, summarizer = self.request, self.request.uses, self.builder.summarizer
        summary = min(int(self.shared * SUMMARY_SHARE), SUMMARY_TOKENS) if uses.core else 0
        question = self.turn[0] if self.turn else None
        limits = self._limits(summary)
        window = recent_turns(
            self.view, request.session, question, request.format, limits, self.meter
        )
        self._pay("recent", window)
        if not uses.core:
            return window.steps
        earlier = Block()
        if not (uses.search and window.cut):
            spare = self._spare(summary, window.cut)
            earlier = summaries.last_sessions(
                summarizer, self.view, request.session, spare, self.count
            )
        self.early.add("summary", earlier)
        if window.cut:
            stored = [m for m in self.turn[:1] if m.version]
            first = next(iter(window.steps[0].messages if window.steps else stored), None)
            budget = self.early.fit(summary)
            older = summaries.older_turns(
                summarizer, self.view, request.session, first, budget, self.count
            )
            self.early.add("summary", older)
        return window.steps

    def _limits(self, summary: int) -> Limits:
        recalled = 0
        if self.request.uses.search:
            recalled = min(int(self.shared * RECALL_SHARE), self.recall_cap)
        elif self.request.uses.core:
            recalled = summary  # For the last sessions.
        steady = (
            self.shared - self.tokens["captured"] - self.tokens["progress"] - self.tokens["notes"]
        )
        most = min(steady - recalled - summary, self.room - recalled // 2 - summary)
        if not self.request.uses.search:
            most = min(most, self.room - summary)
        least = most - int(self.shared * SWING_SHARE)
        return Limits(least, max(most, 0), max(self.room - recalled // 2, most, 0))

    def _spare(self, summary: int, cut: bool) -> int:
        """Room for the last sessions. It moves in large steps, to keep the prompt's start still."""
        if self.request.uses.search:
            spare = min(self.room - min(self.recall_cap, AMPLE), summary)
        else:
            spare = min(self.room - summary, summary) if cut else self.room
        step = max(summary // 2, 1)
        return self.early.fit(spare // step * step)

    def _recall(self, recent: Sequence[Step], head_start: HeadStart | None) -> None:
        question = self.turn[0]
        budget = self.late.fit(self.recall_cap)
        query = Query(
            text=question.text,
            now=self.request.now or question.at,
            previous=[step.text for step in recent if step.text][-_FOLLOW_UP_TURNS:],
            exclude=frozenset(self.shown),
            head_start=head_start,
        )
        user = self.view.having(self.request.recall_labels)
        self.recalled = Recalled(user, query, budget, capped=budget == self.recall_cap)
        block = recall.recall(
            self.builder.retriever, user, self.sources.world, query, budget, self.count
        )
        self.late.add("recall", block, first=True)

    def _pay(self, part: str, window: Window) -> None:
        self.tokens[part] = self.meter.total(window.steps)
        self.entries += window.entries
        self.shown |= window.shown


class _Paragraphs:
    """Blocks that share one user message."""

    def __init__(self, assembly: _Assembly) -> None:
        self._assembly = assembly
        self._text = ""
        self._tokens = 0

    def fit(self, share: int) -> int:
        """The share, or less if that and its joining would overrun the budget."""
        assembly = self._assembly
        joint = assembly.count("\n") + 1 if self._text else assembly.meter.wrapper("user")
        return max(min(share, assembly.room - joint), 0)

    def add(self, part: str, block: Block, *, first: bool = False) -> None:
        assembly = self._assembly
        if block.text:
            pieces = (block.text, self._text) if first else (self._text, block.text)
            text = "\n".join(filter(None, pieces))
            tokens = assembly.count(text)
            wrapper = 0 if self._text else assembly.meter.wrapper("user")
            if tokens - self._tokens + wrapper > assembly.room:  # Counts need not add up.
                lost = (replace(e, included=False, reason="no room") for e in block.entries)
                assembly.entries += lost
                return
            assembly.tokens[part] += tokens - self._tokens
            assembly.tokens["wrappers"] += wrapper
            self._text, self._tokens = text, tokens
        assembly.entries += block.entries
        assembly.shown |= block.shown

    def steps(self) -> list[Step]:
        return [Step("user", (self._text,))] if self._text else []
