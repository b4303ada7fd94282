"""Decides which captured statements a prompt shows. It has two places for them.

The standing ones are the same for every question, so that providers' caches hit, and are chosen
by importance. The relevant ones are chosen by the question, and share their room with recall.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from corecall.compression.tokens import Count
from corecall.memory.catalogue import Catalogue
from corecall.memory.records.base import Item, Message
from corecall.memory.records.events import KINDS
from corecall.memory.records.summaries import Summary
from corecall.memory.records.tasks import Task
from corecall.memory.view import View
from corecall.prompt import core
from corecall.prompt.blocks import Block, delimit, quote
from corecall.prompt.recall import Dues
from corecall.prompt.receipt import Entry, entry
from corecall.prompt.stated import TAG, StatedBlock
from corecall.prompt.statement_lines import Line, Lines, Tier
from corecall.retrieval.statements import Weighed
from corecall.text.finder import Finder

RECALLED_KINDS = frozenset(KINDS) - {Item.kind, Task.kind}
"""What is left to recall."""

# The share of the budget that the standing block may have reached by the end of each tier.
STANDING_SHARES = dict(zip(Tier, (0.4, 0.22, 0.22, 0.1, 0.06, 0.06), strict=True))
# Facts and tastes have no share of the first tokens, which do more good if the question picks.
FIRST_TOKENS = 700
STANDING_DOUBT = 0.25  # A statement with more doubt waits for a question that it bears on.
FEW_SHARE = 0.1  # If the sure statements' lines fit in this share, all of them may stand.
PLAIN_SHARE = 0.15  # Their room then, with headings. Every tier has it if nothing is ranked.

# What is added to a statement's score. A rule applies to a request however unlike it sounds.
HEAD_STARTS = dict(zip(Tier, (0.2, 0.22, 0.05, 0.12, 0.16, 0.15), strict=True))
DOUBT_WEIGHT = 0.25


class Claim(NamedTuple):
    """Before recall, statements with this `score` may fill a `share` of the room, up to `most`."""

    score: float
    share: float
    most: int


# What advice depends on often looks unrelated, as a pet does to "What must I do before a trip?"
FOR_ADVICE = (Claim(score=0.18, share=0.7, most=4000), Claim(score=0, share=0.6, most=550))
FOR_A_LOOKUP = (Claim(score=0.45, share=0.1, most=1000),)
BEARING_SCORE = 0.2  # A statement with this score is first in line for what recall leaves.

_BEARS = "it bears on the question"
_SPARE = 20  # Tokens, since other turns will be recalled next time.
_NEAR_MISSES = 20  # How many of the statements that are left out have their signals in a receipt.

Recall = Callable[[int, Collection[str], Dues], Block]
"""Fills a number of tokens with recalled turns, none of them a message with one of these ids."""


class Shown(NamedTuple):
    """Part of a prompt: its text, and the entries that account for it."""

    text: str
    entries: Sequence[Entry]


class _Wanted(NamedTuple):
    """Lines to take, best first, while the block has at most `most` tokens."""

    lines: list[Line]
    most: int


class _Seen(NamedTuple):
    """What part of a prompt has of the statements.

    It has some `listed` as themselves, and some `quoted` within a turn or a summary. It must not
    be shown without those that are `owed`. The `advised` follow a merely possible statement.
    """

    listed: set[str]
    quoted: set[str]
    owed: list[Line]
    advised: list[Line]

    def plus(self, other: "_Seen") -> "_Seen":
        later = (other.owed + self.owed, other.advised + self.advised)
        return _Seen(self.listed | other.listed, self.quoted | other.quoted, *later)


class Statements:
    """The statements of one prompt. `share` is the caller's `captured_share`, if they set one.

    `ranked` says that the question will choose among those that do not stand.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        budget: int,
        share: float | None,
        now: datetime,
        count: Count,
        *,
        ranked: bool = False,
    ) -> None:
        self._ranked = ranked
        self._lines, self._threads = Lines.of(catalogue, now, count), catalogue.threads
        self._budget, self._share, self._count = budget, share, count
        self._looked_through: list[tuple[Shown, _Seen]] = []

    def standing(self, room: int, recent: Shown | None = None) -> Block:
        """Items that the `recent` turns state wait until those turns leave the prompt.

        So a new statement does not change the prompt's start, and cost a cache hit.
        """
        quoted = frozenset(self._seen(recent).quoted if recent else ())
        wanted = list(self._may_stand())
        # Ample room is all the same, so the next prompt can have this block whatever its question.
        room = min(room, 2 * max((most for _, most in wanted), default=0))
        key = (self._budget, self._share, self._ranked, room, quoted)
        if (made := self._lines.blocks.get(key)) is None:
            block = StatedBlock(self._lines, quoted, self._count)
            for lines, most in wanted:
                block.fill(lines, "it holds now", min(most, room))
            self._lines.blocks.put(key, made := block.block("captured", room))
        return made

    def owed(self, recent: Shown, standing_room: int) -> int:
        """The tokens of the later statements that these turns call for, less those that stand."""
        if not (seen := self._seen(recent)).owed:
            return 0
        seen = seen.plus(self._seen(Shown("", self.standing(standing_room, recent).entries)))
        return self._begin(seen, self._budget).tokens

    def beside_recall(
        self,
        earlier: Shown,
        weighed: Weighed,
        recall: Recall,
        *,
        cap: int,
        room: int,
        all_sure: bool,
    ) -> tuple[Block, Block]:
        """The relevant statements and the recalled turns, which have `cap` tokens between them.

        With `all_sure`, the other sure statements get what is left of the whole `room`.
        """
        scored, before = self._scored(weighed), self._seen(earlier)
        wanted = [
            _Wanted([line for score, line in scored if score >= least], min(int(cap * share), most))
            for least, share, most in (FOR_A_LOOKUP if weighed.looks_up else FOR_ADVICE)
        ]
        left = max(cap - self._begin(before, room, wanted).tokens, 0)
        dues = partial(self._dues, self._begin(before, room))
        # Recall leaves room for the later statements that its turns call for. If that was too
        # little, the second try leaves more, the third leaves out such turns, and the last all.
        for barred in ((), (), self._threads.overtaken_messages, None):
            recalled = Block() if barred is None else recall(left, barred, dues)
            new = self._seen(Shown(recalled.text, recalled.entries))
            seen = before.plus(new)
            free = room - (self._count(f"{recalled.text}\n") if recalled.text else 0)
            block = self._begin(seen, free, wanted)
            if all(line.id in block.shown for line in new.owed):
                break
            needed = self._begin(seen, room).tokens
            left = max(min(left, room - needed) - _SPARE, left // 2)
        bearing = [line for score, line in scored if score >= BEARING_SCORE]
        if all_sure and self._share is None:
            block.fill((line for line in bearing if line.statement.sure), _BEARS, free)
            block.fill(self._lines.sure, "there was room for it", free)
        block.fill(bearing, _BEARS, free - (room - cap))
        relevant = block.block("relevant", free, weighed.signals)
        others = self._others(seen, relevant, [line for _, line in scored], weighed)
        return replace(relevant, entries=[*relevant.entries, *others]), recalled

    def _may_stand(self) -> Iterator[_Wanted]:
        sure, budget = self._lines.sure, self._budget
        if self._share is not None:
            yield _Wanted(sure, int(budget * self._share))
            return
        plain = int(budget * PLAIN_SHARE)
        for tier, lines in self._lines.tiers.items():
            shared = budget if tier < Tier.FACT else budget - FIRST_TOKENS
            most = int(shared * STANDING_SHARES[tier])
            if self._ranked:
                yield _Wanted([line for line in lines if line.doubt <= STANDING_DOUBT], most)
            else:
                yield _Wanted(lines, max(most, plain))
        if all(total <= budget * FEW_SHARE for total in accumulate(line.tokens for line in sure)):
            yield _Wanted(sure, plain)

    def _begin(self, seen: _Seen, room: int, wanted: Iterable[_Wanted] = ()) -> StatedBlock:
        """A block with the statements that are owed, and then those that are wanted."""
        block = StatedBlock(self._lines, seen.listed | seen.quoted, self._count)
        block.follow(seen.owed, room)
        for lines, most in wanted:
            block.follow(seen.advised, min(most, room))
            block.fill(lines, _BEARS, min(most, room))
        return block

    def _dues(self, begun: StatedBlock, message: str, text: str) -> dict[str, int]:
        """What each row would cost that this quotation of a message calls for."""
        if message not in self._threads.overtaken_messages:
            return {}
        self._note_quoted(message, text, seen := _Seen(set(), set(), [], []))
        threads = ((line, *self._lines.latest(line.statement)) for line in seen.owed)
        lines = [line for thread in threads for line in thread if line.id not in begun.shown]
        frames = {frame for line in lines for frame in (delimit(TAG, " "), line.heading)}
        return {line.id: line.tokens for line in lines} | {f: self._count(f"{f}\n") for f in frames}

    def _seen(self, shown: Shown) -> _Seen:
        for earlier, seen in self._looked_through:  # The recent turns come up several times.
            if earlier == shown:
                return seen
        seen, text = _Seen(set(), set(), [], []), Finder(shown.text)
        self._looked_through.append((shown, seen))
        for each in (each for each in shown.entries if each.included):
            if each.kind in (Message.kind, Summary.kind):
                for source in each.sources:
                    self._note_quoted(source, text, seen)
            elif each.id:
                seen.listed.add(each.id)
                if each.part == "pinned" and (pinned := self._threads.get(each.id)):
                    seen.owed.extend(self._lines.latest(pinned))
        return seen

    def _note_quoted(self, message: str, text: str | Finder, seen: _Seen) -> None:
        for item in self._threads.said_in(message):
            if quoted := item.text in text or quote(item.text) in text:
                seen.quoted.add(item.id)
            repeated = message != item.sources[0]  # Perhaps in other words.
            if (quoted or repeated) and (later := self._lines.later(item)):
                certain = item.sure or item.superseded_by
                (seen.owed if certain else seen.advised).extend(
                    (later[0], *self._lines.latest(item))
                )

    def _scored(self, weighed: Weighed) -> list[tuple[float, Line]]:
        """Best first."""
        scored = [
            (score + HEAD_STARTS[line.tier] - DOUBT_WEIGHT * line.doubt, line)
            for version, score in weighed.scores.items()
            if (line := self._lines.by_version.get(version))
        ]
        return sorted(scored, key=lambda pair: -pair[0])

    def _others(
        self, seen: _Seen, relevant: Block, ranked: Sequence[Line], weighed: Weighed
    ) -> Iterator[Entry]:
        """The entries of the statements that are in no block."""
        done = seen.listed | {each.id for each in relevant.entries}
        quoted = (self._lines[id].statement for id in sorted(seen.quoted - done))
        held = (s for s in quoted if not (isinstance(s, Item) and s.superseded_by))
        yield from (entry("captured", each, True, "its message is quoted") for each in held)
        done |= seen.quoted
        for line in [line for line in ranked if line.id not in done][:_NEAR_MISSES]:
            done.add(line.id)
            yield replace(line.left_out, signals=weighed.signals(line.statement.version))
        yield from (line.left_out for line in self._lines.sure if line.id not in done)


def core_text(view: View, catalogue: Catalogue, budget: int, now: datetime, count: Count) -> str:
    """For a host that makes its own prompt: all that is pinned, then what else matters most."""
    pinned = core.pinned(view, catalogue.pinned, now, count).text
    standing = Statements(catalogue, budget, 1, now, count).standing(max(budget - count(pinned), 0))
    return f"{pinned}\n\n{standing.text}".strip()
