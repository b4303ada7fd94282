"""The tool loop of the current turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from corecall.memory.records.base import Message
from corecall.memory.records.content import Format
from corecall.prompt import reasoning
from corecall.prompt.adapting import adapt, is_empty
from corecall.prompt.alternation import REPLY, between
from corecall.prompt.fitting import squeeze, steady_start, tails
from corecall.prompt.meter import Meter
from corecall.prompt.reasoning import Seal
from corecall.prompt.request import Request
from corecall.prompt.sent import AsSent
from corecall.prompt.steps import Step, Stray, sendable_steps, step_of
from corecall.prompt.window import Window, window_of

_LINE_TOKENS = 25


def steps_of(messages: Sequence[Message], format: Format) -> tuple[list[Step], list[Stray]]:
    return sendable_steps(messages, lambda each: adapt(step_of(each), format, current=True))


@dataclass(frozen=True)
class Trust:
    """When signed thinking that has no seal is sent: `always`, or after one of these `seals`."""

    always: bool
    seals: frozenset[str] = frozenset()

    @classmethod
    def of(cls, sent: AsSent | None, request: Request) -> "Trust":
        """A reply that first came in a caller's history answered that history, without memory."""
        return cls(always=False, seals=frozenset(sent.seals(request))) if sent else cls(always=True)

    def accepts(self, step: Step, seal: str) -> bool:
        own = step.messages[0].seal
        return own == seal if own else self.always or seal in self.seals


def whole_loop(
    before: Sequence[Step],
    messages: Sequence[Message],
    request: Request,
    trust: Trust,
    meter: Meter,
) -> Window:
    """All of the messages, to follow `before`. Signed thinking stays where it is still valid."""
    steps, strays = steps_of(messages, request.format)
    if any(reasoning.is_signed(step.native) for step in steps):
        steps = list(_checked(before, steps, request, trust))
    return window_of("loop", _after(before[-1], steps, request.format), [], strays, meter)


def fit_loop(
    question: Step, messages: Sequence[Message], format: Format, room: int, meter: Meter
) -> Window:
    """All of the loop if it fits. If not, its newest steps, leaving a third to the rest.

    It has no signed thinking, since what comes before it is about to be built anew.
    """
    steps, strays = steps_of(messages, format)
    steps = [step for step in map(reasoning.unsigned, steps) if not is_empty(step)]
    whole = _after(question, steps, format)
    if meter.total(whole) <= room:
        return window_of("loop", whole, [], strays, meter)
    costs = [
        meter.total(_after(before, [step], format)) for before, step in pairwise([question, *steps])
    ]
    sizes = tails(costs, room * 2 // 3 - meter(REPLY))
    if starts := [start for start, size in sizes.items() if size >= room // 3] or list(sizes)[-1:]:
        kept = steps[steady_start(steps, starts) :]
    else:
        kept = _newest(steps, room - meter(REPLY) * (steps[-1].role == "user"), meter)
    older = steps[: len(steps) - len(kept)]
    return window_of("loop", _after(question, kept, format), older, strays, meter)


def _newest(steps: Sequence[Step], room: int, meter: Meter) -> list[Step]:
    """The last step alone. If it must be cut anyway, it leaves room for a list of the others."""
    *older, last = steps
    spare = min(room // 6, _LINE_TOKENS * (len(older) + 2)) if older and meter(last) > room else 0
    squeezed = squeeze(last, room - spare, meter) or squeeze(last, room, meter)
    return [squeezed] if squeezed else []


def _checked(
    before: Sequence[Step], steps: Sequence[Step], request: Request, trust: Trust
) -> Iterator[Step]:
    seal, last = Seal(request.tools, before), before[-1]
    for step in steps:
        if reasoning.is_signed(step.native) and not trust.accepts(step, str(seal)):
            step = reasoning.unsigned(step)
        if not is_empty(step):
            for each in _after(last, [step], request.format):
                seal.add(each)
            last = step
            yield step


def _after(before: Step, steps: Sequence[Step], format: Format) -> list[Step]:
    """The steps, with the fixed messages that they need to follow `before` and each other."""
    pairs = pairwise([before, *steps])
    return [each for a, b in pairs for each in (between(a, b, format), b) if each]
