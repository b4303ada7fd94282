"""Groups messages into steps, the units that a prompt keeps or leaves out whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from corecall.memory.records.base import Message
from corecall.memory.records.content import Json, ToolCall, ToolResult


@dataclass(frozen=True)
class Step:
    """One speaker's message, with a result for each of its calls, in the same order.

    `native` is the assistant's output as its provider wrote it, with the `private` blocks such
    as reasoning. It is there only while it can be sent back unchanged.
    """

    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Json, ...] = ()
    name: str | None = None
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    native: tuple[Json, ...] = ()
    private: tuple[Json, ...] = ()
    messages: tuple[Message, ...] = ()
    shortened: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))


class Stray(NamedTuple):
    message: Message
    reason: str


@dataclass
class _Group:
    said: list[Message]
    calls: list[ToolCall] = field(default_factory=list)
    answers: dict[int, tuple[ToolResult, Message]] = field(default_factory=dict)


def group(messages: Sequence[Message]) -> tuple[list[Step], list[Stray]]:
    """The valid steps, and everything that no provider would accept.

    A result pairs with the nearest earlier call of its id, since ids repeat in real runs.
    """
    groups: list[_Group] = []
    waiting: dict[str, tuple[_Group, int]] = {}
    strays = []
    for message in messages:
        for result in message.content.results:
            if asked := waiting.pop(result.call_id, None):
                asked[0].answers[asked[1]] = (result, message)
            else:
                strays.append(Stray(message, "a tool result without its call"))
        if message.role == "system":
            strays.append(Stray(message, "stored text never gets the system role"))
        elif message.role != "tool":
            if groups and _continues(groups[-1], message):
                groups[-1].said.append(message)
            else:
                groups.append(_Group([message]))
            for call in message.content.calls:
                waiting[call.id] = (groups[-1], len(groups[-1].calls))
                groups[-1].calls.append(call)
    steps = []
    for each in groups:
        step = _step(each)
        if len(step.calls) < len(each.calls):
            strays.append(Stray(each.said[-1], "a tool call without its result"))
        if step.role == "user" or step.parts or step.calls:
            steps.append(step)
        elif not each.calls:
            strays.append(Stray(each.said[-1], "it has no text and no call"))
    return steps, strays


def _continues(last: _Group, message: Message) -> bool:
    """The Responses API writes one reply as several items: reasoning, a message, then calls."""
    previous = last.said[-1]
    if message.role != "assistant" or previous.role != "assistant" or last.answers:
        return False
    return "role" not in message.body or ("role" not in previous.body and not last.calls)


def _step(each: _Group) -> Step:
    contents = [message.content for message in each.said]
    answered = sorted(each.answers)
    results = [each.answers[n] for n in answered]
    intact = contents[0].role == "assistant" and len(answered) == len(each.calls)
    messages = {m.id: m for m in (*each.said, *(message for _, message in results))}
    return Step(
        role="user" if contents[0].role == "user" else "assistant",
        parts=tuple(part for said in contents for part in said.parts or [said.text] if part),
        name=contents[0].name,
        calls=tuple(each.calls[n] for n in answered),
        results=tuple(result for result, _ in results),
        native=tuple(message.body for message in each.said) if intact else (),
        private=tuple(block for said in contents for block in said.private) if intact else (),
        messages=tuple(messages.values()),
    )
