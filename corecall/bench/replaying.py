"""Replays stored conversations, for those who have no labelled questions.

They are said again, in order of time, into a scratch store. `as_of` would not do: it follows the
order of writing, and an import may write last year's talk after yesterday's.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from itertools import groupby, takewhile
from statistics import fmean
from typing import Any, NamedTuple

from corecall import Memory, User
from corecall.bench import plot
from corecall.bench.advice import Recommendation, recommend
from corecall.bench.cache import Cache, CachedEmbedder, Journal, cache_folder, counter_identity
from corecall.bench.figures import Share, milliseconds, number, percent, share, table
from corecall.bench.histories import digest
from corecall.bench.sweep import BUDGETS, Progress, check_target, checked_budgets
from corecall.bench.systems import message_tokens, scratch_store
from corecall.bench.timeline import Moment, Pin, Pinner, timeline
from corecall.errors import BudgetError, InputError, NotFoundError
from corecall.handles.memory import engine_of
from corecall.handles.owner import stream_of
from corecall.memory.records import content, values
from corecall.memory.records.base import Message
from corecall.prompt.request import STRATEGIES, Strategy
from corecall.prompt.statement_lines import Lines

TURNS = 200

_TOP_HITS = 5
_CORE_STATEMENTS = 20
_BATCH = 256
_PROXY = (
    f"Top hits is the share of each turn's {_TOP_HITS} best search hits that its prompt quotes. "
    "It is a proxy: nothing says that those hits were the ones needed. "
    f"Core state is the share of the {_CORE_STATEMENTS} most important statements that it holds."
)


@dataclass(frozen=True)
class ReplayRow:
    """One budget. A figure is None if every turn overflowed, or there was nothing to find."""

    budget: int
    tokens: float | None
    total_tokens: int
    saving: float | None
    cacheable: float | None
    overflows: int
    top_hits_proxy: Share | None
    core_state: Share | None
    p50_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Replay:
    """What a store's own conversations would have cost and held, with a row for each budget."""

    users: int
    turns: int
    strategy: str
    counter: str
    recommendation: Recommendation | None
    rows: Sequence[ReplayRow] = field(repr=False)

    def table(self) -> str:
        """A Markdown table, and then the recommendation."""
        header = ["Budget", "Tokens", "In all", "Saving", "Cacheable", "Overflows"]
        rows = (
            [
                *map(number, (row.budget, row.tokens, row.total_tokens)),
                *(percent(row.saving), percent(row.cacheable), row.overflows),
                *(row.top_hits_proxy or "-", row.core_state or "-"),
                *(f"{row.p50_ms:.1f}", f"{row.p99_ms:.1f}"),
            ]
            for row in self.rows
        )
        title = (
            f"Users: {self.users:,}. Turns replayed: {self.turns:,}. Strategy: {self.strategy}. "
            f"Counted with {self.counter}."
        )
        header += ["Top hits (proxy)", "Core state", "p50 ms", "p99 ms"]
        advice = str(self.recommendation or "There is too little history to recommend a budget.")
        if self.recommendation and self.recommendation.short_history:
            advice += "\nUntil you have more history, go by the built-in set: `corecall bench`."
        return "\n\n".join([table(title, header, rows), _PROXY, advice])

    def json(self) -> str:
        """Every field, as JSON."""
        return json.dumps(asdict(self), indent=2)

    def svg(self, *, title: str | None = None) -> str:
        """A plot of the top hits that fit against tokens."""
        line = [(row.budget, row.top_hits_proxy or Share(0, 0, 1)) for row in self.rows]
        measure = "Top search hits in the prompt (a proxy for recall)"
        return plot.svg(title or f"{self.turns:,} replayed turns", measure, {self.strategy: line})


def replay(
    memory: Memory,
    *,
    user: str | None = None,
    budgets: Sequence[int] = BUDGETS,
    strategy: Strategy = "hybrid",
    limit: int = TURNS,
    target: float = 0.8,
    cache: Cache = True,
    resume: bool = True,
    progress: Progress | None = None,
) -> Replay:
    """Builds the prompt for each user's last `limit` turns, from what was said before each.

    It only reads `memory`, and uses its settings but never its LLM. Vectors are cached only if
    `cache` names a folder, since erasing a user would not reach them there.
    `progress` is told the messages done, and their total.
    """
    if not isinstance(memory, Memory):
        raise InputError(f"replay needs an open Memory, not {memory!r}.")
    budgets, limit = checked_budgets(budgets), values.whole(limit, "limit")
    values.choice(strategy, "strategy", STRATEGIES)
    check_target(target)
    if user is not None and not memory.user(user).version:
        raise NotFoundError(f"There is no user {user!r}.")
    users = [memory.user(id) for id in (memory.users() if user is None else [user])]
    users = [each.as_of(each.version) for each in users]  # Others may go on writing.
    total = sum(len(timeline(each)) for each in users)

    folder, options = cache_folder(cache), _settings(memory)
    embedder = CachedEmbedder(options.pop("embedder"), None if cache is True else folder)
    counter = options.pop("counter")
    settings = (budgets, strategy, limit, options, embedder.identity, counter_identity(counter))
    journal = Journal(folder, (user, settings), resume=resume)
    tell, done = progress or (lambda done, total: None), 0
    turns: list[list[list[Any]]] = []
    speakers = 0
    for each in users:
        moments = timeline(each)
        # Ids would not do: two users, or two stores, can have the same ones.
        key = digest("".join(digest(repr(moment)) for moment in moments))
        if key not in journal.done:
            with (
                embedder.holding(each.id),
                scratch_store() as path,
                Memory(path, embedder=embedder, counter=counter, **options) as scratch,
            ):
                player = _Player(scratch, budgets, strategy)
                for played in player.play(moments, limit):
                    tell(done + played, total)
            embedder.check()
            journal.add(key, player.turns)
        tell(done := done + len(moments), total)
        turns += journal.done[key]
        speakers += bool(journal.done[key])
    journal.discard()
    if not turns:
        raise InputError("There is no user's message to replay. Add or import some first.")
    rows = [_row(budget, [_Sent(*turn[n]) for turn in turns]) for n, budget in enumerate(budgets)]
    shares = {row.budget: (row.top_hits_proxy, row.core_state) for row in rows}
    advice = recommend(shares, target, fmean(_Sent(*turn[-1]).full for turn in turns))
    return Replay(speakers, len(turns), strategy, counter.name, advice, rows)


def _settings(memory: Memory) -> dict[str, Any]:
    engine = engine_of(memory)
    return {
        "embedder": engine.retriever.embedder,
        "counter": engine.count,
        "capture": engine.captures,
        "recall_tokens": engine.builder.recall_tokens,
        "captured_share": engine.builder.captured_share,
        "image_tokens": engine.builder.image_tokens,
    }


class _Sent(NamedTuple):
    """One turn at one budget. A figure is None if it overflowed, or there was nothing to find."""

    tokens: int | None
    cached: int
    full: int
    hits: float | None
    core: float | None
    seconds: float


class _Player:
    def __init__(self, memory: Memory, budgets: list[int], strategy: Strategy) -> None:
        self._memory, self._user = memory, memory.user("bench")
        self._budgets, self._strategy = budgets, strategy
        self._previous: dict[tuple[str, int], list[Any]] = {}
        self._pinner = Pinner(self._user)
        self._history_tokens: Counter[str | None] = Counter()
        self.turns: list[list[_Sent]] = []

    def play(self, moments: Sequence[Moment], limit: int) -> Iterator[int]:
        """Yields the number of records said so far."""
        asks = [
            (n, r) for n, r in enumerate(moments) if isinstance(r, Message) and r.role == "user"
        ]
        said = 0
        for place, question in asks[-limit:]:
            while said < place:
                batch = moments[said : min(said + _BATCH, place)]
                self._say(batch)
                said += len(batch)
                yield said
            self.turns.append(self._ask(question))

    def _say(self, moments: Sequence[Moment]) -> None:
        def occasion(moment: Moment) -> object:
            if isinstance(moment, Message):
                return moment.scope, moment.session, moment.at, moment.capture
            return moment.version

        for _, (first, *rest) in groupby(moments, occasion):
            if isinstance(first, Pin):
                self._pinner.apply(first)
                continue
            bodies = [m.body for m in (first, *rest) if isinstance(m, Message)]
            self._user.in_scope(first.scope).add(
                bodies, session=first.session, at=first.at, capture=first.capture != "none"
            )
            self._history_tokens[first.scope] += sum(map(self._tokens, bodies))
        self._memory.flush()

    def _tokens(self, message: dict[str, Any]) -> int:
        """With its images, since the prompts that it is set against are counted with theirs."""
        media = content.read(message).media
        meter = engine_of(self._memory).builder.meter
        return message_tokens(message, meter.count) + sum(map(meter.attachment, media))

    def _ask(self, question: Message) -> list[_Sent]:
        user, now = self._user.in_scope(question.scope), question.at
        hits = {hit.id for hit in user.search(question.text, limit=_TOP_HITS, now=now)}
        core = _most_important(user, now)
        full = sum(self._history_tokens[scope] for scope in {None, question.scope})
        sent = []
        for budget in self._budgets:
            user.search("?", by="vectors", limit=1)  # So that the question is embedded afresh.
            began = time.perf_counter()
            try:
                context = user.context(
                    question.body,
                    budget=budget,
                    session=question.session,
                    now=now,
                    strategy=self._strategy,
                )
            except BudgetError:
                missed = (_part(hits, set()), _part(core, set()))
                sent.append(_Sent(None, 0, 0, *missed, time.perf_counter() - began))
                continue
            seconds, receipt = time.perf_counter() - began, context.receipt
            shown = {entry.id for entry in receipt.included}
            found = (_part(hits, shown), _part(core, shown))
            cached = self._repeated(question.session, budget, context.messages)
            whole = full + sum(receipt.tokens.get(p, 0) for p in ("pinned", "question", "wrappers"))
            sent.append(_Sent(context.tokens, cached, whole, *found, seconds))
        return sent

    def _repeated(self, session: str, budget: int, messages: list[Any]) -> int:
        """The tokens of the messages that also opened the session's last prompt."""
        pairs = zip(self._previous.get((session, budget), []), messages, strict=False)
        self._previous[session, budget] = messages
        same = takewhile(lambda pair: pair[0] == pair[1], pairs)
        return sum(self._tokens(message) for message, _ in same)


def _most_important(user: User, now: datetime) -> set[str]:
    """Pinned statements, and then captured ones in the order in which prompts give them room."""
    stream = stream_of(user)
    catalogue = stream.engine.builder.catalogues.of(stream.view())
    state = catalogue.pinned
    pinned = (*state.corrections, *state.tasks, *state.preferences, *state.facts)
    captured = Lines.of(catalogue, now, stream.engine.count).sure
    ids = [statement.id for statement in pinned] + [line.id for line in captured]
    return set(ids[:_CORE_STATEMENTS])


def _part(wanted: set[str], shown: set[str | None]) -> float | None:
    return len(wanted & shown) / len(wanted) if wanted else None


def _row(budget: int, turns: Sequence[_Sent]) -> ReplayRow:
    sizes = [turn.tokens for turn in turns if turn.tokens is not None]
    hits = [turn.hits for turn in turns if turn.hits is not None]
    core = [turn.core for turn in turns if turn.core is not None]
    seconds = [turn.seconds for turn in turns]
    return ReplayRow(
        budget=budget,
        tokens=fmean(sizes) if sizes else None,
        total_tokens=sum(sizes),
        saving=1 - sum(sizes) / sum(turn.full for turn in turns) if sizes else None,
        cacheable=sum(turn.cached for turn in turns) / sum(sizes) if sizes else None,
        overflows=len(turns) - len(sizes),
        top_hits_proxy=share(hits) if hits else None,
        core_state=share(core) if core else None,
        p50_ms=milliseconds(seconds, 50),
        p99_ms=milliseconds(seconds, 99),
    )
