"""The recent turns, which go into a prompt as they are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from corecall.memory.records.base import Message, session_id
from corecall.memory.view import View
from corecall.prompt import dates
from corecall.prompt.alternation import PROMPT, REPLY, between
from corecall.prompt.fitting import squeeze, steady_start, tails, trim
from corecall.prompt.meter import Meter
from corecall.prompt.receipt import Entry, entry
from corecall.prompt.request import Request
from corecall.prompt.sent import overlaid
from corecall.prompt.steps import Step, Stray
from corecall.prompt.transcripts import SessionReader

LEAST_MESSAGES = 10


@dataclass(frozen=True)
class Window:
    """Steps that go in verbatim, with the fixed messages between them, and the `older` left out.

    `shown` has the versions that recall should pass over.
    """

    steps: Sequence[Step]
    older: Sequence[Step]
    tokens: int
    entries: Sequence[Entry]
    shown: set[int]

    @property
    def cut(self) -> bool:
        return bool(self.older)


@dataclass(frozen=True)
class Limits:
    """A window swings between `least` and `most` tokens, so that old turns leave in large steps.

    It stretches to `stretch` for the last ten messages, or if it is `brief` only for the last two.
    """

    least: int
    most: int
    stretch: int
    brief: bool = False

    def less(self, tokens: int) -> "Limits":
        least, most, stretch = (max(n - tokens, 0) for n in (self.least, self.most, self.stretch))
        return Limits(least, most, stretch, self.brief)


def current_turn(view: View, session: str) -> list[Message]:
    """The session's newest user message and all after it. Empty if the user has not spoken."""
    return last_turn(view.walk(Message, parent=session_id(session), newest_first=True, page=16))


def last_turn(newest_first: Iterable[Message]) -> list[Message]:
    messages = []
    for message in newest_first:
        messages.append(message)
        if message.role == "user":
            return messages[::-1]
    return []


def recent_turns(
    reader: SessionReader,
    request: Request,
    question: Message | None,
    sent: Sequence[Message],
    limits: Limits,
    meter: Meter,
) -> Window:
    """The turns before the question, as they were `sent`. Long tool results in them are shortened.

    The limits also cover the fixed messages that the window may need at its two ends.
    """
    longest, limits = max(limits.most // 4, 32), limits.less(meter(PROMPT) + meter(REPLY))
    # Anthropic's user message may open with the results of the calls before it.
    answers = [question] if question and question.content.results else []
    size = 2 * LEAST_MESSAGES + limits.most // 30
    while True:
        messages, ended = reader.latest(size, question if question and question.version else None)
        steps, strays = reader.steps([*overlaid(messages, sent), *answers])
        steps = [trim(step, longest, meter) for step in steps[: len(steps) - len(answers)]]
        leads = [[], *(_lead(before, step, request) for before, step in pairwise(steps))]
        costs = [
            meter(step) + (meter.total(lead) if lead else 0)
            for step, lead in zip(steps, leads, strict=False)
        ]
        sizes = tails(costs, limits.stretch)
        if ended or (steps and 0 not in sizes):
            break
        size *= 2
    reader.keep()
    fits = not steps or sizes.get(0, limits.most + 1) <= limits.most
    start = 0 if fits else _start(steps, sizes, limits)
    if start is None:
        kept = list(filter(None, [squeeze(steps[-1], limits.most, meter)]))
        start = len(steps) - len(kept)
    else:
        kept = steps[start : start + 1]
        for step, lead in zip(steps[start + 1 :], leads[start + 1 :], strict=True):
            kept += [*lead, step]
    if start and kept:
        first = _place(kept[0].messages[0])
        strays = [s for s in strays if s.message in answers or _place(s.message) >= first]
    return window_of("recent", kept, steps[:start][-1:], strays, meter)


def window_of(
    part: str, kept: Sequence[Step], older: Sequence[Step], strays: Sequence[Stray], meter: Meter
) -> Window:
    reason = "no room for this message or those before it; search still finds them"
    entries = [entry(part, m, False, reason) for step in older for m in step.messages]
    entries += [entry_for(part, step, meter) for step in kept if step.messages]
    entries += [entry(part, message, False, why) for message, why in strays]
    shown = {m.version for step in kept if not step.shortened for m in step.messages}
    shown |= {stray.message.version for stray in strays}
    return Window(kept, older, meter.total(kept), entries, shown)


def entry_for(part: str, step: Step, meter: Meter, reason: str = "verbatim") -> Entry:
    """It names whatever the step came with and goes without."""
    if step.entry is None or step.entry.part != part:
        reason = "shortened to fit" if step.shortened else reason
        reason += f", without: {', '.join(dict.fromkeys(step.lost))}" if step.lost else ""
        sources = tuple(message.id for message in step.messages)
        step.entry = Entry(part, Message.kind, sources[0], True, reason, meter(step), sources)
    return step.entry


def _lead(before: Step, step: Step, request: Request) -> list[Step]:
    """What stands between two steps: the note of a long pause, and any fixed messages."""
    zone = request.now.tzinfo if request.now else None
    note = dates.pause(before.messages[-1].at, step.messages[0].at, zone)
    if note and request.uses.dates and not step.answers:
        pause = Step("user", (note,))
        around = (between(before, pause, step.format), pause, between(pause, step, step.format))
        return [each for each in around if each]
    return [fixed] if (fixed := between(before, step, step.format)) else []


def _place(message: Message) -> tuple[datetime, int]:
    return message.at, message.version


def _start(steps: Sequence[Step], sizes: dict[int, int], limits: Limits) -> int | None:
    """At a user's turn if it can be, and before the last ten messages if they fit."""
    wanted = _holding(steps, LEAST_MESSAGES)
    if limits.brief and sizes.get(wanted, limits.most + 1) > limits.most:
        wanted = _holding(steps, 2)
    latest = wanted if wanted in sizes else len(steps)
    fitting = [start for start, size in sizes.items() if size <= limits.most and start <= latest]
    if not fitting:
        return wanted if wanted in sizes else None
    full = [start for start in fitting if sizes[start] >= limits.least] or fitting[-1:]
    turns = [start for start in full if steps[start].role == "user"]
    return steady_start(steps, turns or full)


def _holding(steps: Sequence[Step], messages: int) -> int:
    """The latest start that has so many messages after it, or else the first."""
    start = len(steps)
    while start and messages > 0:
        start -= 1
        messages -= len(steps[start].messages)
    return start
