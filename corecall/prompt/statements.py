"""Decides which captured statements a prompt shows. It has two places for them.

The standing ones are the same for every question, so that providers' caches hit, and are chosen
by importance. The relevant ones are chosen by the question, and share their room with recall.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from enum import IntEnum
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from corecall.compression.tokens import Count
from corecall.memory.catalogue import Catalogue
from corecall.memory.records.base import Item, Message
from corecall.memory.records.events import KINDS
from corecall.memory.records.tasks import Task
from corecall.memory.view import View
from corecall.prompt import core
from corecall.prompt.blocks import Block, quote
from corecall.prompt.receipt import Entry, entry
from corecall.prompt.stated import FOLLOWS, Stated, StatedBlock
from corecall.retrieval.statements import Weighed

RECALLED_KINDS = frozenset(KINDS) - {Item.kind, Task.kind}
"""What is left to recall."""


class Tier(IntEnum):
    SAFETY = 0
    RULE = 1
    FACT = 2
    TASTE = 3
    OCCASIONAL = 4


# The share of the budget that the standing block may have reached by the end of each tier.
STANDING_SHARES = dict(zip(Tier, (0.4, 0.2, 0.15, 0.1, 0.1), strict=True))
# What is added to a statement's score, since missing a rule costs more than missing a taste.
HEAD_STARTS = dict(zip(Tier, (0.1, 0.06, 0.03, 0.03, 0.06), strict=True))


class Claim(NamedTuple):
    """Statements with at least this `score` get up to this `share` of the room before recall."""

    score: float
    share: float


FOR_ADVICE = Claim(score=0.15, share=0.7)
FOR_A_LOOKUP = Claim(score=0.45, share=0.1)
POSSIBLE_SCORE = 0.2  # Below this, a possible statement is left out even if there is room.

_TIERS = {
    "safety": Tier.SAFETY,
    "rule": Tier.RULE,
    "fact": Tier.FACT,
    "taste": Tier.TASTE,
    "conditional rule": Tier.OCCASIONAL,
    # For items with no importance of their own:
    "correction": Tier.RULE,
    "preference": Tier.TASTE,
}
_SOON = timedelta(days=30)
_SPARE = 20  # Tokens, since other turns will be recalled next time.
_UNSURE = "it is only possible, and does not bear on the question enough"

Recall = Callable[[int, Collection[str]], Block]
"""Fills a number of tokens with recalled turns, none of them a message with one of these ids."""


class Shown(NamedTuple):
    """Part of a prompt: its text, and the entries that account for it."""

    text: str
    entries: Sequence[Entry]


class Statements:
    """The statements of one prompt. `share` is the caller's `captured_share`, if they set one."""

    def __init__(
        self, catalogue: Catalogue, budget: int, share: float | None, now: datetime, count: Count
    ) -> None:
        self._catalogue, self._threads = catalogue, catalogue.threads
        self._budget, self._share, self._now, self._count = budget, share, now, count

    def standing(self, room: int, recent: Shown | None = None) -> Block:
        """Items that the `recent` turns state wait until those turns leave the prompt.

        So a new statement does not change the prompt's start, and cost a cache hit.
        """
        block = self._block(self._quoted(recent) if recent else ())
        for tier, statements in groupby(self._by_importance, self._tier):
            share = STANDING_SHARES[tier] if self._share is None else self._share
            block.fill(statements, "it holds now", min(int(self._budget * share), room))
        return block.block("captured", room)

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
        claim = FOR_A_LOOKUP if weighed.looks_up else FOR_ADVICE
        scored = self._scored(weighed)
        wanted = [each for score, each in scored if score >= claim.score]
        most = int(cap * claim.share)
        left = max(cap - self._first(earlier, wanted, most, room).tokens, 0)
        # A recalled turn may call for later statements. The second try leaves room for those,
        # the third leaves out such turns, and the last recalls nothing.
        for barred in ((), (), self._threads.overtaken_messages, None):
            recalled = Block() if barred is None else recall(left, barred)
            shown = Shown(f"{earlier.text}\n{recalled.text}", [*earlier.entries, *recalled.entries])
            free = room - (self._count(f"{recalled.text}\n") if recalled.text else 0)
            block = self._first(shown, wanted, min(max(most, cap - left), free), free)
            if all(map(block.shows, self._owed(Shown(recalled.text, recalled.entries)))):
                break
            needed = self._first(shown, [], 0, room).tokens + _SPARE
            left = max(min(left - _SPARE, room - needed), left // 2)
        if all_sure and self._share is None:
            sure = [each for _, each in scored if each.sure]
            block.fill([*sure, *self._by_importance], "there was room for it", free)
        rest = (each for score, each in scored if score >= POSSIBLE_SCORE)
        block.fill(rest, "it bears on the question", free - (room - cap))
        relevant = block.block("relevant", free, weighed.signals)
        return replace(relevant, entries=self._accounted(relevant, shown, weighed)), recalled

    def _first(self, shown: Shown, wanted: Iterable[Stated], most: int, room: int) -> StatedBlock:
        """The later statements that `shown` calls for, and then as many `wanted` as fit."""
        block = self._block({*self._listed(shown), *self._quoted(shown)})
        block.fill(self._owed(shown), FOLLOWS, room)
        block.fill(wanted, "it bears on the question", most)
        return block

    def _block(self, elsewhere: Collection[str]) -> StatedBlock:
        return StatedBlock(self._threads, elsewhere, self._now, self._count)

    def _listed(self, shown: Shown) -> set[str]:
        """The ids of the statements that stand in this part as themselves."""
        return {each.id for each in shown.entries if each.included and each.id}

    def _quoted(self, shown: Shown) -> set[str]:
        """The ids of the items whose words are in this part, as part of a turn or a summary."""
        return {item.id for _, item in self._said(shown) if _has(shown.text, item)}

    def _owed(self, shown: Shown) -> Iterator[Item]:
        """The later items that this part must not be shown without."""
        for each in shown.entries:
            if each.part == "pinned" and (pinned := self._threads.get(each.id)):
                yield from self._threads.later(pinned)
        for source, item in self._said(shown):
            # A repeat may be in other words than the item's.
            if (later := self._threads.later(item)) and (
                source != item.sources[0] or _has(shown.text, item)
            ):
                yield from (later[0], later[-1])

    def _said(self, shown: Shown) -> Iterator[tuple[str, Item]]:
        for each in shown.entries:
            if each.included and each.kind in (Message.kind, "summary"):
                yield from ((id, i) for id in each.sources for i in self._threads.said_in(id))

    def _scored(self, weighed: Weighed) -> list[tuple[float, Stated]]:
        """Best first."""
        scored = [
            (sum(signals.values()) + HEAD_STARTS[self._tier(found)] * found.sure, found)
            for version, signals in weighed.signals.items()
            if (found := self._catalogue.statements.get(version))
        ]
        return sorted(scored, key=lambda pair: -pair[0])

    def _accounted(self, relevant: Block, shown: Shown, weighed: Weighed) -> list[Entry]:
        """An entry for each captured statement that has none yet."""
        listed = self._listed(shown) | {each.id for each in relevant.entries}
        quoted, entries = self._quoted(shown), list(relevant.entries)
        for each in self._catalogue.captured:
            if each.id in quoted and each.id not in listed:
                entries.append(entry("captured", each, True, "its message is quoted"))
            elif each.id not in listed and (each.sure or each.version in weighed.signals):
                reason = "statements that matter more took the room" if each.sure else _UNSURE
                left_out = entry("captured", each, False, reason)
                signals = weighed.signals.get(each.version)
                entries.append(replace(left_out, signals=signals) if signals else left_out)
        return entries

    @cached_property
    def _by_importance(self) -> list[Stated]:
        """The sure statements. In a tier, tasks by how near their dates are, then the newest."""
        sure = [each for each in reversed(self._catalogue.captured) if each.sure]
        return sorted(sure, key=lambda each: (self._tier(each), self._distance(each)))

    def _tier(self, statement: Stated) -> Tier:
        if isinstance(statement, Task):
            return Tier.FACT if self._distance(statement) <= _SOON else Tier.TASTE
        tier = _TIERS[statement.importance or statement.type]
        return min(tier, Tier.RULE) if statement.type == "correction" else tier

    def _distance(self, statement: Stated) -> timedelta:
        """How far a task's date is from today. Anything else comes after the tasks due soon."""
        midnight = self._now.replace(hour=0, minute=0, second=0, microsecond=0)
        left = statement.time_left(midnight) if isinstance(statement, Task) else None
        return _SOON if left is None else abs(left)


def core_text(view: View, catalogue: Catalogue, budget: int, now: datetime, count: Count) -> str:
    """For a host that makes its own prompt: all that is pinned, then what else matters most."""
    pinned = core.pinned(view, catalogue.state(view.version), now, count).text
    standing = Statements(catalogue, budget, 1, now, count).standing(max(budget - count(pinned), 0))
    return f"{pinned}\n\n{standing.text}".strip()


def _has(text: str, item: Item) -> bool:
    return item.text in text or quote(item.text) in text
