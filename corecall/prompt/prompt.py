"""A prompt that fits its budget, before it is written in a provider's format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from corecall.memory.records import Message
from corecall.prompt import formats, turns
from corecall.prompt.context import Context, as_text
from corecall.prompt.fitting import Meter
from corecall.prompt.receipt import Entry, Receipt
from corecall.prompt.request import Request
from corecall.prompt.steps import Step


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

    def extended(self, messages: Sequence[Message], meter: Meter) -> "Prompt | None":
        """With more of the tool loop after it and nothing else changed, if that fits."""
        room = self.request.budget - sum(self.tokens.values())
        loop = turns.fit_loop(messages, self.request.format, room, meter)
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
            ),
        )
