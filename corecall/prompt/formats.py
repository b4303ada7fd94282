"""Writes steps as OpenAI Chat Completions, OpenAI Responses or Anthropic messages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from corecall.memory.records.content import Format, Json, ToolCall, ToolResult
from corecall.prompt import bodies
from corecall.prompt.adapting import as_object
from corecall.prompt.cache_marks import CacheMarks
from corecall.prompt.reasoning import is_reasoning
from corecall.prompt.steps import Step

__all__ = ["Format", "content_of", "render", "sendable"]

_NOT_IN_ID = re.compile(r"[^A-Za-z0-9_-]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def render(steps: Sequence[Step], format: Format, *, stable: int, marks: CacheMarks) -> list[Json]:
    """The first `stable` steps are those that the next prompt is likely to repeat."""
    steps, last_stable = list(_with_usable_ids(steps, format)), None
    if format == "anthropic":
        messages, last_stable = _anthropic(steps, stable)
    else:
        write = _chat if format == "chat" else _responses
        messages = [sendable(message) for step in steps for message in write(step)]
    if format != "responses":
        marks.place(messages, last_stable)
    return messages


def sendable(value: Any) -> Any:
    """A copy without lone surrogates, which an HTTP client would refuse to encode."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {sendable(key): sendable(inner) for key, inner in value.items()}
    return [sendable(inner) for inner in value] if isinstance(value, list) else value


def _with_usable_ids(steps: Sequence[Step], format: Format) -> Iterator[Step]:
    """No id twice in a prompt, or in Chat Completions in one reply, where an empty one is fine."""
    used: set[str] = set()
    for step in steps:
        if not step.calls:
            yield step
            continue
        used, ids = set() if format == "chat" else used, []
        # An id that came in a request of this format has suited its provider.
        as_is = format == "chat" or (step.native and (format == "responses" or step.said[0].format))
        for call in step.calls:
            id, attempt = call.id if as_is else _NOT_IN_ID.sub("_", call.id)[:64], len(used)
            while id in used if id else not (step.native and format == "chat"):
                id, attempt = f"c{attempt}", attempt + 1
            used.add(id)
            ids.append(id)
        yield step if ids == [call.id for call in step.calls] else _renamed(step, ids)


def _renamed(step: Step, ids: Sequence[str]) -> Step:
    changes = iter([(call.id, id) for call, id in zip(step.calls, ids, strict=True)])
    results = (
        replace(r, call_id=id, native=r.native and bodies.renamed(r.native, r.call_id, id))
        for r, id in zip(step.results, ids, strict=True)
    )
    return replace(
        step,
        native=bodies.edit_calls(step.native, lambda call: bodies.renamed(call, *next(changes))),
        calls=tuple(replace(call, id=id) for call, id in zip(step.calls, ids, strict=True)),
        results=tuple(results),
    )


def content_of(parts: Sequence[str | Json], text_type: str) -> str | list[Json]:
    if all(isinstance(part, str) for part in parts):
        return "\n".join(map(str, parts))
    return _blocks(parts, text_type)


def _blocks(parts: Sequence[str | Json], text_type: str) -> list[Json]:
    return [{"type": text_type, "text": p} if isinstance(p, str) else p for p in parts if p]


def _chat(step: Step) -> Sequence[Json]:
    if step.native and not step.calls and "tool_calls" not in step.native[0]:
        return step.native
    if step.native:
        calls = iter(step.calls)
        [message] = bodies.edit_calls(step.native, lambda given: _chat_call(next(calls), given))
    else:
        message = {"role": step.role, "content": content_of(step.parts, "text")}
        message |= {"name": step.name} if step.name else {}
        if step.calls:
            message["content"] = message["content"] or None
            message["tool_calls"] = [_chat_call(call, {"function": {}}) for call in step.calls]
    return [message, *map(_chat_result, step.results)]


def _chat_call(call: ToolCall, given: Json) -> Json:
    """Its arguments are always text, and may have been shortened."""
    if not isinstance(given.get("function"), dict):
        return given
    function = given["function"] | {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", **given, "function": function}


def _chat_result(result: ToolResult) -> Json:
    return result.native or {"role": "tool", "tool_call_id": result.call_id, "content": result.text}


def _responses(step: Step) -> Iterator[Json]:
    if step.native:
        items = list(step.native)
        while items and is_reasoning(items[-1]):
            items.pop()  # Reasoning needs the item that followed it.
        yield from items
    else:
        if step.parts or not step.calls:
            item = {"role": step.role, "content": content_of(step.parts, "input_text")}
            phases = [m.body["phase"] for m in step.messages if m.body.get("phase")]
            yield item | {"phase": phases[-1]} if phases else item
        for call in step.calls:
            named = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            yield {"type": "function_call", **named}
    for result in step.results:
        output = content_of([result.text, *result.media], "input_text")
        rebuilt = {"type": "function_call_output", "call_id": result.call_id, "output": output}
        yield result.native or rebuilt


def _anthropic(steps: Sequence[Step], stable: int) -> tuple[list[Json], Json | None]:
    """The messages, and the last block of the stable steps that can take a cache mark."""
    messages: list[Json] = []
    called: set[str] = set()
    last_stable = None
    for number, step in enumerate(steps, 1):
        called.update(call.id for call in step.calls)
        for message in map(sendable, _anthropic_messages(step, called)):
            if messages and messages[-1]["role"] == message["role"]:
                before = messages.pop()
                message = before | message | {"content": before["content"] + message["content"]}
            messages.append(message)
        if number == stable and messages and not is_reasoning(messages[-1]["content"][-1]):
            last_stable = messages[-1]["content"][-1]
    if messages and messages[-1]["role"] == "assistant":
        last = messages[-1]["content"][-1]
        if last["type"] == "text":
            last["text"] = last["text"].rstrip()  # A final reply may not end in white space.
    return messages, last_stable


def _anthropic_messages(step: Step, called: set[str]) -> Iterator[Json]:
    """Content is always a list of blocks, so that a cache mark changes nothing else."""
    blocks = [block for body in step.native for block in bodies.parts_of(body)]
    # A further result of a running call is refused if the call has left the prompt.
    orphaned = any(b["type"] == "tool_result" and b["tool_use_id"] not in called for b in blocks)
    if step.native and not orphaned:
        yield step.native[0] | {"content": blocks or _blocks(step.parts, "text")}
    elif step.role != "system":
        calls = [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": as_object(c.arguments)}
            for c in step.calls
        ]
        yield {"role": step.role, "content": _blocks(step.parts, "text") + calls}
    if step.results:
        results = [result.native or _anthropic_result(result) for result in step.results]
        yield bodies.result_wrapping(step.messages) | {"role": "user", "content": results}


def _anthropic_result(result: ToolResult) -> Json:
    content = content_of([result.text, *result.media], "text")
    failed = {"is_error": True} if result.failed else {}
    return {"type": "tool_result", "tool_use_id": result.call_id, "content": content, **failed}
