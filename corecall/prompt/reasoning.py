"""Which of a model's reasoning goes back to it.

Anthropic signs its thinking, and refuses it once anything before it has changed. So a reply with
such thinking is stored with a seal: a digest of the prompt that it answered. Any process can then
tell whether the provider would accept it.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b

from corecall.compression.tokens import MARK
from corecall.memory.records.base import Message
from corecall.memory.records.content import CALL_ITEMS, Json
from corecall.prompt.bodies import keep_parts, parts_of, without
from corecall.prompt.steps import Step

_TEXTS = ("reasoning_content", "reasoning", "reasoning_text")
_FOR_ONE_TURN = ("reasoning", "compaction_trigger")  # Items of the Responses API.
_NEED_NO_ID = (*_FOR_ONE_TURN, "message", *CALL_ITEMS - {"computer_call", "local_shell_call"})


class Seal:
    """A digest of a prompt so far. Cache marks, and the ids of calls, make no difference to it."""

    def __init__(self, tools: str, steps: Iterable[Step] = ()) -> None:
        self._digest = blake2b(json.dumps(tools).encode(), digest_size=8)
        for step in steps:
            self.add(step)

    def add(self, step: Step) -> None:
        calls = [(call.name, call.arguments) for call in step.calls]
        results = [(result.text, result.media) for result in step.results]
        said = (step.role, step.parts, calls, results, step.lost)
        self._digest.update(json.dumps(said).encode())

    def __str__(self) -> str:
        return self._digest.hexdigest()


def is_signed(bodies: Sequence[Json]) -> bool:
    """Whether they have Anthropic's thinking, in its own format or as a gateway passes it on."""
    return any(
        body.get("thinking_blocks")
        or any(map(_is_signed_block, parts_of(body)))
        or any(map(_is_signed_detail, parts_of(body, "reasoning_details")))
        for body in bodies
    )


def sealed(reply: Message, seal: Callable[[], str]) -> Message:
    return reply.changed({"seal": seal()}) if is_signed([reply.body]) else reply


def is_reasoning(block: Json) -> bool:
    return block.get("type") in ("reasoning", "thinking", "redacted_thinking")


def unsigned(step: Step) -> Step:
    """Without its signed thinking."""
    if not is_signed(step.native):
        return step
    return replace(step, native=tuple(map(_unsigned, step.native)), lost=(*step.lost, "thinking"))


def of_earlier_turn(step: Step) -> Step:
    """Without the reasoning that providers want only within its own turn."""
    if step.format != "responses":
        return unsigned(step)
    kinds = [str(item.get("type", "message")) for item in step.native]
    # An item with an id is refused unless its reasoning is there too, and some need their ids.
    if set(kinds).isdisjoint(_FOR_ONE_TURN) or not set(kinds).issubset(_NEED_NO_ID):
        return step
    items = (item for item in step.native if item.get("type") not in _FOR_ONE_TURN)
    native = tuple(
        without(item, "id") if "call_id" in item or "role" in item else item for item in items
    )
    return replace(step, native=native, lost=(*step.lost, "reasoning"))


def cut(step: Step) -> Step:
    """With a mark in place of its reasoning, since DeepSeek refuses a call that has none."""
    if step.format != "chat" or not step.native:
        return step
    [body] = step.native
    texts = [key for key in _TEXTS if body.get(key)]
    details = [
        d for d in parts_of(body, "reasoning_details") if d.get("type") == "reasoning.encrypted"
    ]
    short = keep_parts(body, lambda part: not is_reasoning(part)) | dict.fromkeys(texts, MARK)
    short = without(short, "reasoning_details") | (
        {"reasoning_details": details} if details else {}
    )
    return step if short == body else replace(step, native=(short,), lost=(*step.lost, "reasoning"))


def _unsigned(body: Json) -> Json:
    body = keep_parts(without(body, "thinking_blocks"), lambda part: not _is_signed_block(part))
    signed = any(map(_is_signed_detail, parts_of(body, "reasoning_details")))
    return without(body, "reasoning_details") if signed else body


def _is_signed_block(part: Json) -> bool:
    return part.get("type") == "redacted_thinking" or isinstance(part.get("thinking"), str)


def _is_signed_detail(detail: Json) -> bool:
    return str(detail.get("format")).startswith("anthropic")
