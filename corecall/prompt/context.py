"""A finished prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from corecall.prompt.receipt import Receipt
from corecall.prompt.steps import Step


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
