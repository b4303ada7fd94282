"""A prompt that fits its budget, before it is written in a provider's format."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from corecall.memory.records.base import Message
from corecall.process.shared_cache import SharedCache
from corecall.prompt import formats
from corecall.prompt.alternation import PROMPT, REPLY
from corecall.prompt.cache_marks import CacheMarks, marks_on
from corecall.prompt.loop import Trust, whole_loop
from corecall.prompt.meter import Meter
from corecall.prompt.reasoning import Seal
from corecall.prompt.receipt import Entry, Receipt
from corecall.prompt.request import Request
from corecall.prompt.steps import Step

_MOST_PROMPTS = 256
_MOST_TOKENS = 2_000_000


@dataclass(frozen=True)
class Context:
    """`messages` are ready to send, and `text` is the same prompt for a model that takes a string.

    `system` is the system prompt with the pinned core state. It is also the first message, except
    in Anthropic's format. `tokens` includes the tools and the reserve.
    """

    messages: list[Any] = field(repr=False)
    system: str = field(repr=False)
    text: str = field(repr=False)
    tokens: int
    receipt: Receipt = field(repr=False)


def as_text(steps: Sequence[Step]) -> str:
    paragraphs = []
    for step in steps:
        if step is not REPLY and step is not PROMPT and (text := step.text):
            paragraphs.append(f"{step.name or step.role}: {text}" if step.messages else text)
        for call, result in zip(step.calls, step.results, strict=True) if step.calls else ():
            paragraphs.append(f"call {call.name}: {call.arguments}\nresult: {result.text}")
    return "\n\n".join(paragraphs)


@dataclass(frozen=True)
class Prompt:
    """The first `stable` steps are those that the next turn's prompt is likely to repeat."""

    request: Request
    counter: str
    version: int
    epoch: int
    steps: Sequence[Step]
    stable: int
    tokens: Mapping[str, int]
    entries: Sequence[Entry]
    explained: Entry | None = None

    def extended(self, messages: Sequence[Message], trust: Trust, meter: Meter) -> "Prompt | None":
        """With more of the tool loop after it and nothing else changed, if that fits."""
        loop = whole_loop(self.steps, messages, self.request, trust, meter)
        if sum(self.tokens.values()) + loop.tokens > self.request.budget:
            return None
        return replace(
            self,
            steps=[*self.steps, *loop.steps],
            tokens={**self.tokens, "loop": self.tokens["loop"] + loop.tokens},
            entries=[*self.entries, *loop.entries],
        )

    def seal(self) -> str:
        """What to store with a reply to this prompt that has signed thinking."""
        return str(Seal(self.request.tools, self.steps))

    def context(self, marks: CacheMarks | None = None) -> Context:
        """`marks` are the cache marks of the caller's request, if there is one."""
        request = self.request
        if marks is None:
            marks = CacheMarks(
                marks_on(json.loads(request.tools)) if "cache_control" in request.tools else ()
            )
        return Context(
            messages=formats.render(self.steps, request.format, stable=self.stable, marks=marks),
            system=formats.sendable("".join(s.text for s in self.steps if s.role == "system")),
            text=formats.sendable(as_text(self.steps)),
            tokens=sum(self.tokens.values()),
            receipt=Receipt(
                budget=request.budget,
                strategy=request.strategy,
                counter=self.counter,
                version=self.version,
                tokens={part: tokens for part, tokens in self.tokens.items() if tokens},
                included=tuple(entry for entry in self.entries if entry.included),
                left_out=tuple(entry for entry in self.entries if not entry.included),
                explained=self.explained,
            ),
        )


class HeldPrompts(SharedCache[tuple[Prompt, tuple[str, ...]]]):
    """The prompts of turns in progress, for callers that send each step as a new request.

    With each are the ids of the turn's messages that it was built from.
    """

    def __init__(self) -> None:
        least = _MOST_TOKENS // _MOST_PROMPTS
        super().__init__(_MOST_TOKENS, lambda held: max(sum(held[0].tokens.values()), least))
