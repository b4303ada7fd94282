"""Makes a step ready for one format, so that it is counted as it will be sent.

In the format that it came in, it stays as it came. For another it is rebuilt.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from corecall.memory.records.content import (
    PLAIN_RESULT_ITEMS,
    Format,
    Json,
    ToolResult,
    is_parts,
    quotes_memory,
)
from corecall.prompt import bodies, media, reasoning
from corecall.prompt.steps import Step

_EMPTY = "(empty)"
_STALE = "(What memory held then. Look again if you need it.)"
_NAME = re.compile(r"[^\s<|\\/>]{1,64}")


def adapt(step: Step, format: Format, *, current: bool) -> Step | None:
    """None if it has nothing that can be sent. `current` is for a step of the current turn."""
    came_in_it = all(format in bodies.formats_of(message) for message in step.said)
    step = replace(step, format=format)
    step = _as_it_came(step) if came_in_it else rebuilt(step)
    if step.results:
        step = _with_results(step, current=current)
    if not current:
        step = reasoning.of_earlier_turn(step)
    return None if is_empty(step) else step


def is_empty(step: Step) -> bool:
    """Reasoning alone is no message."""
    if step.role == "user" or step.parts or step.calls:
        return False
    private = (block for message in step.said for block in message.content.private)
    return not step.native or all(map(reasoning.is_reasoning, private))


def rebuilt(step: Step) -> Step:
    """Written from what it says. Everything else is named in `lost`."""
    format, shown = step.format, step.role == "user"
    parts, lost = _carried(step.parts, format, shown=shown)
    if all(isinstance(part, str) for part in parts):
        parts = ["\n".join(map(str, parts))] if parts else []
    calls = step.calls
    if format == "anthropic":
        parts = [part for part in parts if not isinstance(part, str) or part.strip()]
        parts = parts or ([_EMPTY] if not calls and (shown or step.parts) else [])
        inputs = (json.dumps(as_object(call.arguments), ensure_ascii=False) for call in calls)
        calls = tuple(replace(c, arguments=i) for c, i in zip(calls, inputs, strict=True))
    name = step.name if format == "chat" and _NAME.fullmatch(step.name or "") else None
    lost += ["name"] if name != step.name else []
    lost += bodies.names(piece for body in step.native for piece in bodies.unread(body))
    # A result of a special kind is refused after a call that has been written as a function's.
    results = tuple(r if _answers_a_function(r) else replace(r, native=None) for r in step.results)
    return replace(
        step,
        parts=tuple(parts),
        name=name,
        calls=calls,
        results=results,
        native=(),
        lost=(*step.lost, *lost),
    )


def reworded(result: ToolResult, text: str, attachments: Sequence[Json] = ()) -> ToolResult:
    """With other content, in the same wrapping where that can hold any text."""
    native = result.native
    if native is not None and not is_built_in(result):
        key, kind = ("output", "input_text") if "call_id" in native else ("content", "text")
        native = native | {
            key: [{"type": kind, "text": text}, *attachments] if attachments else text
        }
    else:
        native = None
    return replace(result, text=text, media=tuple(attachments), native=native)


def is_built_in(result: ToolResult) -> bool:
    """Results of OpenAI's own tools, such as its shell, each have a shape of their own."""
    kind = (result.native or {}).get("type")
    return (
        result.native is not None
        and "role" not in result.native
        and kind
        not in (
            "tool_result",
            *PLAIN_RESULT_ITEMS,
        )
    )


def as_object(arguments: str) -> Json:
    """Anthropic takes only an object, whatever another provider's model wrote."""
    try:
        parsed = json.loads(arguments or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"input": arguments}


def _as_it_came(step: Step) -> Step:
    """Less what a provider writes in a reply, or tolerates in a store, but refuses in a request."""
    if step.format == "responses" or not step.native:
        return step
    [body, *_], [message, *_] = step.native, step.messages
    if step.format == "anthropic":
        if not step.text.strip() and not isinstance(body.get("content"), list):
            return rebuilt(step)
        if bodies.is_anthropic_response(body):
            body = {"role": body["role"], "content": body["content"]}
        body = bodies.keep_parts(body, lambda part: part["type"] != "text" or part["text"].strip())
        return replace(step, native=(body,)) if body["content"] else rebuilt(step)
    if step.name and not (message.format or _NAME.fullmatch(step.name)):
        body, step = bodies.without(body, "name"), replace(step, name=None, lost=("name",))
    if message.content.spoken:  # The provider forgets the audio within hours.
        body, step = bodies.without(body, "audio"), replace(step, lost=("audio",))
    if body.get("content") is None and step.text:
        body = body | {"content": step.text}
    return replace(step, native=(body,))


def _with_results(step: Step, *, current: bool) -> Step:
    results, lost = [], list(step.lost)
    for result in step.results:
        if not _suits(result, step.format):
            lost += bodies.names(bodies.unread_fields(result.native or {}))
            parts, missing = _carried(result.media, step.format, shown=step.format != "chat")
            texts = (part for part in (result.text, *parts) if part and isinstance(part, str))
            attachments = tuple(part for part in parts if isinstance(part, dict))
            result = replace(result, text="\n".join(texts), media=attachments, native=None)
            lost += missing
        elif not is_built_in(result) and not _has_sendable_content(result):
            result = reworded(result, result.text)
        if not current and quotes_memory(result.text):  # It may since have been changed.
            result = reworded(result, _STALE)
        results.append(result)
    return replace(step, results=tuple(results), lost=tuple(lost))


def _suits(result: ToolResult, format: Format) -> bool:
    if (native := result.native) is None:
        return False
    if "role" in native:
        parts = bodies.parts_of(native)
        foreign = any(not bodies.takes_part("chat", part) for part in parts if part in result.media)
        return format == "chat" and not foreign
    return format == ("anthropic" if native["type"] == "tool_result" else "responses")


def _answers_a_function(result: ToolResult) -> bool:
    native = result.native or {}
    if "role" in native:
        return bool(native["role"] == "tool")
    return native.get("type") in ("tool_result", "function_call_output")


def _has_sendable_content(result: ToolResult) -> bool:
    """A tool's output may have been stored as any JSON, which providers take only as text."""
    native = result.native or {}
    content = native.get("output" if "call_id" in native else "content")
    if "role" in native:
        return isinstance(content, str) or is_parts(content)
    typed = isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content)
    return typed or isinstance(content, str) or (content is None and "call_id" not in native)


def _carried(
    parts: Sequence[str | Json], format: Format, *, shown: bool
) -> tuple[list[str | Json], list[str]]:
    """The parts with a note in place of each that cannot be carried, and the types of those."""
    carried: list[str | Json] = []
    lost = []
    for part in parts:
        if isinstance(part, str):
            carried.append(part)
        elif shown and (converted := media.convert(part, format)):
            carried.append(converted)
        else:
            carried.append(media.placeholder(part))
            lost.append(str(part.get("type")))
    return carried, lost
