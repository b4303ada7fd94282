"""Shares a budget between the parts of a prompt.

What is never cut is paid first, then the tool loop, and the rest is shared. Shares are fractions
of what the system prompt and the pinned state leave, not of what the current turn leaves, so the
prompt's start stays the same from turn to turn.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice

from corecall.compression.summarizer import Summarizer
from corecall.compression.tokens import TokenCounter
from corecall.errors import BudgetError
from corecall.memory.catalogue import Catalogue, Catalogues
from corecall.memory.changes.statements import State
from corecall.memory.records.base import Message
from corecall.memory.view import View
from corecall.process.priority import urgent
from corecall.process.tracing import private, traced
from corecall.prompt import core, dates, reasoning, recall, summaries
from corecall.prompt.alternation import REPLY, joined, most_joints
from corecall.prompt.blocks import Block
from corecall.prompt.dropped import dropped_calls
from corecall.prompt.explaining import Recalled, explain
from corecall.prompt.fitting import lighter_questions
from corecall.prompt.loop import Trust, fit_loop, steps_of
from corecall.prompt.meter import REPLY_TOKENS, Meter
from corecall.prompt.prompt import Prompt
from corecall.prompt.receipt import Entry, entry
from corecall.prompt.request import Request
from corecall.prompt.sent import AsSent, overlaid
from corecall.prompt.statements import RECALLED_KINDS, Shown, Statements
from corecall.prompt.steps import Step
from corecall.prompt.transcripts import SessionReader, Transcripts
from corecall.prompt.window import Limits, Window, entry_for, recent_turns
from corecall.retrieval.overviews import looks_far_back
from corecall.retrieval.query import HeadStart, Query
from corecall.retrieval.retriever import Retriever
from corecall.retrieval.selection import AMPLE
from corecall.retrieval.statements import Weighed, weigh

PROGRESS_SHARE = 0.25
NOTES_SHARE = 0.2
SUMMARY_SHARE = 0.12
SUMMARY_TOKENS = 2000
RECALL_SHARE = 0.12  # The least that recall keeps in a long session.
OVERVIEW_SHARE = 0.4  # The same for an overview, in a prompt too small for a provider to cache.
DATE_SHARE = 0.2  # A budget so small that the date would take more goes without it.
SWING_SHARE = 0.35  # How far the recent window shrinks when old turns leave it.

_PARTS = (
    *("system", "pinned", "captured", "summary", "recent", "date", "relevant", "recall"),
    *("progress", "notes", "dropped", "question", "loop", "wrappers", "tools", "reserve"),
)
_FOLLOW_UP_TURNS = 2
_LEAST_CACHED = 1024  # In tokens.
_UNDERPRICED = "its images fit only at `image_tokens` each, and their provider charges more"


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
    captured_share: float | None
    image_tokens: int
    transcripts: Transcripts = field(default_factory=Transcripts)
    catalogues: Catalogues = field(default_factory=Catalogues)

    @property
    def meter(self) -> Meter:
        return Meter(self.counter, self.image_tokens)

    def build(
        self,
        sources: Sources,
        request: Request,
        turn: Sequence[Message],
        *,
        headroom: float = 0,
        sent: AsSent | None = None,
    ) -> Prompt:
        """`turn` is the question and its tool loop so far, and may be empty.

        `headroom` is the share to keep free for more of the loop. `sent` is the caller's own copy
        of the conversation. Raises `BudgetError` if what is never cut does not fit.
        """
        searches = request.uses.search and turn
        head_start = self.retriever.anticipate(sources.user, turn[0].text) if searches else None
        turn = overlaid(turn, sent.turn) if sent else turn

        def assemble(*, loop: bool = True, dated: bool = True) -> Prompt:
            assembly = _Assembly(self, sources, request, turn if loop else turn[:1], sent)
            assembly.shown |= set() if loop else {message.version for message in turn}
            return assembly.run(headroom, head_start, dated=dated)

        with urgent(), traced("prompt", budget=request.budget, strategy=request.strategy) as facts:
            facts |= private(question=turn[0].text) if turn else {}
            prompt = None
            if reasoning.is_signed([message.body for message in turn[1:]]):
                # Signed thinking holds only after the very prompt that it answered. That was the
                # question's own, which has no date if it was the caller who sent it.
                openings = (assemble(loop=False, dated=dated) for dated in (True, False))
                prompt = _with_thinking(openings, turn[1:], Trust.of(sent, request), self.meter)
            prompt = prompt or assemble()
            facts |= {f"tokens.{part}": size for part, size in prompt.tokens.items() if size}
        return prompt

    def check(self, sources: Sources, request: Request, question: Message) -> None:
        """Raises the `BudgetError` that `build` would, so that the question need not be stored."""
        _Assembly(self, sources, request, [question]).never_cut()


def _with_thinking(
    openings: Iterable[Prompt], loop: Sequence[Message], trust: Trust, meter: Meter
) -> Prompt | None:
    """The first opening after which the whole loop fits, with some of its signed thinking."""
    for opening in openings:
        prompt = opening.extended(loop, trust, meter)
        if prompt is None or any(reasoning.is_signed(step.native) for step in prompt.steps):
            return prompt
    return None


class _Assembly:
    """One prompt in the making.

    `room` is what is left of the budget, `shared` what the shares are taken from, and `shown` the
    versions that recall must not repeat. `tokens["joints"]` keeps room for the fixed messages that
    may be needed between the parts, and `tokens["owed"]` for what has replaced recent turns' words.
    """

    def __init__(
        self,
        builder: Builder,
        sources: Sources,
        request: Request,
        turn: Sequence[Message],
        sent: AsSent | None = None,
    ) -> None:
        self.earlier = sent.before if sent else ()
        self.builder, self.sources, self.request, self.turn = builder, sources, request, turn
        self.view, self.count, self.meter = sources.user, builder.counter, builder.meter
        self.now = request.now or sources.clock
        stateless = not (request.uses.core or request.uses.search)
        self.catalogue = Catalogue({}) if stateless else builder.catalogues.of(self.view)
        self.pinned = self.catalogue.pinned if request.uses.core else State(0, [], [], [])
        self.statements = Statements(
            self.catalogue,
            request.budget,
            builder.captured_share,
            self.now,
            self.count,
            ranked=request.uses.search,
        )
        self.tokens = dict.fromkeys((*_PARTS, "joints"), 0)
        self.entries: list[Entry] = []
        self.shown = set(request.held)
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

    def run(self, headroom: float, head_start: HeadStart | None, *, dated: bool) -> Prompt:
        system, question = self.never_cut()
        loop = self._loop(question[0]) if question else ()
        if dated and question and self.request.uses.dates:
            self._date()
        self.tokens["headroom"] = int(min(self.shared, self.room * 2) * headroom)
        self.shared -= self.tokens["headroom"]
        if self.request.uses.core:
            self._state()
        recent = self._conversation()
        self._recall(recent, head_start)
        del self.tokens["headroom"], self.tokens["joints"]
        stable, _ = joined([system, self.early.steps(), recent], self.request.format)
        runs = [system, self.early.steps(), recent, self.late.steps(), [*question, *loop]]
        steps, joints = joined(runs, self.request.format)
        self.tokens["wrappers"] += self.meter.total(joints)
        return Prompt(
            request=self.request,
            counter=self.count.name,
            version=self.view.version,
            epoch=self.view.epoch,
            steps=steps,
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
        pinned = core.pinned(self.view, self.pinned, self.now, self.count)
        text = "\n\n".join(filter(None, (request.system, pinned.text)))
        self.entries += pinned.entries
        self.shown |= pinned.shown
        whole = self.count(text) if text else 0
        own = min(self.count(request.system), whole) if request.system else 0
        self.tokens |= {
            "system": own,
            "pinned": whole - own,
            "wrappers": REPLY_TOKENS + (self.meter.wrapper("system") if text else 0),
            "tools": self.count(request.tools) if request.tools else 0,
            "reserve": request.reserve,
        }
        return [Step("system", (text,))] if text else []

    def _question(self) -> list[Step]:
        if not self.turn:
            return []
        message = self.turn[0]
        [whole], _ = steps_of([message], self.request.format)
        step, meter = self._fitted(whole)
        self.tokens["question"] = meter(step)
        asked = entry_for("question", step, meter, "the newest user message")
        if meter.capped:
            asked = replace(asked, reason=f"{asked.reason}; {_UNDERPRICED}")
        self.entries.append(asked if message.version else replace(asked, id=None, sources=()))
        self.shown.add(message.version)
        return [step]

    def _fitted(self, question: Step) -> tuple[Step, Meter]:
        """Before it is refused, its images are counted at no more than `image_tokens` each."""
        for meter in (self.meter, replace(self.meter, capped=True)):
            for step in lighter_questions(replace(question)):  # A copy has not been counted yet.
                if meter(step) <= self.room:
                    return step, meter
        return step, meter

    def _loop(self, question: Step) -> Sequence[Step]:
        window = fit_loop(question, self.turn[1:], self.request.format, self.room, self.meter)
        self._pay("loop", window)
        if window.cut:
            share = self.late.fit(max(self.room * 3 // 4, self.shared // 6))
            self.late.add("dropped", dropped_calls(window.older, share, self.count))
        return window.steps

    def _date(self) -> None:
        text = dates.present(self.view, self.turn[0], self.request.now, self.sources.clock)
        if self.count(text) <= self.late.fit(int(self.shared * DATE_SHARE) - self.late.wrapping):
            self.late.add("date", Block(text))

    def _state(self) -> None:
        view, count, session = self.view, self.count, self.request.session
        # Its room is kept here. What stands in it depends on the recent turns.
        if standing := self.statements.standing(self.early.fit(self.room)).text:
            self.tokens["captured"] = count(standing) + self.early.wrapping
        share = int(self.shared * PROGRESS_SHARE)
        self.late.add(
            "progress", core.progress(view, self.catalogue.tasks, self.late.fit(share), count)
        )
        share = self.late.fit(int(self.shared * NOTES_SHARE))
        fresh = self.builder.catalogues.fresh_notes(view, session, self.sources.clock)
        self.late.add("notes", core.notes(fresh, share, count))

    def _conversation(self) -> Sequence[Step]:
        """The recent turns, after summaries of what came before them."""
        request, uses, summarizer = self.request, self.request.uses, self.builder.summarizer
        summary = min(int(self.shared * SUMMARY_SHARE), SUMMARY_TOKENS) if uses.core else 0
        window = self._window(self._limits(summary))
        if not uses.core:
            return window.steps
        self.tokens["captured"] = 0
        standing = self.statements.standing(self.early.fit(self.room), self._so_far(window.steps))
        self.early.add("captured", standing)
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

    def _window(self, limits: Limits) -> Window:
        """Old turns give way if what they state has changed, and the new value would not fit."""
        request, question = self.request, next(iter(self.turn), None)
        reader = SessionReader(self.builder.transcripts, self.view, request.session, request.format)
        while True:
            window = recent_turns(reader, request, question, self.earlier, limits, self.meter)
            joints = most_joints(window.steps, self.meter)
            shown = self._so_far(window.steps, window.entries)
            owed = self.statements.owed(shown, self.tokens["captured"] - self.early.wrapping)
            owed += self.late.joining if owed else 0
            if not (owed and limits.stretch) or window.tokens + joints + owed <= self.room:
                break
            limits = limits.less(owed)
        self._pay("recent", window)
        self.tokens["joints"] += joints
        self.tokens["owed"] = min(owed, max(self.room, 0))
        return window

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
        stretch = max(self.room - recalled // 2, most, 0)
        question = self.turn[0].text if self.turn and self.request.uses.search else ""
        brief = bool(recalled) and looks_far_back(question, self.now)
        if brief and self.request.budget < _LEAST_CACHED:
            most -= min(int(self.shared * OVERVIEW_SHARE), self.recall_cap) - recalled
        return Limits(most - int(self.shared * SWING_SHARE), max(most, 0), stretch, brief)

    def _spare(self, summary: int, cut: bool) -> int:
        """Room for the last sessions. It moves in large steps, to keep the prompt's start still."""
        if self.request.uses.search:
            spare = min(self.room - min(self.recall_cap, AMPLE), summary)
        else:
            spare = min(self.room - summary, summary) if cut else self.room
        step = max(summary // 2, 1)
        return self.early.fit(spare // step * step)

    def _recall(self, recent: Sequence[Step], head_start: HeadStart | None) -> None:
        """The relevant statements and the recalled turns."""
        del self.tokens["owed"]
        room, cap = self.late.fit(self.room), 0
        retriever, weighed = self.builder.retriever, Weighed()
        if self.request.uses.search and self.turn:
            said = (step.text for step in reversed(recent) if step.messages and step.text)
            query = Query(
                text=self.turn[0].text,
                now=dates.local(self.view, self.request.now, self.turn[0].at),
                previous=list(islice(said, _FOLLOW_UP_TURNS))[::-1],
                kinds=RECALLED_KINDS,
                exclude=frozenset(self.shown),
                head_start=head_start,
            )
            cap, user = min(room, self.recall_cap), self.view.having(self.request.recall_labels)
            self.recalled = Recalled(user, query, cap, capped=cap == self.recall_cap)
            if self.catalogue.captured:
                weighed = weigh(retriever, self.view, replace(query, budget=cap))
        blocks = self.statements.beside_recall(
            self._so_far(recent),
            weighed,
            self._recalled,
            cap=cap,
            room=room,
            all_sure=self.request.uses.core,
        )
        for part, block in zip(("relevant", "recall"), blocks, strict=True):
            self.late.add(part, block)

    def _recalled(self, budget: int, barred: Collection[str], dues: recall.Dues) -> Block:
        if self.recalled is None:
            return Block()
        user, query = self.recalled.view, self.recalled.query
        query = replace(query, exclude={*query.exclude, *(r.version for r in user.rows(barred))})
        self.recalled = replace(self.recalled, query=query, room=budget)
        streams, marks = (user, self.sources.world), self.catalogue.marks
        return recall.recall(
            self.builder.retriever, *streams, query, budget, self.count, marks, dues
        )

    def _so_far(self, recent: Sequence[Step], unpaid: Sequence[Entry] = ()) -> Shown:
        steps = (*self.early.steps(), *recent) if self.catalogue.statements else ()
        said = (*(step.text for step in steps), *(message.text for message in self.turn[:1]))
        held = filter(None, map(self.catalogue.statements.get, self.request.held))
        known = [entry("captured", statement, True, "it is held") for statement in held]
        return Shown("\n".join(said), [*self.entries, *unpaid, *known])

    def _pay(self, part: str, window: Window) -> None:
        self.tokens[part] = window.tokens
        self.entries += window.entries
        self.shown |= window.shown


class _Paragraphs:
    """Blocks that share one user message, in the order of their parts."""

    def __init__(self, assembly: _Assembly) -> None:
        self._assembly = assembly
        self._blocks: list[tuple[str, str]] = []
        self._tokens = 0

    @property
    def wrapping(self) -> int:
        """What the first block costs besides its text: the message, and the reply to it."""
        meter = self._assembly.meter
        return 0 if self._blocks else meter.wrapper("user") + meter(REPLY)

    @property
    def joining(self) -> int:
        """What the next block costs besides its text."""
        return self.wrapping or self._assembly.count("\n") + 1

    def fit(self, share: int) -> int:
        """The share, or less if that and its joining would overrun the budget."""
        return max(min(share, self._assembly.room - self.joining), 0)

    def add(self, part: str, block: Block) -> None:
        assembly = self._assembly
        if block.text:
            blocks = sorted([*self._blocks, (part, block.text)], key=lambda b: _PARTS.index(b[0]))
            tokens = assembly.count("\n".join(text for _, text in blocks))
            if tokens - self._tokens + self.wrapping > assembly.room:  # Counts need not add up.
                lost = (replace(e, included=False, reason="no room") for e in block.entries)
                assembly.entries += lost
                return
            assembly.tokens[part] += tokens - self._tokens
            if not self._blocks:
                assembly.tokens["wrappers"] += assembly.meter.wrapper("user")
                assembly.tokens["joints"] += assembly.meter(REPLY)
            self._blocks, self._tokens = blocks, tokens
        assembly.entries += block.entries
        assembly.shown |= block.shown

    def steps(self) -> list[Step]:
        text = "\n".join(text for _, text in self._blocks)
        return [Step("user", (text,))] if text else []
