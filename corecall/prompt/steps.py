"""Groups messages into steps, the units that a prompt keeps or leaves out whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from corecall.memory.records.base import Message
from corecall.memory.records.content import Format, Json, ToolCall, ToolResult
from corecall.prompt import bodies
from corecall.prompt.blocks import escape
from corecall.prompt.receipt import Entry


@dataclass(slots=True)
class Step:
    """One speaker's message, with a result for each of its calls, in the same order.

    `native` is that message as it came, and is what goes out. Without it, the message is written
    from `parts` and `calls`, and `lost` names what they do not hold. The library's own steps have
    no `messages`. Steps are shared between prompts: change one with `replace`.
    """

    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Json, ...] = ()
    name: str | None = None
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    native: tuple[Json, ...] = ()
    format: Format = "chat"
    messages: tuple[Message, ...] = ()
    lost: tuple[str, ...] = ()
    shortened: bool = False
    answers: bool = False
    """It came in one message with tool results, as Anthropic allows."""
    tokens: int | None = field(default=None, init=False, compare=False)
    """Its cost, once a `Meter` has counted it."""
    entry: Entry | None = field(default=None, init=False, compare=False)
    """Its line in a receipt, once one has been written."""
    text: str = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        self.text = "\n".join([part for part in self.parts if isinstance(part, str)])

    @property
    def said(self) -> list[Message]:
        """The speaker's own messages, without those that bring the results."""
        speaker = self.messages[0].role if self.messages else None
        return [message for message in self.messages if message.role == speaker]


class Stray(NamedTuple):
    message: Message
    reason: str


@dataclass(slots=True)
class StepGroup:
    """The messages of one step. `answers` has the result for each call, by the call's place.

    A group with an `update` is a further result of a call that was still running.
    """

    said: list[Message]
    calls: list[ToolCall]
    answers: dict[int, tuple[ToolResult, Message]]
    update: ToolResult | None = None

    @property
    def messages(self) -> list[Message]:
        if not self.answers:
            return self.said
        answering = (message for _, (_, message) in sorted(self.answers.items()))
        return list({message.id: message for message in (*self.said, *answering)}.values())


def group(messages: Sequence[Message]) -> tuple[list[StepGroup], list[Stray]]:
    """The groups, and everything that no provider would accept."""
    grouping = _Grouping()
    for message in messages:
        grouping.add(message)
    unanswered = (each for each in grouping.groups if len(each.answers) < len(each.calls))
    strays = [Stray(each.said[-1], "a tool call without its result") for each in unanswered]
    return grouping.groups, grouping.strays + strays


def sendable_steps(
    messages: Sequence[Message], ready: Callable[[StepGroup], Step | None]
) -> tuple[list[Step], list[Stray]]:
    """The step that `ready` makes of each group, and all that gave none."""
    groups, strays = group(messages)
    steps = []
    for each in groups:
        if step := ready(each):
            steps.append(step)
        elif not each.calls:
            strays.append(Stray(each.said[-1], "it has no text and no call"))
    return steps, strays


class _Grouping:
    """A result pairs with the nearest earlier reply that has a call of its id, since ids repeat.

    Calls of one reply that share an id, as Gemini's may, take their results in order.
    """

    def __init__(self) -> None:
        self.groups: list[StepGroup] = []
        self.strays: list[Stray] = []
        self._waiting: dict[str, tuple[StepGroup, list[int]]] = {}
        self._running: set[str] = set()

    def add(self, message: Message) -> None:
        content = message.content
        for result in content.results:
            self._answer(result, message)
        if content.role == "system":
            self.strays.append(Stray(message, "stored text never gets the system role"))
        elif content.role == "assistant" and self.groups and _continues(self.groups[-1], message):
            self.groups[-1].said.append(message)
        elif content.role != "tool":
            self.groups.append(StepGroup([message], [], {}))
        for call in content.calls:
            self._ask(call, self.groups[-1])

    def _ask(self, call: ToolCall, reply: StepGroup) -> None:
        earlier, places = self._waiting.get(call.id, (None, []))
        self._waiting[call.id] = (reply, [*(places if earlier is reply else ()), len(reply.calls)])
        reply.calls.append(call)

    def _answer(self, result: ToolResult, message: Message) -> None:
        reply, places = self._waiting.get(result.call_id, (None, []))
        if reply and places:
            reply.answers[places.pop(0)] = (result, message)
        elif result.call_id in self._running:
            self.groups.append(StepGroup([message], [], {}, update=result))
        else:
            self.strays.append(Stray(message, "a tool result without its call"))
        if result.native and result.native.get("status") == "running":
            self._running.add(result.call_id)


def _continues(last: StepGroup, message: Message) -> bool:
    """The Responses API writes one reply as several items: reasoning, messages, then calls."""
    previous = last.said[-1]
    if previous.content.role != "assistant" or last.answers:
        return False
    if "role" not in message.body:
        return True
    is_item = "role" not in previous.body or bodies.formats_of(previous) == {"responses"}
    return is_item and not last.calls


def step_of(each: StepGroup) -> Step:
    """Without the calls that have no result."""
    if each.update:
        return _update(each.update, each.said[0])
    contents = [message.content for message in each.said]
    native = tuple(message.body for message in each.said)
    answered = sorted(each.answers)
    if len(answered) < len(each.calls):
        kept = iter([place in each.answers for place in range(len(each.calls))])
        native = bodies.edit_calls(native, lambda call: call if next(kept) else None)
    if answers := bool(contents[0].results):  # They go with the step that made the calls.
        native = (bodies.keep_parts(native[0], lambda part: part["type"] != "tool_result"),)
    return Step(
        role="user" if contents[0].role == "user" else "assistant",
        parts=tuple(part for said in contents for part in said.parts or [said.text] if part),
        name=contents[0].name,
        calls=tuple(each.calls[place] for place in answered),
        results=tuple(each.answers[place][0] for place in answered),
        native=native,
        messages=tuple(each.messages),
        answers=answers,
    )


def _update(result: ToolResult, message: Message) -> Step:
    text = escape(f"(More from tool call {result.call_id}.)\n{result.text}")
    native = ({"role": "user", "content": [result.native]},)
    return Step("user", (text, *result.media), native=native, messages=(message,), answers=True)
