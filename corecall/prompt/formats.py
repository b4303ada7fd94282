"""Writes steps as OpenAI Chat Completions, OpenAI Responses or Anthropic messages."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from corecall.memory.records.content import (
    APPROVAL,
    BUILT_IN_CALLS,
    Json,
    ToolResult,
    quotes_memory,
)
from corecall.prompt import media
from corecall.prompt.steps import Step

Format = Literal["chat", "responses", "anthropic"]

OPENER = Step("user", ("(The conversation goes on.)",))
"""Anthropic wants the user to speak first."""

_EMPTY = "(empty)"
_STALE = "(What memory held then. Look again if you need it.)"
_NAME = re.compile(r"[^\s<|\\/>]{1,64}")
_NOT_IN_ID = re.compile(r"[^A-Za-z0-9_-]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def adapt(step: Step, format: Format, *, current: bool) -> Step:
    """Only what this format can carry, so that it is counted as it will be sent.

    Reasoning goes back to its own provider alone, and only within the current turn.
    """
    if format == "chat" and _is_plain(step):
        return step
    parts = [_carried(part, format, shown=step.role == "user") for part in step.parts]
    if all(isinstance(part, str) for part in parts):
        parts = ["\n".join(map(str, parts))] if parts else []
    if format == "anthropic":
        parts = [part for part in parts if not isinstance(part, str) or part.strip()]
        parts = parts or ([] if step.calls else [_EMPTY])
        inputs = (json.dumps(_input(call.arguments), ensure_ascii=False) for call in step.calls)
        calls = tuple(replace(c, arguments=i) for c, i in zip(step.calls, inputs, strict=True))
        step = replace(step, calls=calls)
    native = current and bool(step.private) and _home(step.native) == format
    return replace(
        step,
        parts=tuple(parts),
        name=step.name if format == "chat" and _NAME.fullmatch(step.name or "") else None,
        results=tuple(_adapt_result(result, format, current=current) for result in step.results),
        native=step.native if native else (),
        private=step.private if native else (),
    )


def render(steps: Sequence[Step], format: Format, *, stable: int) -> list[Json]:
    """The first `stable` steps are those that the next prompt is likely to repeat."""
    if format == "chat":
        messages = [message for step in steps for message in _chat(step)]
    elif format == "responses":
        messages = [item for step in _unique_ids(steps) for item in _responses(step)]
    else:
        messages = _anthropic(list(_unique_ids(steps)), stable)
    return [sendable(message) for message in messages]


def sendable(value: Any) -> Any:
    """A copy without lone surrogates, which an HTTP client would refuse to encode."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {sendable(key): sendable(inner) for key, inner in value.items()}
    return [sendable(inner) for inner in value] if isinstance(value, list) else value


def _is_plain(step: Step) -> bool:
    """One text and nothing else, as most steps are."""
    one_text = len(step.parts) == 1 and isinstance(step.parts[0], str)
    named_well = step.name is None or _NAME.fullmatch(step.name) is not None
    return one_text and named_well and not (step.results or step.private)


def _home(native: Sequence[Json]) -> Format:
    return "anthropic" if all("role" in body for body in native) else "responses"


def _carried(part: str | Json, format: Format, *, shown: bool) -> str | Json:
    if isinstance(part, str):
        return part
    return media.convert(part, format) if shown else media.placeholder(part)


def _adapt_result(result: ToolResult, format: Format, *, current: bool) -> ToolResult:
    if not current and quotes_memory(result.text):  # It may since have been changed or forgotten.
        result = replace(result, text=_STALE)
    if not result.media:
        return result
    parts = [_carried(part, format, shown=format != "chat") for part in result.media]
    text = "\n".join(part for part in (result.text, *parts) if part and isinstance(part, str))
    return replace(result, text=text, media=tuple(p for p in parts if isinstance(p, dict)))


def _unique_ids(steps: Sequence[Step]) -> Iterator[Step]:
    """These providers refuse an id that is used twice, or has other characters in it."""
    used: set[str] = set()
    for step in steps:
        ids = []
        for call in step.calls:
            id = _NOT_IN_ID.sub("_", call.id)[:64]
            attempt = len(used)
            while not id or id in used:
                id, attempt = f"c{attempt}", attempt + 1
            used.add(id)
            ids.append(id)
        if ids == [call.id for call in step.calls]:
            yield step
        else:
            calls = tuple(replace(c, id=id) for c, id in zip(step.calls, ids, strict=True))
            results = tuple(replace(r, call_id=id) for r, id in zip(step.results, ids, strict=True))
            yield replace(step, calls=calls, results=results, native=())


def _content(parts: Sequence[str | Json], text_type: str) -> str | list[Json]:
    if all(isinstance(part, str) for part in parts):
        return "\n".join(map(str, parts))
    return _blocks(parts, text_type)


def _blocks(parts: Sequence[str | Json], text_type: str) -> list[Json]:
    return [{"type": text_type, "text": p} if isinstance(p, str) else p for p in parts if p]


def _chat(step: Step) -> Iterator[Json]:
    message: Json = {"role": step.role, "content": _content(step.parts, "text")}
    if step.name:
        message["name"] = step.name
    if step.calls:
        message["content"] = message["content"] or None
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in step.calls
        ]
    yield message
    for result in step.results:
        yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}


def _responses(step: Step) -> Iterator[Json]:
    kinds = {str(item.get("call_id", item.get("id"))): item.get("type") for item in step.native}
    if step.native:
        items = list(step.native)
        while items[-1].get("type") == "reasoning":
            items.pop()  # Reasoning needs the item that followed it.
        yield from items
    else:
        # Without their ids, since an item with one is refused unless its reasoning is there too.
        if step.parts or not step.calls:
            item = {"role": step.role, "content": _content(step.parts, "input_text")}
            phases = [m.body["phase"] for m in step.messages if m.body.get("phase")]
            yield item | {"phase": phases[-1]} if phases else item
        for c in step.calls:
            yield {
                "type": "function_call",
                "call_id": c.id,
                "name": c.name,
                "arguments": c.arguments,
            }
    for result in step.results:
        if kinds.get(result.call_id) in (*BUILT_IN_CALLS, APPROVAL):  # Each has its own shape.
            answers = {r.call_id: m.body for m in step.messages for r in m.content.results}
            yield answers[result.call_id]
            continue
        yield {
            "type": f"{kinds.get(result.call_id, 'function_call')}_output",
            "call_id": result.call_id,
            "output": _content([result.text, *result.media], "input_text"),
        }


def _anthropic(steps: Sequence[Step], stable: int) -> list[Json]:
    messages: list[Json] = []

    def say(role: str, blocks: list[Json]) -> None:
        if not messages and role != "user":
            say("user", _blocks(OPENER.parts, "text"))
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})

    for number, step in enumerate(steps, 1):
        if step.role != "system":
            say(step.role, _anthropic_blocks(step))
            say("user", [_anthropic_result(result) for result in step.results])
        if number == stable and messages:
            messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    if messages and messages[-1]["role"] == "assistant":
        last = messages[-1]["content"][-1]
        if last["type"] == "text":
            last["text"] = last["text"].rstrip()  # A final reply may not end in white space.
    return messages


def _anthropic_blocks(step: Step) -> list[Json]:
    if len(step.native) == 1 and isinstance(blocks := step.native[0]["content"], list):
        return [
            {key: value for key, value in block.items() if key != "cache_control"}
            for block in blocks
            if block["type"] != "text" or block["text"].strip()
        ]
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call.arguments)}
        for call in step.calls
    ]
    return [dict(block) for block in _blocks(step.parts, "text")] + calls


def _anthropic_result(result: ToolResult) -> Json:
    content = _content([result.text, *result.media], "text")
    failed = {"is_error": True} if result.failed else {}
    return {"type": "tool_result", "tool_use_id": result.call_id, "content": content, **failed}


def _input(arguments: str) -> Json:
    """Anthropic takes only an object, whatever another provider's model wrote."""
    try:
        parsed = json.loads(arguments or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"input": arguments}
