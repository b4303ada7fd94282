"""A prompt that fits its budget, before it is written in a provider's format."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from corecall.memory.records.base import Message
from corecall.prompt import formats, window
from corecall.prompt.fitting import Meter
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
        if step.text:
            paragraphs.append(
                f"{step.name or step.role}: {step.text}" if step.messages else step.text
            )
        for call, result in zip(step.calls, step.results, strict=True):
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

    def extended(self, messages: Sequence[Message], meter: Meter) -> "Prompt | None":
        """With more of the tool loop after it and nothing else changed, if that fits."""
        room = self.request.budget - sum(self.tokens.values())
        loop = window.fit_loop(messages, self.request.format, room, meter)
        if loop.cut or any(step.shortened for step in loop.steps):
            return None
        return replace(
            self,
            steps=[*self.steps, *loop.steps],
            tokens={**self.tokens, "loop": self.tokens["loop"] + meter.total(loop.steps)},
            entries=[*self.entries, *loop.entries],
        )

    def context(self) -> Context:
        request = self.request
        return Context(
            messages=formats.render(self.steps, request.format, stable=self.stable),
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


class HeldPrompts:
    """The prompts of turns in progress, for callers that send each step as a new request.

    Bounded, and safe between threads because each operation on a dict is atomic.
    """

    def __init__(self) -> None:
        self._prompts: dict[Hashable, tuple[Prompt, tuple[str, ...]]] = {}

    def get(self, key: Hashable) -> tuple[Prompt, tuple[str, ...]] | None:
        """The prompt, and the ids of the turn's messages that it was built from."""
        return self._prompts.get(key)

    def put(self, key: Hashable, prompt: Prompt, messages: tuple[str, ...]) -> None:
        most = min(_MOST_PROMPTS, _MOST_TOKENS // prompt.request.budget)
        keys = list(self._prompts)
        for old in keys[: max(len(keys) - most, 0)]:
            self._prompts.pop(old, None)
        self._prompts[key] = (prompt, messages)

    def clear(self) -> None:
        self._prompts.clear()
